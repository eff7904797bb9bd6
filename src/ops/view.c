#include "ops/view.h"

#include "base/integers.h"
#include "runtime/pointer.h"

#include <stdio.h>

/* They leave room for sums of offsets in bits, and for counts that are doubled. */
static const int64_t most_bits = INT64_C(1) << 58, most_elements = INT64_C(1) << 61;

kiln_array kiln__invalid_view(kiln__flaw flaw, int64_t first, int64_t second)
{
    return (kiln_array){.private_ = {VIEW_INVALID | (uint64_t)flaw << 8, (uint64_t)first, (uint64_t)second}};
}

static bool is_too_large(const kiln_array *a)
{
    int64_t count = 1, bits = a->bit_offset;
    for (int k = 0; k < a->ndim; k++) {
        int64_t reach;
        if (a->strides[k] == INT64_MIN || __builtin_mul_overflow(count, max64(a->shape[k], 1), &count) ||
            __builtin_mul_overflow(abs64(a->strides[k]), max64(a->shape[k] - 1, 1), &reach) ||
            __builtin_mul_overflow(reach, kiln__dtypes[a->dtype].bits, &reach) || reach > most_bits || bits > most_bits)
            return true;
        bits += reach;
    }
    return count > most_elements || bits > most_bits;
}

static bool find_flaw(const kiln_array *a, kiln_array *invalid)
{
    kiln__flaw flaw = FLAW_COUNT;
    int64_t first = 0, second = 0;
    if (a->reserved[0] || a->reserved[1] || a->private_[0] > VIEW_SCALAR)
        flaw = FLAW_RESERVED;
    else if (!kiln__is_dtype(a->dtype))
        flaw = FLAW_TYPE, first = a->dtype;
    else if (a->ndim < 0 || a->ndim > KILN_MAX_AXES)
        flaw = FLAW_NDIM, first = a->ndim;
    else if (a->bit_offset < 0 || (a->bit_offset && a->dtype != KILN_BIT))
        flaw = FLAW_BIT_OFFSET, first = a->bit_offset;
    for (int k = 0; flaw == FLAW_COUNT && k < a->ndim; k++)
        if (a->shape[k] < 0) flaw = FLAW_EXTENT, first = k, second = a->shape[k];
    if (flaw == FLAW_COUNT && is_too_large(a)) flaw = FLAW_TOO_LARGE;
    if (flaw != FLAW_COUNT) *invalid = kiln__invalid_view(flaw, first, second);
    return flaw != FLAW_COUNT;
}

kiln_array kiln__inspect_view(kiln_array a)
{
    if (!kiln__is_invalid(&a)) find_flaw(&a, &a);
    return a;
}

int64_t kiln__element_count(const kiln_array *a)
{
    int64_t count = 1;
    for (int k = 0; k < a->ndim; k++) count *= a->shape[k];
    return count;
}

void kiln__bit_span(const kiln_array *a, int64_t *first, int64_t *end)
{
    const int bits = kiln__dtypes[a->dtype].bits;
    *first = a->bit_offset;
    *end = a->bit_offset + bits;
    for (int k = 0; k < a->ndim; k++) *(a->strides[k] < 0 ? first : end) += (a->shape[k] - 1) * a->strides[k] * bits;
}

static kiln_status refuse(const char *name, const kiln_array *invalid)
{
#define X(flaw, message) message,
    static const char *const messages[] = {KILN_FLAWS(X)};
#undef X
    char reason[256];
    const uint64_t flaw = invalid->private_[0] >> 8;
    snprintf(reason, sizeof reason, messages[flaw < FLAW_COUNT ? flaw : FLAW_RESERVED], invalid->private_[1],
             invalid->private_[2]);
    return KILN_BAD_ARG("%s is not a valid view: %s", name, reason);
}

kiln_status kiln__check_view(const char *name, const kiln_array *a)
{
    kiln_array invalid;
    if (kiln__is_invalid(a)) return refuse(name, a);
    if (find_flaw(a, &invalid)) return refuse(name, &invalid);
    if (kiln__is_scalar(a) || kiln__element_count(a) == 0) return KILN_OK;
    if (!a->data) return KILN_BAD_ARG("%s has elements, but its data is NULL; allocate it with kiln_malloc", name);
    if ((uintptr_t)a->data & (uintptr_t)(kiln__dtype_bytes(a->dtype) - 1))
        return KILN_BAD_ARG("%s is at %p, which is not a multiple of the %d bytes of its %s elements", name, a->data,
                            kiln__dtype_bytes(a->dtype), kiln_dtype_name(a->dtype));
    return KILN_OK;
}

