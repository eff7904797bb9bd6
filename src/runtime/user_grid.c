#include "runtime/user_grid.h"

#include "base/integers.h"
#include "runtime/launch.h"

#include <inttypes.h>

enum { PORTABLE_CLUSTER_BLOCKS = 8, MAX_CLUSTER_EXTENT = 64 };

static kiln_status take_extents(const char *name, const int given[3], const int most[3], unsigned extents[3])
{
    for (int k = 0; k < 3; k++) {
        if (given[k] < 0 || given[k] > most[k])
            return KILN_BAD_ARG("%s[%d] is %d, and the limit is %d", name, k, given[k], most[k]);
        extents[k] = given[k] ? (unsigned)given[k] : 1;
    }
    return KILN_OK;
}

static kiln_status take_block(const kiln_kernel *kernel, const kiln_grid *grid, kiln__launch_shape *shape)
{
    const char *name = kiln__kernel_name(kernel);
    const int most_shared = kernel->context->device.shared_bytes;
    KILN_TRY(kiln__check_reserved("grid", grid->reserved, sizeof grid->reserved));
    KILN_TRY(take_extents("grid", grid->grid, (const int[]){INT32_MAX, 65535, 65535}, shape->grid));
    KILN_TRY(take_extents("block", grid->block, (const int[]){1024, 1024, 64}, shape->block));
    if (grid->threads < 0 || grid->waves < 0 || (grid->threads && grid->grid[0]))
        return KILN_BAD_ARG("threads is %" PRId64
                            ", grid[0] %d and waves %d; give threads or a grid, and nothing negative",
                            grid->threads, grid->grid[0], grid->waves);
    if (grid->grid[0] && !grid->block[0]) return KILN_BAD_ARG("grid[0] is set, so block[0] must be too");
    if (grid->shared_bytes > (size_t)(most_shared - kernel->module.shared_bytes))
        return KILN_BAD_ARG("%s asks for %zu bytes of dynamic shared memory besides %d static, but a block of this "
                            "device has at most %d; work in smaller tiles",
                            name, grid->shared_bytes, kernel->module.shared_bytes, most_shared);
    shape->shared_bytes = (unsigned)grid->shared_bytes;
    if (!grid->block[0]) shape->block[0] = (unsigned)kiln__choose_block(kernel, grid->threads, grid->shared_bytes);
    const int block = kiln__block_threads(shape);
    if (block > kernel->module.max_block)
        return KILN_BAD_ARG("the block has %d threads, but %s can have at most %d", block, name,
                            kernel->module.max_block);
    return KILN_OK;
}

static int cluster_blocks(const kiln__launch_shape *shape)
{
    return shape->cluster[0] * shape->cluster[1] * shape->cluster[2];
}

static kiln_status take_cluster(const kiln_kernel *kernel, const kiln_grid *grid, kiln__launch_shape *shape)
{
    const int *compiled = kernel->module.cluster, capability = kernel->context->device.capability;
    const bool given = grid->cluster[0] || grid->cluster[1] || grid->cluster[2];
    if (!given && !compiled[0]) return KILN_OK;
    if (capability < KILN_CLUSTER_ARCH)
        return KILN_BAD_ARG("clusters need sm_%d or later, and this GPU is sm_%d", KILN_CLUSTER_ARCH, capability);
    unsigned extents[3];
    KILN_TRY(take_extents("cluster", given ? grid->cluster : compiled,
                          (const int[]){MAX_CLUSTER_EXTENT, MAX_CLUSTER_EXTENT, MAX_CLUSTER_EXTENT}, extents));
    for (int k = 0; k < 3; k++) {
        if (compiled[k] && extents[k] != (unsigned)compiled[k])
            return KILN_BAD_ARG("cluster[%d] is %u, but the __cluster_dims__ of %s has %d", k, extents[k],
                                kiln__kernel_name(kernel), compiled[k]);
        if (shape->grid[k] % extents[k] && (k || grid->grid[0]))
            return KILN_BAD_ARG("grid[%d] is %u, which is not a multiple of the cluster's %u", k, shape->grid[k],
                                extents[k]);
        shape->cluster[k] = (uint8_t)extents[k];
    }
    return KILN_OK;
}

