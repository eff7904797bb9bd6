/* Turns a call's inputs into a program's operands. */
#pragma once

#include "ops/call.h"

/* The shape that they broadcast to; at least one must be in memory. */
kiln_status kiln__common_shape(const kiln__call *call, kiln_array *whole);
/* A weak scalar becomes `weak_type`, or stays as it is if that is 0. `whose` names the layout's shape in a message. */
kiln_status kiln__add_input(kiln__layout *layout, const char *name, const kiln_array *a, kiln_dtype weak_type,
                            const char *whose);
/* Adds them all so. */
kiln_status kiln__add_inputs(kiln__layout *layout, const kiln__call *call, kiln_dtype weak_type);
/* Adds the inputs and the index of the call's expression, and its step, which writes values [first, end). */
kiln_status kiln__add_expression(kiln__program *program, const kiln__call *call, int first, int end);
/* The same for an expression that gives KILN_FIRST_RESULT. If it is statements, their one output has type `t`. */
kiln_status kiln__add_value(kiln__program *program, const kiln__call *call, kiln_dtype t);
/* Turns the call's axis into a position from the start, among the axes of `a`. */
kiln_status kiln__find_axis(const kiln__call *call, const char *name, const kiln_array *a, int *axis);
