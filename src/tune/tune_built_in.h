/* Tunes the built-in operations: for each kind and size, an f32 example is timed with every choice of settings. */
#pragma once

#include "runtime/context.h"
#include "tune/compare_timings.h"

enum { KILN_TUNED_KINDS = 5 };

/* Its name in the tuning file, without KILN_BUILT_IN_PREFIX. */
const char *kiln__tuned_kind_name(int kind);

typedef struct {
    void (*progress)(int done, int total);
    /* `settings` are all 0 if the default stays. */
    void (*result)(int kind, int64_t bytes, const kiln__fastest *fastest, kiln__plan_settings settings);
} kiln__tuning_report;

/* Tunes kind k if bit k of `kinds` is set, for work of up to `most_bytes`, and stores the winners. */
kiln_status kiln__tune_built_in(kiln_context *ctx, unsigned kinds, int64_t most_bytes,
                                const kiln__tuning_report *report);
