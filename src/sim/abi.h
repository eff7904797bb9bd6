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

typedef struct {
    void (*run)(void **params);
    char *dynamic_shared;
    int max_block, param_count;
    unsigned param_bytes[SIM_MAX_PARAMS];
} sim_kernel;

/* A module has one for each name expression, called SIM_NAME_PREFIX and its number. */
#define SIM_NAME_PREFIX "kiln_sim_name_"
typedef struct {
    sim_kernel kernel; /* zero for a variable */
    const volatile void *address;
    unsigned long bytes;
} sim_name;

/* Each module has one, called kiln_sim. Bundles hold modules, so its layout is fixed. */
typedef struct {
    sim_kernel only_kernel; /* in a module from release 0.1, which has no sim_name */

    /* Set by the simulator */
    sim_index thread, block, block_size, grid_size;
    int (*barrier)(const void *site, int vote, int *voters); /* returns the number of votes for */
    sim_exchange (*exchange)(unsigned mask, unsigned long long value, int from_lane);
    void (*fail)(int code, const char *why);
} sim_module_state;

/* A module that checks its accesses has a variable of this type, called kiln_sim_check, for the simulator to set. */
typedef void (*sim_access_check)(const void *address);
