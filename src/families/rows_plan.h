/* Chooses how rows are shared among threads, and how much of one each holds. */
#pragma once

#include "families/plan.h"

/* It takes all WORK_ROWS, and the fused reductions that arithmetic bounds. */
bool kiln__may_suit_rows(const kiln__program *program, const kiln__planner *planner);
/* Unless the program is a phase, the launch completes `args.rows`, whose `apart` is the rows that a block takes at
 * once. */
bool kiln__plan_rows(kiln__plan *plan);
