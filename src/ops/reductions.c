/* Reductions over any axes, of an array or of an expression. */
#include "ops/inputs.h"

/* Bits from the top count axes from the end. */
static kiln_status resolve_axes(unsigned axes, int ndim, unsigned *reduced)
{
    *reduced = axes == KILN_ALL_AXES ? (1U << ndim) - 1 : 0;
    for (int bit = 0; bit < 32 && axes != KILN_ALL_AXES; bit++) {
        const int axis = bit < 16 ? bit : bit - 32;
        if (!(axes >> bit & 1)) continue;
        if (axis >= ndim || axis < -ndim)
            return KILN_BAD_ARG("`axes` has axis %d, but the input has %d axes; write it with KILN_AXIS", axis, ndim);
        *reduced |= 1U << (axis < 0 ? axis + ndim : axis);
    }
    return KILN_OK;
}

/* `*kept` becomes `out` with an extent of 1 for each reduced axis, and `*values` the number in each result. */
static kiln_status match_output(const kiln_array *out, const kiln_array *whole, unsigned reduced, kiln_array *kept,
                                int64_t *values)
{
    *kept = (kiln_array){.data = out->data, .dtype = out->dtype, .ndim = whole->ndim};
    kiln_array dropped = {0};
    *values = 1;
    bool fits = out->ndim == whole->ndim || out->ndim == whole->ndim - __builtin_popcount(reduced);
    for (int k = 0; k < whole->ndim; k++) {
        const bool is_reduced = reduced >> k & 1;
        const int from = out->ndim == whole->ndim ? k : dropped.ndim;
        kept->shape[k] = is_reduced ? 1 : whole->shape[k];
        if (is_reduced)
            *values *= whole->shape[k];
        else
            dropped.shape[dropped.ndim++] = whole->shape[k];
        if (!fits || (is_reduced && out->ndim != whole->ndim)) continue;
        fits = out->shape[from] == kept->shape[k];
        kept->strides[k] = out->strides[from];
    }
    if (fits || (kiln__element_count(out) == 1 && kiln__element_count(kept) == 1)) return KILN_OK;
    return KILN_BAD_ARG("out is %s, but reducing %s over these axes gives %s. `axes` is a set and not a position: for "
                        "axis k, pass KILN_AXIS(k)",
                        KILN_SHOWN(out), KILN_SHOWN(whole), KILN_SHOWN(&dropped));
}

static kiln_status check_operation(const kiln__call *call, int64_t values)
{
    const kiln_expr *expr = call->expr;
    const kiln_dtype out = call->out->dtype;
    if ((unsigned)call->reduction >= KILN_REDUCTION_COUNT)
        return KILN_BAD_ARG("`op` is %d; give KILN_SUM or one of its kin", (int)call->reduction);
    const kiln__reduction_facts *reduction = &kiln__reductions[call->reduction];
    if (call->reduction == KILN_COMBINE && !(expr && expr->text[TEXT_COMBINE]))
        return KILN_BAD_ARG("KILN_COMBINE needs a prepared expression with `combine` and `identity`");
    if (values == 0 && reduction->needs_values)
        return KILN_BAD_ARG("a reduced axis is empty, and there is no least or greatest of nothing");
    /* The compiler checks the rest for an expression. */
    KILN_TRY(kiln__check_kind(kiln__reduced_type(call->reduction, expr ? KILN_BOOL : call->in->dtype), out));
    const int64_t largest = reduction->result == RESULT_POSITION ? values - 1
                            : reduction->result == RESULT_COUNT  ? values
                                                                 : 0;
    const kiln_array as_scalar = kiln_int(largest);
    if (kiln__scalar_fits(&as_scalar, out)) return KILN_OK;
    return KILN_BAD_ARG("the result may reach %" PRId64 ", which out's %s cannot hold; use KILN_I64", largest,
                        kiln_dtype_name(out));
}

/* The output of statements has out's type, unless that says nothing of the values. */
static kiln_dtype statement_type(const kiln__call *call)
{
    const kiln__result result = kiln__reductions[call->reduction].result;
    if (result == RESULT_SAME || result == RESULT_TOTAL || result == RESULT_FLOAT) return call->out->dtype;
    const kiln_dtype promoted = kiln__promoted_type(call->inputs, call->in);
    return kiln__dtypes[promoted].kind == KIND_FLOAT || kiln__dtypes[promoted].bits == 64 ? promoted : KILN_F64;
}

/* Its operands are out, the position among the reduced axes if that is the result, and the inputs. */
kiln_status kiln__build_reduction(kiln__program *program, const kiln__call *call)
{
    kiln_array whole, kept;
    unsigned reduced;
    int64_t values;
    KILN_TRY(kiln__common_shape(call, &whole));
    KILN_TRY(resolve_axes(call->axes, whole.ndim, &reduced));
    KILN_TRY(match_output(call->out, &whole, reduced, &kept, &values));
    KILN_TRY(check_operation(call, values));

    kiln__layout *layout = &program->layout;
    kiln__begin_program(program, call, &whole, reduced);
    layout->outputs = 1;
    KILN_TRY(kiln__add_view(layout, "out", &kept, "the input"));
    layout->operand[0].place = AT_RESULT;
    layout->operand[0].view.values = values;
    const bool finds_position = kiln__reductions[call->reduction].result == RESULT_POSITION;
    if (finds_position) kiln__add_index(layout, true);
    const int value = call->expr ? KILN_FIRST_RESULT : layout->count;
    KILN_TRY(call->expr ? kiln__add_value(program, call, statement_type(call)) : kiln__add_inputs(layout, call, 0));

    kiln__step *step = kiln__add_step(program, OP_REDUCE, 0, call->reduction == KILN_COMBINE ? call->expr : NULL);
    step->reduction = (uint8_t)call->reduction;
    kiln__step_writes(step, 0, 1);
    kiln__step_reads(step, value, value + 1);
    if (finds_position) kiln__step_reads(step, 1, 2);
    return KILN_OK;
}

kiln_status kiln_reduce(kiln_stream *s, kiln_array out, kiln_reduction op, kiln_array a, unsigned axes)
{
    static const char *const names[] = {"out", "a"};
    const kiln__call call = {OP_REDUCE, NULL, 1, &out, 1, &a, names, op, axes};
    return KILN_OPERATION(s, kiln__run_call(s, &call, kiln__build_reduction));
}

kiln_status kiln_map_reduce(kiln_stream *s, kiln_array out, kiln_reduction op, unsigned axes, const char *expr,
                            int count, const kiln_array *in)
{
    const kiln__call call = {OP_REDUCE, NULL, 1, &out, count, in, NULL, op, axes};
    return KILN_OPERATION(s, kiln__run_with_code(s, call, expr, kiln__build_reduction));
}

kiln_status kiln_apply_reduce(kiln_stream *s, kiln_array out, kiln_reduction op, unsigned axes, const kiln_expr *expr,
                              int count, const kiln_array *in)
{
    const kiln__call call = {OP_REDUCE, expr, 1, &out, count, in, NULL, op, axes};
    return KILN_OPERATION(s, expr ? kiln__run_call(s, &call, kiln__build_reduction) : KILN_BAD_ARG("`expr` is NULL"));
}
