#include "array/scalar.h"

kiln_array kiln_scalar(double value)
{
    return (kiln_array){.dtype = KILN_F64, .private_ = {VIEW_WEAK_SCALAR, kiln__float_bits(value, KILN_F64)}};
}

kiln_array kiln_int(int64_t value)
{
    return (kiln_array){.dtype = KILN_I64, .private_ = {VIEW_WEAK_SCALAR, (uint64_t)value}};
}

kiln_array kiln_uint(uint64_t value)
{
    return (kiln_array){.dtype = value > INT64_MAX ? KILN_U64 : KILN_I64, .private_ = {VIEW_WEAK_SCALAR, value}};
}

kiln_array kiln__weakened(kiln_dtype t, uint64_t bits)
{
    const kiln__dtype_facts *facts = &kiln__dtypes[t];
    if (facts->kind == KIND_FLOAT) return kiln_scalar(kiln__float_value(bits, t));
    if (facts->kind == KIND_MASK) return kiln_int(bits != 0);
    if (!facts->is_signed) return kiln_uint(bits);
    return kiln_int((int64_t)(bits >> (facts->bits - 1) & 1 ? bits | UINT64_MAX << (facts->bits - 1) : bits));
}

double kiln__scalar_value(const kiln_array *weak)
{
    const uint64_t bits = weak->private_[1];
    if (weak->dtype == KILN_F64) return kiln__float_value(bits, KILN_F64);
    return weak->dtype == KILN_I64 ? (double)(int64_t)bits : (double)bits;
}

bool kiln__scalar_fits(const kiln_array *scalar, kiln_dtype t)
{
    const kiln__dtype_facts *facts = &kiln__dtypes[t];
    const uint64_t bits = scalar->private_[1];
    const uint64_t most = facts->kind == KIND_MASK ? 1 : UINT64_MAX >> (64 - facts->bits + facts->is_signed);
    const bool negative = scalar->dtype == KILN_I64 && (int64_t)bits < 0;
    return facts->kind == KIND_FLOAT || (negative ? facts->is_signed && ~bits <= most : bits <= most);
}

/* `t` is a float, or holds the value. */
static kiln_array typed(const kiln_array *weak, kiln_dtype t)
{
    const kiln__dtype_facts *facts = &kiln__dtypes[t];
    const uint64_t bits = facts->kind == KIND_FLOAT ? kiln__float_bits(kiln__scalar_value(weak), t)
                                                    : weak->private_[1] & UINT64_MAX >> (64 - facts->bits);
    return (kiln_array){.dtype = t == KILN_BIT ? KILN_BOOL : t, .private_ = {VIEW_TYPED_SCALAR, bits}};
}

kiln_status kiln__convert_scalar(const char *name, const kiln_array *scalar, kiln_dtype t, kiln_array *converted)
{
    const kiln_array weak = kiln__weakened(scalar->dtype, scalar->private_[1]);
    const uint64_t bits = weak.private_[1];
    const bool negative = kiln__scalar_value(&weak) < 0;
    if (weak.dtype == KILN_F64 && kiln__dtypes[t].kind != KIND_FLOAT)
        return KILN_BAD_ARG("%s is a float scalar, which %s cannot hold; use kiln_int", name, kiln_dtype_name(t));
    if (!kiln__scalar_fits(&weak, t))
        return KILN_BAD_ARG("%s is %s%" PRIu64 ", which does not fit the %s that it meets; give it a wider type with "
                            "kiln_typed, or cast the array",
                            name, negative ? "-" : "", negative ? 0 - bits : bits, kiln_dtype_name(t));
    *converted = typed(&weak, t);
    return KILN_OK;
}

kiln_array kiln_typed(kiln_array scalar, kiln_dtype t)
{
    scalar = kiln__inspect_view(scalar);
    if (kiln__is_invalid(&scalar)) return scalar;
    if (!kiln__is_scalar(&scalar)) return kiln__invalid_view(FLAW_NOT_SCALAR, 0, 0);
    if (!kiln__is_dtype(t)) return kiln__invalid_view(FLAW_TYPE, t, 0);
    kiln_array weak = kiln__weakened(scalar.dtype, scalar.private_[1]);
    if (kiln__dtypes[t].kind == KIND_FLOAT) return typed(&weak, t);

    const double value = kiln__scalar_value(&weak);
    if (weak.dtype == KILN_F64 && value >= (double)INT64_MIN && value < 0x1p64) {
        const kiln_array whole = value < 0 ? kiln_int((int64_t)value) : kiln_uint((uint64_t)value);
        if (kiln__scalar_value(&whole) == value) weak = whole;
    }
    if (weak.dtype != KILN_F64 && kiln__scalar_fits(&weak, t)) return typed(&weak, t);
    return kiln__invalid_view(FLAW_SCALAR_RANGE, kiln__dtypes[t].kind == KIND_MASK ? 1 : kiln__dtypes[t].bits, 0);
}

kiln_array kiln_arange(kiln_dtype t, int64_t n)
{
    kiln_array a = kiln_vector(NULL, t, n);
    if (kiln__is_invalid(&a)) return a;
    const kiln_array last = kiln_int(n > 0 ? n - 1 : 0);
    if (kiln__dtypes[t].kind != KIND_INTEGER || !kiln__scalar_fits(&last, t))
        return kiln__invalid_view(FLAW_RANGE_TYPE, n, 0);
    a.private_[0] = VIEW_RANGE;
    return a;
}

kiln_dtype kiln__promoted_type(int count, const kiln_array *in)
{
    kiln_dtype strong = KILN_BOOL, weak = KILN_BOOL;
    for (int i = 0; i < count; i++) {
        const kiln_array *a = &in[i];
        if (!kiln__is_weak(a))
            strong = kiln__promote(strong, a->dtype);
        else if (weak != KILN_F64 && (weak != KILN_U64 || a->dtype == KILN_F64))
            weak = a->dtype;
    }
    return kiln__dtypes[weak].kind > kiln__dtypes[strong].kind ? weak : strong;
}

kiln_status kiln__check_kind(kiln_dtype from, kiln_dtype out)
{
    if (kiln__dtypes[out].kind >= kiln__dtypes[from].kind) return KILN_OK;
    return KILN_BAD_ARG("the result is %s, which out's %s cannot hold; give out such a type, and kiln_cast it if you "
                        "mean to lose something",
                        kiln_dtype_name(from), kiln_dtype_name(out));
}
