#include "ops/team.h"

#include "base/integers.h"
#include "runtime/scratch.h"

enum { LONG_STEPS = 32, FULL_PERCENT = 85 };

int64_t kiln__team_tiles(const kiln__team *team)
{
    return ceil_div(team->slots, team->block / team->depth);
}

void kiln__split_team(const kiln__device *device, kiln__team *team, int fill, int least_steps)
{
    const int64_t tiles = kiln__team_tiles(team);
    const int64_t mail_bytes = tiles * (team->block / team->depth) * 2 * team->part_bytes; /* for each split */
    const int64_t room = tiles > KILN_SCRATCH_TICKETS ? 1 : min64(KILN_SCRATCH_MAIL_BYTES / mail_bytes, UINT16_MAX);
    const int64_t wave = (int64_t)fill * device->sm_count / team->block, share = ceil_div(team->steps, team->depth);
    int64_t splits = min64(wave / tiles, ceil_div(share, least_steps));
    if (2 * splits * tiles / 3 < device->sm_count)
        splits = min64(splits, device->sm_count / tiles); /* else a few SMs get two blocks */
    if (splits > team->depth && splits <= team->depth + team->depth / 4)
        splits = team->depth; /* so that each member gathers one part: gemv-n-wide */

    /* Long blocks that fill a wave badly are cut to fill a few. */
    for (int waves = 1; waves < 4 && share >= LONG_STEPS * ((waves + 1) * wave / tiles) &&
                        100 * splits * tiles < wave * waves * FULL_PERCENT;
         waves++)
        splits = (waves + 1) * wave / tiles;
    team->splits = (int)max64(1, min64(splits, room));
}

int64_t kiln__steps_each(const kiln__team *team)
{
    return ceil_div(team->steps, (int64_t)team->depth * team->splits);
}

bool kiln__is_brief(const kiln__device *device, int64_t bytes)
{
    return 8 * bytes <= device->l2_bytes; /* gemv-n-1024 is, and sum-medium is not */
}

void kiln__plan_prefetch(const kiln__device *device, kiln__team *team, int64_t bytes, int step_bytes, int early_bytes)
{
    team->early_steps =
        (int)min64(kiln__steps_each(team), kiln__is_brief(device, bytes) ? 64 : ceil_div(early_bytes, step_bytes));
}

kiln_status kiln__launch_team(kiln_stream *s, const kiln__team *team, int width, kiln__team_param *param,
                              void **arguments)
{
    const int64_t wave = kiln__wave(s->kernel, team->block, 0);
    const unsigned blocks = kiln__bounded_grid(kiln__team_tiles(team) * team->splits, wave, s->options.waves);
    const unsigned splits = (unsigned)min64(team->splits, blocks);
    *param = (kiln__team_param){.tiles = kiln__team_tiles(team),
                                .lane_bits = ceil_log2(team->lanes),
                                .depth_bits = ceil_log2(team->depth),
                                .splits = (int)splits,
                                .early_tiles = (int)ceil_div(wave, splits),
                                .early_steps = team->early_steps};
    if (team->splits > 1 && !s->options.dry_run) {
        kiln__scratch scratch;
        KILN_TRY(kiln__get_scratch(s, &scratch));
        param->tickets = scratch.tickets;
        param->mail = scratch.mail;
    }
    const bool shares = team->depth > 1 && team->lanes * team->depth > KILN_WARP;

    const kiln__launch_shape shape = {{blocks / splits, splits, 1},
                                      {(unsigned)team->block, 1, 1},
                                      shares ? (unsigned)(team->block * team->part_bytes) : 0,
                                      width};
    return kiln__launch(s, &shape, arguments);
}
