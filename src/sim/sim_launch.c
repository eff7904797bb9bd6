/* Simulated launches, and what fits on the device at once. */
#include "sim/sim_module.h"

#include <string.h>

enum { MAX_PARAM_BYTES = 32764, PARAM_ALIGNMENT = 16, PORTABLE_CLUSTER_BLOCKS = 8, MAX_CLUSTER_BLOCKS = 16 };

/* Where a launch keeps its copy of a parameter. */
static size_t param_offset(const sim_kernel *kernel, size_t index)
{
    size_t offset = 0;
    for (size_t i = 0; i < index; i++)
        offset += ((size_t)kernel->param_bytes[i] + PARAM_ALIGNMENT - 1) / PARAM_ALIGNMENT * PARAM_ALIGNMENT;
    return offset;
}

CUresult sim_FuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes)
{
    SIM_CALL();
    const sim_kernel *kernel = function->kernel;
    if (index >= (size_t)kernel->param_count) return CUDA_ERROR_INVALID_VALUE;
    *offset = param_offset(kernel, index);
    *bytes = kernel->param_bytes[index];
    return CUDA_SUCCESS;
}

static int blocks_per_sm(CUfunction function, int block, size_t dynamic_bytes)
{
    const int by_threads = 64 / ((block + 31) / 32);
    const int by_shared = (int)((SIM_SHARED_BYTES + 1024) / (dynamic_bytes + (size_t)function->static_bytes + 1024));
    const int blocks = by_threads < by_shared ? by_threads : by_shared;
    return blocks < 32 ? blocks : 32;
}

CUresult sim_OccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int block,
                                                       size_t dynamic_bytes)
{
    SIM_CALL();
    *blocks = blocks_per_sm(function, block, dynamic_bytes);
    return CUDA_SUCCESS;
}

static const CUlaunchAttributeValue *attribute_of(const CUlaunchConfig *c, CUlaunchAttributeID id)
{
    for (unsigned i = 0; i < c->numAttrs; i++)
        if (c->attrs[i].id == id) return &c->attrs[i].value;
    return NULL;
}

static int wave_of(const CUlaunchConfig *c, CUfunction function)
{
    return SIM_SM_COUNT * blocks_per_sm(function, (int)(c->blockDimX * c->blockDimY * c->blockDimZ), c->sharedMemBytes);
}

/* The blocks in a cluster; 1 with none, and 0 if its shape is not allowed. They run one after another, like any. */
static unsigned cluster_blocks(const CUlaunchConfig *c, CUfunction function)
{
    const CUlaunchAttributeValue *v = attribute_of(c, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
    if (!v) return 1;
    const unsigned x = v->clusterDim.x, y = v->clusterDim.y, z = v->clusterDim.z, blocks = x * y * z;
    const unsigned most = function->allows_large_clusters ? MAX_CLUSTER_BLOCKS : PORTABLE_CLUSTER_BLOCKS;
    return blocks && blocks <= most && c->gridDimX % x == 0 && c->gridDimY % y == 0 && c->gridDimZ % z == 0 ? blocks
                                                                                                            : 0;
}

CUresult sim_OccupancyMaxActiveClusters(int *clusters, CUfunction function, const CUlaunchConfig *config)
{
    SIM_CALL();
    const int blocks = (int)cluster_blocks(config, function);
    if (!blocks) return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    *clusters = wave_of(config, function) / blocks;
    return CUDA_SUCCESS;
}

typedef struct {
    CUfunction function;
    sim_index grid, block;
    size_t dynamic_bytes;
    void *addresses[SIM_MAX_PARAMS]; /* of the parameters, once it runs */
    _Alignas(PARAM_ALIGNMENT) char params[MAX_PARAM_BYTES];
} launch;

static void run_launch(void *work)
{
    launch *l = work;
    CUfunction f = l->function;
    CUmodule module = f->module;
    const size_t count = (size_t)f->kernel->param_count;
    for (size_t i = 0; i < count; i++) l->addresses[i] = l->params + param_offset(f->kernel, i);
    module->state->grid_size = l->grid;
    module->state->block_size = l->block;
    f->shared[f->shared_count] = (sim_region){f->kernel->dynamic_shared, l->dynamic_bytes};
    sim_run_grid(&(sim_grid){module->state,
                             f->kernel,
                             l->addresses,
                             f->shared,
                             f->shared_count + 1,
                             module->check,
                             module->loaded,
                             {work, offsetof(launch, params) + param_offset(f->kernel, count)}});
}

static CUresult queue_launch(const CUlaunchConfig *c, CUfunction function, void **params)
{
    static launch l; /* too large for a small stack, and under the lock */
    const sim_kernel *kernel = function->kernel;
    const uint64_t threads = (uint64_t)c->blockDimX * c->blockDimY * c->blockDimZ;
    const size_t param_bytes = param_offset(kernel, (size_t)kernel->param_count);
    if (c->gridDimX - 1 >= INT32_MAX || c->gridDimY - 1 >= 65535 || c->gridDimZ - 1 >= 65535 || c->blockDimZ > 64 ||
        threads - 1 >= (uint64_t)kernel->max_block || c->sharedMemBytes > (unsigned)function->max_dynamic_bytes ||
        param_bytes > sizeof l.params)
        return CUDA_ERROR_INVALID_VALUE;
    if (!cluster_blocks(c, function)) return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    if (attribute_of(c, CU_LAUNCH_ATTRIBUTE_COOPERATIVE) &&
        (uint64_t)c->gridDimX * c->gridDimY * c->gridDimZ > (uint64_t)wave_of(c, function))
        return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
    l.function = function;
    l.grid = (sim_index){c->gridDimX, c->gridDimY, c->gridDimZ};
    l.block = (sim_index){c->blockDimX, c->blockDimY, c->blockDimZ};
    l.dynamic_bytes = c->sharedMemBytes;
    for (int i = 0; i < kernel->param_count; i++)
        memcpy(l.params + param_offset(kernel, (size_t)i), params[i], kernel->param_bytes[i]);
    return sim_queue_kernel(c->hStream, run_launch, &l, offsetof(launch, params) + param_bytes);
}

CUresult sim_LaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **params,
                          void **extra)
{
    (void)extra;
    SIM_CALL();
    return queue_launch(
        &(CUlaunchConfig){grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, NULL, 0}, function,
        params);
}

CUresult sim_LaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params, void **extra)
{
    (void)extra;
    SIM_CALL();
    return queue_launch(config, function, params);
}
