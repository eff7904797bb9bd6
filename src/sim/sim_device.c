/* The simulated device: its settings, its figures, and the texts of errors. */
#include "cuda/library.h"
#include "sim/sim.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Why this thread's latest cuInit refused the settings, or "". */
static _Thread_local char refusal[256];

static uint64_t read_number(const char *name, uint64_t otherwise, uint64_t most)
{
    const char *text = getenv(name);
    if (!text || !*text) return otherwise;
    char *end;
    errno = 0;
    const uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value > most)
        snprintf(refusal, sizeof refusal, "%s is \"%.100s\"; give a whole number from 0 to %" PRIu64 ", or unset it",
                 name, text, most);
    return value;
}

static const char *read_call(const char *name)
{
#define X(call, version) #call,
    static const char *const calls[] = {SIM_DRIVER_CALLS(X) "FuncGetParamInfo"};
#undef X
    const char *text = getenv(name);
    if (!text || !*text) return NULL;
    for (int i = 0; i < KILN_COUNT_OF(calls); i++)
        if (strcmp(calls[i], strncmp(text, "cu", 2) == 0 ? text + 2 : text) == 0) return calls[i];
    snprintf(refusal, sizeof refusal,
             "%s is \"%.100s\"; name a driver call that kiln makes, such as cuMemAlloc, or unset it", name, text);
    return NULL;
}

CUresult sim_Init(unsigned flags)
{
    (void)flags;
    *refusal = '\0';
    const sim_settings settings = {.seed = read_number("KILN_SIM_SEED", 1, UINT64_MAX),
                                   .memory_mb = read_number("KILN_SIM_MEMORY_MB", 4096, INT64_MAX >> 20),
                                   .no_pools = read_number("KILN_SIM_NO_POOLS", 0, 1),
                                   .fail_countdown = read_number("KILN_SIM_FAIL", 0, UINT64_MAX),
                                   .fail_code =
                                       read_number("KILN_SIM_FAIL_CODE", CUDA_ERROR_UNKNOWN, CUDA_ERROR_UNKNOWN),
                                   .fail_call = read_call("KILN_SIM_FAIL_CALL")};
    if (*refusal) return CUDA_ERROR_INVALID_VALUE;
    sim_configure(&settings);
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
                 NAMED(LAUNCH_OUT_OF_RESOURCES),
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
    *text = *refusal && error == CUDA_ERROR_INVALID_VALUE ? refusal : sim_fault_text(error);
    if (!*text && error == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) *text = "it uses too much shared data (0xc000 max)";
    if (!*text) *text = error == CUDA_ERROR_INVALID_PTX ? "the simulator cannot run a GPU's code" : "on the simulator";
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
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = SIM_SM_COUNT; break;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: *value = 2048; break;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = 50 << 20; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = SIM_SHARED_BYTES; break;
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: *value = 2619000; break;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: *value = 5120; break;
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: *value = INT32_MAX; break;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: *value = !sim_config.no_pools; break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}
