#include "ops/team.h"

#include "base/integers.h"
#include "runtime/memory.h"

int64_t kiln__team_tiles(const kiln__team *team)
{
    return ceil_div(team->slots, team->block / team->depth);
}

void kiln__grow_team(const kiln__device *device, kiln__team *team, int fill, int least_steps)
{
    const int64_t threads = (int64_t)fill * device->sm_count, most_sharing = ceil_div(team->steps, least_steps);
    const int64_t sharing = max64(team->depth, min64(ceil_pow2(most_sharing), floor_pow2(threads / team->slots)));
    team->depth = (int)min64(sharing, team->block / team->lanes);

    const int64_t tiles = kiln__team_tiles(team), tile_bytes = (int64_t)team->block / team->depth * team->part_bytes;
    const int64_t most = tiles > KILN_SCRATCH_COUNTERS ? 1 : KILN_SCRATCH_SPACE_BYTES / (tiles * tile_bytes);
    const int64_t wanted = min64(threads / team->block / tiles, most_sharing / team->depth);
    team->splits = (int)max64(1, min64(min64(wanted, most), UINT16_MAX));
}

kiln_status kiln__launch_team(kiln_stream *s, const kiln__team *team,  int width, kiln__team_param *param,
                              void **arguments)
{
    const int64_t wave = ceil_div(kiln__wave(s->kernel, team->block, 0), team->splits);
    *param = (kiln__team_param){.tiles = kiln__team_tiles(team),
                                .lane_bits = ceil_log2(team->lanes),
                                .depth_bits = ceil_log2(team->depth),
                                .splits = team->splits,
                                .early_tiles = (int)wave,
 .early_steps = team->early_steps};
    if (team->splits > 1 && !s->options.dry_run) {
        CUdeviceptr tickets, partials;
        KILN_TRY(kiln__scratch(s, &tickets, &partials));
        param->tickets = tickets;
        param->partials = partials;
    }
    const bool shares = team->lanes * team->depth > max64(team->lanes, KILN_WARP);
    
    const kiln__launch_shape shape = {{kiln__bounded_grid(param->tiles, wave, s->options.waves), (unsigned)team->splits, 1},
                                      {(unsigned)team->block, 1, 1},
                                      shares ? (unsigned)(team->block * team->part_bytes) : 0, width};
    return kiln__launch(s, &shape, arguments);
}
