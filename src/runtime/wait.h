/* Making the host, or a stream, wait for a stream. */
#pragma once

#include "runtime/context.h"

/* Refused while the stream is being captured. */
kiln_status kiln__sync(kiln_stream *s);
/* Later work on `later` waits for all that is now queued on `earlier`. */
kiln_status kiln__order_streams(const kiln__driver *cu, CUstream earlier, CUstream later);
/* Launches what this thread holds on the context's streams, before memory that those calls may use goes away. A failure
 * is left for their brackets to report. */
void kiln__flush_own_brackets(kiln_context *ctx);
