#include "runtime/launch.h"

#include "base/integers.h"
#include "runtime/graph_resources.h"
#include "runtime/wait.h"

#include <inttypes.h>

int kiln__blocks_per_sm(const kiln_kernel *kernel, int block, size_t shared_bytes)
{
    if (block > kernel->module.max_block) return 0;
    if (shared_bytes == 0 && block % KILN_WARP == 0) return kernel->module.blocks_per_sm[block / KILN_WARP];
    int blocks = 0;
    kernel->context->cu.OccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel->module.function, block,
                                                                  shared_bytes);
    return blocks;
}

int kiln__choose_block(const kiln_kernel *kernel, int64_t threads, size_t shared_bytes)
{
    /* Blocks that fill an SM alike differ by under 1%, so the order only breaks ties (bench: mul-large). */
    static const int by_preference[] = {256, 128, 512, 1024, 64, 32};
    int best = (int)min64(kernel->module.max_block, KILN_WARP), most_resident = 0;
    for (int i = 0; i < KILN_COUNT_OF(by_preference) && most_resident < kernel->context->device.threads_per_sm; i++) {
        const int resident = by_preference[i] * kiln__blocks_per_sm(kernel, by_preference[i], shared_bytes);
        if (resident <= most_resident) continue;
        best = by_preference[i];
        most_resident = resident;
    }
    const int64_t sms = kernel->context->device.sm_count;
    /* Small work ends sooner when at least three SMs in four have a block (bench: mul-small). */
    while (best > 2 * KILN_WARP && threads < best * (3 * sms / 4)) best /= 2;
    return best;
}

int64_t kiln__wave(const kiln_kernel *kernel, int block, size_t shared_bytes)
{
    return max64(1, kiln__blocks_per_sm(kernel, block, shared_bytes)) * kernel->context->device.sm_count;
}

unsigned kiln__bounded_grid(int64_t blocks, int64_t wave, int waves)
{
    return (unsigned)min64(min64(blocks, INT32_MAX), waves ? waves * wave : INT32_MAX);
}

static bool launches_early(const kiln_stream *s, const kiln__launch_shape *shape)
{
    enum { CAPTURABLE_FROM = 12030 }; /* older drivers have no graph edge for it */
    return (s->kernel->module.waits || shape->dependent) && s->context->dependent_launch &&
           s->context->cu.version >= CAPTURABLE_FROM;
}

CUlaunchConfig kiln__launch_config(const kiln__launch_shape *shape, CUlaunchAttribute *attributes)
{
    const unsigned *grid = shape->grid, *block = shape->block;
    const uint8_t *cluster = shape->cluster;
    unsigned count = 0;
    if (cluster[0])
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                  .value.clusterDim = {cluster[0], cluster[1], cluster[2]}};
    if (shape->cooperative)
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    return (CUlaunchConfig){grid[0], grid[1],    grid[2], block[0], block[1], block[2], shape->shared_bytes,
                            NULL,    attributes, count};
}

static kiln_status enqueue(const kiln_stream *s, const kiln__launch_shape *shape, void **arguments)
{
    const kiln__driver *cu = &s->context->cu;
    const unsigned *grid = shape->grid, *block = shape->block;
    CUlaunchAttribute attributes[KILN_MAX_LAUNCH_ATTRIBUTES];
    CUlaunchConfig config = kiln__launch_config(shape, attributes);
    config.hStream = s->cuda;
    if (launches_early(s, shape))
        attributes[config.numAttrs++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                                            .value.programmaticStreamSerializationAllowed = 1};
    if (config.numAttrs) return KILN_CU(cu, LaunchKernelEx, &config, s->kernel->module.function, arguments, NULL);
    return KILN_CU(cu, LaunchKernel, s->kernel->module.function, grid[0], grid[1], grid[2], block[0], block[1],
                   block[2], shape->shared_bytes, s->cuda, arguments, NULL);
}

