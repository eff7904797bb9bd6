/* From a program to its plan, and from a plan to its kernel. */
#pragma once

#include "families/plan.h"
#include "runtime/kernel.h"

/* Offers a program that has results to the families for its kind of work, in turn. It needs no GPU. */
void kiln__plan_program(kiln__plan *plan, const kiln__program *program, const kiln__planner *planner);
/* It points at the plan, from which the source is written only if the kernel is not loaded. */
kiln__key kiln__plan_key(const kiln__plan *plan);
/* Fills the inputs of an entry. */
kiln_status kiln__describe_plan(const kiln__plan *plan, kiln__entry *entry);
