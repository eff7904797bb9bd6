#include "ops/read.h"

#include "array/scalar.h"
#include "fuse/bracket.h"
#include "runtime/pointer.h"

kiln_status kiln__read_element(kiln_stream *s, kiln_array *a, kiln_array *weak)
{
    if (s) KILN_TRY(kiln__bracket_status(s));
    KILN_TRY(kiln__check_view("a", a));
    if (kiln__element_count(a) != 1)
        return KILN_BAD_ARG("a is %s, but must have one element; pick one with kiln_at", KILN_SHOWN(a));
    uint64_t bits = kiln__has_memory(a) ? 0 : a->private_[1];
    if (kiln__has_memory(a)) {
        if (s && kiln__is_temporary(a->data) && kiln__in_bracket(s)) KILN_TRY(kiln__store_temporary(s, "a", a));
        if (s) KILN_TRY(kiln__check_address(s->context, "a", a));
        KILN_TRY(
            kiln_download(s, &bits, (const char *)a->data + a->bit_offset / 8, (size_t)kiln__dtype_bytes(a->dtype)));
    }
    *weak = kiln__weakened(a->dtype, a->dtype == KILN_BIT ? bits >> a->bit_offset % 8 & 1 : bits);
    return KILN_OK;
}

static kiln_status read_double(kiln_stream *s, double *value, kiln_array *a)
{
    KILN_REQUIRE(value);
    kiln_array weak;
    KILN_TRY(kiln__read_element(s, a, &weak));
    *value = kiln__scalar_value(&weak);
    return KILN_OK;
}

static kiln_status read_integer(kiln_stream *s, int64_t *value, kiln_array *a)
{
    KILN_REQUIRE(value);
    kiln_array weak;
    KILN_TRY(kiln__read_element(s, a, &weak));
    if (weak.dtype == KILN_F64) return KILN_BAD_ARG("a is %s; use kiln_read", kiln_dtype_name(a->dtype));
    if (weak.dtype == KILN_U64)
        return KILN_BAD_ARG("a is %" PRIu64 ", too large for an int64_t; use kiln_download", weak.private_[1]);
    *value = (int64_t)weak.private_[1];
    return KILN_OK;
}

kiln_status kiln_read(kiln_stream *s, double *value, kiln_array a)
{
    return kiln__leave_stream(__func__, s, read_double(s, value, &a));
}

kiln_status kiln_read_int(kiln_stream *s, int64_t *value, kiln_array a)
{
    return kiln__leave_stream(__func__, s, read_integer(s, value, &a));
}
