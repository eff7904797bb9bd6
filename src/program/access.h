/* How each operand of a simplified layout is read or written: in packs of what width, and by which loader. */
#pragma once

#include "program/layout.h"

/* Packs start where the anchor's addresses are aligned: `phase` elements before its first, plus a step for each axis.
 */
typedef struct {
    int width, phase;
    uint8_t phase_step[KILN_KERNEL_AXES];
    int64_t packs; /* in a row */
} kiln__packing;

/* The widest that 16 bytes allow, and `most` if that is not 0. */
int kiln__widest(const kiln__layout *layout, int most);
/* Sets each operand's access, for packs of at most `width`. Only the first `phased` axes can shift a row's packs; with
 * 0, packs start at each row's first element. `anchor` may be -1. */
kiln__packing kiln__choose_access(kiln__layout *layout, int anchor, int width, int phased);
/* The same, but that every pack is whole, and the heaviest operand's are aligned. `most` is as for kiln__widest. */
kiln__packing kiln__choose_whole_packs(kiln__layout *layout, int most);
/* The accesses of the general kernels, which take one element at a time. */
kiln__packing kiln__choose_general_access(kiln__layout *layout);
/* If every operand from `first` on has contiguous bits on axis 0, makes that an axis of 32-bit words. */
bool kiln__choose_words(kiln__layout *layout, int first, kiln__packing *packing);
/* The bytes that a thread loads for one pack, or stores if it loads none. What is broadcast comes from a cache, and
 * does not count. */
int kiln__pack_bytes(const kiln__layout *layout, int width);
/* The kernel's parameter for `rank` axes from `first` on. If that is 0, its first axis counts packs. */
void kiln__set_packed_axes(kiln__axes_args *axes, const kiln__layout *layout, const kiln__packing *packing, int first,
                           int rank);
