#include "runtime/copy.h"

static kiln_status queue_2d(const kiln_stream *s, const kiln__copy *copy)
{
    CUDA_MEMCPY2D both = {.WidthInBytes = copy->row_bytes,
                          .Height = copy->rows,
                          .srcMemoryType = copy->upload ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                          .dstMemoryType = copy->upload ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                          .srcPitch = copy->upload ? copy->host_pitch : copy->device_pitch,
                          .dstPitch = copy->upload ? copy->device_pitch : copy->host_pitch};
    both.srcHost = both.dstHost = copy->host; /* the memory types say which of each pair counts */
    both.srcDevice = both.dstDevice = copy->device;
    return KILN_CU(&s->context->cu, Memcpy2DAsync, &both, s->cuda);
}

kiln_status kiln__queue_copy(const kiln_stream *s, const kiln__copy *copy)
{
    const kiln_context *ctx = s->context;
    if (copy->rows > 1 && copy->host_pitch <= ctx->max_pitch && copy->device_pitch <= ctx->max_pitch)
        return queue_2d(s, copy);
    for (size_t row = 0; row < copy->rows; row++) {
        char *host = copy->host + row * copy->host_pitch;
        const CUdeviceptr device = copy->device + row * copy->device_pitch;
        KILN_TRY(copy->upload ? KILN_CU(&ctx->cu, MemcpyHtoDAsync, device, host, copy->row_bytes, s->cuda)
                              : KILN_CU(&ctx->cu, MemcpyDtoHAsync, host, device, copy->row_bytes, s->cuda));
    }
    return KILN_OK;
}
