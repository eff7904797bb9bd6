/* Scalars and ranges, which have no memory; and the type that a call's inputs promote to. */
#pragma once

#include "array/view.h"

/* By NumPy 2: a weak scalar counts only if it is of a higher kind than every other input. */
kiln_dtype kiln__promoted_type(int count, const kiln_array *in);
/* Refuses to put values of type `from` into `out` if that is of a lower kind. */
kiln_status kiln__check_kind(kiln_dtype from, kiln_dtype out);

/* Whether the integer scalar is one of the values of `t`. Any is, for a float type. */
bool kiln__scalar_fits(const kiln_array *scalar, kiln_dtype t);
/* The scalar as type `t`. It refuses a float for an integer type, and an integer that does not fit. */
kiln_status kiln__convert_scalar(const char *name, const kiln_array *scalar, kiln_dtype t, kiln_array *converted);
/* The same value as a weak scalar: an f64, an i64, or a u64 that no i64 holds. */
kiln_array kiln__weakened(kiln_dtype t, uint64_t bits);
/* The nearest double to a weak scalar. */
double kiln__scalar_value(const kiln_array *weak);
