#include "ops/inputs.h"

kiln_status kiln__common_shape(const kiln__call *call, kiln_array *whole)
{
    *whole = (kiln_array){0};
    for (int i = 0; i < call->inputs; i++)
        if (!kiln__is_scalar(&call->in[i]))
            KILN_TRY(kiln__broadcast_shape(whole, kiln__input_name(call, i), &call->in[i]));
    return whole->dtype ? KILN_OK
                        : KILN_BAD_ARG("no input is a view of device memory, so there is no shape to work over");
}

kiln_status kiln__add_input(kiln__layout *layout, const char *name, const kiln_array *a, kiln_dtype weak_type,
                            const char *whose)
{
    if (!kiln__is_scalar(a)) return kiln__add_view(layout, name, a, whose);
    kiln_array converted = *a;
    if (kiln__is_weak(a) && weak_type) KILN_TRY(kiln__convert_scalar(name, a, weak_type, &converted));
    kiln__add_scalar(layout, &converted);
    return KILN_OK;
}

kiln_status kiln__add_inputs(kiln__layout *layout, const kiln__call *call, kiln_dtype weak_type)
{
    for (int i = 0; i < call->inputs; i++)
        KILN_TRY(kiln__add_input(layout, kiln__input_name(call, i), &call->in[i], weak_type, "out"));
    return KILN_OK;
}

/* Whether a comparison in the promoted type could differ from one in the type of just the array that it names. */
static bool has_mixed_comparisons(const kiln__call *call, kiln_dtype promoted)
{
    bool mixed = false;
    for (int i = 0; i < call->inputs; i++) mixed |= !kiln__is_weak(&call->in[i]) && call->in[i].dtype != promoted;
    return mixed && call->expr->compares && kiln__dtypes[promoted].kind == KIND_FLOAT;
}

/* The kernel does its rounding. */
static void add_compared_scalar(kiln__layout *layout, const kiln_array *weak, kiln_dtype promoted)
{
    kiln__operand *operand = kiln__add_scalar(layout, weak);
    operand->dtype = promoted;
    operand->access = ACCESS_WEAK;
    operand->view.weak_kind = weak->dtype == KILN_F64   ? WEAK_FLOAT
                              : weak->dtype == KILN_I64 ? WEAK_SIGNED
                                                        : WEAK_UNSIGNED;
}

/* A 16-bit float is a float in a register, so an integer beside one need not be rounded to 16 bits. A float is, as in
 * a built-in operation; but it passes as f32 too, so that both kinds share a kernel. */
static kiln_array beside_halves(const kiln_array *weak, kiln_dtype half)
{
    return kiln_typed(weak->dtype == KILN_F64 ? kiln_typed(*weak, half) : *weak, KILN_F32);
}

kiln_status kiln__add_expression(kiln__program *program, const kiln__call *call, int first, int end)
{
    kiln__layout *layout = &program->layout;
    const int first_input = layout->count;
    const kiln_dtype promoted = kiln__promoted_type(call->inputs, call->in);
    const bool is_compared = has_mixed_comparisons(call, promoted);
    for (int i = 0; i < call->inputs; i++) {
        kiln_array a = call->in[i];
        if (kiln__is_weak(&a) && is_compared) {
            add_compared_scalar(layout, &a, promoted);
            continue;
        }
        if (kiln__is_weak(&a) && (promoted == KILN_F16 || promoted == KILN_BF16)) a = beside_halves(&a, promoted);
        KILN_TRY(kiln__add_input(layout, kiln__input_name(call, i), &a, promoted, "out"));
    }
    if (call->expr->text[TEXT_INDEX]) kiln__add_index(layout, false);
    kiln__step *step = kiln__add_step(program, OP_EXPRESSION, 0, call->expr);
    kiln__step_writes(step, first, end);
    kiln__step_reads(step, first_input, layout->count);
    return KILN_OK;
}

kiln_status kiln__add_value(kiln__program *program, const kiln__call *call, kiln_dtype t)
{
    KILN_TRY(kiln__add_expression(program, call, KILN_FIRST_RESULT, KILN_FIRST_RESULT + 1));
    program->step->type = (uint8_t)(call->expr->outputs ? t : 0);
    return KILN_OK;
}

kiln_status kiln__find_axis(const kiln__call *call, const char *name, const kiln_array *a, int *axis)
{
    *axis = call->axis < 0 ? call->axis + a->ndim : call->axis;
    if (*axis >= 0 && *axis < a->ndim) return KILN_OK;
    return KILN_BAD_ARG("`axis` is %d, but %s has %d axes; give a position, and no KILN_AXIS", call->axis, name,
                        a->ndim);
}
