#include "runtime/scratch.h"

#include "runtime/capture.h"

enum { TICKET_BYTES = KILN_SCRATCH_TICKETS * sizeof(uint32_t), ZEROED_BYTES = TICKET_BYTES + KILN_SCRATCH_MAIL_BYTES };

/* It is cleared on a stream of its own, since the caller's may be under capture. */
static kiln_status allocate_scratch(const kiln__driver *cu, CUdeviceptr *scratch)
{
    CUstream side;
    CUdeviceptr address = 0;
    KILN_TRY(KILN_CU(cu, StreamCreate, &side, CU_STREAM_NON_BLOCKING));
    kiln_status status = KILN_CU(cu, MemAlloc, &address, ZEROED_BYTES + KILN_SCRATCH_SPACE_BYTES);
    if (status == KILN_OK) status = KILN_CU(cu, MemsetD8Async, address, 0, ZEROED_BYTES, side);
    if (status == KILN_OK) status = KILN_CU(cu, StreamSynchronize, side);
    if (status == KILN_OK)
        *scratch = address;
    else if (address)
        cu->MemFree(address);
    cu->StreamDestroy(side);
    return status;
}

kiln_status kiln__get_scratch(kiln_stream *s, kiln__scratch *parts)
{
    kiln__hold *hold;
    KILN_TRY(kiln__capture_hold(s, &hold));
    CUdeviceptr *scratch = hold ? &hold->scratch : &s->scratch;
    if (!*scratch) {
        const CUstreamCaptureMode mode = kiln__relax_capture(s->context);
        const kiln_status status = allocate_scratch(&s->context->cu, scratch);
        kiln__restore_capture(s->context, mode);
        KILN_TRY(status);
    }
    *parts = (kiln__scratch){*scratch, *scratch + TICKET_BYTES, *scratch + ZEROED_BYTES};
    return KILN_OK;
}
