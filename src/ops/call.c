#include "ops/call.h"

#include "array/overlap.h"
#include "fuse/bracket.h"
#include "fuse/submit.h"
#include "runtime/pointer.h"

#define FOUR(list, a, b, c, d) list "[" #a "]", list "[" #b "]", list "[" #c "]", list "[" #d "]"
#define NUMBERED(list)                                                                                    \
    FOUR(list, 0, 1, 2, 3), FOUR(list, 4, 5, 6, 7), FOUR(list, 8, 9, 10, 11), FOUR(list, 12, 13, 14, 15), \
        FOUR(list, 16, 17, 18, 19), FOUR(list, 20, 21, 22, 23)
static const char *const input_names[] = {NUMBERED("in")}, *const output_names[] = {NUMBERED("out")};

const char *kiln__output_name(const kiln__call *call, int i)
{
    if (call->names) return call->names[i];
    return kiln__ops[call->op].work == WORK_COMPRESS ? (i ? "the count" : "out")
           : call->outputs > 1                       ? output_names[i]
                                                     : "out";
}

const char *kiln__input_name(const kiln__call *call, int i)
{
    return call->names ? call->names[call->outputs + i] : input_names[i];
}

static kiln_status check_counts(const kiln__call *call)
{
    const kiln__op_facts *op = &kiln__ops[call->op];
    const kiln_expr *expr = call->expr;
    const bool may_have_expr = call->op == OP_EXPRESSION || call->op == OP_REDUCE || call->op == OP_COMPRESS;
    if (expr && !may_have_expr) return KILN_BAD_ARG("%s takes no expression; map does", op->name);
    if (!expr && call->op == OP_EXPRESSION) KILN_REQUIRE(expr);
    if (expr && expr->outputs > 1 && call->op != OP_EXPRESSION)
        return KILN_BAD_ARG("the expression names %d outputs, but a %s", expr->outputs,
                            call->op == OP_REDUCE ? "reduction takes one value" : "compression takes a condition");

    const int results = expr && expr->outputs ? expr->outputs : 1;
    if (call->outputs != results + (op->work == WORK_COMPRESS))
        return KILN_BAD_ARG("the expression has %d outputs, but `out_count` is %d", results, call->outputs);
    const int most = KILN_MAX_OPERANDS - results - (expr && expr->text[TEXT_INDEX]);
    if (call->inputs < 0 || call->inputs > most)
        return KILN_BAD_ARG("`count` is %d, and the limit here is %d inputs; split the expression", call->inputs, most);
    if (expr && expr->inputs && expr->inputs != call->inputs)
        return KILN_BAD_ARG("the expression names %d inputs (%s), but `count` is %d", expr->inputs,
                            expr->text[TEXT_INPUTS], call->inputs);
    if (!expr && call->inputs != op->inputs) return KILN_BAD_ARG("%s takes %d inputs", op->name, op->inputs);
    return KILN_OK;
}

static kiln_status require_memory(const char *name, const kiln_array *a)
{
    if (kiln__has_memory(a)) return KILN_OK;
    return KILN_BAD_ARG("%s is a %s, but must be a view of device memory", name,
                        kiln__is_range(a) ? "range" : "scalar");
}

/* The word for work that cannot write bits; or NULL. */
static const char *writes_no_bits(kiln__work work)
{
    static const char *const words[WORK_COUNT] = {[WORK_REDUCE] = "reduction",
                                                  [WORK_COMPRESS] = "compression",
                                                  [WORK_SCATTER] = "put or a scatter",
                                                  [WORK_SCAN] = "scan"};
    return words[work];
}

kiln_status kiln__check_call(const kiln__call *call)
{
    const kiln__work work = kiln__ops[call->op].work;
    const kiln_array *out = call->out, *in = call->in;
    KILN_TRY(check_counts(call));
    KILN_REQUIRE(out);
    if (call->inputs) KILN_REQUIRE(in);
    for (int i = 0; i < call->inputs; i++) {
        KILN_TRY(kiln__check_view(kiln__input_name(call, i), &in[i]));
        if (work == WORK_PRODUCT || (work == WORK_TAKE && i == 0 && !kiln__is_range(in)))
            KILN_TRY(require_memory(kiln__input_name(call, i), &in[i]));
    }
    for (int i = 0; i < call->outputs; i++) {
        const char *name = kiln__output_name(call, i);
        KILN_TRY(kiln__check_view(name, &out[i]));
        KILN_TRY(require_memory(name, &out[i]));
        if (out[i].dtype == KILN_BIT && i == 0 && writes_no_bits(work))
            return KILN_BAD_ARG("a %s cannot write bits; make out %s", writes_no_bits(work),
                                work == WORK_SCATTER && call->op != OP_PUT ? "KILN_I32" : "KILN_BOOL");
        KILN_TRY(kiln__check_output(name, &out[i]));
    }
    return KILN_OK;
}

/* An input that is read only at the element that is written may be exactly the output. */
static kiln_status check_apart_from_inputs(const kiln__call *call, const kiln__program *program, int output)
{
    const kiln_array *out = &call->out[output];
    const kiln__work work = kiln__ops[call->op].work;
    for (int i = 0; i < call->inputs; i++) {
        kiln_array spread;
        const kiln_array *in = &call->in[i];
        const bool are_indices = call->op == OP_TAKE && i == 1 && kiln__has_memory(in);
        if (are_indices) spread = kiln__operand_view(&program->layout, 1), in = &spread;
        KILN_TRY(kiln__check_apart(kiln__output_name(call, output), out, kiln__input_name(call, i), in,
                                   are_indices || work == WORK_MAP || work == WORK_SCAN));
    }
    return KILN_OK;
}

static kiln_status check_place(const kiln_stream *s, const char *name, const kiln_array *a)
{
    return kiln__is_temporary(a->data) && kiln__in_bracket(s) ? kiln__check_own_temporary(s, name, a)
                                                              : kiln__check_memory(s, name, a);
}

static kiln_status check_memory(const kiln_stream *s, const kiln__call *call, const kiln__program *program)
{
    for (int i = 0; i < call->inputs; i++) KILN_TRY(check_place(s, kiln__input_name(call, i), &call->in[i]));
    for (int i = 0; i < call->outputs; i++) {
        const char *name = kiln__output_name(call, i);
        KILN_TRY(check_place(s, name, &call->out[i]));
        for (int j = 0; j < i; j++) { /* both ways, since bits own their whole words only as the first */
            KILN_TRY(kiln__check_apart(name, &call->out[i], kiln__output_name(call, j), &call->out[j], false));
            KILN_TRY(kiln__check_apart(kiln__output_name(call, j), &call->out[j], name, &call->out[i], false));
        }
        KILN_TRY(check_apart_from_inputs(call, program, i));
    }
    return KILN_OK;
}

kiln_status kiln__run_call(kiln_stream *s, const kiln__call *call, kiln__builder *build)
{
    kiln__program program;
    KILN_TRY(kiln__check_call(call));
    KILN_TRY(build(&program, call));
    KILN_TRY(check_memory(s, call, &program));
    if (kiln__in_bracket(s)) return kiln__hold_call(s, call, build);
    const kiln__planner planner = kiln__planner_of(s);
    return kiln__submit(s, &program, &planner);
}

kiln_status kiln__run_with_code(kiln_stream *s, kiln__call call, const char *code, kiln__builder *build)
{
    kiln_expr expr;
    KILN_TRY(kiln__plain_expr(code, &expr));
    call.expr = &expr;
    return kiln__run_call(s, &call, build);
}
