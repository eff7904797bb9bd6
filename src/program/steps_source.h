/* The part of a kernel's source that follows from its program. A family adds the kernel itself. */
#pragma once

#include "program/program.h"

/* Appends the includes and the user's texts, and opens namespace kiln. */
void kiln__begin_source(kiln__text *out, const char *template, const kiln__program *program);
/* Appends the type Xi of each operand i from `first` on, for packs of `pack_width`. */
void kiln__write_loaders(kiln__text *out, const kiln__program *program, int first, int pack_width);
/* Appends `struct Steps`, a function of the values of the operands at the elements. For a map it is `apply`,
 * which assigns the outputs. Otherwise it is `value`, which gives what is reduced, or what a compression keeps and
 * whether. A scan has both, and its `apply` also takes the result. A fused reduction also gets its reducer and its
 * epilogue. */
void kiln__write_steps(kiln__text *out, const kiln__program *program);
/* Appends `struct Combiner`, if the program has a KILN_COMBINE. */
void kiln__write_combiner(kiln__text *out, const kiln__program *program);
/* Appends `struct LastSteps`, which has the operands at that place, and takes its reductions' results from there. */
void kiln__write_epilogue(kiln__text *out, const kiln__program *program, kiln__place place);
/* The name of the template that reduces those values. */
const char *kiln__reducer(const kiln__program *program);
/* Ends a kernel's parameters with the operands from `first` on, as xi. Its body is the call that `format` gives, which
 * lacks its last arguments: a reduction's output or epilogue, and the other operands. */
void kiln__end_kernel(kiln__text *out, const kiln__program *program, int first, const char *format, ...) KILN_PRINTF(4);
