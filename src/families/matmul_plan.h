/* Chooses the tiles of a matrix product. kernels_src/matmul.cu explains the terms. */
#pragma once

#include "families/matrices.h"

/* How a factor lies in a stage, in elements. */
typedef struct {
    int vector, pitch, matrix_pitch;
} kiln__factor_layout;

/* Of B for axis 0, and of A for axis 1. */
kiln__factor_layout kiln__lay_out_factor(const kiln__plan *plan, int axis);
bool kiln__plan_matmul(kiln__plan *plan);
