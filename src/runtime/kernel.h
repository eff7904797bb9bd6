/* The context's loaded kernels: found by a small key, and unloaded, least recently used first, when too many. */
#pragma once

#include "runtime/context.h"

enum { KILN_KEY_BYTES = 40, KILN_WARP = 32, KILN_MAX_BLOCK = 1024 };

/* One specialisation. */
typedef struct kiln__key {
    /* Fills the inputs of an entry. */
    kiln_status (*describe)(const struct kiln__key *key, kiln__entry *entry);
    uint8_t params[KILN_KEY_BYTES]; /* a struct of the template's own, padded with zeros */
    kiln__hash hash;                /* stands for `detail` */
    const void *detail;             /* the user's text. Not compared, and needed only during the call that brings it */
} kiln__key;

struct kiln_kernel {
    kiln__key key;
    kiln_context *context;

    /* Under the context's lock */
    kiln_kernel *next;
    int holders; /* streams, graphs and handles; it stays loaded while there are any */
    uint64_t used;
    bool loading, ready;
    char *refusal;  /* why it could be neither compiled nor found, */
    int refused_at; /* when the bundles held this many kernels */

    /* Fixed once it is ready */
    kiln__entry entry; /* the name, and all the text of the user's own kernel */
    char *cache_file;
    CUmodule module;
    CUfunction function;
    bool waits; /* compiled with the wait that makes a dependent launch safe */
    int registers, local_bytes, shared_bytes, max_block;
    kiln__text argument_bytes; /* a size_t for each parameter of the user's own kernel, if the driver can tell */
    uint8_t blocks_per_sm[KILN_MAX_BLOCK / KILN_WARP + 1]; /* by the warps in a block, with no dynamic shared memory */
};

static inline const char *kiln__kernel_name(const kiln_kernel *kernel)
{
    return kiln__part_text(&kernel->entry, PART_NAME);
}

/* Memory, then a bundle, the disk or NVRTC. Of the threads that want one kernel, one loads it and the others wait. */
kiln_status kiln__acquire_kernel(kiln_context *ctx, const kiln__key *key, kiln_kernel **kernel);
/* Adds `change` to the kernel's holders. It takes NULL. */
void kiln__hold_kernel(kiln_kernel *kernel, int change);
/* Makes it `s->kernel`, which the stream holds until it uses another. */
kiln_status kiln__use_kernel(kiln_stream *s, const kiln__key *key);
/* Loads them all, on as many threads as there are cores. The context must not be entered. */
kiln_status kiln__preload_kernels(kiln_context *ctx, int count, const kiln__key *keys);
void kiln__unload_kernels(kiln_context *ctx);
