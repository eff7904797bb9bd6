/* Allocating and freeing device memory. */
#include "runtime/memory.h"

#include "runtime/capture.h"
#include "runtime/graph_resources.h"
#include "runtime/kernel.h"
#include "runtime/pointer.h"
#include "runtime/wait.h"

enum { PITCH_BYTES = 128 };

static kiln_status get_memory_info(const kiln_context *ctx, size_t *free_bytes, size_t *total_bytes)
{
    KILN_REQUIRE(free_bytes);
    KILN_REQUIRE(total_bytes);
    return KILN_CU(&ctx->cu, MemGetInfo, free_bytes, total_bytes);
}

static kiln_status trim(kiln_stream *s)
{
    kiln_context *ctx = s->context;
    KILN_TRY(kiln__sync(s));
    kiln__free_unused_graph_resources(ctx);
    if (!ctx->pool) return KILN_OK;
    KILN_TRY(KILN_CU(&ctx->cu, MemPoolTrimTo, ctx->pool, 0));
    return KILN_CU(&ctx->cu, DeviceGraphMemTrim, ctx->ordinal); /* what a graph allocates is not the pool's */
}

/* A stream holds the kernel that it launched last, and with a module's kernel all of the module's variables. */
static kiln_status trim_with_modules(kiln_stream *s)
{
    KILN_TRY(trim(s));
    if (s->kernel && s->kernel->owner) {
        kiln__release_kernel(s->kernel);
        s->kernel = NULL;
        s->last = (kiln__launch_shape){0};
    }
    kiln__unload_abandoned(s->context);
    return KILN_OK;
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
    KILN_TRY(kiln__bracket_status(s));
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

static kiln_status free_after_held(kiln_stream *s, void *device)
{
    if (kiln__is_temporary(device)) return KILN_BAD_ARG("%p is a temporary's, which its bracket frees", device);
    if (!device || !kiln__in_bracket(s) || !s->bracket->holds_calls) return deallocate(s, device);
    KILN_APPEND(&s->bracket->blocks, (kiln__bracket_block){device, 0});
    if (s->bracket->blocks.failed) deallocate(s, device); /* the failure drops the held calls */
    return KILN_LIST_STATUS(&s->bracket->blocks);
}

kiln_status kiln__allocate_for_bracket(kiln_stream *s, int64_t bytes, int depth, char **device)
{
    kiln__bracket *bracket = s->bracket;
    KILN_APPEND(&bracket->blocks, (kiln__bracket_block){NULL, depth});
    KILN_TRY(KILN_LIST_STATUS(&bracket->blocks));
    void **address = &bracket->blocks.item[bracket->blocks.count - 1].address;
    kiln__relax_capture(s->context);
    KILN_TRY(kiln__named("the temporaries", allocate(s, (size_t)(bytes + 3) / 4, 4, address)));
    *device = *address;
    return KILN_OK;
}

kiln_status kiln__free_for_bracket(kiln_stream *s, kiln_status status)
{
    kiln__bracket *bracket = s->bracket;
    bracket->blocks.failed = false;
    if (bracket->blocks.count == 0) return status;
    kiln__failure failure;
    failure.status = KILN_OK;
    kiln__keep_failure(&failure, status);
    kiln__relax_capture(s->context);
    int kept = 0;
    for (int i = 0; i < bracket->blocks.count; i++) {
        const kiln__bracket_block block = bracket->blocks.item[i];
        if (block.depth)
            bracket->blocks.item[kept++] = block;
        else
            kiln__keep_failure(&failure, kiln__named("kiln_free", deallocate(s, block.address)));
    }
    bracket->blocks.count = kept;
    return kiln__raise(&failure);
}

kiln_status kiln_get_memory_info(kiln_context *ctx, size_t *free_bytes, size_t *total_bytes)
{
    return KILN_IN_CONTEXT(ctx, get_memory_info(ctx, free_bytes, total_bytes));
}

kiln_status kiln_malloc(kiln_stream *s, size_t bytes, void **device)
{
    return KILN_BESIDE_HELD(s, allocate(s, 1, bytes, device));
}

kiln_status kiln_malloc_array(kiln_stream *s, size_t n, size_t size, void **device)
{
    return KILN_BESIDE_HELD(s, allocate(s, n, size, device));
}

kiln_status kiln_malloc_pitched(kiln_stream *s, size_t row_bytes, size_t rows, void **device, size_t *pitch_bytes)
{
    return KILN_BESIDE_HELD(s, allocate_pitched(s, row_bytes, rows, device, pitch_bytes));
}

kiln_status kiln_free(kiln_stream *s, void *device)
{
    return KILN_BESIDE_HELD(s, free_after_held(s, device));
}

kiln_status kiln_trim(kiln_stream *s)
{
    return KILN_ON_STREAM(s, trim_with_modules(s));
}
