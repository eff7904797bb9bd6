#include "cli/cli.h"
#include "runtime/context.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void print_warning(void *user, int level, const char *line)
{
    (void)user, (void)level;
    printf("warning   %s\n", line);
}

static kiln_status print_device(kiln_context *ctx)
{
    kiln_device_info d;
    size_t free_bytes, total_bytes;
    KILN_TRY(kiln_get_device_info(ctx, &d));
    KILN_TRY(kiln_get_memory_info(ctx, &free_bytes, &total_bytes));
    printf("device    %d: %s, sm_%d, %d SMs of %d threads, %zu MiB of L2\n", d.ordinal, d.name, d.capability,
           d.sm_count, d.threads_per_sm, d.l2_bytes >> 20);
    printf("memory    %zu MiB free of %zu\n", free_bytes >> 20, total_bytes >> 20);
    printf("driver    CUDA %d.%d\n", d.driver_version / 1000, d.driver_version % 1000 / 10);
    printf("tuning    %s%s\n", *ctx->tuning.path ? ctx->tuning.path : "no place for the file; set KILN_TUNING_FILE",
           ctx->tuning.file.length ? "" : " (nothing tuned yet)");
    return KILN_OK;
}

static void print_cache(const kiln__cache *cache)
{
    kiln__cache_item *items = NULL;
    const int count = cache->max_bytes ? kiln__cache_list(cache, &items) : 0;
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) bytes += items[i].bytes;
    if (!cache->max_bytes)
        puts(*cache->folder ? "cache     turned off by KILN_CACHE_MAX_MB=0"
                            : "cache     none; set KILN_CACHE_DIR or HOME");
    else if (count < 0 || (access(cache->folder, W_OK) != 0 && errno != ENOENT))
        printf("cache     cannot use %s (%s), so every run compiles; set KILN_CACHE_DIR\n", cache->folder,
               strerror(errno));
    else
        printf("cache     %s: %d entries, %" PRId64 " of %" PRId64 " KiB\n", cache->folder, count, bytes >> 10,
               cache->max_bytes >> 10);
    free(items);
}

/* False if nothing can be compiled or taken from a bundle. */
static bool print_compiler(kiln__jit *jit)
{
    const bool loads = kiln__jit_load_nvrtc(jit) == KILN_OK;
    const kiln__nvrtc *nvrtc = &jit->nvrtc;
    if (loads)
        printf("compiler  NVRTC %d.%d, for sm_%d to sm_%d: %s\n", nvrtc->major, nvrtc->minor, nvrtc->archs[0],
               nvrtc->archs[nvrtc->arch_count - 1], jit->file.path);
    else
        printf("compiler  none: %s\n", kiln_last_error());
    if (*jit->toolkit) printf("headers   %s\n", jit->toolkit);
    if (jit->bundle.count) printf("bundle    %d kernels\n", jit->bundle.count);
    print_cache(&jit->cache);
    return loads || jit->bundle.count;
}

kiln_status cli_info(int argc, char **argv)
{
    if (argc > 1) return KILN_BAD_ARG("it takes no arguments, but got \"%s\"", argv[1]);
    printf("kiln      %s\n", kiln_version());
    kiln_context *ctx;
    kiln_status status = kiln_open(&(kiln_options){.log_callback = print_warning}, &ctx);
    if (status == KILN_OK)
        status = print_device(ctx);
    else if (status != KILN_ERR_NO_DEVICE)
        return status;
    if (status != KILN_OK) printf("device    none: %s\n", kiln_last_error());

    kiln__jit *own = NULL;
    if (!ctx) KILN_TRY(cli_compiler(false, 0, &own));
    const bool compiles = print_compiler(ctx ? ctx->jit : own);
    kiln__jit_destroy(own);
    kiln_close(ctx);
    return status == KILN_OK && compiles
               ? KILN_OK
               : KILN_FAIL(KILN_ERR_NO_DEVICE, "kernels cannot run until the above is mended");
}
