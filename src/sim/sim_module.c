/* Simulated modules, with their kernels and variables. */
#include "sim/sim_module.h"

#include "sim/folder.h"
#include "sim/image.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *open_library(const char *library, size_t bytes)
{
    char folder[PATH_MAX - 16], path[PATH_MAX];
    if (!sim_make_folder(folder, sizeof folder)) return NULL;
    snprintf(path, sizeof path, "%s/kernel.so", folder);
    void *handle = sim_write_file(folder, "kernel.so", library, bytes) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    sim_remove_folder(folder);
    return handle;
}

CUresult sim_ModuleLoadData(CUmodule *module, const void *data)
{
    SIM_CALL();
    SIM_TRY(sim_check_capture_mode());
    const sim_image *image = data;
    if (strcmp(data, SIM_IMAGE_MAGIC) != 0) return CUDA_ERROR_INVALID_PTX;
    CUmodule made = sim_new(sizeof *made + image->library_bytes);
    if (!made) return CUDA_ERROR_OUT_OF_MEMORY;
    made->file = memcpy(made + 1, image + 1, image->library_bytes);
    made->library = open_library(made->file, image->library_bytes);
    if (!made->library) {
        sim_delete(made);
        return CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
    }
    Dl_info info;
    made->state = dlsym(made->library, "kiln_sim");
    made->check = dlsym(made->library, "kiln_sim_check");
    dladdr(made->state, &info);
    made->loaded = (sim_region){info.dli_fbase, sim_loaded_bytes(made->file)};
    *module = made;
    return CUDA_SUCCESS;
}

CUresult sim_ModuleUnload(CUmodule module)
{
    SIM_RELEASE();
    SIM_TRY(sim_check_capture_mode());
    sim_finish_kernels();
    sim_remove_variables(module->loaded);
    for (CUfunction function = module->functions; function; function = module->functions) {
        module->functions = function->next;
        sim_delete(function);
    }
    dlclose(module->library);
    sim_delete(module);
    return entered;
}

static const sim_name *find_name(CUmodule module, const char *symbol)
{
    return strncmp(symbol, SIM_NAME_PREFIX, strlen(SIM_NAME_PREFIX)) == 0 ? dlsym(module->library, symbol) : NULL;
}

/* A search for whether a `__shared__` variable is in the body of one of the module's other kernels. */
typedef struct {
    CUfunction function;
    const char *variable;
    bool is_anothers;
} ownership;

static void note_owner(void *user, const sim_symbol *symbol)
{
    ownership *o = user;
    CUmodule module = o->function->module;
    char number[32];
    for (int i = 0; sim_is_local_of(o->variable, symbol->name); i++) {
        snprintf(number, sizeof number, SIM_NAME_PREFIX "%d", i);
        const sim_name *name = find_name(module, number);
        if (!name) return;
        if (name->address == module->loaded.start + symbol->offset)
            o->is_anothers = &name->kernel != o->function->kernel;
    }
}

static void note_shared(void *user, const sim_symbol *symbol)
{
    CUfunction function = user;
    ownership owner = {function, symbol->name};
    if (symbol->is_shared) sim_visit_symbols(function->module->file, note_owner, &owner);
    if (!symbol->is_shared || owner.is_anothers) return;
    function->static_bytes += (int)symbol->bytes;
    if (function->shared_count < SIM_MAX_SHARED_VARIABLES)
        function->shared[function->shared_count++] =
            (sim_region){function->module->loaded.start + symbol->offset, symbol->bytes};
}

CUresult sim_ModuleGetFunction(CUfunction *function, CUmodule module, const char *symbol)
{
    SIM_CALL();
    const sim_name *name = find_name(module, symbol);
    const sim_kernel *kernel = name ? &name->kernel : &module->state->only_kernel;
    if (!kernel->run) return CUDA_ERROR_NOT_FOUND;
    CUfunction made = sim_new(sizeof *made);
    if (!made) return CUDA_ERROR_OUT_OF_MEMORY;
    *made = (struct CUfunc_st){module, kernel, .next = module->functions};
    *function = module->functions = made;
    sim_visit_symbols(module->file, note_shared, made);
    made->max_dynamic_bytes = SIM_STATIC_SHARED_BYTES - made->static_bytes;
    return made->max_dynamic_bytes < 0 ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES : CUDA_SUCCESS;
}

CUresult sim_ModuleGetGlobal(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *symbol)
{
    SIM_CALL();
    const sim_name *name = find_name(module, symbol);
    if (!name || name->kernel.run) return CUDA_ERROR_NOT_FOUND;
    *address = (uintptr_t)name->address;
    *bytes = name->bytes;
    /* The host may write even a const one, which may share its page with code. */
    const size_t into_page = *address % (size_t)sysconf(_SC_PAGESIZE);
    mprotect(sim_pointer(*address - into_page), into_page + *bytes, PROT_READ | PROT_WRITE | PROT_EXEC);
    return sim_add_variable((sim_region){sim_pointer(*address), *bytes});
}

CUresult sim_FuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    SIM_CALL();
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? function->kernel->max_block
             : attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES   ? function->static_bytes
                                                                  : 0;
    return CUDA_SUCCESS;
}

CUresult sim_FuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    SIM_CALL();
    if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
        function->allows_large_clusters = value != 0;
    else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
             function->static_bytes + value <= SIM_SHARED_BYTES)
        function->max_dynamic_bytes = value;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}
