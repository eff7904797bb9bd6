/* Reading and writing at indices along an axis. */
#include "ops/inputs.h"

#include <string.h>

/* Two views of the shape that a take from `a` gives. */
typedef struct {
    kiln_array index_at; /* where each element's index is */
    kiln_array line_at;  /* where in `a` it is, but for that index */
    kiln_array length;   /* of the lines, as a scalar */
    int64_t stride;      /* along them */
    int axis;
} spread;

static kiln_status find_spread(spread *found, const kiln__call *call, const char *name, const kiln_array *a,
                               const kiln_array *indices)
{
    if (kiln__dtypes[indices->dtype].kind != KIND_INTEGER)
        return KILN_BAD_ARG("indices are %s, but must be integers; for a mask, use %s", kiln_dtype_name(indices->dtype),
                            call->op == OP_TAKE ? "kiln_compress" : "kiln_select");
    int axis;
    KILN_TRY(kiln__find_axis(call, name, a, &axis));
    const int ndim = a->ndim - 1 + indices->ndim;
    if (ndim > KILN_MAX_AXES)
        return KILN_BAD_ARG("the result would have %d axes, and the limit is %d", ndim, KILN_MAX_AXES);
    *found = (spread){*indices, *a, kiln_int(a->shape[axis]), a->strides[axis], axis};
    found->index_at.ndim = found->line_at.ndim = ndim;
    for (int k = 0; k < ndim; k++) {
        const bool taken = k >= axis && k < axis + indices->ndim;
        const kiln_array *from = taken ? indices : a;
        const int j = taken ? k - axis : k < axis ? k : k - indices->ndim + 1;
        found->index_at.shape[k] = found->line_at.shape[k] = from->shape[j];
        found->index_at.strides[k] = taken ? from->strides[j] : 0;
        found->line_at.strides[k] = taken ? 0 : from->strides[j];
    }
    return kiln__check_view("the shape that the indices give", &found->line_at);
}

static void add_step(kiln__program *program, const kiln__call *call)
{
    kiln__step *step = kiln__add_step(program, call->op, 0, NULL);
    kiln__step_writes(step, 0, 1);
    kiln__step_reads(step, 1, program->layout.count);
}

/* Its operands are out, the indices, the lines of `a` that they pick from, and the length of those. A range's lines
 * are their first elements, and their stride comes last. */
kiln_status kiln__build_take(kiln__program *program, const kiln__call *call)
{
    const kiln_array *out = call->out, *a = &call->in[0];
    spread in;
    KILN_TRY(kiln__check_kind(a->dtype, out->dtype));
    KILN_TRY(find_spread(&in, call, "a", a, &call->in[1]));
    if (out->ndim != in.line_at.ndim ||
        memcmp(out->shape, in.line_at.shape, (size_t)out->ndim * sizeof *out->shape) != 0)
        return KILN_BAD_ARG("out is %s, but these indices along axis %d of a give %s", KILN_SHOWN(out), in.axis,
                            KILN_SHOWN(&in.line_at));

    kiln__layout *layout = &program->layout;
    kiln__begin_program(program, call, out, 0);
    program->swaps_inputs = true;
    layout->outputs = 1;
    KILN_TRY(kiln__add_view(layout, "out", out, "out"));
    KILN_TRY(kiln__add_input(layout, "indices", &in.index_at, 0, "out"));
    KILN_TRY(kiln__add_view(layout, "a", &in.line_at, "out"));
    kiln__add_scalar(layout, &in.length);
    const kiln_array stride = kiln_int(in.stride);
    if (kiln__is_range(a))
        kiln__add_scalar(layout, &stride);
    else
        layout->operand[2].access = ACCESS_LINE, layout->operand[2].view.line_stride = in.stride;
    add_step(program, call);
    return KILN_OK;
}

/* Its operands are the lines of out, the indices, the values, and the length of the lines. */
kiln_status kiln__build_scatter(kiln__program *program, const kiln__call *call)
{
    const kiln_array *out = call->out, *indices = &call->in[0], *values = &call->in[1];
    if (call->op != OP_PUT && kiln__dtypes[out->dtype].bits < 32)
        return KILN_BAD_ARG("out is %s, but a scatter needs a type of 32 or 64 bits; kiln_cast the result afterwards",
                            kiln_dtype_name(out->dtype));
    if (!kiln__is_weak(values)) KILN_TRY(kiln__check_kind(values->dtype, out->dtype));
    spread to;
    KILN_TRY(find_spread(&to, call, "out", out, indices));

    kiln__layout *layout = &program->layout;
    const char *whose = "the shape that the indices give";
    kiln__begin_program(program, call, &to.line_at, 0);
    layout->outputs = 1;
    KILN_TRY(kiln__add_view(layout, "out", &to.line_at, whose));
    layout->operand[0].access = ACCESS_TARGET;
    layout->operand[0].view.target_stride = to.stride;
    KILN_TRY(kiln__add_input(layout, "indices", &to.index_at, 0, whose));
    KILN_TRY(kiln__add_input(layout, "values", values, out->dtype, whose));
    kiln__add_scalar(layout, &to.length);
    add_step(program, call);
    return KILN_OK;
}

kiln_status kiln_take(kiln_stream *s, kiln_array out, kiln_array a, int axis, kiln_array indices)
{
    static const char *const names[] = {"out", "a", "indices"};
    const kiln__call call = {OP_TAKE, NULL, 1, &out, KILN_ARRAYS(a, indices), names, .axis = axis};
    return KILN_OPERATION(s, kiln__run_call(s, &call, kiln__build_take));
}

static kiln_status scatter(kiln_stream *s, kiln__op op, const kiln_array *out, int axis, const kiln_array *in)
{
    static const char *const names[] = {"out", "indices", "values"};
    return kiln__run_call(s, &(kiln__call){op, NULL, 1, out, 2, in, names, .axis = axis}, kiln__build_scatter);
}

kiln_status kiln_put(kiln_stream *s, kiln_array out, int axis, kiln_array indices, kiln_array values)
{
    return KILN_OPERATION(s, scatter(s, OP_PUT, &out, axis, (const kiln_array[]){indices, values}));
}

kiln_status kiln_scatter(kiln_stream *s, kiln_array out, kiln_reduction op, int axis, kiln_array indices,
                         kiln_array values)
{
    if (op != KILN_SUM && op != KILN_MIN && op != KILN_MAX)
        return KILN_OPERATION(s, KILN_BAD_ARG("`op` is %d; give KILN_SUM, KILN_MIN or KILN_MAX", (int)op));
    const kiln__op own = op == KILN_SUM ? OP_SCATTER_SUM : op == KILN_MIN ? OP_SCATTER_MIN : OP_SCATTER_MAX;
    return KILN_OPERATION(s, scatter(s, own, &out, axis, (const kiln_array[]){indices, values}));
}
