#include "ops/typing.h"

static bool is_mask(kiln_dtype t)
{
    return kiln__dtypes[t].kind == KIND_MASK;
}

static bool is_float(kiln_dtype t)
{
    return kiln__dtypes[t].kind == KIND_FLOAT;
}

kiln_dtype kiln__result_type(const kiln__call *call)
{
    const kiln__typing typing = kiln__ops[call->op].typing;
    const int first = typing == TYPING_SELECT;
    const kiln_dtype promoted = kiln__promoted_type(call->inputs - first, call->in + first);
    switch (typing) {
    case TYPING_PROMOTED:
    case TYPING_DIFFERENCE:
    case TYPING_SELECT: return promoted;
    case TYPING_NUMBER: return is_mask(promoted) ? KILN_I8 : promoted;
    case TYPING_FLOAT: return is_float(promoted) ? promoted : KILN_F64;
    case TYPING_COMPARISON: return KILN_BOOL;
    default: return 0;
    }
}

static kiln_status type_arithmetic(const kiln__call *call, kiln_dtype out, kiln__types *types)
{
    const kiln_dtype result = kiln__result_type(call), wider = kiln__promote(result, out);
    KILN_TRY(kiln__check_kind(result, out));
    /* No integer holds both a u64 and a signed type, and a float would round them. */
    const bool rounds = kiln__dtypes[wider].kind > kiln__dtypes[out].kind;
    *types = (kiln__types){result, !rounds ? wider : kiln__dtypes[result].is_signed ? KILN_I64 : KILN_U64};
    if (kiln__ops[call->op].typing == TYPING_DIFFERENCE && is_mask(wider))
        return KILN_BAD_ARG("masks cannot be subtracted; use kiln_xor, or an integer out");
    return KILN_OK;
}

static kiln_status type_comparison(const kiln__call *call, kiln_dtype out, kiln__types *types)
{
    if (!is_mask(out))
        return KILN_BAD_ARG("out is %s, but a comparison writes KILN_BOOL or KILN_BIT", kiln_dtype_name(out));
    const kiln_array *a = &call->in[0], *b = &call->in[1];
    const kiln_dtype promoted = kiln__promoted_type(call->inputs, call->in);
    const bool fit =
        (!kiln__is_weak(a) || kiln__scalar_fits(a, promoted)) && (!kiln__is_weak(b) || kiln__scalar_fits(b, promoted));
    *types = fit ? (kiln__types){promoted, promoted} : (kiln__types){0, kiln__promote(a->dtype, b->dtype)};
    const bool takes_type = fit && (kiln__is_weak(a) || kiln__is_weak(b));
    if (!is_float(a->dtype) && !is_float(b->dtype) && !takes_type && types->compute == KILN_F64)
        types->compute = 0; /* signed with u64 */
    return KILN_OK;
}

static kiln_status require_masks(const kiln__call *call, int count)
{
    for (int i = 0; i < count; i++)
        if (!is_mask(call->in[i].dtype))
            return KILN_BAD_ARG("%s is %s%s, but must be KILN_BOOL or KILN_BIT; kiln_compare makes a mask",
                                kiln__input_name(call, i), kiln__is_scalar(&call->in[i]) ? "a scalar " : "",
                                kiln_dtype_name(call->in[i].dtype));
    return KILN_OK;
}

static kiln_status type_random(const kiln__call *call, kiln_dtype out, kiln__types *types)
{
    const kiln_array *draw = &call->in[1];
    const bool wants_floats = call->op != OP_RANDOM_BITS;
    types->compute = out;
    if (kiln__dtypes[out].kind != (wants_floats ? KIND_FLOAT : KIND_INTEGER))
        return KILN_BAD_ARG("out is %s, but %s", kiln_dtype_name(out),
                            wants_floats ? "KILN_UNIFORM and KILN_NORMAL give floats"
                                         : "KILN_RANDOM_BITS gives integers");
    if (kiln__dtypes[draw->dtype].kind == KIND_INTEGER && kiln__element_count(draw) == 1) return KILN_OK;
    return KILN_BAD_ARG("`draw` is %s of %s, but must be one integer, such as kiln_int(0)", KILN_SHOWN(draw),
                        kiln_dtype_name(draw->dtype));
}

kiln_status kiln__choose_types(const kiln__call *call, kiln__types *types)
{
    const kiln_dtype out = call->out->dtype;
    *types = (kiln__types){0, 0};
    switch (kiln__ops[call->op].typing) {
    case TYPING_NONE: return KILN_OK;
    case TYPING_COMPARISON: return type_comparison(call, out, types);
    case TYPING_RANDOM: return type_random(call, out, types);
    case TYPING_LOGIC: return require_masks(call, call->inputs);
    case TYPING_SELECT: KILN_TRY(require_masks(call, 1)); return type_arithmetic(call, out, types);
    case TYPING_COPY:
        types->weak = out;
        return kiln__is_weak(call->in) ? KILN_OK : kiln__check_kind(call->in->dtype, out);
    case TYPING_FILL:
        types->weak = out;
        return kiln__is_scalar(call->in) ? KILN_OK
                                         : KILN_BAD_ARG("`value` is an array; pass a scalar, or use kiln_copy");
    default: return type_arithmetic(call, out, types);
    }
}
