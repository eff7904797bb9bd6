#include "runtime/module.h"

#include "base/integers.h"

#include <stdlib.h>
#include <string.h>

enum { DEPENDENT_LAUNCH_ARCH = 90 };

/* The cubin first: a driver refuses PTX from an NVRTC newer than itself, but runs its cubins. */
static kiln_status load_image(const kiln__driver *cu, const kiln__entry *entry, CUmodule *module)
{
    CUresult result = CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (entry->part[PART_CUBIN].length) result = cu->ModuleLoadData(module, kiln__part_text(entry, PART_CUBIN));
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_INVALID_IMAGE)
        result = cu->ModuleLoadData(module, kiln__part_text(entry, PART_PTX));
    if (result != CUDA_ERROR_UNSUPPORTED_PTX_VERSION) return kiln__driver_status(cu, "cuModuleLoadData", result);
    return KILN_FAIL(KILN_ERR_NO_COMPILER,
                     "the driver (CUDA %d.%d) cannot read PTX from %s; update the driver, or set "
                     "KILN_NVRTC to an NVRTC no newer than it",
                     cu->version / 1000, cu->version % 1000 / 10, kiln__part_text(entry, PART_COMPILER));
}

static kiln_status learn_resources(const kiln__driver *cu, kiln_kernel *kernel)
{
    const struct {
        CUfunction_attribute attribute;
        int *value;
    } facts[] = {{CU_FUNC_ATTRIBUTE_NUM_REGS, &kernel->registers},
                 {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, &kernel->local_bytes},
                 {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &kernel->shared_bytes},
                 {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &kernel->max_block}};
    for (int i = 0; i < KILN_COUNT_OF(facts); i++)
        KILN_TRY(KILN_CU(cu, FuncGetAttribute, facts[i].value, facts[i].attribute, kernel->function));
    for (int block = KILN_WARP; block <= min64(kernel->max_block, KILN_MAX_BLOCK); block += KILN_WARP) {
        int blocks = 0;
        KILN_TRY(KILN_CU(cu, OccupancyMaxActiveBlocksPerMultiprocessor, &blocks, kernel->function, block, 0));
        kernel->blocks_per_sm[block / KILN_WARP] = (uint8_t)min64(blocks, UINT8_MAX);
    }
    return KILN_OK;
}

/* The user's kernel may take all the shared memory that the device has, and its arguments are checked. */
static kiln_status prepare_own(const kiln_context *ctx, kiln_kernel *kernel)
{
    const kiln__driver *cu = &ctx->cu;
    KILN_TRY(KILN_CU(cu, FuncSetAttribute, kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     ctx->max_shared_bytes - kernel->shared_bytes));
    for (size_t i = 0; cu->FuncGetParamInfo; i++) {
        size_t offset, bytes;
        const CUresult result = cu->FuncGetParamInfo(kernel->function, i, &offset, &bytes);
        if (result == CUDA_ERROR_INVALID_VALUE) break; /* there are no more */
        KILN_TRY(kiln__driver_status(cu, "cuFuncGetParamInfo", result));
        kiln__text_add(&kernel->argument_bytes, &bytes, sizeof bytes);
    }
    return kiln__text_status(&kernel->argument_bytes);
}

static kiln_status load(kiln_kernel *kernel)
{
    const kiln_context *ctx = kernel->context;
    kiln__entry *entry = &kernel->entry;
    char path[PATH_MAX];
    KILN_TRY(kernel->key.describe(&kernel->key, entry));
    KILN_TRY(kiln__jit_get(ctx->jit, ctx->device.capability, entry, path));
    kernel->cache_file = strdup(path);
    if (!kernel->cache_file) return KILN_NO_HOST_MEMORY();
    KILN_TRY(KILN_IN_RANGE("kiln: load", load_image(&ctx->cu, entry, &kernel->module)));
    KILN_TRY(
        KILN_CU(&ctx->cu, ModuleGetFunction, &kernel->function, kernel->module, kiln__part_text(entry, PART_SYMBOL)));
    KILN_TRY(learn_resources(&ctx->cu, kernel));
    kiln__text_free(&entry->part[PART_CUBIN]);
    if (kiln__entry_is_own(entry)) return prepare_own(ctx, kernel);

    kernel->waits = kiln__entry_arch(entry) >= DEPENDENT_LAUNCH_ARCH;
    for (int part = PART_NAME + 1; part < PART_COUNT; part++) kiln__text_free(&entry->part[part]);
    return KILN_OK;
}

kiln_status kiln__load_module(kiln_kernel *kernel)
{
    const kiln_status status = load(kernel);
    if (status != KILN_OK) kiln__unload_module(kernel);
    return status;
}

/* The driver waits for launches of the module that are still queued. */
void kiln__unload_module(kiln_kernel *kernel)
{
    if (kernel->module) kernel->context->cu.ModuleUnload(kernel->module);
    kiln__entry_free(&kernel->entry);
    kiln__text_free(&kernel->argument_bytes);
    free(kernel->cache_file);
    kernel->module = NULL;
    kernel->cache_file = NULL;
}
