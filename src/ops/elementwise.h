/* The element-wise operations: their checks and their types. */
#pragma once

#include "ops/inputs.h"

/* The type that NumPy gives the result. */
kiln_dtype kiln__result_type(const kiln__inputs *inputs);
kiln_status kiln__elementwise(kiln_stream *s, int out_count, const kiln_array *out, const kiln__inputs *inputs);
kiln_status kiln__take(kiln_stream *s, const kiln_array *out, const kiln_array *a, int axis, const kiln_array *indices);
