/* Matrix products by the context's cuBLAS, which is opened at first need. */
#pragma once

#include "runtime/context.h"

/* False if it is turned off, or cannot be opened; the log then says why. */
bool kiln__has_cublas(kiln_context *ctx);
/* Queues the product, as a launch would be. The context must have cuBLAS. */
kiln_status kiln__launch_gemm(kiln_stream *s, const kiln__gemm *gemm);
