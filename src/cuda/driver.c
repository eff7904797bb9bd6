#include "cuda/driver.h"

#include <dlfcn.h>
#include <stdbool.h>

#define TRY_SIM "KILN_DEVICE=sim runs on the simulator instead"

static kiln_status start_failure(const char *library, const char *call, CUresult result)
{
    const char *why = "it did not start; check it with nvidia-smi";
    switch (result) {
    case CUDA_ERROR_STUB_LIBRARY:
        why = "it is the toolkit's stub, not a driver; take the stubs folder out of LD_LIBRARY_PATH";
        break;
    case CUDA_ERROR_NO_DEVICE: why = "it sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"; break;
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        why = "it does not match the kernel module; reboot, or reinstall the driver";
        break;
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        why = "it is a forward-compatibility driver that this GPU cannot use; remove cuda-compat from the library path";
        break;
    case CUDA_ERROR_NOT_INITIALIZED:
        why = "it cannot start in a process forked from one that used CUDA; fork first, or exec";
        break;
    default: break;
    }
    return KILN_FAIL(KILN_ERR_NO_DEVICE, "%s gave error %d in %s: %s. " TRY_SIM, library, (int)result, call, why);
}

static kiln_status too_old(const char *library, const char *symbol)
{
    return KILN_FAIL(KILN_ERR_NO_DEVICE, "%s has no %s; install NVIDIA driver 525 or later", library, symbol);
}

static kiln_status resolve(PFN_cuGetProcAddress_v12000 find, const char *library, const char *symbol, void **slot)
{
    *slot = NULL; /* the stub writes no output */
    const CUresult result = find(symbol, slot, KILN_DRIVER_ABI, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    if (result != CUDA_SUCCESS) return start_failure(library, "cuGetProcAddress", result);
    return *slot ? KILN_OK : too_old(library, symbol);
}

kiln_status kiln__driver_load(const char *library, kiln__driver *cu)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return KILN_FAIL(KILN_ERR_NO_DEVICE, "cannot load %s (%s); install NVIDIA driver 525 or later. " TRY_SIM,
                         library, dlerror());
    PFN_cuGetProcAddress_v12000 find;
    *(void **)&find = dlsym(handle, "cuGetProcAddress_v2");
    if (!find) return too_old(library, "cuGetProcAddress_v2"); // cppcheck-suppress resourceLeak ; never unloaded

#define X(name, version) {"cu" #name, (void **)&cu->name},
    const struct {
        const char *symbol;
        void **slot;
    } calls[] = {KILN_DRIVER_CALLS(X)};
#undef X
    for (int i = 0; i < KILN_COUNT_OF(calls); i++) KILN_TRY(resolve(find, library, calls[i].symbol, calls[i].slot));

    const CUresult result = cu->Init(0);
    const char *refusal = NULL; /* only the simulator finds a value invalid here: one of its settings */
    if (result == CUDA_ERROR_INVALID_VALUE) cu->GetErrorString(result, &refusal);
    if (refusal) return KILN_BAD_ARG("%s", refusal);
    if (result != CUDA_SUCCESS) return start_failure(library, "cuInit", result);
    KILN_TRY(KILN_CU(cu, DriverGetVersion, &cu->version));
    enum { PARAM_INFO_VERSION = 12040 };
    if (cu->version >= PARAM_INFO_VERSION)
        find("cuFuncGetParamInfo", (void **)&cu->FuncGetParamInfo, PARAM_INFO_VERSION,
             CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    return KILN_OK;
}

/* By number, since older headers lack some of the names. */
static bool is_sticky(int code)
{
    return code == 226 || code == 700 || code == 702 || code == 710 || (code >= 714 && code <= 719) || code == 721 ||
           code == 810 || code == 911;
}

kiln_status kiln__driver_error(const kiln__driver *cu, const char *call, CUresult result)
{
    const char *name = NULL, *text = NULL, *remedy = "";
    cu->GetErrorName(result, &name);
    cu->GetErrorString(result, &text);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) remedy = "; free some memory, or call kiln_trim";
    if (is_sticky((int)result))
        remedy = "; a kernel faulted, and the process must be restarted. KILN_CHECK=1 finds the call that caused it";
    return KILN_FAIL(result == CUDA_ERROR_OUT_OF_MEMORY ? KILN_ERR_NOMEM : KILN_ERR_DRIVER,
                     "%s failed with %s (%d): %s%s", call, name ? name : "an unknown error", (int)result,
                     text ? text : "no description", remedy);
}
