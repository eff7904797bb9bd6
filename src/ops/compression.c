/* Keeping the selected elements of an array, in order. */
#include "base/integers.h"
#include "ops/inputs.h"

static kiln_status check_outputs(const kiln_array *out, const kiln_array *count)
{
    if (out->ndim != 1) return KILN_BAD_ARG("out is %s, but must be a vector", KILN_SHOWN(out));
    if (count->dtype == KILN_I64 && kiln__element_count(count) == 1) return KILN_OK;
    return KILN_BAD_ARG("the count is %s of %s, but must be one KILN_I64", KILN_SHOWN(count),
                        kiln_dtype_name(count->dtype));
}

static kiln_status check_types(const kiln__call *call, const kiln_array *whole)
{
    const kiln_dtype out = call->out->dtype;
    if (call->op == OP_NONZERO) {
        const kiln_array last = kiln_int(max64(kiln__element_count(whole) - 1, 0));
        if (kiln__dtypes[out].kind == KIND_INTEGER && kiln__scalar_fits(&last, out)) return KILN_OK;
        return KILN_BAD_ARG("out is %s, which cannot hold every position in %s; use KILN_I64", kiln_dtype_name(out),
                            KILN_SHOWN(whole));
    }
    if (!call->expr && kiln__dtypes[call->in[1].dtype].kind != KIND_MASK)
        return KILN_BAD_ARG("mask is %s, but must be KILN_BOOL or KILN_BIT; kiln_map_compress takes a condition",
                            kiln_dtype_name(call->in[1].dtype));
    if (kiln__is_scalar(call->in))
        return KILN_BAD_ARG("%s is a scalar, but it is the array to keep elements of", kiln__input_name(call, 0));
    return kiln__check_kind(call->in->dtype, out);
}

static kiln__view_args *add_output(kiln__layout *layout, const kiln_array *a)
{
    layout->operand[layout->count++] =
        (kiln__operand){.view.data = a->data, .dtype = a->dtype, .access = ACCESS_OUTSIDE};
    return &layout->operand[layout->outputs++].view;
}

/* After out and the count, it keeps the first operand, where the next or the expression is true. */
kiln_status kiln__build_compression(kiln__program *program, const kiln__call *call)
{
    const kiln_array *out = &call->out[0], *count = &call->out[1];
    kiln_array whole;
    KILN_TRY(check_outputs(out, count));
    KILN_TRY(kiln__common_shape(call, &whole));
    KILN_TRY(check_types(call, &whole));

    kiln__layout *layout = &program->layout;
    kiln__begin_program(program, call, &whole, 0);
    kiln__view_args *view = add_output(layout, out);
    view->target_stride = out->strides[0], view->capacity = out->shape[0];
    add_output(layout, count);
    if (call->op == OP_NONZERO) kiln__add_index(layout, false);
    const int condition = call->expr ? KILN_FIRST_RESULT : 3;
    KILN_TRY(call->expr ? kiln__add_value(program, call, KILN_BOOL) : kiln__add_inputs(layout, call, 0));
    kiln__step *step = kiln__add_step(program, OP_COMPRESS, 0, NULL);
    kiln__step_writes(step, 0, 2);
    kiln__step_reads(step, 2, 3);
    kiln__step_reads(step, condition, condition + 1);
    return KILN_OK;
}

static const char *const names[] = {"out", "the count", "a", "mask"};

kiln_status kiln_compress(kiln_stream *s, kiln_array out, kiln_array count, kiln_array a, kiln_array mask)
{
    const kiln__call call = {OP_COMPRESS, NULL, KILN_ARRAYS(out, count), KILN_ARRAYS(a, mask), names};
    return KILN_OPERATION(s, kiln__run_call(s, &call, kiln__build_compression));
}

kiln_status kiln_nonzero(kiln_stream *s, kiln_array out, kiln_array count, kiln_array a)
{
    const kiln__call call = {OP_NONZERO, NULL, KILN_ARRAYS(out, count), 1, &a, names};
    return KILN_OPERATION(s, kiln__run_call(s, &call, kiln__build_compression));
}

kiln_status kiln_map_compress(kiln_stream *s, kiln_array out, kiln_array selected, const char *expr, int count,
                              const kiln_array *in)
{
    const kiln__call call = {OP_COMPRESS, NULL, KILN_ARRAYS(out, selected), count, in};
    return KILN_OPERATION(s, kiln__run_with_code(s, call, expr, kiln__build_compression));
}

kiln_status kiln_apply_compress(kiln_stream *s, kiln_array out, kiln_array selected, const kiln_expr *expr, int count,
                                const kiln_array *in)
{
    const kiln__call call = {OP_COMPRESS, expr, KILN_ARRAYS(out, selected), count, in};
    return KILN_OPERATION(s, expr ? kiln__run_call(s, &call, kiln__build_compression) : KILN_BAD_ARG("`expr` is NULL"));
}
