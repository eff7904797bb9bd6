/* Creating and launching the user's kernels. */
#pragma once

#include "runtime/kernel.h"

/* Gives a reference to the one kernel in `names`, which others may share; or with `is_module`, to a copy of the code
 * that is the caller's alone, and has no members yet. */
kiln_status kiln__load_user_source(kiln_context *ctx, const kiln_kernel_desc *desc, const char *const *names,
                                   bool is_module, kiln_kernel **loaded);
