#include "ops/elementwise.h"

#include "ops/map.h"
#include "ops/overlap.h"

#include <string.h>

typedef struct {
    kiln_dtype scalars, compute; /* 0: as they are */
} typing;

static bool is_mask(kiln_dtype t)
{
    return kiln__dtypes[t].kind == KIND_MASK;
}

kiln_dtype kiln__result_type(const kiln__inputs *inputs)
{
    const kiln__op op = inputs->op;
    const kiln_dtype promoted = kiln__promoted_type(inputs, op == OP_SELECT);
    if (op <= OP_NE) return KILN_BOOL;
    if (op == OP_DIV && kiln__dtypes[promoted].kind != KIND_FLOAT) return KILN_F64;
    return (op == OP_FLOOR_DIV || op == OP_MOD) && is_mask(promoted) ? KILN_I8 : promoted;
}

static kiln_status type_arithmetic(const kiln__inputs *inputs, kiln_dtype out, typing *types)
{
    const kiln_dtype result = kiln__result_type(inputs), wider = kiln__promote(result, out);
    KILN_TRY(kiln__check_kind(result, out));
    /* No integer holds both a u64 and a signed type, and a float would round them. */
    const bool rounds = kiln__dtypes[wider].kind > kiln__dtypes[out].kind;
    *types = (typing){result, !rounds ? wider : kiln__dtypes[result].is_signed ? KILN_I64 : KILN_U64};
    if (inputs->op == OP_SUB && is_mask(wider))
        return KILN_BAD_ARG("masks cannot be subtracted; use kiln_xor, or an integer out");
    return KILN_OK;
}

static kiln_status type_comparison(const kiln__inputs *inputs, kiln_dtype out, typing *types)
{
    if (!is_mask(out))
        return KILN_BAD_ARG("out is %s, but a comparison writes KILN_BOOL or KILN_BIT", kiln_dtype_name(out));
    const kiln_array *a = &inputs->in[0], *b = &inputs->in[1];
    const kiln_dtype promoted = kiln__promoted_type(inputs, 0);
    const bool fit = (!kiln__is_scalar(a) || kiln__scalar_fits(a, promoted)) &&
                     (!kiln__is_scalar(b) || kiln__scalar_fits(b, promoted));
    *types = fit ? (typing){promoted, promoted} : (typing){0, kiln__promote(a->dtype, b->dtype)};
    const bool integers = kiln__dtypes[a->dtype].kind != KIND_FLOAT && kiln__dtypes[b->dtype].kind != KIND_FLOAT;
    const bool weak = fit && (kiln__is_scalar(a) || kiln__is_scalar(b));
    if (integers && !weak && types->compute == KILN_F64) types->compute = 0; /* signed with u64 */
    return KILN_OK;
}

static kiln_status require_mask(const char *name, const kiln_array *a)
{
    if (is_mask(a->dtype)) return KILN_OK;
    return KILN_BAD_ARG("%s is %s%s, but must be KILN_BOOL or KILN_BIT; kiln_compare makes a mask", name,
                        kiln__is_scalar(a) ? "a scalar " : "", kiln_dtype_name(a->dtype));
}

static kiln_status choose_types(const kiln__inputs *inputs, const kiln_array *out, typing *types)
{
    const kiln__op op = inputs->op;
    const kiln_array *a = inputs->in;
    *types = (typing){0, 0};
    if (op <= OP_NE) return type_comparison(inputs, out->dtype, types);
    if (op == OP_SELECT) KILN_TRY(require_mask("mask", a));
    if (op <= OP_MAX || op == OP_SELECT) return type_arithmetic(inputs, out->dtype, types);
    for (int i = 0; i < inputs->count && op <= OP_NOT; i++) KILN_TRY(require_mask(kiln__input_name(inputs, i), &a[i]));
    if (op == OP_EXPR) types->scalars = kiln__promoted_type(inputs, 0);
    if (op != OP_COPY && op != OP_FILL) return KILN_OK;
    types->scalars = out->dtype;
    if (kiln__is_scalar(a)) return KILN_OK;
    return op == OP_FILL ? KILN_BAD_ARG("`value` is an array; pass a scalar, or use kiln_copy")
                         : kiln__check_kind(a->dtype, out->dtype);
}

