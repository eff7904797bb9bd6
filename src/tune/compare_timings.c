#include "tune/compare_timings.h"

#include "runtime/context.h"

#include <stdlib.h>

enum { MEDIAN = KILN_TIMING_ROUNDS / 2, QUARTILE = KILN_TIMING_ROUNDS / 4, MOST_REPEATS = 128 };
static const double enough_us = 500; /* of one measurement, so that the timer's grain and the launch do not count */

/* Repeats of one candidate, in a graph, so that the host's speed does not count either. */
typedef struct {
    kiln_graph *graph;
    int repeats;
    double us[KILN_TIMING_ROUNDS];
} timing;

static kiln_status record(kiln_stream *s, const kiln__candidates *candidates, int candidate, timing *r)
{
    kiln_graph_destroy(r->graph);
    r->graph = NULL;
    KILN_TRY(kiln_graph_begin(s));
    kiln__failure failure = {0};
    for (int i = 0; i < r->repeats && failure.status == KILN_OK; i++)
        kiln__keep_failure(&failure, candidates->run(candidates->user, s, candidate));
    kiln__keep_failure(&failure, kiln_graph_end(s, &r->graph));
    KILN_TRY(kiln__raise(&failure));
    return kiln_graph_launch(s, r->graph); /* the first replay is slow */
}

static kiln_status measure(kiln_stream *s, kiln_timer *timer, timing *r, int round)
{
    double ms;
    KILN_TRY(kiln_timer_start(s, timer));
    KILN_TRY(kiln_graph_launch(s, r->graph));
    KILN_TRY(kiln_timer_stop(s, timer));
    KILN_TRY(kiln_timer_ms(timer, &ms));
    r->us[round] = 1e3 * ms / r->repeats;
    return KILN_OK;
}

static int ascending(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The timings take turns, so that a drifting clock slows them alike. */
static kiln_status time_by_turns(kiln_stream *s, kiln_timer *timer, const kiln__candidates *candidates, int count,
                                 const int *chosen, timing *timings)
{
    for (int i = 0; i < count; i++) KILN_TRY(record(s, candidates, chosen[i], &timings[i]));
    for (int round = 0; round < KILN_TIMING_ROUNDS; round++)
        for (int i = 0; i < count; i++) KILN_TRY(measure(s, timer, &timings[i], round));
    for (int i = 0; i < count; i++) qsort(timings[i].us, KILN_TIMING_ROUNDS, sizeof(double), ascending);
    return KILN_OK;
}

bool kiln__beats(const double challenger[KILN_TIMING_ROUNDS], const double standing[KILN_TIMING_ROUNDS])
{
    const int upper = KILN_TIMING_ROUNDS - 1 - QUARTILE;
    const double spread = challenger[upper] - challenger[QUARTILE] + standing[upper] - standing[QUARTILE];
    const double gain = standing[MEDIAN] - challenger[MEDIAN];
    return gain > spread && gain > 0.02 * standing[MEDIAN];
}

/* Every candidate gets the same number, so that the cost of starting a graph weighs on all alike. */
static kiln_status choose_repeats(kiln_stream *s, kiln_timer *timer, const kiln__candidates *candidates,
                                  timing timings[2])
{
    timing *r = timings;
    int first = 0;
    while (candidates->dropped[first]) first++;
    for (r->repeats = 1; r->repeats < MOST_REPEATS; r->repeats *= 2) {
        KILN_TRY(record(s, candidates, first, r));
        KILN_TRY(measure(s, timer, r, 0));
        if (r->repeats * r->us[0] >= enough_us) break;
    }
    timings[1].repeats = r->repeats;
    return KILN_OK;
}

static kiln_status decide(kiln_stream *s, kiln_timer *timer, const kiln__candidates *candidates, timing timings[2],
                          kiln__fastest *fastest)
{
    *fastest = (kiln__fastest){.winner = -1};
    KILN_TRY(choose_repeats(s, timer, candidates, timings));
    for (int i = 0; i < candidates->count; i++) {
        if (!candidates->dropped[i]) KILN_TRY(time_by_turns(s, timer, candidates, 1, &i, timings));
        if (!candidates->dropped[i] && (fastest->winner < 0 || timings[0].us[MEDIAN] < fastest->best_us))
            *fastest = (kiln__fastest){i, i == 0 ? timings[0].us[MEDIAN] : 0, timings[0].us[MEDIAN]};
        if (candidates->timed) candidates->timed(candidates->user);
    }
    if (fastest->winner == 0 || candidates->dropped[0]) return KILN_OK;

    /* The best of many is partly the luckiest, so it has to win again. */
    KILN_TRY(time_by_turns(s, timer, candidates, 2, (const int[]){0, fastest->winner}, timings));
    const bool wins = kiln__beats(timings[1].us, timings[0].us);
    *fastest = (kiln__fastest){wins ? fastest->winner : 0, timings[0].us[MEDIAN], timings[wins].us[MEDIAN]};
    return KILN_OK;
}

kiln_status kiln__compare_timings(kiln_stream *s, const kiln__candidates *candidates, kiln__fastest *fastest)
{
    kiln_timer *timer;
    timing timings[2] = {0};
    KILN_TRY(kiln_timer_create(s->context, &timer));
    const kiln_status status = decide(s, timer, candidates, timings, fastest);
    for (int i = 0; i < 2; i++) kiln_graph_destroy(timings[i].graph);
    kiln_timer_destroy(timer);
    return status;
}
