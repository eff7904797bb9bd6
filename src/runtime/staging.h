/* Copies pageable memory through pinned buffers on several threads. The driver does the same on one, and is held to
 * the speed of that thread's memcpy. */
#pragma once

#include "runtime/copy.h"

/* The context's buffers and threads, made at first need. NULL if no memory can be pinned. */
kiln__staging *kiln__staging_get(kiln_context *ctx);
void kiln__staging_destroy(kiln_context *ctx);
/* On return the host memory has been read or written. Copies on one context take turns. */
kiln_status kiln__staged_copy(kiln__staging *staging, const kiln_stream *s, const kiln__copy *copy);
/* How many threads share a copy, the caller's included. */
int kiln__staging_threads(const kiln__staging *staging);
