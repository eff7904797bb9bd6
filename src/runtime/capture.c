#include "runtime/capture.h"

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
