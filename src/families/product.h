/* What the families of products share: the operands, and the epilogue of a fused one. */
#pragma once

#include "families/plan.h"

/* Just y, A and x, with the summed axis as axis 0 even if it has one element. With `positions`, y is each
 * result's position in row-major order, as an epilogue takes it. */
void kiln__take_product(kiln__layout *product, const kiln__program *program, bool positions);
/* Leaves a fused program its kept axes, for the epilogue. */
void kiln__plan_product_epilogue(kiln__plan *plan);

/* These four do nothing unless the product is fused. They append the epilogue's definition, the kernel's parameters
 * for it, and the argument that the template takes; and list the arguments, returning where the next go. */
void kiln__write_product_epilogue(kiln__text *out, const kiln__plan *plan);
void kiln__write_epilogue_parameters(kiln__text *out, const kiln__plan *plan);
void kiln__write_epilogue_argument(kiln__text *out, const kiln__plan *plan);
void **kiln__list_epilogue_arguments(kiln__plan *plan, void **arguments);
