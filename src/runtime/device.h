/* All that a plan may know about the GPU. */
#pragma once

#include <stdint.h>

enum { KILN_WARP = 32, KILN_MAX_BLOCK = 1024 };

typedef struct {
    int capability;
    int sm_count, threads_per_sm;
    int64_t l2_bytes;
    int shared_bytes; /* the most that a block can have */
    int bandwidth;    /* of the memory, in GB/s; 0 if the driver does not say */
} kiln__device;
