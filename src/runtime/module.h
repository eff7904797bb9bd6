/* One compiled kernel in the driver's hands, and its facts. */
#pragma once

#include "base/list.h"
#include "runtime/context.h"

enum { KILN_CLUSTER_ARCH = 90 };

typedef struct {
    kiln__entry entry; /* once loaded: the name, and for a user's kernel all the text */
    char *cache_file;
    CUmodule cuda;
    CUfunction function;
    bool waits;                     /* compiled with the wait that makes a dependent launch safe */
    bool has_wait, may_start_early; /* of a user's: its PTX has that wait; its target has dependent launches */
    int cluster[3];                 /* of a user's: its __cluster_dims__, or zeros */
    int registers, local_bytes, shared_bytes, max_block;
    KILN_LIST_OF(size_t) argument_bytes; /* of each parameter of a user's kernel, if the driver can tell */
    uint8_t blocks_per_sm[KILN_MAX_BLOCK / KILN_WARP + 1]; /* by the warps in a block, with no dynamic shared memory */
} kiln__module;

/* Finds or compiles the kernel that the inputs of `module->entry` describe, and fills in the rest. */
kiln_status kiln__load_module(const kiln_context *ctx, kiln__module *module);
/* The first half of that, which leaves `function` and its facts unset. */
kiln_status kiln__load_code(const kiln_context *ctx, kiln__module *module);
/* Fills in the facts of `member->function`, the user's kernel `symbol` in the code of `whole`. The two may be one. */
kiln_status kiln__prepare_user_function(const kiln_context *ctx, const kiln__module *whole, const char *symbol,
                                        kiln__module *member);
/* Leaves it zeroed. It takes one that failed to load. */
void kiln__unload_module(const kiln_context *ctx, kiln__module *module);
