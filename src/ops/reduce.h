/* Reductions: their checks, plan and launch. */
#pragma once

#include "ops/inputs.h"
#include "ops/team.h"

typedef struct {
    kiln__key key;
    kiln__axes_param reduced, kept;
    kiln__view_param out;
    kiln__team team;
} kiln__reduce_plan;

/* The type that NumPy gives the result, for values of type `t`. */
kiln_dtype kiln__reduced_type(kiln_reduction op, kiln_dtype t);
/* Completes the params of a pass whose layout is simplified. Its operand 0 is the output. */
void kiln__plan_reduce(const kiln__site *site, kiln__pass *pass, kiln__reduce_plan *plan);
kiln_status kiln__reduce(kiln_stream *s, const kiln_array *out, kiln_reduction op, unsigned axes,
                         const kiln__inputs *inputs);
