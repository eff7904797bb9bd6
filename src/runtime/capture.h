/* Whether a stream is being captured into a CUDA graph. */
#pragma once

#include "runtime/context.h"

kiln_status kiln__is_capturing(const kiln_stream *s, bool *capturing);
/* Fails if the stream is being captured, and leaves the capture valid. */
kiln_status kiln__refuse_capture(const kiln_stream *s);
