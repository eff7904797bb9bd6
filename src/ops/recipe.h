/* A built-in kernel's key as text, from which any later kiln can build that kernel afresh (docs/cache.md). */
#pragma once

#include "ops/expr.h"
#include "runtime/kernel.h"

/* A key that has been read back, with its texts. Start it zeroed, and do not move it. */
typedef struct {
    kiln__key key;
    kiln_expr expr;
    kiln__text texts[TEXT_COUNT];
} kiln__recipe;

/* Writes the entry's recipe, and gathers its source from `lines`, which it frees. */
kiln_status kiln__finish_description(const kiln__key *key, kiln__text *lines, kiln__entry *entry);
/* Free the recipe either way. */
kiln_status kiln__read_recipe(const kiln__entry *entry, kiln__recipe *recipe);
void kiln__recipe_free(kiln__recipe *recipe);
/* The kernel for the same operation and types that takes any size, layout and alignment. */
kiln__key kiln__general_key(const kiln__key *key);
