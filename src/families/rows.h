/* The earlier phases of a kernel, each of which has a plan of the rows family. */
#pragma once

#include "families/plan.h"

enum { KILN_PHASE_BLOCK = 512, KILN_PHASE_ARGUMENTS = (KILN_MAX_PHASES - 1) * (3 + KILN_LAYOUT_OPERANDS) };

/* Appends a namespace for each. */
void kiln__write_phases(kiln__text *out, const kiln__plan *plan);
/* Appends their parameters, each after a comma. */
void kiln__write_phase_parameters(kiln__text *out, const kiln__plan *plan);
/* Appends the statements that run them, each with a barrier after it. The expression `part` says which of theirs. */
void kiln__write_phase_calls(kiln__text *out, const kiln__plan *plan, const char *part);
/* Points `arguments` at those parameters, and returns the shared memory that they need. */
int kiln__list_phase_arguments(const kiln__plan *plan, void **arguments);
