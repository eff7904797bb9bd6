/* How reductions and GEMV share out their sums. kernels_src/sum_split.cuh explains the terms. */
#pragma once

#include "args.h"
#include "runtime/launch.h"

typedef struct {
    int block, lanes, depth, splits; /* all but the last are powers of two */
    int64_t slots, steps;
    int early_steps;      /* that a thread prefetches while the previous kernel is running */
    bool prefetches_half; /* of a wave's blocks, because each prefetches much */
    int waves;            /* the most, if a block has work to do before its first tile; or 0 */
    int part_bytes;       /* of one slot's partial results, at most */
} kiln__sum_split;

/* As many as the scratch memory has room for, given all else; perhaps 0. */
int64_t kiln__most_splits(const kiln__sum_split *split);
/* Given all else, adds splits until the GPU has `fill` threads for each SM, as long as each keeps `least_steps`. */
void kiln__choose_splits(const kiln__device *device, kiln__sum_split *split, int fill, int least_steps);
/* The most steps that one thread takes. */
int64_t kiln__steps_each(const kiln__sum_split *split);
/* Has each thread prefetch `early_bytes`, at `step_bytes` a step; or all of its share, if `bytes` of work are brief. */
void kiln__plan_prefetch(const kiln__device *device, kiln__sum_split *split, int64_t bytes, int step_bytes,
                         int early_bytes);
/* Whether such work is over too soon to reach the memory's limit. */
bool kiln__is_brief(const kiln__device *device, int64_t bytes);
/* Fills `*args`, which is among the arguments, gets scratch memory if the sums are split, and launches with at least
 * `shared_bytes`. */
kiln_status kiln__launch_sums(kiln_stream *s, const kiln__sum_split *split, int width, int shared_bytes,
                              kiln__sum_split_args *args, void **arguments);
