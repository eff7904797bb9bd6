/* The simulator: a stand-in for the CUDA driver and NVRTC that runs kernels on the host (docs/simulator.md).
 * Work runs under one lock, and when it is queued, but for kernels on a per-thread stream. */
#pragma once

#include "cuda/driver.h"
#include "sim/abi.h"

#include <stdbool.h>

#define SIM_EXPORT __attribute__((visibility("default")))

/* kiln's calls, and those that its tests make as a program beside kiln would. */
#define SIM_DRIVER_CALLS(X) KILN_DRIVER_CALLS(X) X(CtxCreate, 3020) X(CtxDestroy, 4000) X(MemAllocManaged, 6000)

#define X(name, version) extern __typeof__(*(PFN_cu##name##_v##version)0) sim_##name;
SIM_DRIVER_CALLS(X)
#undef X
CUresult sim_FuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes);

/* ---- sim_context.c ---- */

/* Takes the lock, and gives the error that the call must return, if any. */
CUresult sim_enter(const char *function, bool needs_context);
void sim_leave(const CUresult *entered);
/* A call that releases something does so even when it reports an error, so that tests see only kiln's leaks. */
#define SIM_RELEASE() const CUresult entered __attribute__((cleanup(sim_leave), unused)) = sim_enter(__func__, true)
#define SIM_CALL_IF(needs_context)                                                                     \
    const CUresult entered __attribute__((cleanup(sim_leave))) = sim_enter(__func__, (needs_context)); \
    if (entered != CUDA_SUCCESS) return entered
#define SIM_CALL() SIM_CALL_IF(true)

/* Gives up the lock for a few milliseconds, in which other threads' calls run. */
void sim_let_others_run(void);
/* Ruins the context, as a faulting kernel does. Later calls report it. */
void sim_fault(CUresult code, const char *why);
/* Why the context was ruined, if that gave `code`; or else NULL. */
const char *sim_fault_text(CUresult code);
uint64_t sim_random(void);
/* Zeroed, and counted until it is deleted. */
void *sim_new(size_t bytes);
void sim_delete(void *object);

typedef struct {
    uint64_t seed, memory_mb, no_pools;
    uint64_t fail_countdown, fail_code; /* to the call that fails, or 0 for none; and what it returns */
    const char *fail_call;              /* if set, only calls of this function count. It has no "cu" */
} sim_settings;
extern sim_settings sim_config;
/* Takes the lock, replaces the settings, and restarts the random numbers. */
void sim_configure(const sim_settings *settings);

/* ---- sim_graph.c ---- */

typedef enum { SIM_ON_DEVICE, SIM_MANAGED, SIM_PINNED, SIM_REGISTERED, SIM_VARIABLE } sim_place;

typedef struct sim_allocation {
    sim_place where;
    char *start, *mapping;
    size_t bytes, mapping_bytes;
    bool live;     /* a graph's memory is so only from a replay until it is freed */
    bool of_graph; /* it was allocated in a capture */
    int nodes;     /* that allocate or free it, and so keep its addresses reserved */
    struct sim_allocation *next;
} sim_allocation;

typedef struct {
    void (*run)(void *work); /* in each replay; may be NULL */
    void (*end)(void *work); /* when the graph is gone; may be NULL */
    const sim_allocation *allocates;
} sim_action;

/* NULL if memory ran out. */
CUgraph sim_new_graph(void);
/* The node keeps a copy of the work. */
CUresult sim_add_node(CUgraph graph, sim_action action, const void *work, size_t work_bytes);
void sim_run_graph(CUgraph graph);
void sim_release_graph(CUgraph graph);
CUresult sim_replay(CUgraphExec executable);

/* ---- sim_stream.c ---- */

/* Runs the action after the stream's earlier work, or records it if the stream is being captured. */
CUresult sim_queue(CUstream stream, sim_action action, void *work, size_t work_bytes);
/* The same, except that a per-thread stream runs it only when something has to wait for it. */
CUresult sim_queue_kernel(CUstream stream, void (*run)(void *work), void *work, size_t work_bytes);
/* Runs the kernels that any stream has yet to. */
void sim_finish_kernels(void);
bool sim_is_capturing(CUstream stream);
/* For calls that no graph could replay. It fails, and ruins those captures, if any bars the call on this thread. */
CUresult sim_check_capture_mode(void);

#define SIM_TRY(call)                            \
    do {                                         \
        const CUresult tried = (call);           \
        if (tried != CUDA_SUCCESS) return tried; \
    } while (0)

/* ---- sim_memory.c ---- */

static inline void *sim_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}

/* The allocation or registered range with a byte among these, or NULL. */
sim_allocation *sim_find_allocation(const void *start, size_t bytes);

typedef struct {
    char *start;
    size_t bytes;
} sim_region;

/* The allocation at this address, with the guards around it; or an empty region. */
sim_region sim_region_at(const void *address);
/* Makes a module's variable device memory, until its module's are removed. */
CUresult sim_add_variable(sim_region variable);
void sim_remove_variables(sim_region module);

/* ---- threads.c ---- */

typedef struct {
    sim_module_state *state; /* with the grid's sizes */
    const sim_kernel *kernel;
    void **params;
    const sim_region *shared; /* poisoned before each block. The last is the dynamic shared memory */
    int shared_count;
    sim_access_check *check;   /* the module's, or NULL */
    sim_region module, launch; /* what it may touch besides its stack and allocations: itself, and its parameters */
} sim_grid;

/* Runs every thread. */
void sim_run_grid(const sim_grid *grid);

enum { SIM_SM_COUNT = 132 };
enum { SIM_POISON = 0xFF }; /* NaN in every float type */
