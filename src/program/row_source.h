/* A program as the source that kernels_src/rows.cu takes. */
#pragma once

#include "program/program.h"

/* Appends `struct Row`, which holds one row's values and has its steps as functions of each round; `struct
 * RowOperands`, which loads and stores those values; and with column sums, their reducer and epilogue. */
void kiln__write_row_steps(kiln__text *out, const kiln__program *program);
/* Appends the last arguments of `rows`: the operands at the results, at the columns and at the elements. */
void kiln__write_row_arguments(kiln__text *out, const kiln__program *program);
