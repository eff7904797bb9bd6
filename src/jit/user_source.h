/* From the description of a user's kernel to the compiler's input. */
#pragma once

#include "jit/entry.h"

/* Fills the inputs of an entry, for the kernels and variables in `names`, which ends in NULL; `desc->name` is not used.
 * `toolkit` is the toolkit's include folder, or "". It needs no GPU. */
kiln_status kiln__describe_user_source(const kiln_kernel_desc *desc, const char *const *names, const char *toolkit,
                                       kiln__entry *entry);
