/* How reductions and GEMV share out their sums (kernels_src/team.cuh). */
#pragma once

#include "ops/params.h"
#include "ops/site.h"

typedef struct {
    int block, lanes, depth, splits; /* all but the last are powers of two */
    int64_t slots, steps;
    int early_steps; /* that a thread prefetches while the previous kernel is running */
    int part_bytes; /* of one slot's partial results, at most */
} kiln__team;

/* Given the block, the lanes, the least depth and the work, deepens and then splits the team until the GPU has `fill`
 * threads for each SM, as long as each thread keeps `least_steps`. */
void kiln__grow_team(const kiln__device *device, kiln__team *team, int fill, int least_steps);
int64_t kiln__team_tiles(const kiln__team *team);
/* Fills the parameter, getting scratch memory if the team is split, and launches. */
kiln_status kiln__launch_team(kiln_stream *s, const kiln__team *team, int width, kiln__team_param *param, void **arguments);
