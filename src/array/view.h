/* What operations need to know about views. */
#pragma once

#include "base/dtype.h"
#include "runtime/context.h"

#include <inttypes.h>

/* The low byte of private_[0]. A scalar's bits, in its type, are in private_[1], as is the first element of a range,
 * which is a view of kiln_arange's. For memory, private_[2] is 1 more than the ordinal of its GPU, or 0 if that is not
 * known. */
typedef enum { VIEW_MEMORY, VIEW_WEAK_SCALAR, VIEW_INVALID, VIEW_TYPED_SCALAR, VIEW_RANGE } kiln__view_tag;

/* X(name, the message, with up to two numbers) */
#define KILN_FLAWS(X)                                                                                               \
    X(TYPE, "its type is %" PRId64 ", which is no kiln_dtype")                                                      \
    X(NDIM, "it has %" PRId64 " axes, and the limit is 8")                                                          \
    X(NULL_LIST, "its shape or its list of axes was NULL")                                                          \
    X(EXTENT, "axis %" PRId64 " has the extent %" PRId64)                                                           \
    X(TOO_LARGE, "its shape or strides overflow: they reach further than any memory")                               \
    X(LD, "its leading dimension is %" PRId64 ", but must be 0 or at least %" PRId64)                               \
    X(BIT_OFFSET, "its bit_offset is %" PRId64 "; only bits can have one, and not a negative one")                  \
    X(RESERVED, "its reserved space is not zero; make views with kiln_view and its kin")                            \
    X(AXIS, "it has no axis %" PRId64 ", having %" PRId64)                                                          \
    X(INDEX, "position %" PRId64 " is outside an axis of %" PRId64)                                                 \
    X(STEP, "a slice's step was 0")                                                                                 \
    X(RESHAPE_COUNT, "its %" PRId64 " elements do not fit the new shape")                                           \
    X(RESHAPE_COPY, "the new shape would need a copy; kiln_copy it to dense memory first")                          \
    X(PERMUTATION, "the list of axes must name each of its %" PRId64 " once")                                       \
    X(BROADCAST, "an extent of %" PRId64 " cannot be broadcast to %" PRId64)                                        \
    X(BROADCAST_NDIM, "its %" PRId64 " axes cannot be broadcast to %" PRId64)                                       \
    X(SCALAR, "a scalar has no axes to change")                                                                     \
    X(NOT_SCALAR, "kiln_typed takes a scalar; kiln_cast converts an array")                                         \
    X(SCALAR_RANGE, "kiln_typed was given an integer type of %" PRId64 " bits, and a value that is not one of its") \
    X(TEMP_OUTSIDE, "kiln_temp makes a temporary only between kiln_fuse_begin and kiln_fuse_end")                   \
    X(TEMP_FAILED, "kiln_temp found no room for this temporary")                                                    \
    X(RANGE_TYPE, "kiln_arange was given %" PRId64 " elements, and a type that is no integer or cannot hold them")  \
    X(NEW_NO_STREAM, "kiln_new was given a NULL stream")                                                            \
    X(NEW_NO_MEMORY, "kiln_new could not allocate its %" PRId64 " bytes; free some memory, or work in pieces")      \
    X(NEW_FAILED, "kiln_new could not use its stream; kiln_last_error() said why just after that call")             \
    X(DLPACK_NULL, "the DLTensor was NULL")                                                                         \
    X(DLPACK_DEVICE, "the DLTensor's device type is %" PRId64 "; move the tensor to the GPU")                       \
    X(DLPACK_TYPE, "kiln has no type for the DLTensor's code %" PRId64 " with %" PRId64 " bits")

#define X(name, message) FLAW_##name,
typedef enum { KILN_FLAWS(X) FLAW_COUNT } kiln__flaw;
#undef X

/* Calls refuse it with KILN_ERR_ARG; but with FLAW_NEW_NO_MEMORY and FLAW_NEW_FAILED, `second` is their status. */
kiln_array kiln__invalid_view(kiln__flaw flaw, int64_t first, int64_t second);
/* A dense row-major view with no data, but that each row of bits starts on a word, as an output's must. */
kiln_array kiln__dense_view(kiln_dtype t, int ndim, const int64_t *shape);
/* The bytes that such a view needs. */
int64_t kiln__dense_bytes(const kiln_array *a);
/* `a` itself, or the invalid view that says what is wrong with its fields. */
kiln_array kiln__inspect_view(kiln_array a);

static inline bool kiln__is_weak(const kiln_array *a)
{
    return a->private_[0] == VIEW_WEAK_SCALAR;
}

static inline bool kiln__is_scalar(const kiln_array *a)
{
    return kiln__is_weak(a) || a->private_[0] == VIEW_TYPED_SCALAR;
}

static inline bool kiln__is_range(const kiln_array *a)
{
    return a->private_[0] == VIEW_RANGE;
}

static inline bool kiln__has_memory(const kiln_array *a)
{
    return a->private_[0] == VIEW_MEMORY;
}

static inline bool kiln__is_invalid(const kiln_array *a)
{
    return (a->private_[0] & 0xFF) == VIEW_INVALID;
}

/* Refuses an invalid view, or one with unsound fields. `name` is the argument's. All below need a checked view. */
kiln_status kiln__check_view(const char *name, const kiln_array *a);
/* Refuses a view whose address is NULL, misaligned, a temporary's, or known to be another GPU's. */
kiln_status kiln__check_address(const kiln_context *ctx, const char *name, const kiln_array *a);
/* That, and with KILN_CHECK a view that leaves its allocation. */
kiln_status kiln__check_memory(const kiln_stream *s, const char *name, const kiln_array *a);

static inline int64_t kiln__element_count(const kiln_array *a)
{
    int64_t count = 1;
    for (int k = 0; k < a->ndim; k++) count *= a->shape[k];
    return count;
}

/* The bits [*first, *end) that a view with elements spans, counted from `data`. */
void kiln__bit_span(const kiln_array *a, int64_t *first, int64_t *end);

/* Whether both are in memory, and some bit lies within the span of each. */
bool kiln__spans_meet(const kiln_array *a, const kiln_array *b);

/* "3 x 4", for messages. */
typedef struct {
    char text[KILN_MAX_AXES * 24];
} kiln__shape_text;
kiln__shape_text kiln__show_shape(int ndim, const int64_t *shape);
#define KILN_SHOWN(a) (kiln__show_shape((a)->ndim, (a)->shape).text)
