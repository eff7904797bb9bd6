/* The element-wise engine's plan and launch. */
#pragma once

#include "ops/pass.h"
#include "ops/site.h"

typedef struct {
    kiln__key key;
    kiln__axes_param axes; /* they count packs; or tiles, if there is shared memory for them */
    int64_t height;
    int shared_bytes;
} kiln__map_plan;

/* Simplifies the pass's layout, which must have elements, and completes its params. */
void kiln__plan_map(const kiln__site *site, kiln__pass *pass, kiln__map_plan *plan);
kiln_status kiln__run_map(kiln_stream *s, kiln__pass *pass);
