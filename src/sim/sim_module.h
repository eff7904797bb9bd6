/* What the simulator knows of a loaded kernel. */
#pragma once

#include "sim/sim.h"

enum { SIM_MAX_SHARED_VARIABLES = 64 };

struct CUmod_st {
    void *library;
    char *file; /* the library's, for its symbols */
    sim_region loaded;
    sim_module_state *state;
    sim_access_check *check;
    CUfunction functions;
};

struct CUfunc_st {
    CUmodule module;
    const sim_kernel *kernel;
    int shared_count, static_bytes, max_dynamic_bytes;
    bool allows_large_clusters;
    sim_region shared[SIM_MAX_SHARED_VARIABLES + 1];
    CUfunction next;
};
