#include "array/view.h"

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
    if (a->reserved[0] || a->reserved[1] || !(kiln__has_memory(a) || kiln__is_scalar(a) || kiln__is_range(a)))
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

void kiln__bit_span(const kiln_array *a, int64_t *first, int64_t *end)
{
    const int bits = kiln__dtypes[a->dtype].bits;
    int64_t low = 0, high = 1;
    for (int k = 0; k < a->ndim; k++) {
        const int64_t reach = (a->shape[k] - 1) * a->strides[k];
        low += min64(reach, 0), high += max64(reach, 0);
    }
    *first = a->bit_offset + low * bits;
    *end = a->bit_offset + high * bits;
}

bool kiln__spans_meet(const kiln_array *a, const kiln_array *b)
{
    if (!kiln__has_memory(a) || !kiln__has_memory(b) || kiln__element_count(a) == 0 || kiln__element_count(b) == 0)
        return false;
    const int64_t apart_bytes = (int64_t)((uintptr_t)b->data - (uintptr_t)a->data), too_far = INT64_C(1) << 57;
    if (apart_bytes > too_far || apart_bytes < -too_far) return false;
    int64_t a_first, a_end, b_first, b_end;
    kiln__bit_span(a, &a_first, &a_end);
    kiln__bit_span(b, &b_first, &b_end);
    return 8 * apart_bytes + b_first < a_end && 8 * apart_bytes + b_end > a_first;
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
    const bool has_status = flaw == FLAW_NEW_NO_MEMORY || flaw == FLAW_NEW_FAILED;
    return KILN_FAIL(has_status ? (kiln_status)invalid->private_[2] : KILN_ERR_ARG, "%s is not a valid view: %s", name,
                     reason);
}

kiln_status kiln__check_view(const char *name, const kiln_array *a)
{
    kiln_array invalid;
    if (kiln__is_invalid(a)) return refuse(name, a);
    return find_flaw(a, &invalid) ? refuse(name, &invalid) : KILN_OK;
}

kiln_status kiln__check_address(const kiln_context *ctx, const char *name, const kiln_array *a)
{
    if (!kiln__has_memory(a)) return KILN_OK;
    if (a->private_[2] && a->private_[2] != (uint64_t)ctx->ordinal + 1)
        return KILN_BAD_ARG(
            "%s is a tensor of GPU %d, but the context is on GPU %d; move the tensor, or open kiln there", name,
            (int)(a->private_[2] - 1), ctx->ordinal);
    if (kiln__element_count(a) == 0) return KILN_OK;
    if (kiln__is_temporary(a->data)) return kiln__refuse_temporary(name);
    if (!a->data) return KILN_BAD_ARG("%s has elements, but its data is NULL; allocate it with kiln_malloc", name);
    if ((uintptr_t)a->data & (uintptr_t)(kiln__dtype_bytes(a->dtype) - 1))
        return KILN_BAD_ARG("%s is at %p, which is not a multiple of the %d bytes of its %s elements", name, a->data,
                            kiln__dtype_bytes(a->dtype), kiln_dtype_name(a->dtype));
    return KILN_OK;
}

kiln_status kiln__check_memory(const kiln_stream *s, const char *name, const kiln_array *a)
{
    KILN_TRY(kiln__check_address(s->context, name, a));
    if (!s->context->check || s->options.dry_run || !kiln__has_memory(a) || kiln__element_count(a) == 0) return KILN_OK;
    int64_t first, end;
    kiln__bit_span(a, &first, &end);
    const uintptr_t data = (uintptr_t)a->data;
    return kiln__check_range(s, name, data + (uintptr_t)(first >> 3), data + (uintptr_t)((end + 7) >> 3));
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

kiln_array kiln__dense_view(kiln_dtype t, int ndim, const int64_t *shape)
{
    kiln_array a = kiln_view(NULL, t, ndim, shape, NULL);
    if (t != KILN_BIT || kiln__is_invalid(&a) || ndim < 2) return a;
    a.shape[ndim - 1] = round_up(shape[ndim - 1], 32);
    a = kiln_view(NULL, t, ndim, a.shape, NULL);
    if (!kiln__is_invalid(&a)) a.shape[ndim - 1] = shape[ndim - 1];
    return a;
}

int64_t kiln__dense_bytes(const kiln_array *a)
{
    int64_t first = 0, end = 0;
    if (kiln__element_count(a) > 0) kiln__bit_span(a, &first, &end);
    return ceil_div(end, 8);
}

int64_t kiln_size(kiln_array a)
{
    a = kiln__inspect_view(a);
    return kiln__is_invalid(&a) ? -1 : kiln__element_count(&a);
}

kiln_array kiln_vector(const void *data, kiln_dtype t, int64_t n)
{
    if (n < 0 || n > most_bits / 64 || !kiln__is_dtype(t)) return kiln_view(data, t, 1, &n, NULL);
    /* Callers often make these anew for each call, so the usual ones skip the loops (bench: enqueue). */
    return (kiln_array){.data = (void *)data, .dtype = t, .ndim = 1, .shape = {n}, .strides = {1}};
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
