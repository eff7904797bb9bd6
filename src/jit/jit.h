/* Gets a compiled kernel from a bundle, the disk cache or NVRTC. It needs no GPU, and is safe to share. */
#pragma once

#include "base/log.h"
#include "jit/bundle.h"
#include "jit/cache.h"
#include "jit/compile.h"

#include <pthread.h>

typedef struct {
    int driver_version; /* 0 for none */
    kiln__logger logger;
    kiln__cache cache;
    kiln__cache record; /* if it has a folder, that gets a copy of every kernel used */
    kiln__nvrtc_file file;
    kiln__failure missing;  /* why there is no `file`; it matters only once a kernel is needed */
    char toolkit[PATH_MAX]; /* its include folder, or "" */
    kiln__hash surroundings;

    pthread_mutex_t lock; /* guards the rest */
    bool loaded;
    kiln__nvrtc nvrtc;
    kiln__bundle bundle; /* all that were loaded, as one */
    kiln_stats stats;
} kiln__jit;

/* From the options and the environment. With `simulated`, the simulator's library stands in for NVRTC.
 * `capability` is that of the oldest GPU to compile for, or 0 if that is not known; it picks among NVRTCs. */
kiln_status kiln__jit_create(const kiln_options *options, bool simulated, int driver_version, int capability,
                             kiln__jit **jit);
void kiln__jit_destroy(kiln__jit *jit);
/* Makes `jit->nvrtc` usable. */
kiln_status kiln__jit_load_nvrtc(kiln__jit *jit);
kiln_status kiln__jit_add_bundle(kiln__jit *jit, kiln__span file, const char *name);
kiln_status kiln__jit_read_bundle(kiln__jit *jit, const char *path);
/* How many kernels the bundles hold. */
int kiln__jit_bundled(kiln__jit *jit);
/* Fills the entry's outputs from its inputs. `path` becomes its file in the cache, or "". */
kiln_status kiln__jit_get(kiln__jit *jit, int capability, kiln__entry *entry, char path[PATH_MAX]);
