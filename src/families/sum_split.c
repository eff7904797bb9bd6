#include "families/sum_split.h"

#include "base/integers.h"
#include "runtime/scratch.h"

enum { LONG_STEPS = 32, FULL_PERCENT = 85 };

static int64_t tiles_of(const kiln__sum_split *split)
{
    return ceil_div(split->slots, split->block / split->depth);
}

int64_t kiln__most_splits(const kiln__sum_split *split)
{
    const int64_t tiles = tiles_of(split);
    const int64_t partial_bytes = tiles * (split->block / split->depth) * 2 * split->part_bytes; /* for each split */
    return tiles > KILN_SCRATCH_TICKETS ? 1 : min64(KILN_SCRATCH_PARTIAL_BYTES / partial_bytes, UINT16_MAX);
}

void kiln__choose_splits(const kiln__device *device, kiln__sum_split *split, int fill, int least_steps)
{
    const int64_t tiles = tiles_of(split);
    const int64_t wave = (int64_t)fill * device->sm_count / split->block, share = ceil_div(split->steps, split->depth);
    int64_t splits = min64(wave / tiles, ceil_div(share, least_steps));
    if (2 * splits * tiles / 3 < device->sm_count)
        splits = min64(splits, device->sm_count / tiles); /* else a few SMs get two blocks */
    if (splits > split->depth && splits <= split->depth + split->depth / 4)
        splits = split->depth; /* so that each member gathers one part (bench: gemv-n-wide) */

    /* Long blocks that fill a wave badly are cut to fill a few. */
    for (int waves = 1; waves < 4 && share >= LONG_STEPS * ((waves + 1) * wave / tiles) &&
                        100 * splits * tiles < wave * waves * FULL_PERCENT;
         waves++)
        splits = (waves + 1) * wave / tiles;
    split->splits = (int)max64(1, min64(splits, kiln__most_splits(split)));
}

int64_t kiln__steps_each(const kiln__sum_split *split)
{
    return ceil_div(split->steps, (int64_t)split->depth * split->splits);
}

bool kiln__is_brief(const kiln__device *device, int64_t bytes)
{
    return 8 * bytes <= device->l2_bytes; /* in the benchmark, gemv-n-1024 is and sum-medium is not */
}

void kiln__plan_prefetch(const kiln__device *device, kiln__sum_split *split, int64_t bytes, int step_bytes,
                         int early_bytes)
{
    split->early_steps =
        (int)min64(kiln__steps_each(split), kiln__is_brief(device, bytes) ? 64 : ceil_div(early_bytes, step_bytes));
}

kiln_status kiln__launch_sums(kiln_stream *s, const kiln__sum_split *split, int width, int shared_bytes,
                              kiln__sum_split_args *args, void **arguments)
{
    const int64_t wave = kiln__wave(s->kernel, split->block, (size_t)shared_bytes);
    const unsigned blocks =
        kiln__bounded_grid(tiles_of(split) * split->splits, wave, s->options.waves ? s->options.waves : split->waves);
    const unsigned splits = (unsigned)min64(split->splits, blocks);
    *args = (kiln__sum_split_args){.tiles = tiles_of(split),
                                   .lane_bits = ceil_log2(split->lanes),
                                   .depth_bits = ceil_log2(split->depth),
                                   .splits = (int)splits,
                                   .early_tiles = (int)ceil_div(split->prefetches_half ? wave / 2 : wave, splits),
                                   .early_steps = split->early_steps};
    if (split->splits > 1 && !s->options.dry_run) {
        kiln__scratch scratch;
        KILN_TRY(kiln__get_scratch(s, &scratch));
        args->tickets = (unsigned *)(uintptr_t)scratch.tickets;
        args->partials = (unsigned long long *)(uintptr_t)scratch.partials;
    }
    const bool shares = split->depth > 1 && split->lanes * split->depth > KILN_WARP;

    const kiln__launch_shape shape = {{blocks / splits, splits, 1},
                                      {(unsigned)split->block, 1, 1},
                                      (unsigned)max64(shared_bytes, shares ? split->block * split->part_bytes : 0),
                                      width};
    return kiln__launch(s, &shape, arguments);
}
