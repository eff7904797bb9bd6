/* Plans a call and stops, for kiln_precompile, `kiln ptx` and bundles. It needs no GPU. */
#pragma once

#include "families/table.h"
#include "program/recipe.h"

/* Checks the call as far as it can without memory, and builds its program. */
kiln_status kiln__build_program(kiln__program *program, const kiln__call *call);
/* The same, and plans it. The plan points at the call. */
kiln_status kiln__plan_call(kiln__plan *plan, const kiln__call *call, const kiln__planner *planner);
/* Fills the inputs of an entry with the kernel of the call, and of those that follow it. It fails with KILN_ERR_STATE
 * if they share none. */
kiln_status kiln__describe_call(const kiln__call *call, const kiln__planner *planner, kiln__entry *entry);
