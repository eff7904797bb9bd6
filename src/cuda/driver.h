/* The CUDA driver, loaded with dlopen into one table of functions. */
#pragma once

#include "base/error.h"

#include <cuda.h>
#include <cudaTypedefs.h>

#define KILN_DRIVER_LIBRARY "libcuda.so.1"

/* The version asked of the driver selects each signature, so it is fixed, whatever the headers' version. */
enum { KILN_DRIVER_ABI = 12000 };

/* X(name without "cu", the version of its signature at KILN_DRIVER_ABI) */
#define KILN_DRIVER_CALLS(X)                           \
    X(GetErrorName, 6000)                              \
    X(GetErrorString, 6000)                            \
    X(Init, 2000)                                      \
    X(DriverGetVersion, 2020)                          \
    X(DeviceGetCount, 2000)                            \
    X(DeviceGet, 2000)                                 \
    X(DeviceGetName, 2000)                             \
    X(DeviceGetAttribute, 2000)                        \
    X(DevicePrimaryCtxRetain, 7000)                    \
    X(DevicePrimaryCtxRelease, 11000)                  \
    X(CtxGetCurrent, 4000)                             \
    X(CtxPushCurrent, 4000)                            \
    X(CtxPopCurrent, 4000)                             \
    X(CtxGetId, 12000)                                 \
    X(CtxGetDevice, 2000)                              \
    X(StreamCreate, 2000)                              \
    X(StreamDestroy, 4000)                             \
    X(StreamSynchronize, 2000)                         \
    X(StreamWaitEvent, 3020)                           \
    X(EventCreate, 2000)                               \
    X(EventDestroy, 4000)                              \
    X(EventRecord, 2000)                               \
    X(EventSynchronize, 2000)                          \
    X(EventElapsedTime, 2000)                          \
    X(MemGetInfo, 3020)                                \
    X(MemAlloc, 3020)                                  \
    X(MemFree, 3020)                                   \
    X(MemPoolCreate, 11020)                            \
    X(MemPoolDestroy, 11020)                           \
    X(MemPoolSetAttribute, 11020)                      \
    X(MemPoolTrimTo, 11020)                            \
    X(MemAllocFromPoolAsync, 11020)                    \
    X(MemFreeAsync, 11020)                             \
    X(MemHostAlloc, 2020)                              \
    X(MemFreeHost, 2000)                               \
    X(MemHostRegister, 6050)                           \
    X(MemHostUnregister, 4000)                         \
    X(PointerGetAttributes, 7000)                      \
    X(MemcpyHtoDAsync, 3020)                           \
    X(MemcpyDtoHAsync, 3020)                           \
    X(MemcpyDtoDAsync, 3020)                           \
    X(Memcpy2DAsync, 3020)                             \
    X(MemsetD8Async, 3020)                             \
    X(ModuleLoadData, 2000)                            \
    X(ModuleUnload, 2000)                              \
    X(ModuleGetFunction, 2000)                         \
    X(ModuleGetGlobal, 3020)                           \
    X(FuncGetAttribute, 2020)                          \
    X(FuncSetAttribute, 9000)                          \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
    X(OccupancyMaxActiveClusters, 11070)               \
    X(LaunchKernel, 4000)                              \
    X(LaunchKernelEx, 11060)                           \
    X(ThreadExchangeStreamCaptureMode, 10010)          \
    X(StreamGetCaptureInfo, 11030)                     \
    X(UserObjectCreate, 11030)                         \
    X(UserObjectRelease, 11030)                        \
    X(GraphRetainUserObject, 11030)                    \
    X(StreamBeginCapture, 10010)                       \
    X(StreamEndCapture, 10000)                         \
    X(GraphInstantiateWithFlags, 11040)                \
    X(GraphGetNodes, 10000)                            \
    X(GraphNodeGetType, 10000)                         \
    X(GraphMemAllocNodeGetParams, 11040)               \
    X(DeviceGraphMemTrim, 11040)                       \
    X(GraphLaunch, 10000)                              \
    X(GraphExecDestroy, 10000)                         \
    X(GraphDestroy, 10000)

typedef struct {
#define X(name, version) PFN_cu##name##_v##version name;
    KILN_DRIVER_CALLS(X)
#undef X
    CUresult (*FuncGetParamInfo)(CUfunction, size_t index, size_t *offset, size_t *bytes); /* NULL before 12.4 */
    int version;
} kiln__driver;

/* Loads `library` for good, and initialises it. */
kiln_status kiln__driver_load(const char *library, kiln__driver *cu);
/* Records the failure of the driver's function `call`. */
kiln_status kiln__driver_error(const kiln__driver *cu, const char *call, CUresult result);

static inline kiln_status kiln__driver_status(const kiln__driver *cu, const char *call, CUresult result)
{
    return result == CUDA_SUCCESS ? KILN_OK : kiln__driver_error(cu, call, result);
}

/* Calls the driver, and gives a kiln_status. */
#define KILN_CU(cu, name, ...) kiln__driver_status(cu, "cu" #name, (cu)->name(__VA_ARGS__))
