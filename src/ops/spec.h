/* From a kiln_spec to a call that it describes. */
#pragma once

#include "program/recipe.h"

/* The recipe is for the reference device. It points at the spec's text, and needs no freeing. */
kiln_status kiln__recipe_of_spec(const kiln_spec *spec, kiln__recipe *recipe);
