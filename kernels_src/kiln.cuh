// What kiln offers to your own kernels, all in namespace kiln (docs/own-kernels.md). No name in these headers is all
// capitals, so your macros, such as T or WIDTH, cannot replace one.
#pragma once
#include "arch.cuh"
#include "collective.cuh"
#include "pack.cuh"
