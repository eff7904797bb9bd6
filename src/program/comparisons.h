/* Finds where an expression compares a weak scalar, so that it can take the type of what it meets there
 * (kernels_src/weak.cuh). Nowhere else is it wrapped, so all other uses compile and compute as a plain number. */
#pragma once

#include "base/text.h"

typedef struct {
    kiln__span name;
    kiln_dtype dtype;
    bool is_weak;
} kiln__named_input;

/* Appends `code`, with input k wrapped wherever it is weak and compared. That needs the variables kiln_weak_k, and
 * kiln_scalar_k, a reference to the input. */
void kiln__wrap_comparisons(kiln__text *out, const char *code, int count, const kiln__named_input *inputs);
