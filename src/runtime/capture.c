#include "runtime/capture.h"

#include "runtime/kernel.h"

#include <stdlib.h>

kiln_status kiln__is_capturing(const kiln_stream *s, bool *capturing)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    KILN_TRY(KILN_CU(&s->context->cu, StreamGetCaptureInfo, s->cuda, &status, NULL, NULL, NULL, NULL));
    *capturing = status != CU_STREAM_CAPTURE_STATUS_NONE;
    return KILN_OK;
}

kiln_status kiln__refuse_capture(const kiln_stream *s)
{
    bool capturing;
    KILN_TRY(kiln__is_capturing(s, &capturing));
    if (!capturing) return KILN_OK;
    return KILN_FAIL(KILN_ERR_STATE, "the stream is being captured, and a graph cannot wait or time; make this call "
                                     "outside the capture. Copies inside one need pinned memory and the _async forms");
}

/* The driver calls this on a thread of its own, where CUDA may not be used. */
static void CUDA_CB release(void *hold)
{
    atomic_store(&((kiln__hold *)hold)->released, true);
}

static kiln_kernel **kernels_of(const kiln__hold *hold, size_t *count)
{
    *count = hold->kernels.length / sizeof(kiln_kernel *);
    return (kiln_kernel **)hold->kernels.data;
}

kiln_status kiln__hold_in_graph(kiln__hold *hold, kiln_kernel *kernel)
{
    size_t count;
    kiln_kernel **kernels = kernels_of(hold, &count);
    while (count > 0)
        if (kernels[--count] == kernel) return KILN_OK;
    hold->kernels.failed = false; /* an earlier failure lost nothing */
    kiln__text_add(&hold->kernels, &kernel, sizeof(kiln_kernel *));
    KILN_TRY(kiln__text_status(&hold->kernels));
    kiln__hold_kernel(kernel, 1);
    return KILN_OK;
}

/* Takes a hold that no graph needs out of the list, and lets go of its kernels. NULL if there is none. */
static kiln__hold *take_released(kiln_context *ctx, bool *none_left)
{
    pthread_mutex_lock(&ctx->lock);
    kiln__hold **link = &ctx->holds;
    while (*link && !atomic_load(&(*link)->released)) link = &(*link)->next;
    kiln__hold *hold = *link;
    if (hold) {
        size_t count;
        kiln_kernel **kernels = kernels_of(hold, &count);
        while (count > 0) kernels[--count]->holders--;
        *link = hold->next;
    }
    *none_left = !ctx->holds;
    pthread_mutex_unlock(&ctx->lock);
    return hold;
}

bool kiln__reap_holds(kiln_context *ctx)
{
    bool none;
    for (kiln__hold *hold = take_released(ctx, &none); hold; hold = take_released(ctx, &none)) {
        kiln__relax_capture(ctx);
        if (hold->scratch) ctx->cu.MemFree(hold->scratch); /* it may wait for the GPU, so not under the lock */
        kiln__text_free(&hold->kernels);
        free(hold);
    }
    return none;
}

static kiln_status new_hold(const kiln_stream *s, cuuint64_t capture, CUgraph graph, kiln__hold **hold)
{
    kiln_context *ctx = s->context;
    kiln__reap_holds(ctx);
    kiln__hold *made = calloc(1, sizeof *made);
    if (!made) return KILN_NO_HOST_MEMORY();
    *made = (kiln__hold){.stream = s->cuda, .thread = kiln__stream_thread(s), .capture = capture};
    CUuserObject object;
    kiln_status status =
        KILN_CU(&ctx->cu, UserObjectCreate, &object, made, release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (status != KILN_OK) {
        free(made);
        return status;
    }
    pthread_mutex_lock(&ctx->lock);
    status = KILN_CU(&ctx->cu, GraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (status != KILN_OK) made->capture = 0; /* no capture has this id */
    made->next = ctx->holds;
    ctx->holds = made;
    pthread_mutex_unlock(&ctx->lock);
    if (status == KILN_OK)
        *hold = made;
    else
        ctx->cu.UserObjectRelease(object, 1);
    return status;
}

kiln_status kiln__capture_hold(const kiln_stream *s, kiln__hold **hold)
{
    kiln_context *ctx = s->context;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t capture = 0;
    CUgraph graph = NULL;
    *hold = NULL;
    KILN_TRY(KILN_CU(&ctx->cu, StreamGetCaptureInfo, s->cuda, &status, &capture, &graph, NULL, NULL));
    if (status == CU_STREAM_CAPTURE_STATUS_NONE) return KILN_OK;
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return KILN_FAIL(KILN_ERR_STATE, "an earlier call made this stream's capture invalid; end the capture");

    pthread_mutex_lock(&ctx->lock);
    *hold = ctx->holds;
    while (*hold &&
           ((*hold)->capture != capture || (*hold)->stream != s->cuda || (*hold)->thread != kiln__stream_thread(s)))
        *hold = (*hold)->next;
    pthread_mutex_unlock(&ctx->lock);
    return *hold ? KILN_OK : new_hold(s, capture, graph, hold);
}
