/* The element-wise operations, random numbers, and expressions that write arrays. */
#include "ops/inputs.h"
#include "ops/typing.h"

#include <string.h>

static kiln_status add_outputs(kiln__layout *layout, const kiln__call *call)
{
    const kiln_array *out = call->out;
    layout->outputs = call->outputs;
    for (int i = 0; i < call->outputs; i++) {
        if (i &&
            (out[i].ndim != out->ndim || memcmp(out[i].shape, out->shape, (size_t)out->ndim * sizeof *out->shape) != 0))
            return KILN_BAD_ARG("%s is %s, but out[0] is %s; the outputs must have one shape",
                                kiln__output_name(call, i), KILN_SHOWN(&out[i]), KILN_SHOWN(out));
        KILN_TRY(kiln__add_view(layout, "out", &out[i], "out"));
    }
    return KILN_OK;
}

kiln_status kiln__build_map(kiln__program *program, const kiln__call *call)
{
    kiln__layout *layout = &program->layout;
    kiln__begin_program(program, call, call->out, 0);
    KILN_TRY(add_outputs(layout, call));
    if (call->expr) return kiln__add_expression(program, call, 0, call->outputs);

    kiln__types types;
    KILN_TRY(kiln__choose_types(call, &types));
    if (call->op == OP_FILL) { /* even a typed scalar must fit */
        kiln_array value;
        KILN_TRY(kiln__convert_scalar(kiln__input_name(call, 0), call->in, types.weak, &value));
        kiln__add_scalar(layout, &value);
    } else {
        KILN_TRY(kiln__add_inputs(layout, call, types.weak));
    }
    if (kiln__ops[call->op].typing == TYPING_RANDOM) {
        kiln__add_index(layout, false);
        layout->operand[layout->count - 1].is_counter = true;
    }
    const bool copies = call->op == OP_CAST || call->op == OP_FILL; /* they differ from a copy only in their checks */
    kiln__step *step = kiln__add_step(program, copies ? OP_COPY : call->op, types.compute, NULL);
    kiln__step_writes(step, 0, 1);
    kiln__step_reads(step, 1, layout->count);
    return KILN_OK;
}

static kiln_status operate(kiln_stream *s, kiln__op op, const kiln_array *out, const kiln_array *in)
{
    static const char *const plain[] = {"out", "a", "b"}, *const masked[] = {"out", "mask", "a", "b"},
                             *const filled[] = {"out", "value"};
    const kiln__call call = {
        op, NULL, 1, out, kiln__ops[op].inputs, in, op == OP_SELECT ? masked : op == OP_FILL ? filled : plain};
    return kiln__run_call(s, &call, kiln__build_map);
}

#define OPERATE(op, ...) KILN_OPERATION(s, operate(s, op, &out, (const kiln_array[]){__VA_ARGS__}))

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
    static const kiln__op comparisons[] = {[KILN_GT] = OP_GT, [KILN_LT] = OP_LT, [KILN_EQ] = OP_EQ,
                                           [KILN_GE] = OP_GE, [KILN_LE] = OP_LE, [KILN_NE] = OP_NE};
    if ((unsigned)op >= KILN_COUNT_OF(comparisons))
        return KILN_OPERATION(s, KILN_BAD_ARG("`op` is %d; give KILN_GT or one of its kin", (int)op));
    return OPERATE(comparisons[op], a, b);
}

kiln_status kiln_random(kiln_stream *s, kiln_array out, kiln_distribution d, uint64_t seed, kiln_array draw)
{
    static const kiln__op draws[] = {
        [KILN_UNIFORM] = OP_UNIFORM, [KILN_NORMAL] = OP_NORMAL, [KILN_RANDOM_BITS] = OP_RANDOM_BITS};
    static const char *const names[] = {"out", "seed", "`draw`"};
    if ((unsigned)d >= KILN_COUNT_OF(draws))
        return KILN_OPERATION(s, KILN_BAD_ARG("`d` is %d; give KILN_UNIFORM, KILN_NORMAL or KILN_RANDOM_BITS", (int)d));
    const kiln__call call = {draws[d], NULL, 1, &out, KILN_ARRAYS(kiln_typed(kiln_uint(seed), KILN_U64), draw), names};
    return KILN_OPERATION(s, kiln__run_call(s, &call, kiln__build_map));
}

kiln_status kiln_map(kiln_stream *s, kiln_array out, const char *expr, int count, const kiln_array *in)
{
    const kiln__call call = {OP_EXPRESSION, NULL, 1, &out, count, in};
    return KILN_OPERATION(s, kiln__run_with_code(s, call, expr, kiln__build_map));
}

kiln_status kiln_apply(kiln_stream *s, int out_count, const kiln_array *out, const kiln_expr *expr, int count,
                       const kiln_array *in)
{
    const kiln__call call = {OP_EXPRESSION, expr, out_count, out, count, in};
    return KILN_OPERATION(s, kiln__run_call(s, &call, kiln__build_map));
}
