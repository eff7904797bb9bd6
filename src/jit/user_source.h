/* From the description of a user's kernel to the compiler's input. */
#pragma once

#include "jit/entry.h"

/* Fills the inputs of an entry. `toolkit` is the toolkit's include folder, or "". It needs no GPU. */
kiln_status kiln__describe_user_kernel(const kiln_kernel_desc *desc, const char *toolkit, kiln__entry *entry);
