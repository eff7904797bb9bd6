#include "ops/spec.h"

#include "base/integers.h"
#include "ops/compress.h"
#include "ops/elementwise.h"
#include "ops/gemv.h"
#include "ops/recipe.h"
#include "ops/reduce.h"

#include <stdlib.h>
#include <string.h>

const kiln__device kiln__reference_device = {
    .capability = 90, .sm_count = 132, .threads_per_sm = 2048, .l2_bytes = 50 << 20};

enum { LARGE_SIDE = 4096 };

/* Operand `place` of a call, at an address of its own that is never touched. The output's place is 0. */
static kiln_array example(const kiln_spec *spec, int place, kiln_dtype t, bool is_last)
{
    const int64_t rows = spec->rows, cols = spec->cols, pitch = round_up(cols, 32) + 32;
    const bool shifted = spec->layout == KILN_LAYOUT_UNALIGNED && place > 0 && kiln__is_dtype(t);
    const void *data = (const void *)(((uintptr_t)(place + 1) << 56) + (shifted ? (uintptr_t)kiln__dtype_bytes(t) : 0));
    const bool writes_bits = t == KILN_BIT && place == 0;
    if (spec->layout == KILN_LAYOUT_STRIDED)
        return kiln_view(
            data, t, KILN_SHAPE(2, 2, 2, 2, 2, 2, 2, 32),
            (const int64_t[]){729 << 7, 243 << 7, 81 << 7, 27 << 7, 9 << 7, 3 << 7, 1 << 7, writes_bits ? 1 : 2});
    if (spec->layout == KILN_LAYOUT_TRANSPOSED && is_last) return kiln_col_major(data, t, rows, cols, 0);
    return kiln_row_major(data, t, rows, cols,
                          spec->layout == KILN_LAYOUT_PITCHED ? pitch
                          : writes_bits                       ? round_up(cols, 32)
                                                              : 0);
}

static kiln_array dense_output(kiln_dtype t, int ndim, const int64_t *shape)
{
    return kiln_view((const void *)((uintptr_t)1 << 56), t, ndim, shape, NULL);
}

static kiln_status plan_gemv(kiln_stream *s, const kiln_spec *spec)
{
    const int64_t batch = spec->batch ? spec->batch : 1,
                  pitch = spec->layout == KILN_LAYOUT_PITCHED ? round_up(spec->rows, 32) : spec->rows;
    kiln_array a = example(spec, 1, spec->dtype, false), x = example(spec, 2, spec->second, false);
    KILN_TRY(kiln__check_view("the spec's A", &a));
    a = kiln_view(a.data, spec->dtype, KILN_SHAPE(batch, spec->rows, spec->cols),
                  (const int64_t[]){pitch * spec->cols, 1, pitch});
    if (spec->transposed) a = kiln_transposed(a);
    x = kiln_view(x.data, spec->second, KILN_SHAPE(batch, a.shape[2]), NULL);
    const kiln_array y = dense_output(spec->out ? spec->out : spec->second, KILN_SHAPE(batch, a.shape[1]));
    s->general = spec->layout == KILN_LAYOUT_STRIDED;
    return kiln__gemv(s, &y, 1, &a, &x, 0);
}

static kiln_status plan_reduction(kiln_stream *s, const kiln_spec *spec, kiln_reduction op, const kiln__inputs *inputs)
{
    kiln_array kept = *inputs->in;
    const unsigned axes = spec->axes ? spec->axes : KILN_ALL_AXES;
    for (int k = 0; k < kept.ndim; k++)
        if (axes & (KILN_AXIS(k) | KILN_AXIS(k - kept.ndim))) kept.shape[k] = 1;
    const kiln_array out =
        dense_output(spec->out ? spec->out : kiln__reduced_type(op, spec->dtype), kept.ndim, kept.shape);
    return kiln__reduce(s, &out, op, axes, inputs);
}

