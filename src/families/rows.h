/* The earlier phases of a kernel, each of which has a plan of the rows family. */
#pragma once

#include "families/plan.h"

enum { KILN_PHASE_BLOCK = 512, KILN_PHASE_ARGUMENTS = (KILN_MAX_PHASES - 1) * (3 + KILN_LAYOUT_OPERANDS) };

/* Points `arguments` at their parameters, and returns the shared memory that they need. */
int kiln__list_phase_arguments(const kiln__plan *plan, void **arguments);
