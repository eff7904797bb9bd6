/* What the simulator and a compiled kernel know about each other. It is both C and C++, and includes nothing. */
#pragma once

enum { SIM_MAX_PARAMS = 256, SIM_SHARED_BYTES = 227 << 10 };

typedef struct {
    unsigned x, y, z;
} sim_index;

typedef struct {
    unsigned long long value; /* of the lane asked for */
    unsigned ballot;          /* the lanes whose value was not zero */
} sim_exchange;

/* Each module has one, called kiln_sim. */
typedef struct {
    /* Set by the module */
    void (*run)(void **params);
    char *dynamic_shared;
    int max_block, param_count;
    unsigned param_bytes[SIM_MAX_PARAMS];

    /* Set by the simulator */
    sim_index thread, block, block_size, grid_size;
    int (*barrier)(const void *site, int vote, int *voters); /* returns the number of votes for */
    sim_exchange (*exchange)(unsigned mask, unsigned long long value, int from_lane);
    void (*fail)(int code, const char *why);
} sim_module_state;
