/* The part of a kernel's source and name that follows from its program. A family adds the kernel itself. */
#pragma once

#include "program/program.h"

/* Appends the includes and the user's texts, and opens namespace kiln. */
void kiln__begin_source(kiln__text *out, const char *template, const kiln__program *program);
/* Appends the type Xi of each operand i from `first` on, for packs of `pack_width`. */
void kiln__write_loaders(kiln__text *out, const kiln__program *program, int first, int pack_width);
/* Appends `struct Steps`, a function of the values of the operands that are not per result. For a map it is `apply`,
 * which assigns the outputs. Otherwise it is `value`, which gives what is reduced, or a compression's condition. A
 * fused reduction also gets its reducer and its epilogue. */
void kiln__write_steps(kiln__text *out, const kiln__program *program);
/* The name of the template that reduces those values. */
const char *kiln__reducer(const kiln__program *program);
/* Ends a kernel's parameters with the operands from `first` on, as xi. Its body is the call that `format` gives, which
 * lacks its last arguments: a reduction's output or epilogue, and the other operands. */
void kiln__end_kernel(kiln__text *out, const kiln__program *program, int first, const char *format, ...) KILN_PRINTF(4);

/* Starts a kernel's name with its operation, or with those of all its calls. */
void kiln__name_work(kiln__text *name, const kiln__program *program);
/* Appends each operand's type and access to a kernel's name. */
void kiln__name_operands(kiln__text *name, const kiln__layout *layout);
/* Ends a name with a few digits of the hash of the user's texts, if there are any. */
void kiln__name_texts(kiln__text *name, const kiln__program *program);
