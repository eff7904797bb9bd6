/* The rule by which each block of a product makes its own x, in shared memory. */
#pragma once

#include "fuse/fusion.h"
#include "runtime/device.h"

/* Whether the maker can be the first phase of the product's kernel, and that gains. If so, it changes both. */
bool kiln__absorb_maker(kiln__fusion *maker, kiln__fusion *product, const kiln__device *device);
