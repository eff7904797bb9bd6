#include "base/dtype.h"

#include <string.h>

const kiln__dtype_facts kiln__dtypes[KILN_BIT + 1] = {
    [KILN_F32] = {"f32", "f32", 32, KIND_FLOAT, true},      [KILN_F64] = {"f64", "f64", 64, KIND_FLOAT, true},
    [KILN_F16] = {"f16", "f16", 16, KIND_FLOAT, true},      [KILN_BF16] = {"bf16", "bf16", 16, KIND_FLOAT, true},
    [KILN_I8] = {"i8", "i8", 8, KIND_INTEGER, true},        [KILN_I16] = {"i16", "i16", 16, KIND_INTEGER, true},
    [KILN_I32] = {"i32", "i32", 32, KIND_INTEGER, true},    [KILN_I64] = {"i64", "i64", 64, KIND_INTEGER, true},
    [KILN_U8] = {"u8", "u8", 8, KIND_INTEGER, false},       [KILN_U16] = {"u16", "u16", 16, KIND_INTEGER, false},
    [KILN_U32] = {"u32", "u32", 32, KIND_INTEGER, false},   [KILN_U64] = {"u64", "u64", 64, KIND_INTEGER, false},
    [KILN_BOOL] = {"bool", "boolean", 8, KIND_MASK, false}, [KILN_BIT] = {"bit", "boolean", 1, KIND_MASK, false},
};

const char *kiln_dtype_name(kiln_dtype t)
{
    return kiln__is_dtype(t) ? kiln__dtypes[t].name : NULL;
}

int kiln_dtype_bits(kiln_dtype t)
{
    return kiln__is_dtype(t) ? kiln__dtypes[t].bits : 0;
}

kiln_dtype kiln__promote(kiln_dtype a, kiln_dtype b)
{
    const kiln__dtype_facts *x = &kiln__dtypes[a], *y = &kiln__dtypes[b];
    if (x->kind == KIND_MASK) return y->kind == KIND_MASK ? KILN_BOOL : b;
    if (y->kind == KIND_MASK || a == b) return a;
    if (x->kind == y->kind && x->is_signed == y->is_signed)
        return x->bits == y->bits ? KILN_F32 /* f16 with bf16 */ : x->bits > y->bits ? a : b;

    /* A float holds an integer, and a signed integer an unsigned one, only if it has twice the bits. */
    const bool a_holds = x->kind == y->kind ? x->is_signed : x->kind == KIND_FLOAT;
    const kiln__dtype_facts *holder = a_holds ? x : y, *held = a_holds ? y : x;
    if (holder->bits > held->bits) return a_holds ? a : b;
    if (holder->kind == KIND_FLOAT) return held->bits == 16 ? KILN_F32 : KILN_F64;
    return held->bits == 8 ? KILN_I16 : held->bits == 16 ? KILN_I32 : held->bits == 32 ? KILN_I64 : KILN_F64;
}

/* Rounds a double, given as bits, to a 16-bit format with `kept` bits of fraction. */
static uint64_t round_to_16_bits(uint64_t bits, int kept)
{
    const int bias = (1 << (14 - kept)) - 1;
    const uint64_t sign = bits >> 63 << 15, infinity = (uint64_t)(2 * bias + 1) << kept;
    const uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    const int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    if (exponent == 1024 && fraction) return sign | infinity | UINT64_C(1) << (kept - 1);
    if (exponent > bias) return sign | infinity;

    const int below_normal = exponent < 1 - bias ? 1 - bias - exponent : 0;
    const int dropped = 52 - kept + below_normal;
    if (dropped > 53) return sign;
    const uint64_t whole = fraction | UINT64_C(1) << 52;
    const uint64_t rounded = (whole + (UINT64_C(1) << (dropped - 1)) - 1 + (whole >> dropped & 1)) >> dropped;
    /* The leading 1, and any carry out of the rounding, add to the exponent field. */
    return sign | (((uint64_t)(exponent + below_normal + bias - 1) << kept) + rounded);
}

uint64_t kiln__float_bits(double value, kiln_dtype t)
{
    if (t == KILN_F32) {
        const float single = (float)value;
        uint32_t narrow;
        memcpy(&narrow, &single, sizeof narrow);
        return narrow;
    }
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return t == KILN_F64 ? bits : round_to_16_bits(bits, t == KILN_F16 ? 10 : 7);
}

double kiln__float_value(uint64_t bits, kiln_dtype t)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    if (t == KILN_F64) return value;
    uint32_t narrow = (uint32_t)(t == KILN_BF16 ? bits << 16 : bits);
    const bool rescales = t == KILN_F16 && (bits & 0x7c00) != 0x7c00; /* its fields, moved into a float's */
    if (t == KILN_F16) narrow = (narrow & 0x8000) << 16 | (narrow & 0x7fff) << 13 | (rescales ? 0 : 0x7f800000);
    float single;
    memcpy(&single, &narrow, sizeof single);
    return rescales ? single * 0x1p112 : single;
}
