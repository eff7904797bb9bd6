/* Recording a stream's work, and replaying it. What a graph needs kept alive is in graph_resources.c. */
#include "runtime/capture.h"
#include "runtime/graph_resources.h"
#include "runtime/wait.h"

#include <stdlib.h>

struct kiln_graph {
    kiln_context *context;
    CUgraphExec executable;
};

static kiln_status refuse_bracket(const kiln_stream *s)
{
    if (!kiln__in_bracket(s)) return KILN_OK;
    return KILN_FAIL(KILN_ERR_STATE, "a recording cannot begin or end between kiln_fuse_begin and kiln_fuse_end; put "
                                     "the bracket inside it");
}

static kiln_status begin(const kiln_stream *s)
{
    bool capturing;
    KILN_TRY(refuse_bracket(s));
    KILN_TRY(kiln__is_capturing(s, &capturing));
    if (capturing) return KILN_FAIL(KILN_ERR_STATE, "the stream is being recorded already; end that first");
    if (!s->cuda || s->cuda == CU_STREAM_LEGACY)
        return KILN_BAD_ARG("the legacy stream cannot be recorded; use one from kiln_stream_create");
    /* Relaxed, so that the rest of the program, on any thread, may go on allocating. */
    return KILN_CU(&s->context->cu, StreamBeginCapture, s->cuda, CU_STREAM_CAPTURE_MODE_RELAXED);
}

static kiln_status instantiate(kiln_context *ctx, CUgraph recorded, kiln_graph **graph)
{
    KILN_REQUIRE(graph);
    kiln_graph *made = calloc(1, sizeof *made);
    if (!made) return KILN_NO_HOST_MEMORY();
    made->context = ctx;
    /* Without the flag, a replay fails if the one before it left memory allocated. */
    const kiln_status status = KILN_CU(&ctx->cu, GraphInstantiateWithFlags, &made->executable, recorded,
                                       CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    if (status == KILN_OK)
        *graph = made;
    else
        free(made);
    return status;
}

static kiln_status end(const kiln_stream *s, kiln_graph **graph)
{
    if (graph) *graph = NULL;
    KILN_TRY(refuse_bracket(s));
    const kiln__driver *cu = &s->context->cu;
    CUgraph recorded = NULL;
    const CUresult result = cu->StreamEndCapture(s->cuda, &recorded);
    if (result == CUDA_ERROR_ILLEGAL_STATE)
        return KILN_FAIL(KILN_ERR_STATE, "the stream is not being recorded; call kiln_graph_begin first");
    KILN_TRY(kiln__driver_status(cu, "cuStreamEndCapture", result));
    const kiln_status status = instantiate(s->context, recorded, graph);
    cu->GraphDestroy(recorded);
    return status;
}

static kiln_status replay(kiln_stream *s, const kiln_graph *graph)
{
    KILN_REQUIRE(graph);
    if (graph->context != s->context) return KILN_BAD_ARG("the graph was recorded in another context; launch it there");
    KILN_TRY(kiln__refuse_capture(s));
    KILN_TRY(KILN_CU(&s->context->cu, GraphLaunch, graph->executable, s->cuda));
    return s->context->check ? kiln__sync(s) : KILN_OK;
}

kiln_status kiln_graph_begin(kiln_stream *s)
{
    return KILN_BESIDE_HELD(s, begin(s));
}

kiln_status kiln_graph_end(kiln_stream *s, kiln_graph **graph)
{
    return KILN_BESIDE_HELD(s, end(s, graph));
}

kiln_status kiln_graph_launch(kiln_stream *s, kiln_graph *graph)
{
    return KILN_ON_STREAM(s, replay(s, graph));
}

void kiln_graph_destroy(kiln_graph *graph)
{
    if (!graph) return;
    if (kiln__enter_to_free(graph->context)) {
        graph->context->cu.GraphExecDestroy(graph->executable);
        kiln__free_unused_graph_resources(graph->context);
    }
    kiln__restore_current();
    free(graph);
}
