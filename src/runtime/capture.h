/* Working on a stream that the program is capturing into a CUDA graph. */
#pragma once

#include "runtime/context.h"

/* A graph's claim on the context's kernels, with scratch memory of its own, since the graph may be replayed on any
 * stream and at any time. There is one for each stream in each capture. */
struct kiln__hold {
    CUstream stream;
    uint64_t thread; /* as kiln__stream_thread gives it */
    cuuint64_t capture;
    CUdeviceptr scratch;
    kiln__text kernels;   /* a pointer to each that it holds */
    atomic_bool released; /* by the last graph that held it */
    kiln__hold *next;
};

kiln_status kiln__is_capturing(const kiln_stream *s, bool *capturing);
/* Fails if the stream is being captured, and leaves the capture valid. */
kiln_status kiln__refuse_capture(const kiln_stream *s);
/* The hold of the graph that `s` is being captured into, made at first need; NULL outside a capture. */
kiln_status kiln__capture_hold(const kiln_stream *s, kiln__hold **hold);
kiln_status kiln__hold_in_graph(kiln__hold *hold, kiln_kernel *kernel);
/* Frees the holds that have been released. True if none is left. */
bool kiln__reap_holds(kiln_context *ctx);
