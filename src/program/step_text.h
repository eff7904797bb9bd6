/* Single steps, and sets of them, as lines of a kernel's source. Operand i is xi, of type Xi, and result i is vi. */
#pragma once

#include "program/program.h"

/* All the steps that write to that place, reductions included. */
kiln__steps kiln__steps_at(const kiln__program *program, kiln__place place);
/* Those at the elements and along the short axis whose results `wanted` need, and `wanted` themselves. */
kiln__steps kiln__steps_needed(const kiln__program *program, kiln__steps wanted);

/* Declares the step's results, with this indent. */
void kiln__declare_results(kiln__text *out, const kiln__program *program, int index, const char *indent);
/* Appends the steps in order. A reduction among them takes its share of a variable `results`, which holds those of all
 * these reductions. Unless `declares`, their results are declared already. */
void kiln__write_step_list(kiln__text *out, const kiln__program *program, kiln__steps steps, bool declares);
/* Appends those of `steps` that give values at an element, after any along the short axis. */
void kiln__write_element_steps(kiln__text *out, const kiln__program *program, kiln__steps steps);
/* Appends the statement that returns what these reductions take from a point. */
void kiln__write_return(kiln__text *out, const kiln__program *program, kiln__steps reductions);
/* Appends the statement that returns what a scan or a compression takes from a point. */
void kiln__write_main_inputs(kiln__text *out, const kiln__program *program);
/* Appends their reducer as a type, for values of type V. */
void kiln__write_reducer(kiln__text *out, const kiln__program *program, kiln__steps reductions);
/* Appends `format` for each operand at that place, and `between` between them. The format takes its number, a & if it
 * is an output, and its number again. */
void kiln__write_operands(kiln__text *out, const kiln__layout *layout, kiln__place place, const char *format,
                          const char *between);
