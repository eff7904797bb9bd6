/* How reductions and GEMV share out their sums (kernels_src/team.cuh). */
#pragma once

#include "ops/params.h"
#include "ops/site.h"

typedef struct {
    int block, lanes, depth, splits; /* all but the last are powers of two */
    int64_t slots, steps;
    int early_steps; /* that a thread prefetches while the previous kernel is running */
    int part_bytes;  /* of one slot's partial results, at most */
} kiln__team;

/* Given all else, splits the team until the GPU has `fill` threads for each SM, as long as each keeps `least_steps`. */
void kiln__split_team(const kiln__device *device, kiln__team *team, int fill, int least_steps);
/* The most steps that one thread takes. */
int64_t kiln__steps_each(const kiln__team *team);
/* Has each thread prefetch `early_bytes`, at `step_bytes` a step; or all of its share, if `bytes` of work are brief. */
void kiln__plan_prefetch(const kiln__device *device, kiln__team *team, int64_t bytes, int step_bytes, int early_bytes);
/* Whether such work is over too soon to reach the memory's limit. */
bool kiln__is_brief(const kiln__device *device, int64_t bytes);
int64_t kiln__team_tiles(const kiln__team *team);
/* Fills the parameter, getting scratch memory if the team is split, and launches. */
kiln_status kiln__launch_team(kiln_stream *s, const kiln__team *team, int width, kiln__team_param *param,
                              void **arguments);
