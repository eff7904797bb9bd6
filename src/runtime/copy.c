#include "runtime/copy.h"

static kiln_status queue_2d(const kiln_context *ctx, CUstream stream, const kiln__copy *copy)
{
    CUDA_MEMCPY2D both = {.WidthInBytes = copy->row_bytes,
                          .Height = copy->rows,
                          .srcMemoryType = copy->upload ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                          .dstMemoryType = copy->upload ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                          .srcPitch = copy->upload ? copy->host_pitch : copy->device_pitch,
                          .dstPitch = copy->upload ? copy->device_pitch : copy->host_pitch};
    both.srcHost = both.dstHost = copy->host; /* the memory types say which of each pair counts */
    both.srcDevice = both.dstDevice = copy->device;
    return KILN_CU(&ctx->cu, Memcpy2DAsync, &both, stream);
}

kiln_status kiln__queue_copy(const kiln_context *ctx, CUstream stream, const kiln__copy *copy)
{
    if (copy->rows > 1 && copy->host_pitch <= ctx->max_pitch && copy->device_pitch <= ctx->max_pitch)
        return queue_2d(ctx, stream, copy);
    for (size_t row = 0; row < copy->rows; row++) {
        char *host = copy->host + row * copy->host_pitch;
        const CUdeviceptr device = copy->device + row * copy->device_pitch;
        KILN_TRY(copy->upload ? KILN_CU(&ctx->cu, MemcpyHtoDAsync, device, host, copy->row_bytes, stream)
                              : KILN_CU(&ctx->cu, MemcpyDtoHAsync, host, device, copy->row_bytes, stream));
    }
    return KILN_OK;
}
