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
} kiln__race;

typedef struct {
    int winner;                 /* the default, unless it was dropped or beaten by more than the noise */
    double default_us, best_us; /* the first is 0 if the default was dropped */
} kiln__verdict;

/* At least one candidate must be left. */
kiln_status kiln__run_race(kiln_stream *s, const kiln__race *race, kiln__verdict *verdict);

/* Whether a challenger's times beat the default's by more than their spread, and by 2%. Both are sorted. */
enum { KILN_RACE_ROUNDS = 9 };
bool kiln__beats(const double challenger[KILN_RACE_ROUNDS], const double standing[KILN_RACE_ROUNDS]);
