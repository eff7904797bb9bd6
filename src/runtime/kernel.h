/* The context's loaded kernels: found by a small key, and unloaded, least recently used first, when too many. */
#pragma once

#include "runtime/module.h"

/* One specialisation. */
typedef struct kiln__key {
    /* Fills the inputs of an entry. */
    kiln_status (*describe)(const struct kiln__key *key, kiln__entry *entry);
    kiln__hash hash;    /* of all that is compiled in */
    const void *origin; /* what `describe` works from. Not compared, and needed only during the call that brings it */
    bool is_module;     /* a kiln_module's code: no other key has its hash, and it is unloaded once nothing holds it */
    bool is_fused;      /* other kernels can do its work, so a program may go on after it fails to compile */
} kiln__key;

/* A kernel or a variable of a kiln_module. */
typedef struct kiln__member kiln__member;

struct kiln_kernel {
    kiln__key key;
    kiln_context *context;

    /* Under the context's lock */
    kiln_kernel *next;
    int references; /* from streams, graphs and handles; it stays loaded while there are any */
    uint64_t last_used;
    bool loading, ready;
    char *refusal;  /* why it could be neither compiled nor found, */
    int refused_at; /* when the bundles held this many kernels */

    kiln__module module; /* fixed once it is ready */

    kiln_kernel *owner;    /* of a module's kernel: the module's code, which takes its references */
    kiln__member *members; /* of that code */
    int member_count;
};

struct kiln__member {
    kiln_kernel kernel; /* it has the name; and no function, if this is a variable */
    CUdeviceptr address;
    size_t bytes;
};

/* The one that has the kernel's source, PTX and file in the cache. */
static inline const kiln__module *kiln__code_of(const kiln_kernel *kernel)
{
    return kernel->owner ? &kernel->owner->module : &kernel->module;
}

static inline const char *kiln__kernel_name(const kiln_kernel *kernel)
{
    return kiln__part_text(&kernel->module.entry, PART_NAME);
}

typedef enum { KERNEL_UNKNOWN, KERNEL_READY, KERNEL_REFUSED } kiln__readiness;
kiln__readiness kiln__readiness_of(kiln_context *ctx, const kiln__key *key);
/* Memory, then a bundle, the disk or NVRTC. Of the threads that want one kernel, one loads it and the others wait. */
kiln_status kiln__acquire_kernel(kiln_context *ctx, const kiln__key *key, kiln_kernel **kernel);
void kiln__retain_kernel(kiln_kernel *kernel);
/* Gives up a reference from either of those. It takes NULL. */
void kiln__release_kernel(kiln_kernel *kernel);
/* Makes it `s->kernel`, to which the stream keeps a reference until it uses another. */
kiln_status kiln__use_kernel(kiln_stream *s, const kiln__key *key);
/* The same for one that the caller holds. */
void kiln__use_held_kernel(kiln_stream *s, kiln_kernel *kernel);
/* Unloads the modules that nothing holds, unless a stream is being captured. */
void kiln__unload_abandoned(kiln_context *ctx);
/* Loads them all, on as many threads as there are cores. The context must not be entered. */
kiln_status kiln__preload_kernels(kiln_context *ctx, int count, const kiln__key *keys);
void kiln__unload_kernels(kiln_context *ctx);
