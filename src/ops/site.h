/* What a plan may depend on besides its problem, and the way from a plan to its kernel. */
#pragma once

#include "runtime/launch.h"

typedef struct {
    const kiln__device *device;
    int width, block;  /* the caller's overrides, or 0 */
    kiln__knobs knobs; /* the tuner's choices; `block` wins over theirs */
    bool general;      /* plan for the kernel that takes any size and alignment */
} kiln__site;

kiln__site kiln__site_of(const kiln_stream *s, kiln__tunable tunable, int64_t bytes);

/* A stream with `planned` set only notes the key there, and then this is false; so it is after a failure. */
bool kiln__get_ready(kiln_stream *s, const kiln__key *key, kiln_status *status);

/* Whether a call that gave `status` should be made again for its general kernel, which a bundle may hold. */
bool kiln__falls_back(kiln_stream *s, kiln_status status);

/* The body of a built-in operation. */
#define KILN_BUILT_IN(s, work) \
    KILN_OPERATION(s, ((s)->general = false, kiln__falls_back(s, (work)) ? (work) : (s)->outcome))
