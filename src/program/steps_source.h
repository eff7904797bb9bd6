/* The part of a kernel's source and name that follows from its program. A family adds the kernel itself. */
#pragma once

#include "program/program.h"

/* Appends the includes and the user's texts, and opens namespace kiln. */
void kiln__begin_source(kiln__text *out, const char *template, const kiln__program *program);
/* Appends the type Xi of each operand i from `first` on, for packs of `width`. */
void kiln__write_loaders(kiln__text *out, const kiln__layout *layout, int first, int width);
/* Appends `struct Steps`, a function of those operands' values. For a map it is `apply`, which assigns the outputs.
 * Otherwise it is `value`, which gives what the last step reduces, or its condition. */
void kiln__write_steps(kiln__text *out, const kiln__program *program, int first);
/* Ends a kernel's parameters with those operands, as xi. Its body is the call that `format` gives, which lacks them and
 * its last bracket. */
void kiln__end_kernel(kiln__text *out, const kiln__layout *layout, int first, const char *format, ...) KILN_PRINTF(4);

/* Appends each operand's type and access to a kernel's name. */
void kiln__name_operands(kiln__text *name, const kiln__layout *layout);
/* Ends a name with a few digits of the hash of the user's texts, if there are any. */
void kiln__name_texts(kiln__text *name, const kiln__program *program);
