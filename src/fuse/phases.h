/* The rules by which programs that cannot merge still share a kernel: each block runs its part of one after another. */
#pragma once

#include "fuse/fusion.h"
#include "runtime/device.h"

/* Whether phase[count] can follow the others in their kernel. If so, their programs' `blocks` say how. */
bool kiln__add_phase(kiln__fusion *const *phase, int count, const kiln__device *device);
/* The program of a fusion that may be a phase. `before` is that of the phase before it, or NULL. */
void kiln__finish_phase(kiln__program *program, const kiln__fusion *fusion, const kiln__program *before);