static kiln_status check_outputs(const kiln_stream *s, int out_count, const kiln_array *out, const kiln__inputs *inputs)
{
    if (out_count == 1) {
        KILN_TRY(kiln__check_output(s, "out", out));
        return kiln__check_inputs_apart(inputs, "out", out, true);
    }
    for (int i = 0; i < out_count; i++) {
        const char *name = kiln__output_name(i);
        KILN_TRY(kiln__check_output(s, name, &out[i]));
        if (out[i].ndim != out->ndim || memcmp(out[i].shape, out->shape, (size_t)out->ndim * sizeof *out->shape) != 0)
            return KILN_BAD_ARG("%s is %s, but out[0] is %s; the outputs must have one shape", name,
                                KILN_SHOWN(&out[i]), KILN_SHOWN(out));
        for (int j = 0; j < i; j++) {
            KILN_TRY(kiln__check_apart(name, &out[i], kiln__output_name(j), &out[j], false));
            KILN_TRY(kiln__check_apart(kiln__output_name(j), &out[j], name, &out[i], false));
        }
        KILN_TRY(kiln__check_inputs_apart(inputs, name, &out[i], true));
    }
    return KILN_OK;
}

static kiln_status begin_map(kiln__pass *pass, int out_count, const kiln_array *out, const kiln__inputs *inputs)
{
    kiln__begin_pass(pass, PASS_MAP, inputs, out, 0);
    pass->layout.outputs = out_count;
    for (int i = 0; i < out_count; i++) KILN_TRY(kiln__add_view(&pass->layout, "out", &out[i], "out"));
    return KILN_OK;
}

kiln_status kiln__elementwise(kiln_stream *s, int out_count, const kiln_array *out, const kiln__inputs *inputs)
{
    const int named = inputs->expr && inputs->expr->outputs ? inputs->expr->outputs : 1;
    if (out_count != named)
        return KILN_BAD_ARG("the expression has %d outputs, but `out_count` is %d", named, out_count);
    KILN_REQUIRE(out);
    KILN_TRY(kiln__check_inputs(s, inputs, out_count));
    KILN_TRY(check_outputs(s, out_count, out, inputs));
    typing types;
    KILN_TRY(choose_types(inputs, out, &types));

    kiln__pass pass;
    KILN_TRY(begin_map(&pass, out_count, out, inputs));
    KILN_TRY(kiln__add_inputs(&pass.layout, inputs, types.scalars));
    pass.params.compute = (uint8_t)types.compute;
    if (inputs->op == OP_CAST || inputs->op == OP_FILL) pass.params.op = OP_COPY; /* they differ only in their checks */
    return kiln__run_map(s, &pass);
}

/* Views of out's shape: where each element's index is, and where in `a` it is but for that index. */
static kiln_status spread_take(const kiln_array *out, const kiln_array *a, int axis, const kiln_array *indices,
                               kiln_array *index_at, kiln_array *source_at)
{
    const int ndim = a->ndim - 1 + indices->ndim;
    if (ndim > KILN_MAX_AXES)
        return KILN_BAD_ARG("the result would have %d axes, and the limit is %d", ndim, KILN_MAX_AXES);
    *index_at = (kiln_array){.data = indices->data, .dtype = indices->dtype, .ndim = ndim};
    *source_at = (kiln_array){.dtype = KILN_I64, .ndim = ndim, .bit_offset = a->bit_offset};
    for (int k = 0; k < ndim; k++) {
        const bool taken = k >= axis && k < axis + indices->ndim;
        const kiln_array *from = taken ? indices : a;
        const int j = taken ? k - axis : k < axis ? k : k - indices->ndim + 1;
        index_at->shape[k] = source_at->shape[k] = from->shape[j];
        (taken ? index_at : source_at)->strides[k] = from->strides[j];
    }
    if (out->ndim == ndim && memcmp(out->shape, index_at->shape, (size_t)ndim * sizeof *out->shape) == 0)
        return KILN_OK;
    return KILN_BAD_ARG("out is %s, but these indices along axis %d of a give %s", KILN_SHOWN(out), axis,
                        KILN_SHOWN(index_at));
}

