/* From a kiln_spec to its kernel, by planning a call that it describes. */
#pragma once

#include "ops/expr.h"
#include "runtime/kernel.h"

/* What to plan for where there is no GPU to ask: an H100. */
extern const kiln__device kiln__reference_device;

/* It reads only the context's device and tuning. The key may point at `*expr`. */
kiln_status kiln__spec_key(kiln_context *ctx, const kiln_spec *spec, kiln_expr *expr, kiln__key *key);
