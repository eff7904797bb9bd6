/* Opening a context, giving it bundles, and closing it. */
#include "cuda/library.h"
#include "runtime/graph_resources.h"
#include "runtime/staging.h"
#include "runtime/stream.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TRANSFER_THREADS = 12, /* enough threads' memcpy to fill the bus (bench: upload-pageable) */
    DEFAULT_MAX_KERNELS = 1024
};

static kiln_status retain_primary(kiln_context *ctx, int ordinal)
{
    int count = 0;
    KILN_TRY(KILN_CU(&ctx->cu, DeviceGetCount, &count));
    if (ordinal >= count)
        return KILN_FAIL(KILN_ERR_NO_DEVICE,
                         "there is no device %d: the driver sees %d; check KILN_DEVICE and "
                         "CUDA_VISIBLE_DEVICES",
                         ordinal, count);
    KILN_TRY(KILN_CU(&ctx->cu, DeviceGet, &ctx->ordinal, ordinal));
    KILN_TRY(KILN_CU(&ctx->cu, DevicePrimaryCtxRetain, &ctx->cuda, ctx->ordinal));
    ctx->retained = true;
    return KILN_OK;
}

static bool names_simulator(const char *device)
{
    return device && strcmp(device, "sim") == 0;
}

static kiln_status load_driver(bool simulated, kiln__driver *cu)
{
    char simulator[PATH_MAX];
    if (simulated) KILN_TRY(kiln__find_simulator(simulator));
    return kiln__driver_load(simulated ? simulator : KILN_DRIVER_LIBRARY, cu);
}

static kiln_status count_devices(int *count)
{
    KILN_REQUIRE(count);
    *count = 0;
    kiln__driver cu = {0};
    KILN_TRY(load_driver(names_simulator(kiln__env("KILN_DEVICE")), &cu));
    return KILN_CU(&cu, DeviceGetCount, count);
}

kiln_status kiln_get_device_count(int *count)
{
    return kiln__named(__func__, count_devices(count));
}

/* Loads the driver and gets a CUcontext. */
static kiln_status attach(kiln_context *ctx, const kiln_options *options)
{
    const char *device = kiln__setting(options->device, "KILN_DEVICE");
    int64_t ordinal = 0;
    ctx->simulated = names_simulator(device);
    if (device && !ctx->simulated && !kiln__parse_count(device, INT_MAX, &ordinal))
        return KILN_BAD_ARG("the device (options.device or KILN_DEVICE) is \"%s\"; give an ordinal such as 0, or sim",
                            device);
    KILN_TRY(load_driver(ctx->simulated, &ctx->cu));
    kiln__relax_capture(ctx);
    ctx->cuda = options->cuda_context;
    return ctx->cuda ? KILN_OK : retain_primary(ctx, (int)ordinal);
}

/* kiln's own pool, so that keeping freed memory for reuse does not change the program's default pool. */
static kiln_status create_pool(kiln_context *ctx)
{
    const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ctx->ordinal}};
    cuuint64_t keep_bytes = UINT64_MAX;
    KILN_TRY(KILN_CU(&ctx->cu, MemPoolCreate, &ctx->pool, &properties));
    return KILN_CU(&ctx->cu, MemPoolSetAttribute, ctx->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_bytes);
}

