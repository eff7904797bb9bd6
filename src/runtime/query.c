/* What a program can ask of a context. */
#include "runtime/context.h"

#include <stdio.h>

static kiln_status get_device_info(const kiln_context *ctx, kiln_device_info *info)
{
    KILN_REQUIRE(info);
    *info = (kiln_device_info){.ordinal = ctx->ordinal,
                               .capability = ctx->device.capability,
                               .driver_version = ctx->cu.version,
                               .sm_count = ctx->device.sm_count,
                               .threads_per_sm = ctx->device.threads_per_sm,
                               .simulated = ctx->simulated,
                               .l2_bytes = (size_t)ctx->device.l2_bytes};
    snprintf(info->name, sizeof info->name, "%s", ctx->tuning.device);
    return KILN_OK;
}

kiln_status kiln_get_device_info(kiln_context *ctx, kiln_device_info *info)
{
    return KILN_IN_CONTEXT(ctx, get_device_info(ctx, info));
}

static kiln_status get_stats(kiln_context *ctx, kiln_stats *stats)
{
    KILN_REQUIRE(stats);
    pthread_mutex_lock(&ctx->jit->lock);
    *stats = ctx->jit->stats;
    pthread_mutex_unlock(&ctx->jit->lock);
    pthread_mutex_lock(&ctx->lock);
    stats->kernels = ctx->loaded_kernels;
    pthread_mutex_unlock(&ctx->lock);
    stats->memory_hits = atomic_load(&ctx->memory_hits);
    stats->launches = atomic_load(&ctx->launches);
    return KILN_OK;
}

kiln_status kiln_get_stats(kiln_context *ctx, kiln_stats *stats)
{
    return KILN_IN_CONTEXT(ctx, get_stats(ctx, stats));
}
