/* Simulated modules, and their launches. A module has one kernel, and is its own CUfunction. */
#include "sim/folder.h"
#include "sim/image.h"
#include "sim/sim.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { MAX_SHARED_VARIABLES = 64, DEFAULT_SHARED_BYTES = 48 << 10, MAX_PARAM_BYTES = 32764, PARAM_ALIGNMENT = 16 };

struct CUmod_st {
    void *library;
    char *base;
    sim_module_state *state;
    int shared_count, static_bytes, max_dynamic_bytes;
    sim_region shared[MAX_SHARED_VARIABLES + 1];
};

static void note_shared(void *user, size_t offset, size_t bytes)
{
    CUmodule module = user;
    module->static_bytes += (int)bytes;
    if (module->shared_count < MAX_SHARED_VARIABLES)
        module->shared[module->shared_count++] = (sim_region){module->base + offset, bytes};
}

static void *open_library(const char *library, size_t bytes)
{
    char folder[PATH_MAX - 16], path[PATH_MAX];
    if (!sim_make_folder(folder, sizeof folder)) return NULL;
    snprintf(path, sizeof path, "%s/kernel.so", folder);
    void *handle = sim_write_file(path, library, bytes) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    sim_remove_folder(folder);
    return handle;
}

CUresult sim_ModuleLoadData(CUmodule *module, const void *data)
{
    SIM_CALL();
    SIM_TRY(sim_check_capture_mode());
    const sim_image *image = data;
    if (strcmp(data, SIM_IMAGE_MAGIC) != 0) return CUDA_ERROR_INVALID_PTX;
    CUmodule made = sim_new(sizeof *made);
    if (!made) return CUDA_ERROR_OUT_OF_MEMORY;
    made->library = open_library((const char *)(image + 1), image->library_bytes);
    if (!made->library) {
        sim_delete(made);
        return CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
    }
    Dl_info info;
    made->state = dlsym(made->library, "kiln_sim");
    dladdr(made->state, &info);
    made->base = info.dli_fbase;
    sim_visit_shared((const char *)(image + 1), note_shared, made);
    made->max_dynamic_bytes = DEFAULT_SHARED_BYTES - made->static_bytes;
    *module = made;
    return CUDA_SUCCESS;
}

CUresult sim_ModuleUnload(CUmodule module)
{
    SIM_RELEASE();
    SIM_TRY(sim_check_capture_mode());
    sim_finish_kernels();
    dlclose(module->library);
    sim_delete(module);
    return entered;
}

CUresult sim_ModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    (void)name;
    SIM_CALL();
    *function = (CUfunction)module;
    return CUDA_SUCCESS;
}

CUresult sim_FuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    SIM_CALL();
    CUmodule module = (CUmodule)function;
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? module->state->max_block
             : attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES   ? module->static_bytes
                                                                  : 0;
    return CUDA_SUCCESS;
}

CUresult sim_FuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    SIM_CALL();
    CUmodule module = (CUmodule)function;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || module->static_bytes + value > SIM_SHARED_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    module->max_dynamic_bytes = value;
    return CUDA_SUCCESS;
}

/* Where a launch keeps its copy of a parameter. */
static size_t param_offset(const sim_module_state *state, size_t index)
{
    size_t offset = 0;
    for (size_t i = 0; i < index; i++)
        offset += ((size_t)state->param_bytes[i] + PARAM_ALIGNMENT - 1) / PARAM_ALIGNMENT * PARAM_ALIGNMENT;
    return offset;
}

CUresult sim_FuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes)
{
    SIM_CALL();
    const sim_module_state *state = ((CUmodule)function)->state;
    if (index >= (size_t)state->param_count) return CUDA_ERROR_INVALID_VALUE;
    *offset = param_offset(state, index);
    *bytes = state->param_bytes[index];
    return CUDA_SUCCESS;
}

CUresult sim_OccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int block,
                                                       size_t dynamic_bytes)
{
    SIM_CALL();
    const int by_threads = 64 / ((block + 31) / 32);
    const int by_shared =
        (int)((SIM_SHARED_BYTES + 1024) / (dynamic_bytes + (size_t)((CUmodule)function)->static_bytes + 1024));
    *blocks = by_threads < by_shared ? by_threads : by_shared;
    if (*blocks > 32) *blocks = 32;
    return CUDA_SUCCESS;
}

typedef struct {
    CUmodule module;
    sim_index grid, block;
    size_t dynamic_bytes;
    _Alignas(PARAM_ALIGNMENT) char params[MAX_PARAM_BYTES];
} launch;

static void run_launch(void *work)
{
    launch *l = work;
    CUmodule module = l->module;
    void *params[SIM_MAX_PARAMS];
    for (int i = 0; i < module->state->param_count; i++) params[i] = l->params + param_offset(module->state, (size_t)i);
    module->state->grid_size = l->grid;
    module->state->block_size = l->block;
    module->shared[module->shared_count] = (sim_region){module->state->dynamic_shared, l->dynamic_bytes};
    sim_run_grid(module->state, params, module->shared, module->shared_count + 1);
}

static CUresult queue_launch(const CUlaunchConfig *c, CUfunction function, void **params)
{
    static launch l; /* too large for a small stack, and under the lock */
    CUmodule module = (CUmodule)function;
    const sim_module_state *state = module->state;
    const uint64_t threads = (uint64_t)c->blockDimX * c->blockDimY * c->blockDimZ;
    const size_t param_bytes = param_offset(state, (size_t)state->param_count);
    if (c->gridDimX - 1 >= INT32_MAX || c->gridDimY - 1 >= 65535 || c->gridDimZ - 1 >= 65535 || c->blockDimZ > 64 ||
        threads - 1 >= (uint64_t)state->max_block || c->sharedMemBytes > (unsigned)module->max_dynamic_bytes ||
        param_bytes > sizeof l.params)
        return CUDA_ERROR_INVALID_VALUE;
    l.module = module;
    l.grid = (sim_index){c->gridDimX, c->gridDimY, c->gridDimZ};
    l.block = (sim_index){c->blockDimX, c->blockDimY, c->blockDimZ};
    l.dynamic_bytes = c->sharedMemBytes;
    for (int i = 0; i < state->param_count; i++)
        memcpy(l.params + param_offset(state, (size_t)i), params[i], state->param_bytes[i]);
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
