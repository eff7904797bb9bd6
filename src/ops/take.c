/* Gathering along an axis. */
#include "ops/call.h"

#include <string.h>

/* Views of out's shape: where each element's index is, and where in `a` it is but for that index. */
static kiln_status spread(const kiln_array *out, const kiln_array *a, int axis, const kiln_array *indices,
                          kiln_array *index_at, kiln_array *source_at)
{
    const int ndim = a->ndim - 1 + indices->ndim;
    if (ndim > KILN_MAX_AXES)
        return KILN_BAD_ARG("the result would have %d axes, and the limit is %d", ndim, KILN_MAX_AXES);
    *index_at = (kiln_array){.data = indices->data, .dtype = indices->dtype, .ndim = ndim};
    *source_at = (kiln_array){.data = a->data, .dtype = a->dtype, .ndim = ndim, .bit_offset = a->bit_offset};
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

/* Its operands are out, the indices, the lines of `a` that they pick from, and the length of those. */
kiln_status kiln__build_take(kiln__program *program, const kiln__call *call)
{
    const kiln_array *out = call->out, *a = &call->in[0], *indices = &call->in[1];
    KILN_TRY(kiln__check_kind(a->dtype, out->dtype));
    if (kiln__dtypes[indices->dtype].kind != KIND_INTEGER)
        return KILN_BAD_ARG("indices are %s, but must be integers; for a mask, use kiln_compress",
                            kiln_dtype_name(indices->dtype));
    if (call->axis < -a->ndim || call->axis >= a->ndim)
        return KILN_BAD_ARG("`axis` is %d, but a has %d axes", call->axis, a->ndim);
    const int axis = call->axis < 0 ? call->axis + a->ndim : call->axis;
    kiln_array index_at, source_at;
    KILN_TRY(spread(out, a, axis, indices, &index_at, &source_at));

    kiln__layout *layout = &program->layout;
    kiln__begin_program(program, call, out, 0);
    layout->outputs = 1;
    KILN_TRY(kiln__add_view(layout, "out", out, "out"));
    KILN_TRY(kiln__add_view(layout, "indices", &index_at, "out"));
    KILN_TRY(kiln__add_view(layout, "a", &source_at, "out"));
    layout->operand[2].access = ACCESS_LINE;
    layout->operand[2].view.line_stride = a->strides[axis];
    const kiln_array length = kiln_int(a->shape[axis]);
    kiln__add_scalar(layout, &length);
    kiln__step *step = kiln__add_step(program, OP_TAKE, 0, NULL);
    kiln__step_writes(step, 0, 1);
    kiln__step_reads(step, 1, layout->count);
    return KILN_OK;
}

kiln_status kiln_take(kiln_stream *s, kiln_array out, kiln_array a, int axis, kiln_array indices)
{
    static const char *const names[] = {"out", "a", "indices"};
    const kiln__call call = {OP_TAKE, NULL, 1, &out, KILN_ARRAYS(a, indices), names, .axis = axis};
    return KILN_OPERATION(s, kiln__run_call(s, &call, kiln__build_take));
}
