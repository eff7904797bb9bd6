/* Several operands over one set of axes, and their simplification to the fewest axes in the order of memory. */
#pragma once

#include "ops/params.h"
#include "ops/view.h"

typedef struct {
    kiln__view_param view;
    kiln_dtype dtype;
    kiln__access access; /* ACCESS_STRIDED for all memory, until a plan knows better */
} kiln__operand;

/* Unlike a view's, its axis 0 is the innermost. */
typedef struct {
    int rank;
    int64_t extent[KILN_KERNEL_AXES];
    bool reduced[KILN_KERNEL_AXES];
    int count, outputs;                           /* the outputs come first */
    kiln__operand operand[KILN_MAX_OPERANDS + 2]; /* a reduction adds its output and an index */
} kiln__layout;

static inline bool kiln__in_memory(const kiln__operand *operand)
{
    return operand->access > ACCESS_INDEX;
}

/* Widens the shape of `*whole` so that `a` broadcasts to it too. Start from a zeroed view. */
kiln_status kiln__broadcast_shape(kiln_array *whole, const char *name, const kiln_array *a);

/* Bit k of `reduced` is for axis k of the shape. */
void kiln__layout_begin(kiln__layout *layout, int ndim, const int64_t *shape, unsigned reduced);
/* Broadcasts the view to the layout's shape; `whose` names that shape in the message. */
kiln_status kiln__add_view(kiln__layout *layout, const char *name, const kiln_array *a, const char *whose);
void kiln__add_scalar(kiln__layout *layout, kiln_dtype t, uint64_t bits);
/* The row-major position among all axes, or among the reduced ones. */
void kiln__add_index(kiln__layout *layout, bool reduced_only);
int64_t kiln__layout_elements(const kiln__layout *layout);
/* Of all operands, not counting what is broadcast. */
int64_t kiln__layout_bytes(const kiln__layout *layout);

/* The input that most of the traffic is for; -1 if none is in memory. */
int kiln__heaviest_input(const kiln__layout *layout);
bool kiln__writes_bits(const kiln__layout *layout);
/* Drops axes of one element and merges neighbours. Unless `anchor` is -1, it first turns and sorts them so that this
 * operand is walked in the order of memory. At least one axis is left. */
void kiln__simplify(kiln__layout *layout, int anchor);
/* Axis k becomes old axis order[k], or one of a single element where that is -1. */
void kiln__arrange(kiln__layout *layout, int rank, const int *order);
/* The least rank that kernels are compiled for which holds this many axes. */
int kiln__kernel_rank(int rank);
/* Adds outer axes of a single element. */
void kiln__pad(kiln__layout *layout, int rank);
/* The divisors for these sizes, with no phase. */
void kiln__set_axes(kiln__axes_param *axes, int rank, const int64_t *size, int64_t length);