static kiln_status plan_compression(kiln_stream *s, const kiln_spec *spec, const kiln__inputs *inputs)
{
    const bool positions = strcmp(spec->op, "nonzero") == 0;
    const kiln_array out = dense_output(spec->out ? spec->out : positions ? KILN_I64 : spec->dtype, KILN_SHAPE(1));
    const kiln_array count = kiln_vector((const char *)out.data + 8, KILN_I64, 1);
    return kiln__compress(s, &out, &count, inputs);
}

static kiln_status plan_take(kiln_stream *s, const kiln_spec *spec, const kiln_array *in)
{
    const kiln_array indices = kiln_vector(in[1].data, in[1].dtype, in->shape[0]);
    const kiln_array out = example(spec, 0, spec->out ? spec->out : spec->dtype, false);
    return kiln__take(s, &out, in, 0, &indices);
}

static int find(const kiln__op_facts *table, int count, const char *name)
{
    while (count > 0 && strcmp(table[count - 1].name, name) != 0) count--;
    return count - 1;
}

/* Fills in the operation and the number of inputs. */
static kiln_status choose_operation(const kiln_spec *spec, int reduction, kiln_expr *expr, kiln__inputs *inputs)
{
    const bool nonzero = strcmp(spec->op, "nonzero") == 0, compress = strcmp(spec->op, "compress") == 0;
    const int op = reduction >= 0 ? OP_COPY : nonzero || compress ? OP_SECOND : find(kiln__ops, OP_COUNT, spec->op);
    if (op < 0 || (op == OP_SECOND && !nonzero && !compress))
        return KILN_BAD_ARG(
            "there is no operation \"%s\"; give one such as add, gt, cast, map, reduce_sum, compress or gemv",
            spec->op);
    *inputs = (kiln__inputs){.op = (kiln__op)op, .count = nonzero ? 1 : kiln__ops[op].inputs};
    if (!spec->expr && op != OP_EXPR) return KILN_OK;
    if (op != OP_EXPR && reduction < 0 && !compress) return KILN_BAD_ARG("%s takes no expression; map does", spec->op);
    KILN_TRY(kiln__plain_expr(spec->expr, expr));
    *inputs = (kiln__inputs){OP_EXPR, expr, spec->inputs ? spec->inputs : kiln__inputs_named(spec->expr), NULL, NULL};
    if (inputs->count >= 0 && inputs->count < KILN_MAX_OPERANDS) return KILN_OK;
    return KILN_BAD_ARG("`inputs` is %d; give up to %d", inputs->count, KILN_MAX_OPERANDS - 1);
}

static kiln_status plan(kiln_stream *s, const kiln_spec *spec, bool has_second, kiln_expr *expr)
{
    if (strcmp(spec->op, "gemv") == 0) return plan_gemv(s, spec);
    const int reduction = find(kiln__reductions, KILN_COMBINE, spec->op);
    kiln__inputs inputs;
    KILN_TRY(choose_operation(spec, reduction, expr, &inputs));
    kiln_array in[KILN_MAX_OPERANDS] = {0};
    const kiln_dtype second = has_second               ? spec->second
                              : inputs.op == OP_SECOND ? KILN_BOOL
                              : inputs.op == OP_TAKE   ? KILN_I64
                                                       : spec->dtype;
    for (int i = 0; i < inputs.count; i++) {
        const bool is_last = i == inputs.count - 1, selects = inputs.op == OP_SELECT;
        const kiln_dtype t = selects ? (i ? spec->dtype : has_second ? second : KILN_BOOL) : i ? second : spec->dtype;
        in[i] = example(spec, i + 1, t, is_last);
        if (is_last && (spec->scalar || inputs.op == OP_FILL))
            in[i] = kiln__dtypes[t].kind == KIND_FLOAT ? kiln_scalar(1) : kiln_int(1);
    }
    inputs.in = in;
    KILN_TRY(kiln__check_inputs(s, &inputs, 1));

    if (reduction >= 0) return plan_reduction(s, spec, (kiln_reduction)reduction, &inputs);
    if (inputs.op == OP_SECOND || strcmp(spec->op, "compress") == 0) return plan_compression(s, spec, &inputs);
    if (inputs.op == OP_TAKE) return plan_take(s, spec, in);
    const bool keeps_type = inputs.op >= OP_AND && inputs.op <= OP_EXPR && inputs.op != OP_SELECT;
    const kiln_array out = example(spec, 0,
                                   spec->out    ? spec->out
                                   : keeps_type ? spec->dtype
                                                : kiln__result_type(&inputs),
                                   false);
    return kiln__elementwise(s, 1, &out, &inputs);
}

