// What kiln offers to your own kernels, all in namespace kiln (docs/own-kernels.md).
#pragma once
#include "collective.cuh"
#include "pack.cuh"
