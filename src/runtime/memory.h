/* What the rest of kiln needs to know about memory. */
#pragma once

#include "runtime/context.h"

/* Scratch memory is this many 32-bit counters, which a kernel finds zero and must leave zero, and then working
 * space. Its size is fixed, so it never moves under queued work. */
enum { KILN_SCRATCH_COUNTERS = 4096, KILN_SCRATCH_SPACE_BYTES = 4 << 20 };

/* The scratch memory of the stream, or of the graph that it is being captured into; allocated at first need. */
kiln_status kiln__scratch(kiln_stream *s, CUdeviceptr *counters, CUdeviceptr *space);
kiln_status kiln__is_pinned(const kiln_context *ctx, const void *host, bool *pinned);
/* With KILN_CHECK, fails unless the GPU can reach bytes [first, end) and one allocation holds them all. `name` is the argument's. */
kiln_status kiln__check_range(const kiln_context *ctx, const char *name, uintptr_t first, uintptr_t end);
