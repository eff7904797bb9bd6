/* The context's loaded kernels: found by a small key, and unloaded, least recently used first, when too many. */
#pragma once

#include "runtime/module.h"

/* One specialisation. */
typedef struct kiln__key {
    /* Fills the inputs of an entry. */
    kiln_status (*describe)(const struct kiln__key *key, kiln__entry *entry);
    kiln__hash hash;    /* of all that is compiled in */
    const void *origin; /* what `describe` works from. Not compared, and needed only during the call that brings it */
} kiln__key;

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
};

static inline const char *kiln__kernel_name(const kiln_kernel *kernel)
{
    return kiln__part_text(&kernel->module.entry, PART_NAME);
}

/* Memory, then a bundle, the disk or NVRTC. Of the threads that want one kernel, one loads it and the others wait. */
kiln_status kiln__acquire_kernel(kiln_context *ctx, const kiln__key *key, kiln_kernel **kernel);
void kiln__retain_kernel(kiln_kernel *kernel);
/* Gives up a reference from either of those. It takes NULL. */
void kiln__release_kernel(kiln_kernel *kernel);
/* Makes it `s->kernel`, to which the stream keeps a reference until it uses another. */
kiln_status kiln__use_kernel(kiln_stream *s, const kiln__key *key);
/* Loads them all, on as many threads as there are cores. The context must not be entered. */
kiln_status kiln__preload_kernels(kiln_context *ctx, int count, const kiln__key *keys);
void kiln__unload_kernels(kiln_context *ctx);
