/* A kernel's calls and their planner as text, from which any later kiln can plan and build its kernel afresh
 * (docs/cache.md). */
#pragma once

#include "jit/entry.h"
#include "program/planner.h"
#include "program/program.h"

/* What a recipe holds. Its views have the call's alignments, but no memory. Start it zeroed, and do not move it. */
typedef struct kiln__recipe {
    kiln__call call;
    kiln__planner planner;
    kiln_array views[KILN_LAYOUT_OPERANDS];
    int readers[KILN_LAYOUT_OPERANDS];
    kiln_expr expr;
    kiln__text texts[TEXT_COUNT];
    struct kiln__recipe *next; /* with the next call of a fused kernel */
} kiln__recipe;

void kiln__write_recipe(kiln__text *out, const kiln__call *first, const kiln__planner *planner);
/* Reads a recipe of any format. The call has yet to be checked. Free the recipe either way. */
kiln_status kiln__read_recipe(const kiln__entry *entry, kiln__recipe *recipe);
void kiln__recipe_free(kiln__recipe *recipe);
