#include "ops/spec.h"

#include "base/integers.h"
#include "ops/inputs.h"
#include "ops/typing.h"

enum { LARGE_SIDE = 4096 };

typedef enum { OUTPUT, INPUT, LAST_INPUT } role;

/* A view in the spec's layout. It has no memory: its `data` only says how it is aligned. */
static kiln_array example(const kiln_spec *spec, role as, kiln_dtype t)
{
    const int64_t rows = spec->rows, cols = spec->cols;
    const bool writes_bits = t == KILN_BIT && as == OUTPUT,
               shifted = spec->layout == KILN_LAYOUT_UNALIGNED && as != OUTPUT;
    const void *offset = (const void *)(uintptr_t)(shifted ? kiln__dtype_bytes(t) : 0);
    if (spec->layout == KILN_LAYOUT_STRIDED)
        return kiln_view(
            offset, t, KILN_SHAPE(2, 2, 2, 2, 2, 2, 2, 32),
            (const int64_t[]){729 << 7, 243 << 7, 81 << 7, 27 << 7, 9 << 7, 3 << 7, 1 << 7, writes_bits ? 1 : 2});
    if (spec->layout == KILN_LAYOUT_TRANSPOSED && as == LAST_INPUT) return kiln_col_major(offset, t, rows, cols, 0);
    if (spec->layout == KILN_LAYOUT_PITCHED) return kiln_row_major(offset, t, rows, cols, round_up(cols, 32) + 32);
    return kiln_row_major(offset, t, rows, cols, writes_bits ? round_up(cols, 32) : 0);
}

static kiln_dtype or_else(kiln_dtype given, kiln_dtype otherwise)
{
    return given ? given : otherwise;
}

static kiln_status make_product(const kiln_spec *spec, kiln__recipe *recipe)
{
    const kiln_dtype second = or_else(spec->second, spec->dtype);
    const int64_t batch = spec->batch ? spec->batch : 1,
                  pitch = spec->layout == KILN_LAYOUT_PITCHED ? round_up(spec->rows, 32) : spec->rows;
    kiln_array a = example(spec, INPUT, spec->dtype);
    KILN_TRY(kiln__check_view("the spec's A", &a));
    a = kiln_view(a.data, spec->dtype, KILN_SHAPE(batch, spec->rows, spec->cols),
                  (const int64_t[]){pitch * spec->cols, 1, pitch});
    if (spec->transposed) a = kiln_transposed(a);
    recipe->views[0] = kiln_view(NULL, or_else(spec->out, second), KILN_SHAPE(batch, a.shape[1]), NULL);
    recipe->views[1] = a;
    recipe->views[2] = kiln_view(example(spec, INPUT, second).data, second, KILN_SHAPE(batch, a.shape[2]), NULL);
    recipe->call.alpha = 1;
    recipe->planner.general = spec->layout == KILN_LAYOUT_STRIDED;
    return KILN_OK;
}

static kiln_status make_matmul(const kiln_spec *spec, kiln__recipe *recipe)
{
    const kiln_dtype second = or_else(spec->second, spec->dtype);
    const int64_t batch = spec->batch ? spec->batch : 1, inner = spec->inner ? spec->inner : spec->cols;
    const void *offset = example(spec, INPUT, spec->dtype).data;
    kiln_array *view = recipe->views;
    view[0] = kiln_view(NULL, or_else(spec->out, second), KILN_SHAPE(batch, spec->rows, spec->cols), NULL);
    view[1] = kiln_view(offset, spec->dtype, KILN_SHAPE(batch, spec->rows, inner), NULL);
    view[2] = spec->transposed ? kiln_transposed(kiln_view(NULL, second, KILN_SHAPE(batch, spec->cols, inner), NULL))
                               : kiln_view(NULL, second, KILN_SHAPE(batch, inner, spec->cols), NULL);
    recipe->call.alpha = 1;
    recipe->planner.general = spec->layout == KILN_LAYOUT_STRIDED;
    return KILN_OK;
}

/* The first that the spec names, or else `otherwise`. */
static int one_axis(const kiln_spec *spec, int otherwise)
{
    const int bit = spec->axes ? __builtin_ctz(spec->axes) : otherwise;
    return bit < 16 ? bit : bit - 32;
}

/* The values have the spec's shape, and out has their type. */
static kiln_status make_scatter(const kiln_spec *spec, kiln__recipe *recipe)
{
    const kiln_array values = example(spec, LAST_INPUT, spec->dtype);
    int axis;
    recipe->call.axis = one_axis(spec, 0);
    KILN_TRY(kiln__check_view("the spec's values", &values));
    KILN_TRY(kiln__find_axis(&recipe->call, "the spec", &values, &axis));
    recipe->views[0] = example(spec, OUTPUT, or_else(spec->out, spec->dtype));
    recipe->views[1] = kiln_vector(NULL, or_else(spec->second, KILN_I64), values.shape[axis]);
    recipe->views[2] = spec->scalar ? kiln_int(1) : values;
    return KILN_OK;
}

