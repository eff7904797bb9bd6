/* Device memory that a stream's bracket frees. */
#pragma once

#include "runtime/context.h"

/* Whole words, since bits are written so. It stays until the bracket of that depth ends; or with 0, until the held
 * calls are launched. */
kiln_status kiln__allocate_for_bracket(kiln_stream *s, int64_t bytes, int depth, char **device);
/* Frees the blocks that only held calls were keeping. It passes on `status`, or else gives its own. */
kiln_status kiln__free_for_bracket(kiln_stream *s, kiln_status status);
