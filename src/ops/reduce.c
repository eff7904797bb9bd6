#include "ops/reduce.h"

#include "ops/overlap.h"

kiln_dtype kiln__reduced_type(kiln_reduction op, kiln_dtype t)
{
    const kiln__dtype_facts *facts = &kiln__dtypes[t];
    switch (op) {
    case KILN_SUM:
    case KILN_PROD:
        return facts->kind == KIND_FLOAT ? t : facts->kind == KIND_INTEGER && !facts->is_signed ? KILN_U64 : KILN_I64;
    case KILN_MEAN:
    case KILN_NORM2: return facts->kind == KIND_FLOAT ? t : KILN_F64;
    case KILN_ARGMIN:
    case KILN_ARGMAX:
    case KILN_COUNT: return KILN_I64;
    case KILN_ANY:
    case KILN_ALL: return KILN_BOOL;
    default: return t == KILN_BIT ? KILN_BOOL : t;
    }
}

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
    return KILN_BAD_ARG("out is %s, but reducing %s over these axes gives %s", KILN_SHOWN(out), KILN_SHOWN(whole),
                        KILN_SHOWN(&dropped));
}

static kiln_status check_operation(const kiln_array *out, kiln_reduction op, const kiln__inputs *inputs, int64_t values)
{
    const kiln_expr *expr = inputs->expr;
    const bool finds_place = op == KILN_ARGMIN || op == KILN_ARGMAX;
    if ((unsigned)op > KILN_COMBINE) return KILN_BAD_ARG("`op` is %d; give KILN_SUM or one of its kin", (int)op);
    if (op == KILN_COMBINE && !(expr && expr->text[TEXT_COMBINE]))
        return KILN_BAD_ARG("KILN_COMBINE needs a prepared expression with `combine` and `identity`");
    if (expr && expr->outputs) return KILN_BAD_ARG("the expression names outputs, but a reduction takes one value");
    if (out->dtype == KILN_BIT) return KILN_BAD_ARG("a reduction cannot write bits; make out KILN_BOOL");
    if (values == 0 && (finds_place || op == KILN_MIN || op == KILN_MAX))
        return KILN_BAD_ARG("a reduced axis is empty, and there is no least or greatest of nothing");
    /* The compiler checks the rest for an expression. */
    KILN_TRY(kiln__check_kind(kiln__reduced_type(op, expr ? KILN_BOOL : inputs->in->dtype), out->dtype));
    const kiln_array largest = kiln_int(values - finds_place);
    if ((finds_place || op == KILN_COUNT) && !kiln__scalar_fits(&largest, out->dtype))
        return KILN_BAD_ARG("the result may reach %" PRId64 ", which out's %s cannot hold; use KILN_I64",
                            values - finds_place, kiln_dtype_name(out->dtype));
    return KILN_OK;
}

static kiln_status run(kiln_stream *s, kiln__pass *pass, int64_t values)
{
    kiln__layout *layout = &pass->layout;
    for (int k = 0; k < layout->rank && values == 0; k++)
        if (layout->reduced[k]) layout->extent[k] = 1; /* planned as one value, and launched with none */
    kiln__simplify(layout, kiln__heaviest_input(layout));
    if (kiln__layout_elements(layout) == 1) layout->reduced[0] = true;
    const int64_t bytes = kiln__layout_bytes(layout);
    const kiln__site site = kiln__site_of(s, layout->reduced[0] ? TUNE_REDUCE_ROWS : TUNE_REDUCE_COLUMNS, bytes);
    kiln__reduce_plan plan;
    kiln_status status;
    kiln__plan_reduce(&site, pass, &plan);
    if (!kiln__get_ready(s, &plan.key, &status)) return status;

    plan.out.detail = values;
    if (values == 0) plan.reduced.count = plan.team.early_steps = 0;
    kiln__team_param team;
    void *arguments[5 + KILN_MAX_OPERANDS] = {&team, &plan.reduced, &plan.kept, &plan.out};
    kiln__list_operands(layout, 1, arguments + 4);
    return kiln__launch_team(s, &plan.team, pass->params.width, &team, arguments);
}

kiln_status kiln__reduce(kiln_stream *s, const kiln_array *out, kiln_reduction op, unsigned axes,
                         const kiln__inputs *inputs)
{
    kiln_array whole, kept;
    unsigned reduced;
    int64_t values;
    KILN_TRY(kiln__check_inputs(s, inputs, 1));
    KILN_TRY(kiln__check_output(s, "out", out));
    KILN_TRY(kiln__common_shape(inputs, &whole));
    KILN_TRY(resolve_axes(axes, whole.ndim, &reduced));
    KILN_TRY(match_output(out, &whole, reduced, &kept, &values));
    KILN_TRY(check_operation(out, op, inputs, values));
    KILN_TRY(kiln__check_inputs_apart(inputs, "out", out, false));

    kiln__pass pass;
    kiln__begin_pass(&pass, PASS_REDUCE_ROWS, inputs, &whole, reduced);
    pass.params.reduction = (uint8_t)op;
    pass.layout.outputs = 1;
    KILN_TRY(kiln__add_view(&pass.layout, "out", &kept, "the input"));
    if (op == KILN_ARGMIN || op == KILN_ARGMAX) kiln__add_index(&pass.layout, true);
    KILN_TRY(kiln__add_inputs(&pass.layout, inputs, kiln__promoted_type(inputs, 0)));
    return kiln__element_count(out) ? run(s, &pass, values) : KILN_OK;
}

static kiln_status map_reduce(kiln_stream *s, const kiln_array *out, kiln_reduction op, unsigned axes, const char *code,
                              int count, const kiln_array *in)
{
    kiln_expr expr;
    KILN_TRY(kiln__plain_expr(code, &expr));
    return kiln__reduce(s, out, op, axes, &(kiln__inputs){OP_EXPR, &expr, count, in, NULL});
}

kiln_status kiln_reduce(kiln_stream *s, kiln_array out, kiln_reduction op, kiln_array a, unsigned axes)
{
    const kiln__inputs inputs = {OP_COPY, NULL, 1, &a, (const char *const[]){"a"}};
    return KILN_BUILT_IN(s, kiln__reduce(s, &out, op, axes, &inputs));
}

kiln_status kiln_map_reduce(kiln_stream *s, kiln_array out, kiln_reduction op, unsigned axes, const char *expr,
                            int count, const kiln_array *in)
{
    return KILN_BUILT_IN(s, map_reduce(s, &out, op, axes, expr, count, in));
}

kiln_status kiln_apply_reduce(kiln_stream *s, kiln_array out, kiln_reduction op, unsigned axes, const kiln_expr *expr,
                              int count, const kiln_array *in)
{
    return KILN_BUILT_IN(s, kiln__reduce(s, &out, op, axes, &(kiln__inputs){OP_EXPR, expr, count, in, NULL}));
}
