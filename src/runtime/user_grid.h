/* From the kiln_grid that a user gives to the shape of a launch. */
#pragma once

#include "runtime/kernel.h"

/* `shape` starts zeroed. Its grid[0] becomes 0 if there is nothing to launch. */
kiln_status kiln__shape_of_grid(const kiln_kernel *kernel, const kiln_grid *grid, kiln__launch_shape *shape);
