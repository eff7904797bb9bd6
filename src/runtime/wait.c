#include "runtime/wait.h"

#include "runtime/capture.h"

kiln_status kiln__sync(kiln_stream *s)
{
    KILN_TRY(kiln__refuse_capture(s));
    kiln__relax_capture(s->context);
    return KILN_CU(&s->context->cu, StreamSynchronize, s->cuda);
}

kiln_status kiln__order_streams(const kiln__driver *cu, CUstream earlier, CUstream later)
{
    CUevent event;
    KILN_TRY(KILN_CU(cu, EventCreate, &event, CU_EVENT_DISABLE_TIMING));
    kiln_status status = KILN_CU(cu, EventRecord, event, earlier);
    if (status == KILN_OK) status = KILN_CU(cu, StreamWaitEvent, later, event, 0);
    cu->EventDestroy(event);
    return status;
}

/* For a stream other than the one that the public call is on. */
static kiln_status flush_aside(kiln_stream *s)
{
    const kiln_status status = kiln__flush(s);
    kiln__keep_failure(&s->bracket->failure, status);
    return status;
}

void kiln__flush_own_brackets(kiln_context *ctx)
{
    for (const uint64_t thread = kiln__thread_number();;) {
        pthread_mutex_lock(&ctx->lock);
        kiln_stream *s = ctx->streams;
        while (s && !(atomic_load(&s->bracket_thread) == thread && s->bracket->holds_calls)) s = s->next;
        pthread_mutex_unlock(&ctx->lock);
        if (!s) return;
        flush_aside(s);
    }
}

static kiln_status wait_for(const kiln_stream *s, kiln_stream *other)
{
    KILN_REQUIRE(other);
    if (other->context->cuda != s->context->cuda)
        return KILN_BAD_ARG("`other` is on another CUDA context; wait for it with kiln_sync");
    const uint64_t holder = atomic_load(&other->bracket_thread);
    if (holder && holder != kiln__thread_number())
        return KILN_FAIL(KILN_ERR_STATE, "another thread holds calls on `other`; wait after its kiln_fuse_end");
    if (holder) KILN_TRY(flush_aside(other));
    return kiln__order_streams(&s->context->cu, other->cuda, s->cuda);
}

kiln_status kiln_stream_wait(kiln_stream *s, kiln_stream *other)
{
    return KILN_ON_STREAM(s, wait_for(s, other));
}

kiln_status kiln_sync(kiln_stream *s)
{
    return KILN_ON_STREAM(s, kiln__sync(s));
}
