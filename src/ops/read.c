/* Reads one result back to the host. */
#include "ops/view.h"

#include <string.h>

/* `*bits` becomes the element: a double's bits, or an integer extended to 64. */
static kiln_status fetch(kiln_stream *s, const kiln_array *a, uint64_t *bits)
{
    KILN_TRY(kiln__check_view("a", a));
    if (kiln__element_count(a) != 1)
        return KILN_BAD_ARG("a is %s, but must have one element; pick one with kiln_at", KILN_SHOWN(a));
    *bits = kiln__is_scalar(a) ? a->private_[1] : 0;
    if (kiln__is_scalar(a)) return KILN_OK;

    const kiln__dtype_facts *facts = &kiln__dtypes[a->dtype];
    KILN_TRY(kiln_download(s, bits, (const char *)a->data + a->bit_offset / 8, (size_t)kiln__dtype_bytes(a->dtype)));
    if (facts->kind == KIND_FLOAT)
        *bits = kiln__float_bits(kiln__float_value(*bits, a->dtype), KILN_F64);
    else if (facts->kind == KIND_MASK)
        *bits = a->dtype == KILN_BIT ? *bits >> a->bit_offset % 8 & 1 : *bits != 0;
    else if (facts->is_signed && *bits >> (facts->bits - 1))
        *bits |= UINT64_MAX << (facts->bits - 1);
    return KILN_OK;
}

static kiln_status read_double(kiln_stream *s, double *value, const kiln_array *a)
{
    KILN_REQUIRE(value);
    uint64_t bits;
    KILN_TRY(fetch(s, a, &bits));
    if (kiln__dtypes[a->dtype].kind == KIND_FLOAT)
        memcpy(value, &bits, sizeof *value);
    else
        *value = a->dtype == KILN_U64 ? (double)bits : (double)(int64_t)bits;
    return KILN_OK;
}

static kiln_status read_integer(kiln_stream *s, int64_t *value, const kiln_array *a)
{
    KILN_REQUIRE(value);
    uint64_t bits;
    KILN_TRY(fetch(s, a, &bits));
    if (kiln__dtypes[a->dtype].kind == KIND_FLOAT)
        return KILN_BAD_ARG("a is %s; use kiln_read", kiln_dtype_name(a->dtype));
    if (a->dtype == KILN_U64 && bits > INT64_MAX)
        return KILN_BAD_ARG("a is %" PRIu64 ", too large for an int64_t; use kiln_download", bits);
    *value = (int64_t)bits;
    return KILN_OK;
}

kiln_status kiln_read(kiln_stream *s, double *value, kiln_array a)
{
    return kiln__named(__func__, read_double(s, value, &a));
}

kiln_status kiln_read_int(kiln_stream *s, int64_t *value, kiln_array a)
{
    return kiln__named(__func__, read_integer(s, value, &a));
}
