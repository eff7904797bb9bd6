/* The simulated device and its context, failures on request, and the table of calls. */
#include "cuda/library.h"
#include "sim/sim.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

sim_settings sim_config;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int retained; /* the primary context, whose handle is this variable's address */
static _Thread_local int pushed;
static CUresult fault;
static char fault_text[256];
static long live_objects;
static uint64_t random_state;

static struct {
    uint64_t countdown; /* to the call that fails; 0 for none */
    char only[64];      /* if set, only calls of this function count */
    CUresult code;
} failure;

CUresult sim_enter(const char *function, bool needs_context)
{
    pthread_mutex_lock(&lock);
    const char *name = function + strlen("sim_");
    if (failure.countdown && (!*failure.only || strcmp(failure.only, name) == 0) && --failure.countdown == 0)
        return failure.code;
    return !needs_context ? CUDA_SUCCESS : pushed && retained ? fault : CUDA_ERROR_INVALID_CONTEXT;
}

void sim_leave(const CUresult *entered)
{
    (void)entered;
    pthread_mutex_unlock(&lock);
}

void sim_fault(CUresult code, const char *why)
{
    if (fault != CUDA_SUCCESS) return;
    fault = code;
    snprintf(fault_text, sizeof fault_text, "%s", why);
}

uint64_t sim_random(void)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return random_state >> 32;
}

void *sim_new(size_t bytes)
{
    void *object = calloc(1, bytes);
    live_objects += object != NULL;
    return object;
}

void sim_delete(void *object)
{
    live_objects -= object != NULL;
    free(object);
}

/* For kiln's tests: the streams, events, allocations, modules and graphs that exist, and the context's references. */
SIM_EXPORT long kiln_sim_live_objects(void)
{
    return live_objects + retained;
}

/* For kiln's tests: whether the failure that was asked for has yet to come. */
SIM_EXPORT bool kiln_sim_failure_pending(void)
{
    return failure.countdown != 0;
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : otherwise;
}

CUresult sim_Init(unsigned flags)
{
    (void)flags;
    const char *only = getenv("KILN_SIM_FAIL_CALL");
    pthread_mutex_lock(&lock);
    sim_config = (sim_settings){setting("KILN_SIM_SEED", 1), setting("KILN_SIM_MEMORY_MB", 4096) << 20};
    random_state = sim_config.seed;
    failure.countdown = setting("KILN_SIM_FAIL", 0);
    failure.code = (CUresult)setting("KILN_SIM_FAIL_CODE", CUDA_ERROR_UNKNOWN);
    memset(failure.only, 0, sizeof failure.only);
    snprintf(failure.only, sizeof failure.only, "%s", !only ? "" : strncmp(only, "cu", 2) == 0 ? only + 2 : only);
    pthread_mutex_unlock(&lock);
    SIM_CALL_IF(false);
    return CUDA_SUCCESS;
}

CUresult sim_GetErrorName(CUresult error, const char **name)
{
#define NAMED(code)                            \
    {                                          \
        CUDA_ERROR_##code, "CUDA_ERROR_" #code \
    }
    static const struct {
        CUresult code;
        const char *name;
    } names[] = {NAMED(INVALID_VALUE),
                 NAMED(OUT_OF_MEMORY),
                 NAMED(INVALID_CONTEXT),
                 NAMED(INVALID_PTX),
                 NAMED(NOT_FOUND),
                 NAMED(ILLEGAL_ADDRESS),
                 NAMED(MISALIGNED_ADDRESS),
                 NAMED(ASSERT),
                 NAMED(LAUNCH_FAILED),
                 NAMED(STREAM_CAPTURE_UNSUPPORTED),
                 NAMED(STREAM_CAPTURE_INVALIDATED),
                 NAMED(UNKNOWN)};
#undef NAMED
    *name = NULL;
    for (int i = 0; i < KILN_COUNT_OF(names); i++)
        if (names[i].code == error) *name = names[i].name;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_GetErrorString(CUresult error, const char **text)
{
    pthread_mutex_lock(&lock);
    *text = error == fault                    ? fault_text
            : error == CUDA_ERROR_INVALID_PTX ? "the simulator cannot run a GPU's code"
                                              : "on the simulator";
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult sim_DriverGetVersion(int *version)
{
    SIM_CALL_IF(false);
    *version = 13000;
    return CUDA_SUCCESS;
}

CUresult sim_DeviceGetCount(int *count)
{
    SIM_CALL_IF(false);
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult sim_DeviceGet(CUdevice *device, int ordinal)
{
    SIM_CALL_IF(false);
    *device = 0;
    return ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult sim_DeviceGetName(char *name, int bytes, CUdevice device)
{
    (void)device;
    SIM_CALL_IF(false);
    snprintf(name, (size_t)bytes, "kiln simulator");
    return CUDA_SUCCESS;
}

/* An H100's figures, so that calls are planned as they are on one. */
CUresult sim_DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    (void)device;
    SIM_CALL_IF(false);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = KILN_SIM_CAPABILITY / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = KILN_SIM_CAPABILITY % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 132; break;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: *value = 2048; break;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = 50 << 20; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = SIM_SHARED_BYTES; break;
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: *value = INT32_MAX; break;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: *value = !setting("KILN_SIM_NO_POOLS", 0); break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult sim_DevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    (void)device;
    SIM_CALL_IF(false);
    retained++;
    *context = (CUcontext)&retained;
    return CUDA_SUCCESS;
}

CUresult sim_DevicePrimaryCtxRelease(CUdevice device)
{
    (void)device;
    SIM_RELEASE();
    if (--retained == 0) fault = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult sim_CtxGetCurrent(CUcontext *context)
{
    SIM_CALL_IF(false);
    *context = pushed ? (CUcontext)&retained : NULL;
    return CUDA_SUCCESS;
}

CUresult sim_CtxPushCurrent(CUcontext context)
{
    SIM_CALL_IF(false);
    if (context != (CUcontext)&retained) return CUDA_ERROR_INVALID_CONTEXT;
    pushed++;
    return CUDA_SUCCESS;
}

CUresult sim_CtxPopCurrent(CUcontext *context)
{
    SIM_RELEASE();
    *context = (CUcontext)&retained;
    pushed -= pushed > 0;
    return entered;
}

CUresult sim_CtxGetDevice(CUdevice *device)
{
    SIM_CALL();
    *device = 0;
    return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, cuuint64_t flags,
                                        CUdriverProcAddressQueryResult *status)
{
    (void)flags, (void)status;
#define X(name, since) {"cu" #name, since, (void (*)(void))sim_##name},
    static const struct {
        const char *symbol;
        int since;
        void (*function)(void);
    } calls[] = {KILN_DRIVER_CALLS(X) X(FuncGetParamInfo, 12040)};
#undef X
    *function = NULL;
    for (int i = 0; i < KILN_COUNT_OF(calls); i++)
        if (strcmp(calls[i].symbol, symbol) == 0 && version >= calls[i].since)
            memcpy(function, &calls[i].function, sizeof *function);
    return CUDA_SUCCESS;
}
