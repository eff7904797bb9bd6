#include "families/product.h"

#include "program/step_text.h"
#include "program/steps_source.h"

#include <string.h>

void kiln__take_product(kiln__layout *product, const kiln__program *program, bool positions)
{
    const kiln__layout *layout = &program->layout;
    const uint8_t *value = program->step->value;
    memcpy(product, layout, offsetof(kiln__layout, operand));
    product->count = 3, product->outputs = 1;
    product->operand[GEMV_Y] = layout->operand[0];
    product->operand[GEMV_A] = layout->operand[value[GEMV_A]];
    product->operand[GEMV_X] = layout->operand[value[GEMV_X]];
    if (layout->rank == 0 || !layout->reduced[0]) {
        kiln__arrange(product, layout->rank + 1, (const int[]){-1, 0, 1, 2, 3, 4, 5, 6, 7});
        product->reduced[0] = true;
    }
    if (!positions) return;
    product->operand[GEMV_Y] =
        (kiln__operand){.dtype = kiln__value_type(program, value[GEMV_Y]), .access = ACCESS_INDEX};
    for (int64_t k = 1, stride = 1; k < product->rank; stride *= product->extent[k++])
        product->operand[GEMV_Y].view.stride[k] = stride;
}

void kiln__plan_product_epilogue(kiln__plan *plan)
{
    kiln__layout *layout = &plan->program.layout;
    int order[KILN_KERNEL_AXES];
    for (kiln__operand *operand = layout->operand; operand < layout->operand + layout->count; operand++)
        if (operand->place == AT_ELEMENT) memset(operand->view.stride, 0, sizeof operand->view.stride);
    kiln__simplify(layout, -1); /* to the fewest axes that the epilogue itself needs */
    plan->variant.kept_rank = (uint8_t)kiln__list_axes(layout, false, order);
    kiln__arrange(layout, plan->variant.kept_rank, order);
    kiln__set_axes(&plan->kept_axes, layout->rank, layout->extent, 0);
}

void kiln__write_product_epilogue(kiln__text *out, const kiln__plan *plan)
{
    if (!plan->program.is_fused) return;
    kiln__write_loaders(out, &plan->program, 0, 1);
    kiln__write_epilogue(out, &plan->program, AT_RESULT);
}

void kiln__write_epilogue_parameters(kiln__text *out, const kiln__plan *plan)
{
    if (!plan->program.is_fused) return;
    kiln__text_format(out, ", Axes<%d> kept", plan->variant.kept_rank);
    kiln__write_operands(out, &plan->program.layout, AT_RESULT, ", X%d %.0sx%d", "");
}

void kiln__write_epilogue_argument(kiln__text *out, const kiln__plan *plan)
{
    if (!plan->program.is_fused) return;
    kiln__text_format(out, ", ProductEpilogue<LastSteps, %d>{kept, {", plan->variant.kept_rank);
    kiln__write_operands(out, &plan->program.layout, AT_RESULT, "x%d", ", ");
    kiln__text_format(out, "}}");
}

void **kiln__list_epilogue_arguments(kiln__plan *plan, void **arguments)
{
    kiln__layout *layout = &plan->program.layout;
    if (!plan->program.is_fused) return arguments;
    *arguments++ = &plan->kept_axes;
    for (int i = 0; i < layout->count; i++)
        if (layout->operand[i].place == AT_RESULT) *arguments++ = &layout->operand[i].view;
    return arguments;
}
