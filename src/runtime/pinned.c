/* Page-locked host memory. */
#include "runtime/wait.h"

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

static kiln_status free_pinned(kiln_context *ctx, void *host)
{
    kiln__flush_own_brackets(ctx);
    return KILN_CU(&ctx->cu, MemFreeHost, host);
}

static kiln_status unregister_host(kiln_context *ctx, void *host)
{
    KILN_REQUIRE(host);
    kiln__flush_own_brackets(ctx);
    const CUresult result = ctx->cu.MemHostUnregister(host);
    if (result == CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)
        return KILN_BAD_ARG("%p is not registered; pass the pointer that kiln_register was given", host);
    return kiln__driver_status(&ctx->cu, "cuMemHostUnregister", result);
}

kiln_status kiln_malloc_pinned(kiln_context *ctx, size_t bytes, void **host)
{
    return KILN_IN_CONTEXT(ctx, allocate_pinned(ctx, bytes, host));
}

kiln_status kiln_free_pinned(kiln_context *ctx, void *host)
{
    return KILN_IN_CONTEXT(ctx, host ? free_pinned(ctx, host) : KILN_OK);
}

kiln_status kiln_register(kiln_context *ctx, void *host, size_t bytes)
{
    return KILN_IN_CONTEXT(ctx, register_host(ctx, host, bytes));
}

kiln_status kiln_unregister(kiln_context *ctx, void *host)
{
    return KILN_IN_CONTEXT(ctx, unregister_host(ctx, host));
}
