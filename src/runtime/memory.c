#include "runtime/memory.h"

#include "runtime/capture.h"

#include <inttypes.h>

enum { PITCH_BYTES = 128 };

static kiln_status get_memory_info(const kiln_context *ctx, size_t *free_bytes, size_t *total_bytes)
{
    KILN_REQUIRE(free_bytes);
    KILN_REQUIRE(total_bytes);
    return KILN_CU(&ctx->cu, MemGetInfo, free_bytes, total_bytes);
}

static kiln_status trim(kiln_stream *s)
{
    KILN_TRY(kiln__sync(s));
    kiln__reap_holds(s->context);
    return s->context->pool ? KILN_CU(&s->context->cu, MemPoolTrimTo, s->context->pool, 0) : KILN_OK;
}

static kiln_status try_to_allocate(const kiln_stream *s, size_t bytes, CUdeviceptr *address)
{
    const kiln_context *ctx = s->context;
    if (ctx->pool) return KILN_CU(&ctx->cu, MemAllocFromPoolAsync, address, bytes, ctx->pool, s->cuda);
    KILN_TRY(kiln__refuse_capture(s));
    return KILN_CU(&ctx->cu, MemAlloc, address, bytes);
}

static kiln_status allocate(kiln_stream *s, size_t n, size_t size, void **device)
{
    KILN_REQUIRE(device);
    *device = NULL;
    size_t bytes, free_bytes = 0, total_bytes = 0;
    if (__builtin_mul_overflow(n, size, &bytes) || bytes > PTRDIFF_MAX)
        return KILN_BAD_ARG("%zu times %zu bytes is more than any memory holds; is a size negative?", n, size);
    if (bytes == 0) return KILN_OK;

    CUdeviceptr address = 0;
    kiln_status status = try_to_allocate(s, bytes, &address);
    if (status == KILN_ERR_NOMEM && trim(s) == KILN_OK) status = try_to_allocate(s, bytes, &address);
    if (status == KILN_OK) *device = (void *)(uintptr_t)address;
    if (status != KILN_ERR_NOMEM) return status;
    trim(s); /* the pool keeps whatever it gathered on the way to failing */
    s->context->cu.MemGetInfo(&free_bytes, &total_bytes);
    return KILN_FAIL(KILN_ERR_NOMEM,
                     "cannot allocate %zu bytes: the device has %zu free of %zu; free some, or work in "
                     "smaller pieces",
                     bytes, free_bytes, total_bytes);
}

static kiln_status allocate_pitched(kiln_stream *s, size_t row_bytes, size_t rows, void **device, size_t *pitch_bytes)
{
    KILN_REQUIRE(pitch_bytes);
    if (row_bytes > PTRDIFF_MAX) return KILN_BAD_ARG("row_bytes is %zu; is a size negative?", row_bytes);
    *pitch_bytes = (row_bytes + PITCH_BYTES - 1) / PITCH_BYTES * PITCH_BYTES;
    return allocate(s, rows, *pitch_bytes, device);
}

static kiln_status deallocate(kiln_stream *s, void *device)
{
    const kiln_context *ctx = s->context;
    if (!device) return KILN_OK;
    if (!ctx->pool) KILN_TRY(kiln__sync(s));
    const CUresult result =
        ctx->pool ? ctx->cu.MemFreeAsync((uintptr_t)device, s->cuda) : ctx->cu.MemFree((uintptr_t)device);
    if (result != CUDA_ERROR_INVALID_VALUE) return kiln__driver_status(&ctx->cu, "cuMemFree", result);
    return KILN_BAD_ARG("%p did not come from kiln_malloc, is already free, or is older than the current capture",
                        device);
}

static kiln_status allocate_pinned(const kiln_context *ctx, size_t bytes, void **host)
{
    KILN_REQUIRE(host);
    *host = NULL;
    if (bytes == 0) return KILN_OK;
    const kiln_status status = KILN_CU(&ctx->cu, MemHostAlloc, host, bytes, CU_MEMHOSTALLOC_PORTABLE);
    if (status != KILN_ERR_NOMEM) return status;
    return KILN_FAIL(status, "cannot pin %zu bytes of host memory; pin less, or use ordinary memory", bytes);
}

