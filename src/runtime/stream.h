/* Creating and destroying streams. */
#pragma once

#include "runtime/context.h"

/* Wraps `*given`, or creates a CUstream if `given` is NULL. */
kiln_status kiln__stream_new(kiln_context *ctx, const CUstream *given, kiln_stream **s);
/* Waits for it first. */
void kiln__stream_delete(kiln_stream *s);