kiln_status kiln__spec_key(kiln_context *ctx, const kiln_spec *spec, kiln_expr *expr, kiln__key *key)
{
    KILN_REQUIRE(spec->op);
    KILN_TRY(kiln__check_reserved("spec", spec->reserved, sizeof spec->reserved));
    KILN_TRY(kiln__check_overrides(spec->width, spec->block));
    if (!kiln__is_dtype(spec->dtype) || (spec->second && !kiln__is_dtype(spec->second)) ||
        (spec->out && !kiln__is_dtype(spec->out)))
        return KILN_BAD_ARG("the types are %d, %d and %d; give a kiln_dtype for the first, and one or 0 for the others",
                            (int)spec->dtype, (int)spec->second, (int)spec->out);
    if ((unsigned)spec->layout > KILN_LAYOUT_TRANSPOSED)
        return KILN_BAD_ARG("the layout is %d, which is no kiln_layout", (int)spec->layout);
    const int64_t most = INT64_C(1) << 40;
    if (spec->rows < 0 || spec->cols < 0 || spec->batch < 0 || spec->rows > most || spec->cols > most)
        return KILN_BAD_ARG("rows, cols or batch is negative or too large; 0 gives the default");

    kiln_spec full = *spec;
    full.second = spec->second ? spec->second : spec->dtype;
    full.rows = spec->rows ? spec->rows : LARGE_SIDE;
    full.cols = spec->cols ? spec->cols : LARGE_SIDE;
    kiln_stream planner = {
        .context = ctx, .options = {.width = spec->width, .block = spec->block, .dry_run = 1}, .planned = key};
    return plan(&planner, &full, spec->second != 0, expr);
}

static kiln_status precompile(kiln_context *ctx, int count, const kiln_spec *specs, kiln_expr *exprs, kiln__key *keys)
{
    for (int i = 0; i < count; i++) {
        const kiln_status status = kiln__spec_key(ctx, &specs[i], &exprs[i], &keys[i]);
        if (status != KILN_OK) return KILN_FAIL(status, "specs[%d]: %s", i, kiln_last_error());
    }
    const kiln_status status = kiln__preload_kernels(ctx, count, keys);
    if (status != KILN_ERR_NO_COMPILER || kiln__jit_bundled(ctx->jit) == 0) return status;
    for (int i = 0; i < count; i++) keys[i] = kiln__general_key(&keys[i]); /* as the calls would */
    return kiln__preload_kernels(ctx, count, keys);
}

kiln_status kiln_precompile(kiln_context *ctx, int count, const kiln_spec *specs)
{
    if (!ctx || count < 0 || (count && !specs))
        return kiln__named(__func__, KILN_BAD_ARG("the context or `specs` is NULL, or `count` is negative"));
    kiln_expr *exprs = calloc((size_t)count + 1, sizeof *exprs);
    kiln__key *keys = calloc((size_t)count + 1, sizeof *keys);
    const kiln_status status = exprs && keys ? precompile(ctx, count, specs, exprs, keys) : KILN_NO_HOST_MEMORY();
    free(exprs);
    free(keys);
    return kiln__named(__func__, status);
}
