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

static kiln_status wait_for(const kiln_stream *s, const kiln_stream *other)
{
    KILN_REQUIRE(other);
    if (other->context->cuda != s->context->cuda)
        return KILN_BAD_ARG("`other` is on another CUDA context; wait for it with kiln_sync");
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
