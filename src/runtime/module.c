#include "runtime/module.h"

#include "base/integers.h"
#include "base/trace.h"
#include "jit/ptx.h"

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

/* It also lets the kernel take all the shared memory that the device has. */
static kiln_status learn_resources(const kiln_context *ctx, kiln__module *module)
{
    const kiln__driver *cu = &ctx->cu;
    const struct {
        CUfunction_attribute attribute;
        int *value;
    } facts[] = {{CU_FUNC_ATTRIBUTE_NUM_REGS, &module->registers},
                 {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, &module->local_bytes},
                 {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &module->shared_bytes},
                 {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &module->max_block}};
    for (int i = 0; i < KILN_COUNT_OF(facts); i++)
        KILN_TRY(KILN_CU(cu, FuncGetAttribute, facts[i].value, facts[i].attribute, module->function));
    for (int block = KILN_WARP; block <= min64(module->max_block, KILN_MAX_BLOCK); block += KILN_WARP) {
        int blocks = 0;
        KILN_TRY(KILN_CU(cu, OccupancyMaxActiveBlocksPerMultiprocessor, &blocks, module->function, block, 0));
        module->blocks_per_sm[block / KILN_WARP] = (uint8_t)min64(blocks, UINT8_MAX);
    }
    return KILN_CU(cu, FuncSetAttribute, module->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   ctx->device.shared_bytes - module->shared_bytes);
}

/* The arguments of a user's kernel are checked. */
static kiln_status prepare_user_kernel(const kiln_context *ctx, kiln__module *module)
{
    const kiln__driver *cu = &ctx->cu;
    for (size_t i = 0; cu->FuncGetParamInfo; i++) {
        size_t offset, bytes;
        const CUresult result = cu->FuncGetParamInfo(module->function, i, &offset, &bytes);
        if (result == CUDA_ERROR_INVALID_VALUE) break; /* there are no more */
        KILN_TRY(kiln__driver_status(cu, "cuFuncGetParamInfo", result));
        KILN_APPEND(&module->argument_bytes, bytes);
    }
    return KILN_LIST_STATUS(&module->argument_bytes);
}

/* What decides the kinds of launch that a user's kernel can have. `entry` is that of its code. */
static kiln_status learn_launches(const kiln_context *ctx, const kiln__entry *entry, const char *symbol,
                                  kiln__module *module)
{
    static const CUfunction_attribute extents[] = {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                                                   CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                                                   CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH};
    module->may_start_early = kiln__entry_arch(entry) >= DEPENDENT_LAUNCH_ARCH;
    module->has_wait = kiln__kernel_may_run(kiln__part_text(entry, PART_PTX), symbol, "griddepcontrol.wait");
    for (int k = 0; k < 3 && ctx->device.capability >= KILN_CLUSTER_ARCH; k++)
        KILN_TRY(KILN_CU(&ctx->cu, FuncGetAttribute, &module->cluster[k], extents[k], module->function));
    return KILN_OK;
}

kiln_status kiln__prepare_user_function(const kiln_context *ctx, const kiln__module *whole, const char *symbol,
                                        kiln__module *member)
{
    KILN_TRY(learn_resources(ctx, member));
    KILN_TRY(learn_launches(ctx, &whole->entry, symbol, member));
    return prepare_user_kernel(ctx, member);
}

kiln_status kiln__load_code(const kiln_context *ctx, kiln__module *module)
{
    kiln__entry *entry = &module->entry;
    char path[PATH_MAX];
    KILN_TRY(kiln__jit_get(ctx->jit, ctx->device.capability, entry, path));
    module->cache_file = strdup(path);
    if (!module->cache_file) return KILN_NO_HOST_MEMORY();
    KILN_TRY(KILN_IN_RANGE("kiln: load", load_image(&ctx->cu, entry, &module->cuda)));
    kiln__text_free(&entry->part[PART_CUBIN]);
    return KILN_OK;
}

kiln_status kiln__load_module(const kiln_context *ctx, kiln__module *module)
{
    kiln__entry *entry = &module->entry;
    KILN_TRY(kiln__load_code(ctx, module));
    const char *symbol = kiln__part_text(entry, PART_SYMBOL);
    KILN_TRY(KILN_CU(&ctx->cu, ModuleGetFunction, &module->function, module->cuda, symbol));
    if (kiln__is_user_kernel(entry)) return kiln__prepare_user_function(ctx, module, symbol, module);

    KILN_TRY(learn_resources(ctx, module));
    module->waits = kiln__entry_arch(entry) >= DEPENDENT_LAUNCH_ARCH;
    for (int part = PART_NAME + 1; part < PART_COUNT; part++) kiln__text_free(&entry->part[part]);
    return KILN_OK;
}

/* The driver waits for launches of the module that are still queued. */
void kiln__unload_module(const kiln_context *ctx, kiln__module *module)
{
    if (module->cuda) ctx->cu.ModuleUnload(module->cuda);
    kiln__entry_free(&module->entry);
    KILN_FREE_LIST(&module->argument_bytes);
    free(module->cache_file);
    *module = (kiln__module){0};
}
