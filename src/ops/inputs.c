#include "ops/inputs.h"

#include "ops/overlap.h"

#include <string.h>

#define FOUR(list, a, b, c, d) list "[" #a "]", list "[" #b "]", list "[" #c "]", list "[" #d "]"
#define NUMBERED(list)                                                                                    \
    FOUR(list, 0, 1, 2, 3), FOUR(list, 4, 5, 6, 7), FOUR(list, 8, 9, 10, 11), FOUR(list, 12, 13, 14, 15), \
        FOUR(list, 16, 17, 18, 19), FOUR(list, 20, 21, 22, 23)
static const char *const numbered[2][KILN_MAX_OPERANDS] = {{NUMBERED("in")}, {NUMBERED("out")}};

const char *kiln__input_name(const kiln__inputs *inputs, int i)
{
    return (inputs->names ? inputs->names : numbered[0])[i];
}

const char *kiln__output_name(int i)
{
    return numbered[1][i];
}

kiln_status kiln__plain_expr(const char *code, kiln_expr *expr)
{
    *expr = (kiln_expr){.text = {code}};
    return kiln__finish_expr(expr);
}

kiln_status kiln__check_inputs(const kiln_stream *s, const kiln__inputs *inputs, int others)
{
    const kiln_expr *expr = inputs->expr;
    const kiln_array *in = inputs->in;
    if (inputs->op == OP_EXPR) KILN_REQUIRE(expr);
    const int most = KILN_MAX_OPERANDS - others - (expr && expr->text[TEXT_INDEX]);
    if (inputs->count < 0 || inputs->count > most)
        return KILN_BAD_ARG("`count` is %d, and the limit here is %d inputs; split the expression", inputs->count,
                            most);
    if (expr && expr->inputs && expr->inputs != inputs->count)
        return KILN_BAD_ARG("the expression names %d inputs (%s), but `count` is %d", expr->inputs,
                            expr->text[TEXT_INPUTS], inputs->count);
    if (inputs->count) KILN_REQUIRE(in);
    for (int i = 0; i < inputs->count; i++) KILN_TRY(kiln__check_input(s, kiln__input_name(inputs, i), &in[i]));
    return KILN_OK;
}

kiln_dtype kiln__promoted_type(const kiln__inputs *inputs, int first)
{
    kiln_dtype arrays = KILN_BOOL, scalars = KILN_BOOL;
    for (int i = first; i < inputs->count; i++) {
        const kiln_array *a = &inputs->in[i];
        if (!kiln__is_scalar(a))
            arrays = kiln__promote(arrays, a->dtype);
        else if (scalars != KILN_F64 && (scalars != KILN_U64 || a->dtype == KILN_F64))
            scalars = a->dtype;
    }
    return kiln__dtypes[scalars].kind > kiln__dtypes[arrays].kind ? scalars : arrays;
}

bool kiln__scalar_fits(const kiln_array *scalar, kiln_dtype t)
{
    const kiln__dtype_facts *facts = &kiln__dtypes[t];
    const uint64_t bits = scalar->private_[1];
    const uint64_t most = facts->kind == KIND_MASK ? 1 : UINT64_MAX >> (64 - facts->bits + facts->is_signed);
    const bool negative = scalar->dtype == KILN_I64 && (int64_t)bits < 0;
    return facts->kind == KIND_FLOAT || (negative ? facts->is_signed && ~bits <= most : bits <= most);
}

kiln_status kiln__check_kind(kiln_dtype from, kiln_dtype out)
{
    if (kiln__dtypes[out].kind >= kiln__dtypes[from].kind) return KILN_OK;
    return KILN_BAD_ARG("the result is %s, which out's %s cannot hold; give out such a type, and kiln_cast it if you "
                        "mean to lose something",
                        kiln_dtype_name(from), kiln_dtype_name(out));
}

kiln_status kiln__common_shape(const kiln__inputs *inputs, kiln_array *whole)
{
    *whole = (kiln_array){0};
    for (int i = 0; i < inputs->count; i++)
        if (!kiln__is_scalar(&inputs->in[i]))
            KILN_TRY(kiln__broadcast_shape(whole, kiln__input_name(inputs, i), &inputs->in[i]));
    return whole->dtype ? KILN_OK
                        : KILN_BAD_ARG("no input is a view of device memory, so there is no shape to work over");
}

void kiln__begin_pass(kiln__pass *pass, kiln__pass_kind kind, const kiln__inputs *inputs, const kiln_array *whole,
                      unsigned reduced)
{
    pass->params = (kiln__pass_params){.kind = (uint8_t)kind, .op = (uint8_t)inputs->op};
    pass->expr = inputs->expr;
    kiln__layout_begin(&pass->layout, whole->ndim, whole->shape, reduced);
}

static kiln_status add_weak_scalar(kiln__layout *layout, const char *name, const kiln_array *scalar, kiln_dtype t)
{
    uint64_t bits = scalar->private_[1];
    double value = scalar->dtype == KILN_I64 ? (double)(int64_t)bits : (double)bits;
    if (scalar->dtype == KILN_F64) memcpy(&value, &bits, sizeof value);
    if (kiln__dtypes[t].kind == KIND_FLOAT)
        bits = kiln__float_bits(value, t);
    else if (scalar->dtype == KILN_F64)
        return KILN_BAD_ARG("%s is a float scalar, which %s cannot hold; use kiln_int", name, kiln_dtype_name(t));
    else if (!kiln__scalar_fits(scalar, t))
        return KILN_BAD_ARG("%s is %s%" PRIu64
                            ", which does not fit the %s that it meets; cast the array to a wider type first",
                            name, value < 0 ? "-" : "", value < 0 ? 0 - bits : bits, kiln_dtype_name(t));
    kiln__add_scalar(layout, t, bits);
    return KILN_OK;
}

kiln_status kiln__add_inputs(kiln__layout *layout, const kiln__inputs *inputs, kiln_dtype scalar_type)
{
    for (int i = 0; i < inputs->count; i++) {
        const kiln_array *a = &inputs->in[i];
        const char *name = kiln__input_name(inputs, i);
        KILN_TRY(kiln__is_scalar(a) ? add_weak_scalar(layout, name, a, scalar_type ? scalar_type : a->dtype)
                                    : kiln__add_view(layout, name, a, "out"));
    }
    if (inputs->expr && inputs->expr->text[TEXT_INDEX]) kiln__add_index(layout, false);
    return KILN_OK;
}

kiln_status kiln__check_inputs_apart(const kiln__inputs *inputs, const char *name, const kiln_array *out, bool in_place)
{
    for (int i = 0; i < inputs->count; i++)
        KILN_TRY(kiln__check_apart(name, out, kiln__input_name(inputs, i), &inputs->in[i], in_place));
    return KILN_OK;
}
