/* What operations need to know about views. */
#pragma once

#include "base/dtype.h"
#include "runtime/context.h"

#include <inttypes.h>

/* The low byte of private_[0]. A scalar's bits are in private_[1]. For memory, private_[2] is 1 more than the ordinal
 * of its GPU, or 0 if that is not known. */
typedef enum { VIEW_MEMORY, VIEW_SCALAR, VIEW_INVALID } kiln__view_tag;

/* X(name, the message, with up to two numbers) */
#define KILN_FLAWS(X)                                                                              \
    X(TYPE, "its type is %" PRId64 ", which is no kiln_dtype")                                     \
    X(NDIM, "it has %" PRId64 " axes, and the limit is 8")                                         \
    X(NULL_LIST, "its shape or its list of axes was NULL")                                         \
    X(EXTENT, "axis %" PRId64 " has the extent %" PRId64)                                          \
    X(TOO_LARGE, "its shape or strides overflow: they reach further than any memory")              \
    X(LD, "its leading dimension is %" PRId64 ", but must be 0 or at least %" PRId64)              \
    X(BIT_OFFSET, "its bit_offset is %" PRId64 "; only bits can have one, and not a negative one") \
    X(RESERVED, "its reserved space is not zero; make views with kiln_view and its kin")           \
    X(AXIS, "it has no axis %" PRId64 ", having %" PRId64)                                         \
    X(INDEX, "position %" PRId64 " is outside an axis of %" PRId64)                                \
    X(STEP, "a slice's step was 0")                                                                \
    X(RESHAPE_COUNT, "its %" PRId64 " elements do not fit the new shape")                          \
    X(RESHAPE_COPY, "the new shape would need a copy; kiln_copy it to dense memory first")         \
    X(PERMUTATION, "the list of axes must name each of its %" PRId64 " once")                      \
    X(BROADCAST, "an extent of %" PRId64 " cannot be broadcast to %" PRId64)                       \
    X(BROADCAST_NDIM, "its %" PRId64 " axes cannot be broadcast to %" PRId64)                      \
    X(SCALAR, "a scalar has no axes to change")                                                    \
    X(DLPACK_NULL, "the DLTensor was NULL")                                                        \
    X(DLPACK_DEVICE, "the DLTensor's device type is %" PRId64 "; move the tensor to the GPU")      \
    X(DLPACK_TYPE, "kiln has no type for the DLTensor's code %" PRId64 " with %" PRId64 " bits")

#define X(name, message) FLAW_##name,
typedef enum { KILN_FLAWS(X) FLAW_COUNT } kiln__flaw;
#undef X

kiln_array kiln__invalid_view(kiln__flaw flaw, int64_t first, int64_t second);
/* `a` itself, or the invalid view that says what is wrong with its fields. */
kiln_array kiln__inspect_view(kiln_array a);

static inline bool kiln__is_scalar(const kiln_array *a)
{
    return (a->private_[0] & 0xFF) == VIEW_SCALAR;
}

static inline bool kiln__is_invalid(const kiln_array *a)
{
    return (a->private_[0] & 0xFF) == VIEW_INVALID;
}

/* Refuses a valid view whose memory is known to be another GPU's. */
kiln_status kiln__check_gpu(const kiln_context *ctx, const char *name, const kiln_array *a);

/* Refuses a view that no operation could use. `name` is the argument's. What follows is only for checked views. */
kiln_status kiln__check_view(const char *name, const kiln_array *a);
/* That, and with KILN_CHECK its allocation. */
kiln_status kiln__check_input(const kiln_stream *s, const char *name, const kiln_array *a);
/* That, for a view that must be in memory. */
kiln_status kiln__check_memory(const kiln_stream *s, const char *name, const kiln_array *a);

int64_t kiln__element_count(const kiln_array *a);
/* The bits [*first, *end) that a view with elements spans, counted from `data`. */
void kiln__bit_span(const kiln_array *a, int64_t *first, int64_t *end);

/* "3 x 4", for messages. */
typedef struct {
    char text[KILN_MAX_AXES * 24];
} kiln__shape_text;
kiln__shape_text kiln__show_shape(int ndim, const int64_t *shape);
#define KILN_SHOWN(a) (kiln__show_shape((a)->ndim, (a)->shape).text)
