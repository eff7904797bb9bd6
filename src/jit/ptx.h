/* Questions about a module's PTX. */
#pragma once

#include <stdbool.h>

/* Whether the kernel with this symbol may run the instruction: it is in its body, or in a function that is no kernel.
 */
bool kiln__kernel_may_run(const char *ptx, const char *symbol, const char *instruction);
