/* The simulator: a stand-in for the CUDA driver and NVRTC that runs kernels on the host (docs/simulator.md).
 * Work runs when it is queued, under one lock. */
#pragma once

#include "cuda/driver.h"
#include "sim/abi.h"

#include <stdbool.h>

#define SIM_EXPORT __attribute__((visibility("default")))

#define X(name, version) extern __typeof__(*(PFN_cu##name##_v##version)0) sim_##name;
KILN_DRIVER_CALLS(X)
#undef X
CUresult sim_FuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes);

/* ---- device.c ---- */

/* Takes the lock, and gives the error that the call must return, if any. */
CUresult sim_enter(const char *function, bool needs_context);
void sim_leave(const CUresult *entered);
/* A call that releases something does so even when it reports an error, so that tests see only kiln's leaks. */
#define SIM_RELEASE() const CUresult entered __attribute__((cleanup(sim_leave), unused)) = sim_enter(__func__, true)
#define SIM_CALL_IF(needs_context)                                                                     \
    const CUresult entered __attribute__((cleanup(sim_leave))) = sim_enter(__func__, (needs_context)); \
    if (entered != CUDA_SUCCESS) return entered
#define SIM_CALL() SIM_CALL_IF(true)

/* Ruins the context, as a faulting kernel does. Later calls report it. */
void sim_fault(CUresult code, const char *why);
uint64_t sim_random(void);
/* Zeroed, and counted until it is deleted. */
void *sim_new(size_t bytes);
void sim_delete(void *object);

typedef struct {
    uint64_t seed, memory_bytes;
} sim_settings;
extern sim_settings sim_config;

/* ---- stream.c ---- */

/* Runs `run` on the work now, or records a copy of the work if the stream is being captured. */
CUresult sim_queue(CUstream stream, void (*run)(void *work), void *work, size_t work_bytes);
bool sim_is_capturing(CUstream stream);
/* Runs `run` on a copy of the work when the graph that the stream is being captured into is gone. */
CUresult sim_defer(CUstream stream, void (*run)(void *work), void *work, size_t work_bytes);

/* ---- threads.c ---- */

typedef struct {
    char *start;
    size_t bytes;
} sim_region;

/* Runs every thread of the grid that `state` describes. The regions are poisoned before each block, and the last is
 * the dynamic shared memory. */
void sim_run_grid(sim_module_state *state, void **params, const sim_region *shared, int shared_count);

enum { SIM_POISON = 0xFF }; /* NaN in every float type */