static void make_inputs(const kiln_spec *spec, const kiln__call *call, kiln_array *in)
{
    const bool has_mask = call->op == OP_SELECT || (call->op == OP_COMPRESS && !call->expr);
    const kiln_dtype second = or_else(spec->second, has_mask              ? KILN_BOOL
                                                    : call->op == OP_TAKE ? KILN_I64
                                                                          : spec->dtype);
    for (int i = 0; i < call->inputs; i++) {
        const bool is_last = i == call->inputs - 1;
        const kiln_dtype t = (i == 0) == (call->op == OP_SELECT) ? second : spec->dtype;
        in[i] = example(spec, is_last ? LAST_INPUT : INPUT, t);
        if (is_last && (spec->scalar || call->op == OP_FILL))
            in[i] = kiln__dtypes[t].kind == KIND_FLOAT ? kiln_scalar(1) : kiln_int(1);
    }
    if (call->op == OP_TAKE) in[1] = kiln_vector(in[1].data, second, in->shape[0]);
    if (kiln__ops[call->op].typing == TYPING_RANDOM) in[0] = kiln_typed(kiln_int(0), KILN_U64), in[1] = kiln_int(0);
}

static void make_outputs(const kiln_spec *spec, kiln__call *call, kiln_array *out)
{
    const kiln__work work = kiln__ops[call->op].work;
    if (work == WORK_COMPRESS) {
        out[0] = kiln_vector(NULL, or_else(spec->out, call->op == OP_NONZERO ? KILN_I64 : spec->dtype), 1);
        out[1] = kiln_vector(NULL, KILN_I64, 1);
    } else if (work == WORK_REDUCE) {
        kiln_array kept = *call->in;
        call->axes = spec->axes ? spec->axes : KILN_ALL_AXES;
        for (int k = 0; k < kept.ndim; k++)
            if (call->axes & (KILN_AXIS(k) | KILN_AXIS(k - kept.ndim))) kept.shape[k] = 1;
        *out = kiln_view(NULL, or_else(spec->out, kiln__reduced_type(call->reduction, spec->dtype)), kept.ndim,
                         kept.shape, NULL);
    } else {
        if (work == WORK_SCAN) call->axis = one_axis(spec, -1);
        *out = example(spec, OUTPUT, or_else(spec->out, or_else(kiln__result_type(call), spec->dtype)));
    }
}

static kiln_status check_spec(const kiln_spec *spec)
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
    if (spec->rows < 0 || spec->cols < 0 || spec->batch < 0 || spec->inner < 0 || spec->rows > most ||
        spec->cols > most)
        return KILN_BAD_ARG("inner, rows, cols or batch is negative or too large; 0 gives the default");
    return KILN_OK;
}

static kiln_status choose_operation(const kiln_spec *spec, kiln__recipe *recipe)
{
    kiln__call *call = &recipe->call;
    if (!kiln__find_operation(spec->op, &call->op, &call->reduction))
        return KILN_BAD_ARG(
            "there is no operation \"%s\"; give one such as add, gt, cast, map, reduce_sum, compress or gemv",
            spec->op);
    call->outputs = kiln__ops[call->op].work == WORK_COMPRESS ? 2 : 1;
    call->inputs = kiln__ops[call->op].inputs;
    call->out = recipe->views;
    call->in = recipe->views + call->outputs;
    if ((!spec->expr && call->op != OP_EXPRESSION) || call->op == OP_GEMV) return KILN_OK;

    KILN_TRY(kiln__plain_expr(spec->expr, &recipe->expr));
    call->expr = &recipe->expr;
    if (kiln__ops[call->op].functor || call->op == OP_MATMUL)
        return KILN_OK; /* it takes none, and the call's check says so */
    call->inputs = spec->inputs ? spec->inputs : kiln__inputs_named(spec->expr);
    if (call->inputs >= 0 && call->inputs < KILN_MAX_OPERANDS) return KILN_OK;
    return KILN_BAD_ARG("`inputs` is %d; give up to %d", call->inputs, KILN_MAX_OPERANDS - 1);
}

kiln_status kiln__recipe_of_spec(const kiln_spec *spec, kiln__recipe *recipe)
{
    KILN_TRY(check_spec(spec));
    *recipe = (kiln__recipe){.planner = {KILN_REFERENCE_DEVICE, spec->width, spec->block}};
    KILN_TRY(choose_operation(spec, recipe));
    kiln_spec full = *spec;
    full.rows = spec->rows ? spec->rows : LARGE_SIDE;
    full.cols = spec->cols ? spec->cols : LARGE_SIDE;
    kiln__call *call = &recipe->call;
    if (call->op == OP_GEMV) return make_product(&full, recipe);
    if (call->op == OP_MATMUL) return make_matmul(&full, recipe);
    if (kiln__ops[call->op].work == WORK_SCATTER) return make_scatter(&full, recipe);

    make_inputs(&full, call, recipe->views + call->outputs);
    for (int i = 0; i < call->inputs; i++) KILN_TRY(kiln__check_view(kiln__input_name(call, i), &call->in[i]));
    make_outputs(&full, call, recipe->views);
    return KILN_OK;
}
