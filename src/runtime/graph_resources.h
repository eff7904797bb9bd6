/* Keeps alive what a CUDA graph needs of a context, for as long as the graph lives, whoever captured it. */
#pragma once

#include "base/list.h"
#include "runtime/kernel.h"

/* There is one for each stream in each capture. It has scratch memory apart from the stream's, since the graph may be
 * replayed on any stream and at any time. */
struct kiln__graph_resources {
    CUstream stream;
    uint64_t thread; /* as kiln__stream_thread gives it */
    cuuint64_t capture;
    kiln__scratch_memory scratch;
    KILN_LIST_OF(kiln_kernel *) kernels; /* with a reference to each */
    atomic_bool unused;                  /* the graph is gone, and so is every copy of it */
    kiln__graph_resources *next;
};

/* Those of the graph that `s` is being captured into, made at first need; NULL outside a capture. */
kiln_status kiln__get_graph_resources(const kiln_stream *s, kiln__graph_resources **resources);
/* The kernel stays loaded while the graph lives. */
kiln_status kiln__keep_for_graph(kiln__graph_resources *resources, kiln_kernel *kernel);
/* Frees those whose graphs are gone. True if the context has no others. */
bool kiln__free_unused_graph_resources(kiln_context *ctx);
