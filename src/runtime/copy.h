/* One copy between host and device, in rows. */
#pragma once

#include "runtime/context.h"

typedef struct {
    bool upload;
    char *host;
    CUdeviceptr device;
    size_t host_pitch, device_pitch, row_bytes, rows;
} kiln__copy;

/* Hands the copy to the driver. */
kiln_status kiln__queue_copy(const kiln_context *ctx, CUstream stream, const kiln__copy *copy);
