/* Keeping the selected elements of an array, in order. */
#pragma once

#include "ops/inputs.h"

/* It keeps the first input: where the second is true for OP_SECOND, or where the expression is for OP_EXPR. With
 * OP_SECOND and one input, it keeps the positions where that is true. */
kiln_status kiln__compress(kiln_stream *s, const kiln_array *out, const kiln_array *count, const kiln__inputs *inputs);
