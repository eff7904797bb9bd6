/* Times candidates against each other. It uses the public calls, so the context must not be entered. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

typedef struct {
    int count; /* candidate 0 is the default */
    bool *dropped;
    kiln_status (*run)(void *user, kiln_stream *s, int candidate); /* queues its work once */
    void (*timed)(void *user);                                     /* after each candidate; may be NULL */
    void *user;
} kiln__candidates;

typedef struct {
    int winner;                 /* the default, unless it was dropped or beaten by more than the noise */
    double default_us, best_us; /* the first is 0 if the default was dropped */
} kiln__fastest;

/* At least one candidate must be left. */
kiln_status kiln__compare_timings(kiln_stream *s, const kiln__candidates *candidates, kiln__fastest *fastest);

/* Whether a challenger's times beat the default's by more than their spread, and by 2%. Both are sorted. */
enum { KILN_TIMING_ROUNDS = 9 };
bool kiln__beats(const double challenger[KILN_TIMING_ROUNDS], const double standing[KILN_TIMING_ROUNDS]);