/* The blocks that the whole GPU holds at once. */
static kiln_status find_wave(const kiln_kernel *kernel, const kiln__launch_shape *shape, int64_t *wave)
{
    if (!cluster_blocks(shape)) {
        *wave = kiln__wave(kernel, kiln__block_threads(shape), shape->shared_bytes);
        return KILN_OK;
    }
    const kiln__driver *cu = &kernel->context->cu;
    if (cluster_blocks(shape) > PORTABLE_CLUSTER_BLOCKS)
        KILN_TRY(KILN_CU(cu, FuncSetAttribute, kernel->module.function,
                         CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    kiln__launch_shape one = *shape;
    one.cooperative = false;
    for (int k = 0; k < 3; k++) one.grid[k] = one.cluster[k];
    CUlaunchAttribute attributes[KILN_MAX_LAUNCH_ATTRIBUTES];
    const CUlaunchConfig config = kiln__launch_config(&one, attributes);
    int clusters = 0;
    const CUresult result = cu->OccupancyMaxActiveClusters(&clusters, kernel->module.function, &config);
    if (result != CUDA_ERROR_INVALID_CLUSTER_SIZE && result != CUDA_ERROR_INVALID_VALUE)
        KILN_TRY(kiln__driver_status(cu, "cuOccupancyMaxActiveClusters", result));
    *wave = (int64_t)clusters * cluster_blocks(shape);
    if (clusters > 0) return KILN_OK;
    return KILN_BAD_ARG("this GPU cannot hold a cluster of %d blocks of %s; up to %d are portable",
                        cluster_blocks(shape), kiln__kernel_name(kernel), PORTABLE_CLUSTER_BLOCKS);
}

static kiln_status count_blocks(const kiln_grid *grid, int64_t wave, kiln__launch_shape *shape)
{
    const int64_t step = max64(shape->cluster[0], 1), rows = (int64_t)shape->grid[1] * shape->grid[2];
    int64_t blocks = grid->threads ? (grid->threads - 1) / shape->block[0] + 1 : 0;
    const int64_t most = grid->cooperative ? wave / rows : grid->waves ? grid->waves * wave : INT64_MAX;
    if (blocks > INT32_MAX / step * step && most == INT64_MAX)
        return KILN_BAD_ARG("%" PRId64 " threads need more than 2^31 - 1 blocks; use a grid-stride loop, and set waves",
                            grid->threads);
    blocks = min64(blocks, max64(min64(most, INT32_MAX) / step, 1) * step);
    shape->grid[0] = (unsigned)((blocks + step - 1) / step * step);
    return KILN_OK;
}

kiln_status kiln__shape_of_grid(const kiln_kernel *kernel, const kiln_grid *grid, kiln__launch_shape *shape)
{
    const char *name = kiln__kernel_name(kernel);
    if (grid->dependent && kernel->module.may_start_early && !kernel->module.has_wait)
        return KILN_BAD_ARG(
            "the launch is dependent, but %s does not wait; include \"kiln.cuh\", and have every thread "
            "first call kiln::wait_for_previous_kernel()",
            name);
    shape->cooperative = grid->cooperative != 0;
    shape->dependent = grid->dependent && kernel->module.may_start_early && !grid->cooperative;
    KILN_TRY(take_block(kernel, grid, shape));
    KILN_TRY(take_cluster(kernel, grid, shape));
    int64_t wave = 0;
    if (grid->cooperative || (grid->waves && !grid->grid[0]) || cluster_blocks(shape) > PORTABLE_CLUSTER_BLOCKS)
        KILN_TRY(find_wave(kernel, shape, &wave));
    if (!grid->grid[0]) KILN_TRY(count_blocks(grid, wave, shape));
    const int64_t blocks = (int64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
    if (!grid->cooperative || blocks <= wave) return KILN_OK;
    return KILN_BAD_ARG("a cooperative launch runs all its blocks at once, and this GPU holds %" PRId64
                        " of %s, not %" PRId64 "; give `threads` in place of the grid, and use a grid-stride loop",
                        wave, name, blocks);
}