static kiln_status register_host(const kiln_context *ctx, void *host, size_t bytes)
{
    KILN_REQUIRE(host);
    if (bytes == 0) return KILN_BAD_ARG("`bytes` is 0; there is nothing to register");
    const CUresult result = ctx->cu.MemHostRegister(host, bytes, CU_MEMHOSTREGISTER_PORTABLE);
    if (result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
        return KILN_BAD_ARG("some of the %zu bytes at %p are registered already; unregister them first", bytes, host);
    return kiln__driver_status(&ctx->cu, "cuMemHostRegister", result);
}

static kiln_status unregister_host(const kiln_context *ctx, void *host)
{
    KILN_REQUIRE(host);
    const CUresult result = ctx->cu.MemHostUnregister(host);
    if (result == CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)
        return KILN_BAD_ARG("%p is not registered; pass the pointer that kiln_register was given", host);
    return kiln__driver_status(&ctx->cu, "cuMemHostUnregister", result);
}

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

typedef struct {
    unsigned type; /* a CUmemorytype, or 0 for memory that CUDA does not know */
    CUdeviceptr start;
    size_t bytes;
} pointer_facts;

static kiln_status ask_about(const kiln_context *ctx, uintptr_t address, pointer_facts *facts)
{
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *answers[] = {&facts->type, &facts->start, &facts->bytes};
    *facts = (pointer_facts){0};
    return KILN_CU(&ctx->cu, PointerGetAttributes, KILN_COUNT_OF(asked), asked, answers, address);
}

kiln_status kiln__is_pinned(const kiln_context *ctx, const void *host, bool *pinned)
{
    pointer_facts facts;
    KILN_TRY(ask_about(ctx, (uintptr_t)host, &facts));
    *pinned = facts.type == CU_MEMORYTYPE_HOST;
    if (facts.type != CU_MEMORYTYPE_DEVICE) return KILN_OK;
    return KILN_BAD_ARG("`host` (%p) is device memory; are the pointers swapped? The destination comes first", host);
}

kiln_status kiln__check_range(const kiln_context *ctx, const char *name, uintptr_t first, uintptr_t end)
{
    if (!ctx->check) return KILN_OK;
    pointer_facts facts;
    KILN_TRY(ask_about(ctx, first, &facts));
    if (facts.type == 0)
        return KILN_BAD_ARG("%s reaches 0x%" PRIxPTR ", which is not device memory; use kiln_malloc and kiln_upload",
                            name, first);
    if (end <= facts.start + facts.bytes) return KILN_OK;
    return KILN_BAD_ARG("%s runs %zu bytes past the end of its allocation of %zu bytes; check its size and strides",
                        name, (size_t)(end - facts.start - facts.bytes), facts.bytes);
}

kiln_status kiln_get_memory_info(kiln_context *ctx, size_t *free_bytes, size_t *total_bytes)
{
    return KILN_IN_CONTEXT(ctx, get_memory_info(ctx, free_bytes, total_bytes));
}

kiln_status kiln_malloc(kiln_stream *s, size_t bytes, void **device)
{
    return KILN_ON_STREAM(s, allocate(s, 1, bytes, device));
}

kiln_status kiln_malloc_array(kiln_stream *s, size_t n, size_t size, void **device)
{
    return KILN_ON_STREAM(s, allocate(s, n, size, device));
}

kiln_status kiln_malloc_pitched(kiln_stream *s, size_t row_bytes, size_t rows, void **device, size_t *pitch_bytes)
{
    return KILN_ON_STREAM(s, allocate_pitched(s, row_bytes, rows, device, pitch_bytes));
}

kiln_status kiln_free(kiln_stream *s, void *device)
{
    return KILN_ON_STREAM(s, deallocate(s, device));
}

kiln_status kiln_trim(kiln_stream *s)
{
    return KILN_ON_STREAM(s, trim(s));
}

kiln_status kiln_malloc_pinned(kiln_context *ctx, size_t bytes, void **host)
{
    return KILN_IN_CONTEXT(ctx, allocate_pinned(ctx, bytes, host));
}

kiln_status kiln_free_pinned(kiln_context *ctx, void *host)
{
    return KILN_IN_CONTEXT(ctx, host ? KILN_CU(&ctx->cu, MemFreeHost, host) : KILN_OK);
}

kiln_status kiln_register(kiln_context *ctx, void *host, size_t bytes)
{
    return KILN_IN_CONTEXT(ctx, register_host(ctx, host, bytes));
}

kiln_status kiln_unregister(kiln_context *ctx, void *host)
{
    return KILN_IN_CONTEXT(ctx, unregister_host(ctx, host));
}
