/* All that a plan may depend on besides its program. */
#pragma once

#include "runtime/context.h"

typedef struct {
    kiln__device device;
    int width, block;             /* the caller's overrides, or 0 */
    const kiln__tuning *tuning;   /* where a family looks up its settings; NULL to take them as they are */
    kiln__plan_settings settings; /* `block` above wins over theirs */
    bool general;                 /* plan for the kernel that takes any size and layout, and ignore the three above */
    bool is_evicted;              /* later kernels will drive a product's matrix out of the L2 */
} kiln__planner;

/* What to plan for where there is no GPU to ask: an H100. */
#define KILN_REFERENCE_DEVICE \
    ((kiln__device){          \
        .sm_count = 132, .threads_per_sm = 2048, .l2_bytes = 50 << 20, .shared_bytes = 227 << 10, .bandwidth = 3352})
