/* What keeps calls apart. Each function returns NULL, or the reason as the log gives it. */
#pragma once

#include "fuse/fusion.h"
#include "runtime/device.h"

#define KILN_TOO_LARGE "the kernel would have too many steps or operands"

/* Whether their expressions can stand in one source. */
const char *kiln__why_texts_clash(const kiln__fusion *a, const kiln__fusion *b);
/* Whether one family can run the operations of both. */
const char *kiln__why_works_clash(const kiln__fusion *a, const kiln__fusion *b);
/* For layouts with the same axes. `*crosses` is set if they need a row's values to be shared by all its threads. */
const char *kiln__why_accesses_clash(const kiln__fusion *earlier, const kiln__fusion *next, bool *crosses);
/* Whether one thread can do its reductions by itself. */
const char *kiln__why_not_short(const kiln__fusion *fusion);
/* Whether a kernel can do all its work, and sooner than several. */
const char *kiln__why_unsuitable(const kiln__fusion *merged, const kiln__device *device);
