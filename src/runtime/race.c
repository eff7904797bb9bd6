#include "runtime/race.h"

#include "runtime/context.h"

#include <stdlib.h>

enum { MEDIAN = KILN_RACE_ROUNDS / 2, QUARTILE = KILN_RACE_ROUNDS / 4, MOST_REPEATS = 128 };
static const double enough_us = 500; /* of one measurement, so that the timer's grain and the launch do not count */

/* Repeats of one candidate, in a graph, so that the host's speed does not count either. */
typedef struct {
    kiln_graph *graph;
    int repeats;
    double us[KILN_RACE_ROUNDS];
} runner;

static kiln_status record(kiln_stream *s, const kiln__race *race, int candidate, runner *r)
{
    kiln_graph_destroy(r->graph);
    r->graph = NULL;
    KILN_TRY(kiln_graph_begin(s));
    kiln__failure failure = {0};
    for (int i = 0; i < r->repeats && failure.status == KILN_OK; i++)
        kiln__keep_failure(&failure, race->run(race->user, s, candidate));
    kiln__keep_failure(&failure, kiln_graph_end(s, &r->graph));
    KILN_TRY(kiln__raise(&failure));
    return kiln_graph_launch(s, r->graph); /* the first replay is slow */
}

static kiln_status measure(kiln_stream *s, kiln_timer *timer, runner *r, int round)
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

/* The runners take turns, so that a drifting clock slows them alike. */
static kiln_status run_heat(kiln_stream *s, kiln_timer *timer, const kiln__race *race, int count, const int *candidates,
                            runner *runners)
{
    for (int i = 0; i < count; i++) KILN_TRY(record(s, race, candidates[i], &runners[i]));
    for (int round = 0; round < KILN_RACE_ROUNDS; round++)
        for (int i = 0; i < count; i++) KILN_TRY(measure(s, timer, &runners[i], round));
    for (int i = 0; i < count; i++) qsort(runners[i].us, KILN_RACE_ROUNDS, sizeof(double), ascending);
    return KILN_OK;
}

bool kiln__beats(const double challenger[KILN_RACE_ROUNDS], const double standing[KILN_RACE_ROUNDS])
{
    const int upper = KILN_RACE_ROUNDS - 1 - QUARTILE;
    const double spread = challenger[upper] - challenger[QUARTILE] + standing[upper] - standing[QUARTILE];
    const double gain = standing[MEDIAN] - challenger[MEDIAN];
    return gain > spread && gain > 0.02 * standing[MEDIAN];
}

/* Every candidate gets the same number, so that the cost of starting a graph weighs on all alike. */
static kiln_status choose_repeats(kiln_stream *s, kiln_timer *timer, const kiln__race *race, runner runners[2])
{
    runner *r = runners;
    int first = 0;
    while (race->dropped[first]) first++;
    for (r->repeats = 1; r->repeats < MOST_REPEATS; r->repeats *= 2) {
        KILN_TRY(record(s, race, first, r));
        KILN_TRY(measure(s, timer, r, 0));
        if (r->repeats * r->us[0] >= enough_us) break;
    }
    runners[1].repeats = r->repeats;
    return KILN_OK;
}

static kiln_status decide(kiln_stream *s, kiln_timer *timer, const kiln__race *race, runner runners[2],
                          kiln__verdict *verdict)
{
    *verdict = (kiln__verdict){.winner = -1};
    KILN_TRY(choose_repeats(s, timer, race, runners));
    for (int i = 0; i < race->count; i++) {
        if (!race->dropped[i]) KILN_TRY(run_heat(s, timer, race, 1, &i, runners));
        if (!race->dropped[i] && (verdict->winner < 0 || runners[0].us[MEDIAN] < verdict->best_us))
            *verdict = (kiln__verdict){i, i == 0 ? runners[0].us[MEDIAN] : 0, runners[0].us[MEDIAN]};
        if (race->timed) race->timed(race->user);
    }
    if (verdict->winner == 0 || race->dropped[0]) return KILN_OK;

    /* The best of many is partly the luckiest, so it has to win again. */
    KILN_TRY(run_heat(s, timer, race, 2, (const int[]){0, verdict->winner}, runners));
    const bool wins = kiln__beats(runners[1].us, runners[0].us);
    *verdict = (kiln__verdict){wins ? verdict->winner : 0, runners[0].us[MEDIAN], runners[wins].us[MEDIAN]};
    return KILN_OK;
}

kiln_status kiln__run_race(kiln_stream *s, const kiln__race *race, kiln__verdict *verdict)
{
    kiln_timer *timer;
    runner runners[2] = {0};
    KILN_TRY(kiln_timer_create(s->context, &timer));
    const kiln_status status = decide(s, timer, race, runners, verdict);
    for (int i = 0; i < 2; i++) kiln_graph_destroy(runners[i].graph);
    kiln_timer_destroy(timer);
    return status;
}