kiln_status kiln__take(kiln_stream *s, const kiln_array *out, const kiln_array *a, int axis, const kiln_array *indices)
{
    KILN_TRY(kiln__check_output(s, "out", out));
    KILN_TRY(kiln__check_memory(s, "a", a));
    KILN_TRY(kiln__check_memory(s, "indices", indices));
    KILN_TRY(kiln__check_kind(a->dtype, out->dtype));
    if (kiln__dtypes[indices->dtype].kind != KIND_INTEGER)
        return KILN_BAD_ARG("indices are %s, but must be integers; for a mask, use kiln_compress",
                            kiln_dtype_name(indices->dtype));
    if (axis < -a->ndim || axis >= a->ndim) return KILN_BAD_ARG("`axis` is %d, but a has %d axes", axis, a->ndim);
    if (axis < 0) axis += a->ndim;
    kiln_array index_at, source_at;
    KILN_TRY(spread_take(out, a, axis, indices, &index_at, &source_at));
    KILN_TRY(kiln__check_apart("out", out, "a", a, false));
    KILN_TRY(kiln__check_apart("out", out, "indices", &index_at, true));

    kiln__pass pass;
    kiln__layout *layout = &pass.layout;
    KILN_TRY(begin_map(&pass, 1, out, &(kiln__inputs){.op = OP_TAKE}));
    pass.params.compute = (uint8_t)a->dtype;
    KILN_TRY(kiln__add_view(layout, "indices", &index_at, "out"));
    KILN_TRY(kiln__add_view(layout, "a", &source_at, "out"));
    layout->operand[layout->count - 1].access = ACCESS_INDEX;
    kiln__add_scalar(layout, KILN_U64, (uintptr_t)a->data);
    kiln__add_scalar(layout, KILN_I64, (uint64_t)a->strides[axis]);
    kiln__add_scalar(layout, KILN_I64, (uint64_t)a->shape[axis]);
    return kiln__run_map(s, &pass);
}

static kiln_status built_in(kiln_stream *s, kiln__op op, const kiln_array *out, const kiln_array *in)
{
    static const char *const names[] = {"mask", "a", "b"}, *const value[] = {"value"};
    const kiln__inputs inputs = {op, NULL, kiln__ops[op].inputs, in, op == OP_FILL ? value : names + (op != OP_SELECT)};
    return kiln__elementwise(s, 1, out, &inputs);
}

static kiln_status map(kiln_stream *s, const kiln_array *out, const char *code, int count, const kiln_array *in)
{
    kiln_expr expr;
    KILN_TRY(kiln__plain_expr(code, &expr));
    return kiln__elementwise(s, 1, out, &(kiln__inputs){OP_EXPR, &expr, count, in, NULL});
}

#define OPERATE(op, ...) KILN_BUILT_IN(s, built_in(s, op, &out, (const kiln_array[]){__VA_ARGS__}))

kiln_status kiln_add(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_ADD, a, b);
}

kiln_status kiln_sub(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_SUB, a, b);
}

kiln_status kiln_mul(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_MUL, a, b);
}

kiln_status kiln_div(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_DIV, a, b);
}

kiln_status kiln_floor_div(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_FLOOR_DIV, a, b);
}

kiln_status kiln_mod(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_MOD, a, b);
}

kiln_status kiln_min(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_MIN, a, b);
}

kiln_status kiln_max(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_MAX, a, b);
}

kiln_status kiln_and(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_AND, a, b);
}

kiln_status kiln_or(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_OR, a, b);
}

kiln_status kiln_xor(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b)
{
    return OPERATE(OP_XOR, a, b);
}

kiln_status kiln_not(kiln_stream *s, kiln_array out, kiln_array a)
{
    return OPERATE(OP_NOT, a);
}

kiln_status kiln_copy(kiln_stream *s, kiln_array out, kiln_array a)
{
    return OPERATE(OP_COPY, a);
}

kiln_status kiln_cast(kiln_stream *s, kiln_array out, kiln_array a)
{
    return OPERATE(OP_CAST, a);
}

kiln_status kiln_fill(kiln_stream *s, kiln_array out, kiln_array value)
{
    return OPERATE(OP_FILL, value);
}

kiln_status kiln_select(kiln_stream *s, kiln_array out, kiln_array mask, kiln_array a, kiln_array b)
{
    return OPERATE(OP_SELECT, mask, a, b);
}

kiln_status kiln_compare(kiln_stream *s, kiln_array out, kiln_array a, kiln_comparison op, kiln_array b)
{
    if ((unsigned)op > KILN_NE)
        return KILN_OPERATION(s, KILN_BAD_ARG("`op` is %d; give KILN_GT or one of its kin", (int)op));
    return OPERATE((kiln__op)op, a, b);
}

kiln_status kiln_take(kiln_stream *s, kiln_array out, kiln_array a, int axis, kiln_array indices)
{
    return KILN_BUILT_IN(s, kiln__take(s, &out, &a, axis, &indices));
}

kiln_status kiln_map(kiln_stream *s, kiln_array out, const char *expr, int count, const kiln_array *in)
{
    return KILN_BUILT_IN(s, map(s, &out, expr, count, in));
}

kiln_status kiln_apply(kiln_stream *s, int out_count, const kiln_array *out, const kiln_expr *expr, int count,
                       const kiln_array *in)
{
    return KILN_BUILT_IN(s, kiln__elementwise(s, out_count, out, &(kiln__inputs){OP_EXPR, expr, count, in, NULL}));
}
