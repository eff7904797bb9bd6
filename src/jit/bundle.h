/* A bundle: compiled kernels for several architectures in one file (docs/cache.md). */
#pragma once

#include "jit/entry.h"

/* Start it zeroed. */
typedef struct {
    kiln__entry *entries;
    int count;
} kiln__bundle;

/* Adds all the kernels of a file, or none. `name` is the file's, for the message. */
kiln_status kiln__bundle_decode(kiln__bundle *bundle, kiln__span file, const char *name);
kiln_status kiln__bundle_read(kiln__bundle *bundle, const char *path);
void kiln__bundle_encode(const kiln__bundle *bundle, kiln__text *file);
/* Takes over the entry's parts, and leaves it zeroed. */
kiln_status kiln__bundle_add(kiln__bundle *bundle, kiln__entry *entry);
void kiln__bundle_free(kiln__bundle *bundle);

typedef struct {
    const kiln__entry *entry; /* NULL if the bundle has nothing for this kernel that this GPU can run */
    bool current;             /* it was compiled from the very source that is wanted */
    bool same_headers;        /* the user's, at least. If not, some that it had are missing here */
    bool native;              /* it has a cubin for this GPU, and not just PTX */
    const char *obstacle;     /* with no entry: why one for this kernel will not do, or NULL */
} kiln__match;

/* The best entry for `wanted`: with its recipe if it is a user's kernel, and else with its name. A `driver_version` of
 * 0 runs anything. */
kiln__match kiln__bundle_find(const kiln__bundle *bundle, const kiln__entry *wanted, int capability,
                              int driver_version);
