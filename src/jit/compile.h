/* Source to PTX and cubin, by NVRTC. */
#pragma once

#include "cuda/nvrtc.h"
#include "jit/entry.h"

/* A built-in kernel whose source names this macro, and does not compile, is tried again with it defined. The entry's
 * inputs stay as they are, so caches and bundles keep the outcome. */
#define KILN_FALLBACK "KILN_USE_FALLBACK"

typedef struct {
    int arch;   /* 0 if this NVRTC cannot serve the GPU */
    bool cubin; /* or else only PTX, for the driver to compile */
} kiln__target;

/* The best that a compiler with these ascending architectures can do for a GPU of this capability. */
kiln__target kiln__choose_target(const int *archs, int count, int capability);
/* Of what every compile gets besides its entry, for the cache's key: options, the standard headers and the toolkit's.
 * `toolkit` is its include folder, or "". */
kiln__hash kiln__hash_surroundings(const char *toolkit);
/* Fills the entry's outputs from its inputs. Any thread may call this, whatever its stack. */
kiln_status kiln__compile(const kiln__nvrtc *nvrtc, const char *toolkit, int capability, kiln__entry *entry);
