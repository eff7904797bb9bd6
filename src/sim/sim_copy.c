/* Simulated copies and fills. */
#include "sim/sim.h"

#include <string.h>

/* With no `from`, it sets the bytes to `value`. */
typedef struct {
    char *to;
    const char *from;
    size_t row_bytes, rows, to_pitch, from_pitch;
    int value;
} copy;

static void run_copy(void *work)
{
    const copy *c = work;
    for (size_t row = 0; row < c->rows; row++) {
        if (c->from)
            memmove(c->to + row * c->to_pitch, c->from + row * c->from_pitch, c->row_bytes);
        else
            memset(c->to + row * c->to_pitch, c->value, c->row_bytes);
    }
}

/* The span must lie in one allocation or registered range, or on the host touch none. */
static bool is_whole(const copy *c, const char *start, size_t pitch, bool on_device)
{
    const size_t bytes = (c->rows - 1) * pitch + c->row_bytes;
    const sim_allocation *a = sim_find_allocation(start, bytes);
    return a ? start >= a->start && bytes <= a->bytes - (size_t)(start - a->start) : !on_device;
}

static CUresult queue_copy(CUstream stream, copy c, bool to_device, bool from_device)
{
    if (!is_whole(&c, c.to, c.to_pitch, to_device) || (c.from && !is_whole(&c, c.from, c.from_pitch, from_device)))
        return CUDA_ERROR_INVALID_VALUE;
    return sim_queue(stream, (sim_action){.run = run_copy}, &c, sizeof c);
}

CUresult sim_MemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    SIM_CALL();
    return queue_copy(stream, (copy){sim_pointer(to), from, bytes, .rows = 1}, true, false);
}

CUresult sim_MemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    SIM_CALL();
    return queue_copy(stream, (copy){to, sim_pointer(from), bytes, .rows = 1}, false, true);
}

CUresult sim_MemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    SIM_CALL();
    return queue_copy(stream, (copy){sim_pointer(to), sim_pointer(from), bytes, .rows = 1}, true, true);
}

CUresult sim_Memcpy2DAsync(const CUDA_MEMCPY2D *c, CUstream stream)
{
    SIM_CALL();
    const bool up = c->dstMemoryType == CU_MEMORYTYPE_DEVICE;
    return queue_copy(stream,
                      (copy){up ? sim_pointer(c->dstDevice) : c->dstHost, up ? c->srcHost : sim_pointer(c->srcDevice),
                             c->WidthInBytes, c->Height, c->dstPitch, c->srcPitch, 0},
                      up, !up);
}

CUresult sim_MemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream)
{
    SIM_CALL();
    return queue_copy(stream, (copy){sim_pointer(to), NULL, bytes, .rows = 1, .value = value}, true, false);
}