static kiln_status set_up_device(kiln_context *ctx)
{
    int major = 0, minor = 0, l2_bytes = 0, max_pitch = 0, memory_khz = 0, bus_bits = 0, has_pools = 0;
    const struct {
        CUdevice_attribute attribute;
        int *value;
    } facts[] = {{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
                 {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
                 {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &ctx->device.sm_count},
                 {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &ctx->device.threads_per_sm},
                 {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &l2_bytes},
                 {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &ctx->device.shared_bytes},
                 {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, &memory_khz},
                 {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, &bus_bits},
                 {CU_DEVICE_ATTRIBUTE_MAX_PITCH, &max_pitch},
                 {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, &has_pools}};
    KILN_TRY(KILN_CU(&ctx->cu, CtxGetId, ctx->cuda, &ctx->cuda_id));
    KILN_TRY(KILN_CU(&ctx->cu, CtxGetDevice, &ctx->ordinal));
    for (int i = 0; i < KILN_COUNT_OF(facts); i++)
        KILN_TRY(KILN_CU(&ctx->cu, DeviceGetAttribute, facts[i].value, facts[i].attribute, ctx->ordinal));
    ctx->device.capability = 10 * major + minor;
    ctx->device.l2_bytes = l2_bytes;
    ctx->device.bandwidth = (int)(2 * (int64_t)memory_khz * (bus_bits / 8) / 1000000); /* two transfers a cycle */
    ctx->max_pitch = (size_t)max_pitch;
    if (has_pools) KILN_TRY(create_pool(ctx));
    return kiln__stream_new(ctx, NULL, &ctx->default_stream);
}

static kiln_status set_up(kiln_context *ctx, kiln_options options)
{
    KILN_TRY(kiln__check_reserved("options", options.reserved, sizeof options.reserved));
    if (options.transfer_threads < 0 || options.max_kernels < 0)
        return KILN_BAD_ARG(
            "options.transfer_threads is %d and options.max_kernels %d; give counts, or 0 for the defaults",
            options.transfer_threads, options.max_kernels);
    ctx->max_kernels = options.max_kernels ? options.max_kernels : DEFAULT_MAX_KERNELS;
    ctx->transfer_threads = options.transfer_threads ? options.transfer_threads : DEFAULT_TRANSFER_THREADS;
    int64_t check = options.check;
    if (check == 0) KILN_TRY(kiln__env_count("KILN_CHECK", 0, 1, &check));
    ctx->check = check > 0;
    ctx->dependent_launch = !options.no_dependent_launch;
    int64_t uses_cublas = 0;
    if (!options.no_cublas) KILN_TRY(kiln__env_count("KILN_CUBLAS", 1, 1, &uses_cublas));

    KILN_TRY(attach(ctx, &options));
    if (!kiln__enter(ctx)) return kiln__last_status();
    KILN_TRY(set_up_device(ctx));
    KILN_TRY(kiln__jit_create(&options, ctx->simulated, ctx->cu.version, ctx->device.capability, &ctx->jit));
    /* A bundle must also serve where there is no cuBLAS. */
    ctx->may_open_cublas = uses_cublas && !ctx->simulated && !*ctx->jit->record.folder;
    KILN_TRY(KILN_CU(&ctx->cu, DeviceGetName, ctx->tuning.device, (int)sizeof ctx->tuning.device - 1, ctx->ordinal));
    return kiln__open_tuning(&ctx->tuning, &options, ctx->jit);
}

/* Frees what graphs cannot be using. It takes a half-built context. */
static void shut_down(kiln_context *ctx)
{
    if (ctx->cuda) kiln__enter(ctx);
    while (ctx->streams) kiln__stream_delete(ctx->streams);
    kiln__staging_destroy(ctx);
    kiln__cublas_close(ctx->cublas);
    if (ctx->pool) ctx->cu.MemPoolDestroy(ctx->pool);
    kiln__restore_current();
    kiln__jit_destroy(ctx->jit);
    kiln__close_tuning(&ctx->tuning);
}

/* Frees the rest, unless a graph still needs the context's kernels. Its CUcontext must exist. */
static bool try_to_finish(kiln_context *ctx)
{
    if (ctx->cuda) kiln__enter(ctx);
    const bool unused = kiln__free_unused_graph_resources(ctx);
    if (unused) kiln__unload_kernels(ctx);
    kiln__restore_current();
    if (!unused) return false;
    if (ctx->retained) {
        kiln__relax_capture(ctx);
        ctx->cu.DevicePrimaryCtxRelease(ctx->ordinal);
        kiln__restore_current();
    }
    pthread_cond_destroy(&ctx->load_ended);
    pthread_mutex_destroy(&ctx->lock);
    pthread_mutex_destroy(&ctx->cublas_lock);
    free(ctx);
    return true;
}

/* The caller's CUcontext may have been destroyed since, and then not even its handle may be shown to the driver. It is
 * known to exist only if `closing` has it too. The primary one keeps its handle, but a reset gives it a new id. */
static bool still_has_its_cuda_context(const kiln_context *closed, const kiln_context *closing)
{
    if (kiln__is_forked(closed)) return false;
    if (closed->cuda == closing->cuda) return closed->cuda_id == closing->cuda_id;
    unsigned long long id = 0;
    return closed->retained && closed->cu.CtxGetId(closed->cuda, &id) == CUDA_SUCCESS && id == closed->cuda_id;
}

void kiln_close(kiln_context *ctx)
{
    /* A graph's destructor may not call CUDA, so a context that graphs need waits here for a later kiln_close. */
    static kiln_context *closed;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    if (!ctx || kiln__is_forked(ctx)) return;
    shut_down(ctx);
    pthread_mutex_lock(&lock);
    for (kiln_context **link = &closed; *link;) {
        kiln_context *next = (*link)->next_closed;
        if (still_has_its_cuda_context(*link, ctx) && try_to_finish(*link))
            *link = next;
        else
            link = &(*link)->next_closed;
    }
    if (!try_to_finish(ctx)) {
        ctx->next_closed = closed;
        closed = ctx;
    }
    pthread_mutex_unlock(&lock);
}

static kiln_status open_context(const kiln_options *options, kiln_context **ctx)
{
    KILN_REQUIRE(ctx);
    kiln_context *made = calloc(1, sizeof *made);
    *ctx = NULL;
    if (!made) return KILN_NO_HOST_MEMORY();
    made->fork_generation = kiln__fork_generation();
    pthread_mutex_init(&made->lock, NULL);
    pthread_mutex_init(&made->cublas_lock, NULL);
    pthread_cond_init(&made->load_ended, NULL);

    const kiln_status status = set_up(made, options ? *options : (kiln_options){0});
    kiln__restore_current();
    if (status == KILN_OK) {
        *ctx = made;
        return KILN_OK;
    }
    kiln__failure failure = {0}; /* cleaning up may fail too */
    kiln__keep_failure(&failure, status);
    kiln_close(made);
    return kiln__raise(&failure);
}

kiln_status kiln_open(const kiln_options *options, kiln_context **ctx)
{
    return kiln__named(__func__, open_context(options, ctx));
}

kiln_status kiln_load_bundle(kiln_context *ctx, const char *path)
{
    return KILN_IN_CONTEXT(ctx, kiln__jit_read_bundle(ctx->jit, path));
}

kiln_status kiln_load_bundle_data(kiln_context *ctx, const void *data, size_t bytes)
{
    return KILN_IN_CONTEXT(ctx, data ? kiln__jit_add_bundle(ctx->jit, (kiln__span){data, bytes}, "the data")
                                     : KILN_BAD_ARG("`data` is NULL"));
}
