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
/* Its points, with those of a short axis. It stops counting at about 2^31. */
int64_t kiln__work_in(const kiln__layout *layout);

/* The bytes of an operand that the first block uses, and how far on the next one's are. */
typedef struct {
    uintptr_t begin, end;
    int64_t apart;
} kiln__share;

/* For a block at each point of the kept axes from `first_leading` on. False if the shares are not evenly apart. */
bool kiln__find_share(kiln__share *found, const kiln__layout *layout, int i, int first_leading);
