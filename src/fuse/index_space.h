/* Brings two layouts onto the same axes, keeping the row-major order of each one's elements. */
#pragma once

#include "program/layout.h"

/* Leaves the fewest axes in the same order, and none of one element. */
void kiln__coarsen(kiln__layout *layout);
/* Splits the axes of two coarse layouts until they are the same, with each point of `b` at that place of `a`. So for
 * AT_RESULT, b's axes become those that `a` keeps, and `b` is broadcast along the others. False if no splits do that.
 */
bool kiln__match_axes(kiln__layout *a, kiln__layout *b, kiln__place place);
/* Splits an axis if need be, so that the kept ones from some axis on have so many points. Returns that axis, or -1. */
int kiln__split_leading(kiln__layout *layout, int64_t points);
/* Whether two operands of matched layouts are the same element, in the same type, at every point. */
bool kiln__same_elements(const kiln__operand *a, const kiln__operand *b, int rank);
/* The axis along which the operand's elements lie closest; -1 if it is broadcast along any. */
int kiln__innermost_axis(const kiln__operand *operand, int rank);
