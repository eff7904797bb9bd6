/* Chooses the kernel for a matrix-vector product, and how its sums are shared out. */
#pragma once

#include "families/plan.h"

/* The operands of a product's program. Its axis 0 is the columns, axis 1 the rows, and the rest the batch. */
enum { GEMV_Y, GEMV_A, GEMV_X };

/* Axis 0 of the kernel's views runs over packs of rows. */
bool kiln__plan_gemv(kiln__plan *plan);
