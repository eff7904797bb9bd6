#include "runtime/graph_resources.h"

#include <stdlib.h>

/* The driver calls this on one of its threads, where CUDA may not be used. */
static void CUDA_CB mark_unused(void *resources)
{
    atomic_store(&((kiln__graph_resources *)resources)->unused, true);
}

kiln_status kiln__keep_for_graph(kiln__graph_resources *resources, kiln_kernel *kernel)
{
    for (int i = resources->kernels.count - 1; i >= 0; i--)
        if (resources->kernels.item[i] == kernel) return KILN_OK;
    resources->kernels.failed = false; /* an earlier failure lost nothing */
    KILN_APPEND(&resources->kernels, kernel);
    KILN_TRY(KILN_LIST_STATUS(&resources->kernels));
    kiln__retain_kernel(kernel);
    return KILN_OK;
}

/* Takes resources that no graph needs out of the context's list. NULL if there are none. */
static kiln__graph_resources *take_unused(kiln_context *ctx, bool *none_left)
{
    pthread_mutex_lock(&ctx->lock);
    kiln__graph_resources **link = &ctx->graph_resources;
    while (*link && !atomic_load(&(*link)->unused)) link = &(*link)->next;
    kiln__graph_resources *taken = *link;
    if (taken) *link = taken->next;
    *none_left = !ctx->graph_resources;
    pthread_mutex_unlock(&ctx->lock);
    return taken;
}

bool kiln__free_unused_graph_resources(kiln_context *ctx)
{
    bool none_left;
    for (kiln__graph_resources *unused = take_unused(ctx, &none_left); unused; unused = take_unused(ctx, &none_left)) {
        for (int i = 0; i < unused->kernels.count; i++) kiln__release_kernel(unused->kernels.item[i]);
        kiln__relax_capture(ctx);
        kiln__free_scratch(ctx, unused->scratch); /* it may wait for the GPU, so not under the lock */
        KILN_FREE_LIST(&unused->kernels);
        free(unused);
    }
    return none_left;
}

static kiln_status attach_to_graph(const kiln_stream *s, cuuint64_t capture, CUgraph graph,
                                   kiln__graph_resources **resources)
{
    kiln_context *ctx = s->context;
    kiln__free_unused_graph_resources(ctx);
    kiln__graph_resources *made = calloc(1, sizeof *made);
    if (!made) return KILN_NO_HOST_MEMORY();
    *made = (kiln__graph_resources){.stream = s->cuda, .thread = kiln__stream_thread(s), .capture = capture};
    CUuserObject object;
    kiln_status status =
        KILN_CU(&ctx->cu, UserObjectCreate, &object, made, mark_unused, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (status != KILN_OK) {
        free(made);
        return status;
    }
    pthread_mutex_lock(&ctx->lock);
    status = KILN_CU(&ctx->cu, GraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (status != KILN_OK) made->capture = 0; /* no capture has this id */
    made->next = ctx->graph_resources;
    ctx->graph_resources = made;
    pthread_mutex_unlock(&ctx->lock);
    if (status == KILN_OK)
        *resources = made;
    else
        ctx->cu.UserObjectRelease(object, 1);
    return status;
}

kiln_status kiln__get_graph_resources(const kiln_stream *s, kiln__graph_resources **resources)
{
    kiln_context *ctx = s->context;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t capture = 0;
    CUgraph graph = NULL;
    *resources = NULL;
    KILN_TRY(KILN_CU(&ctx->cu, StreamGetCaptureInfo, s->cuda, &status, &capture, &graph, NULL, NULL));
    if (status == CU_STREAM_CAPTURE_STATUS_NONE) return KILN_OK;
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return KILN_FAIL(KILN_ERR_STATE, "an earlier call made this stream's capture invalid; end the capture");

    const uint64_t thread = kiln__stream_thread(s);
    pthread_mutex_lock(&ctx->lock);
    kiln__graph_resources *found = ctx->graph_resources;
    while (found && (found->capture != capture || found->stream != s->cuda || found->thread != thread))
        found = found->next;
    pthread_mutex_unlock(&ctx->lock);
    *resources = found;
    return found ? KILN_OK : attach_to_graph(s, capture, graph, resources);
}
