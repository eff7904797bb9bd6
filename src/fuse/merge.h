/* The rules by which calls share a program (docs/fusion.md). They are pure functions of programs and the device. */
#pragma once

#include "fuse/fusion.h"
#include "runtime/device.h"

/* `*merged` becomes `earlier` followed by the one call of `next`. Returns NULL, or why that cannot be. */
const char *kiln__merge(kiln__fusion *merged, const kiln__fusion *earlier, const kiln__fusion *next,
                        const kiln__device *device);
