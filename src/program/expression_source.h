/* A user's expression as functions at the top level of a kernel's source. Their names all start with kiln_, so none
 * hides one of the user's. */
#pragma once

#include "program/program.h"

/* Appends the preamble, a function kiln_expression_N for each expression of any phase, and kiln_combine and
 * kiln_identity if a reduction needs them. Afterwards none of the user's macros is defined. */
void kiln__write_expressions(kiln__text *out, const kiln__program *program);
/* The N of a step. */
int kiln__expression_number(const kiln__program *program, int index);
/* "float" for f32 and f16, and so on: what a value of that type is in a register. */
const char *kiln__register_type(kiln_dtype t);
