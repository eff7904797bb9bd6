/* Chooses the kernel for a matrix-vector product, and how its sums are shared out. */
#pragma once

#include "families/product.h"

/* Axis 0 of the kernel's views runs over packs of rows. */
bool kiln__plan_gemv(kiln__plan *plan);
