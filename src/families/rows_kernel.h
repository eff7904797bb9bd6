/* The name and source of a kernel of rows, and the source of any kernel's earlier phases, which are rows too. */
#pragma once

#include "families/plan.h"

void kiln__name_rows(kiln__text *name, const kiln__plan *plan);
void kiln__write_rows_kernel(kiln__text *out, const char *name, const kiln__plan *plan);

/* Appends a namespace for each earlier phase. */
void kiln__write_phases(kiln__text *out, const kiln__plan *plan);
/* Appends their parameters, each after a comma. */
void kiln__write_phase_parameters(kiln__text *out, const kiln__plan *plan);
/* Appends the statements that run them, each with a barrier after it. The expression `part` says which of theirs. */
void kiln__write_phase_calls(kiln__text *out, const kiln__plan *plan, const char *part);
