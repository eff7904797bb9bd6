/* Several operands over one set of axes, and their simplification to the fewest axes in the order of memory. */
#pragma once

#include "args.h"
#include "array/view.h"

_Static_assert(KILN_GROUP_AXES == KILN_MAX_AXES, "a group of a kernel's axes must hold all of a view's");

/* A reduction adds its output and a position to an expression's. */
enum { KILN_LAYOUT_OPERANDS = KILN_MAX_OPERANDS + 2 };

typedef struct {
    const char *name;   /* in kernels_src/args.h */
    const char *letter; /* follows the operand's type in a kernel's name */
    const char *loader; /* in kernels_src, if it is not Input or Output */
    bool in_memory;
} kiln__access_facts;

extern const kiln__access_facts kiln__accesses[ACCESS_COUNT];

/* Where a value exists. Operands at results or columns are read and written an element at a time. */
typedef enum {
    AT_ELEMENT, /* at each point of the layout */
    AT_RESULT,  /* once for each point of the kept axes: for each *row* */
    AT_COLUMN,  /* once for each point of the reduced axes, in a program that also reduces over the kept ones */
    AT_SHORT,   /* at each step along a short axis that is no part of the layout, and that one thread unrolls */
} kiln__place;

typedef struct {
    union {
        kiln__view_args view;
        kiln__staged_args staged; /* once it is ACCESS_STAGED */
    };
    kiln_dtype dtype;
    enum kiln__access access; /* ACCESS_STRIDED for all memory, until a plan knows better */
    int stage;                /* if it is ACCESS_STAGED */
    uint8_t place;            /* a kiln__place; one that runs along the short axis is ACCESS_SHORT, at each element */
    bool is_in_every_row;     /* a plan has found that all rows read the same elements of it */
    bool is_counter; /* an index of random numbers, whose neighbours share their work if they are in one pack */
} kiln__operand;

/* Unlike a view's, its axis 0 is the innermost. */
typedef struct {
    int rank;
    int64_t extent[KILN_KERNEL_AXES];
    bool reduced[KILN_KERNEL_AXES];
    int short_extent;   /* of the short axis, or 0 */
    int count, outputs; /* the outputs come first */
    kiln__operand operand[KILN_LAYOUT_OPERANDS];
} kiln__layout;

/* Whether the operand has an element in memory for each point of the layout. */
static inline bool kiln__in_memory(const kiln__operand *operand)
{
    return kiln__accesses[operand->access].in_memory;
}

static inline bool kiln__is_short(const kiln__operand *operand)
{
    return operand->access == ACCESS_SHORT || operand->access == ACCESS_SHORT_PACKS;
}

static inline bool kiln__writes_bits(const kiln__layout *layout)
{
    for (int i = 0; i < layout->outputs; i++)
        if (layout->operand[i].dtype == KILN_BIT) return true;
    return false;
}

static inline int64_t kiln__byte_stride(const kiln__operand *operand, int k)
{
    return operand->view.stride[k] * kiln__dtype_bytes(operand->dtype);
}

/* A device's address, or only the offset of one, is no pointer that the host may do arithmetic on. */
static inline void kiln__move_view(kiln__view_args *view, int64_t bytes)
{
    view->data = (char *)((uintptr_t)view->data + (uintptr_t)bytes);
}

/* Widens the shape of `*whole` so that `a` broadcasts to it too. Start from a zeroed view. */
kiln_status kiln__broadcast_shape(kiln_array *whole, const char *name, const kiln_array *a);

/* Bit k of `reduced` is for axis k of the shape. */
void kiln__layout_begin(kiln__layout *layout, int ndim, const int64_t *shape, unsigned reduced);
/* Broadcasts the view to the layout's shape; `whose` names that shape in the message. */
kiln_status kiln__add_view(kiln__layout *layout, const char *name, const kiln_array *a, const char *whose);
/* Takes the bits of a scalar that has the type that the kernel wants. */
kiln__operand *kiln__add_scalar(kiln__layout *layout, const kiln_array *scalar);
/* The row-major position among all axes, or among the reduced ones. */
void kiln__add_index(kiln__layout *layout, bool reduced_only);
/* Operand `i`, which is in memory, as a view of the layout's shape. */
kiln_array kiln__operand_view(const kiln__layout *layout, int i);
int64_t kiln__layout_elements(const kiln__layout *layout);
/* Of the axes that are not reduced. */
int64_t kiln__layout_results(const kiln__layout *layout);
/* Of those that are. */
int64_t kiln__row_length(const kiln__layout *layout);
/* Whether the operand changes along a reduced axis, or else along a kept one. */
bool kiln__varies_along(const kiln__layout *layout, int i, bool reduced);
/* Of operand `i`, and of all, not counting what is broadcast. */
int64_t kiln__operand_bytes(const kiln__layout *layout, int i);
int64_t kiln__layout_bytes(const kiln__layout *layout);

/* The operand that most of the traffic is for, among those at each element; -1 if none is in memory. */
int kiln__heaviest_operand(const kiln__layout *layout);
/* Whether the heaviest operand that changes along the rows is closer together from one row to the next. */
bool kiln__rows_lie_across(const kiln__layout *layout);
/* Whether each row of operand `i` along axis 0 starts and ends on a multiple of so many bytes. */
bool kiln__rows_are_aligned(const kiln__layout *layout, int i, int bytes);
/* The same along any axis. */
bool kiln__lines_are_aligned(const kiln__layout *layout, int i, int axis, int bytes);
/* Drops axes of one element and merges neighbours. Unless `anchor` is -1, it first turns and sorts them so that this
 * operand is walked in the order of memory. At least one axis is left. */
void kiln__simplify(kiln__layout *layout, int anchor);
/* Axis k becomes old axis order[k], or one of a single element where that is -1. */
void kiln__arrange(kiln__layout *layout, int rank, const int *order);
/* The least rank that kernels are compiled for which holds this many axes. */
int kiln__kernel_rank(int rank);
/* Axis k keeps `inner` elements, which divide its extent, and the rest become axis k + 1. */
void kiln__split_axis(kiln__layout *layout, int k, int64_t inner);
/* Appends the reduced or the kept axes to `order`, padded with -1 to a rank that kernels have, and returns that. */
int kiln__list_axes(const kiln__layout *layout, bool reduced, int *order);
/* Adds outer axes of a single element. */
void kiln__pad(kiln__layout *layout, int rank);
/* The divisors for these sizes, with no phase. */
void kiln__set_axes(kiln__axes_args *axes, int rank, const int64_t *size, int64_t length);
