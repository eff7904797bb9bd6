/* A user's expression as functions at the top level of a kernel's source. Their names all start with kiln_, so none
 * hides one of the user's. */
#pragma once

#include "program/program.h"

/* Appends the preamble, for step i the function kiln_expression_i, and kiln_combine and kiln_identity if a
 * reduction needs them. Afterwards none of the user's macros is defined. */
void kiln__write_expressions(kiln__text *out, const kiln__program *program);
/* "float" for f32 and f16, and so on: what a value of that type is in a register. */
const char *kiln__register_type(kiln_dtype t);