static int64_t blocks_in(const kiln__launch_shape *shape)
{
    return (int64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
}

kiln_status kiln__launch(kiln_stream *s, const kiln__launch_shape *shape, void **arguments)
{
    kiln_context *ctx = s->context;
    const char *name = kiln__kernel_name(s->kernel);
    kiln__log(&ctx->jit->logger, KILN_LOG_LAUNCHES, "%s %s: %" PRId64 " blocks of %d",
              s->options.dry_run ? "planned" : "launching", name, blocks_in(shape), kiln__block_threads(shape));
    if (!s->options.dry_run) {
        kiln__graph_resources *graph;
        KILN_TRY(kiln__get_graph_resources(s, &graph));
        if (graph) KILN_TRY(kiln__keep_for_graph(graph, s->kernel));
        KILN_TRY(kiln__named(name, enqueue(s, shape, arguments)));
        atomic_fetch_add_explicit(&ctx->launches, 1, memory_order_relaxed);
        if (ctx->check && !graph) KILN_TRY(kiln__named(name, kiln__sync(s)));
    }
    s->last = *shape;
    return KILN_OK;
}

kiln_status kiln__clear(const kiln_stream *s, void *device, size_t bytes)
{
    return s->options.dry_run ? KILN_OK : KILN_CU(&s->context->cu, MemsetD8Async, (uintptr_t)device, 0, bytes, s->cuda);
}

kiln_status kiln__check_overrides(int width, int block)
{
    if (width < 0 || width > 16 || (width & (width - 1)))
        return KILN_BAD_ARG("width is %d; give 1, 2, 4, 8 or 16, or 0 for kiln's choice", width);
    if (block < 0 || block > KILN_MAX_BLOCK || block % KILN_WARP)
        return KILN_BAD_ARG("block is %d; give a multiple of 32 up to 1024, or 0 for kiln's choice", block);
    return KILN_OK;
}

static kiln_status set_options(kiln_stream *s, kiln_launch_options options)
{
    KILN_TRY(kiln__check_reserved("options", options.reserved, sizeof options.reserved));
    KILN_TRY(kiln__check_overrides(options.width, options.block));
    if (options.waves < 0) return KILN_BAD_ARG("waves is %d; give a count, or 0 for kiln's choice", options.waves);
    s->options = options;
    return KILN_OK;
}

static kiln_status get_last(const kiln_stream *s, kiln_launch_info *info)
{
    KILN_REQUIRE(info);
    *info = (kiln_launch_info){.kernel = s->last.by_cublas ? "cublas" : "", .cache_file = ""};
    if (blocks_in(&s->last) == 0) return KILN_OK;
    const kiln__device *device = &s->context->device;
    const int block = kiln__block_threads(&s->last);
    const int blocks_per_sm = kiln__blocks_per_sm(s->kernel, block, s->last.shared_bytes);
    *info = (kiln_launch_info){.kernel = kiln__kernel_name(s->kernel),
                               .cache_file = kiln__code_of(s->kernel)->cache_file,
                               .grid = blocks_in(&s->last),
                               .width = s->last.width,
                               .block = block,
                               .blocks_per_sm = blocks_per_sm,
                               .registers = s->kernel->module.registers,
                               .occupancy = (double)blocks_per_sm * block / device->threads_per_sm,
                               .waves = (double)blocks_in(&s->last) / blocks_per_sm / device->sm_count,
                               .dependent_launch = launches_early(s, &s->last)};
    return KILN_OK;
}

kiln_status kiln_set_launch_options(kiln_stream *s, const kiln_launch_options *options)
{
    return KILN_BESIDE_HELD(s, set_options(s, options ? *options : (kiln_launch_options){0}));
}

kiln_status kiln_get_last_launch(kiln_stream *s, kiln_launch_info *info)
{
    return KILN_BESIDE_HELD(s, get_last(s, info));
}
