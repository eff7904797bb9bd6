/* Turns a call's inputs into a program's operands. */
#pragma once

#include "ops/call.h"

/* The shape that they broadcast to; at least one must be in memory. */
kiln_status kiln__common_shape(const kiln__call *call, kiln_array *whole);
/* Adds them all. Weak scalars become `weak_type`, or stay as they are if that is 0. */
kiln_status kiln__add_inputs(kiln__layout *layout, const kiln__call *call, kiln_dtype weak_type);
/* Adds the inputs and the index of the call's expression, and its step, which writes values [first, end). */
kiln_status kiln__add_expression(kiln__program *program, const kiln__call *call, int first, int end);
