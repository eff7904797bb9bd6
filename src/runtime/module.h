/* Hands one compiled kernel to the driver, and learns its facts. */
#pragma once

#include "runtime/kernel.h"

/* Fills the part of `kernel` that is fixed once it is ready, from its key. On failure that part stays zero. */
kiln_status kiln__load_module(kiln_kernel *kernel);
void kiln__unload_module(kiln_kernel *kernel);