kiln_status kiln__check_gpu(const kiln_context *ctx, const char *name, const kiln_array *a)
{
    if (a->private_[0] != VIEW_MEMORY || !a->private_[2] || a->private_[2] == (uint64_t)ctx->ordinal + 1)
        return KILN_OK;
    return KILN_BAD_ARG("%s is a tensor of GPU %d, but the context is on GPU %d; move the tensor, or open kiln there",
                        name, (int)(a->private_[2] - 1), ctx->ordinal);
}

kiln_status kiln__check_input(const kiln_stream *s, const char *name, const kiln_array *a)
{
    KILN_TRY(kiln__check_view(name, a));
    KILN_TRY(kiln__check_gpu(s->context, name, a));
    if (!s->context->check || s->options.dry_run || kiln__is_scalar(a) || kiln__element_count(a) == 0) return KILN_OK;
    int64_t first, end;
    kiln__bit_span(a, &first, &end);
    const uintptr_t data = (uintptr_t)a->data;
    return kiln__check_range(s, name, data + (uintptr_t)(first >> 3), data + (uintptr_t)((end + 7) >> 3));
}

kiln_status kiln__check_memory(const kiln_stream *s, const char *name, const kiln_array *a)
{
    if (kiln__is_scalar(a)) return KILN_BAD_ARG("%s is a scalar, but must be a view of device memory", name);
    return kiln__check_input(s, name, a);
}

kiln__shape_text kiln__show_shape(int ndim, const int64_t *shape)
{
    kiln__shape_text shown = {"one value, with no axes"};
    size_t length = 0;
    for (int k = 0; k < ndim; k++)
        length +=
            (size_t)snprintf(shown.text + length, sizeof shown.text - length, "%s%" PRId64, k ? " x " : "", shape[k]);
    return shown;
}

kiln_array kiln_view(const void *data, kiln_dtype t, int ndim, const int64_t *shape, const int64_t *strides)
{
    if (ndim < 0 || ndim > KILN_MAX_AXES) return kiln__invalid_view(FLAW_NDIM, ndim, 0);
    if (ndim && !shape) return kiln__invalid_view(FLAW_NULL_LIST, 0, 0);
    kiln_array a = {.data = (void *)data, .dtype = t, .ndim = ndim};
    uint64_t dense = 1; /* if it wraps, so does the count, which is refused */
    for (int k = ndim - 1; k >= 0; k--) {
        a.shape[k] = shape[k];
        a.strides[k] = strides ? strides[k] : (int64_t)dense;
        dense *= (uint64_t)max64(shape[k], 1);
    }
    return kiln__inspect_view(a);
}

kiln_array kiln_vector(const void *data, kiln_dtype t, int64_t n)
{
    if (n < 0 || n > most_bits / 64 || !kiln__is_dtype(t)) return kiln_view(data, t, 1, &n, NULL);
    return (kiln_array){.data = (void *)data, .dtype = t, .ndim = 1, .shape = {n}, .strides = {1}}; /* enqueue */
}

kiln_array kiln_row_major(const void *data, kiln_dtype t, int64_t rows, int64_t cols, int64_t ld)
{
    if (ld != 0 && ld < cols) return kiln__invalid_view(FLAW_LD, ld, cols);
    return kiln_view(data, t, 2, (const int64_t[]){rows, cols}, (const int64_t[]){ld ? ld : cols, 1});
}

kiln_array kiln_col_major(const void *data, kiln_dtype t, int64_t rows, int64_t cols, int64_t ld)
{
    if (ld != 0 && ld < rows) return kiln__invalid_view(FLAW_LD, ld, rows);
    return kiln_view(data, t, 2, (const int64_t[]){rows, cols}, (const int64_t[]){1, ld ? ld : rows});
}

kiln_array kiln_bits(const void *data, int64_t bit_offset, int64_t n)
{
    return kiln__inspect_view((kiln_array){
        .data = (void *)data, .dtype = KILN_BIT, .ndim = 1, .shape = {n}, .strides = {1}, .bit_offset = bit_offset});
}

kiln_array kiln_scalar(double value)
{
    return (kiln_array){.dtype = KILN_F64, .private_ = {VIEW_SCALAR, kiln__float_bits(value, KILN_F64)}};
}

kiln_array kiln_int(int64_t value)
{
    return (kiln_array){.dtype = KILN_I64, .private_ = {VIEW_SCALAR, (uint64_t)value}};
}

kiln_array kiln_uint(uint64_t value)
{
    return (kiln_array){.dtype = value > INT64_MAX ? KILN_U64 : KILN_I64, .private_ = {VIEW_SCALAR, value}};
}
