/* Chooses the kernel and the team for a product. */
#include "base/integers.h"
#include "ops/gemv.h"
#include "ops/pass.h"

enum {
    LARGE_BATCH = 1024,
    SMALL_SIDE = 128,
    FILL = 1024, /* the threads that an SM holds, at 64 registers each */
    SPLIT_BLOCK = 512,
};

/* What the choices below go by, besides the plan so far. */
typedef struct {
    const kiln__device *device;
    int64_t packs, matrices;
    int piece_bytes; /* of one load */
    bool wide, brief;
} work;

bool kiln__rows_are_inner(const kiln__gemv_problem *p)
{
    return p->cols <= 1 || (p->rows > 1 && abs64(p->row_stride) <= abs64(p->col_stride));
}

int64_t kiln__gemv_bytes(const kiln__gemv_problem *p)
{
    const kiln__operand *a = &p->batch.operand[GEMV_A];
    int64_t count = p->rows * p->cols;
    for (int k = 0; k < p->batch.rank; k++) count *= a->view.stride[k] ? p->batch.extent[k] : 1;
    return min64(count, INT64_C(1) << 50) * kiln__dtype_bytes(a->dtype);
}

/* Whether every matrix of the batch starts on a multiple of `width` elements, or of 16 bytes. */
static bool starts_aligned(const kiln__layout *batch, int operand, int width)
{
    const kiln__operand *of = &batch->operand[operand];
    const int bytes = kiln__dtype_bytes(of->dtype);
    uint64_t offsets = of->view.data;
    for (int k = 0; k < batch->rank; k++) offsets |= batch->extent[k] > 1 ? (uint64_t)(of->view.stride[k] * bytes) : 0;
    return offsets % (uint64_t)min64((int64_t)width * bytes, KILN_ACCESS_BYTES) == 0;
}

static void choose_packs(const kiln__site *site, const kiln__gemv_problem *p, kiln__gemv_params *params)
{
    const int width =
        (int)min64(KILN_ACCESS_BYTES / kiln__dtype_bytes(params->a), site->width ? site->width : INT8_MAX);
    const bool down = kiln__rows_are_inner(p);
    const int64_t length = down ? p->rows : p->cols, lines = down ? p->cols : p->rows;
    const int64_t stride = down ? p->row_stride : p->col_stride, pitch = down ? p->col_stride : p->row_stride;
    const bool wide = stride == 1 && length % width == 0 && (lines <= 1 || pitch % width == 0) &&
                      starts_aligned(&p->batch, GEMV_A, width);
    params->across = (uint8_t)(wide && down ? width : 1);
    params->along = (uint8_t)(wide && !down ? width : 1);
    params->wide_x = params->along > 1 && p->x_stride == 1 && starts_aligned(&p->batch, GEMV_X, width);
}

/* Neighbouring rows are neighbours in memory, so lanes take them, and the rest of the block takes other columns. */
static void shape_for_columns(const work *w, kiln__gemv_params *params, kiln__team *team)
{
    const int64_t threads = (int64_t)FILL * w->device->sm_count;
    if (!w->wide && !w->brief && w->matrices == 1 && w->packs > 1024)
        params->rows = (uint8_t)min64(4, KILN_ACCESS_BYTES / w->piece_bytes); /* gemv-n-odd */
    const int64_t slots = ceil_div(w->packs, params->rows), most_lanes = min64(KILN_WARP, ceil_pow2(slots));
    const int64_t least_lanes = min64(most_lanes, w->wide ? 8 : w->brief ? 16 : 32), steps_each = w->wide ? 8 : 16;

    int64_t depth = ceil_pow2(ceil_div(team->steps, steps_each));
    if (w->brief) depth = max64(depth, min64(32, ceil_pow2(ceil_div(team->steps, steps_each / 2)))); /* gemv-n-128 */
    if (slots * w->matrices >= threads / 2) depth = min64(depth, w->wide ? 4 : 2); /* gemv-n-tall, batch-128 */

    if (depth * least_lanes <=
        (w->brief ? KILN_MAX_BLOCK : SPLIT_BLOCK)) { /* one block has threads enough: gemv-n-1024 */
        team->depth = (int)depth;
        team->lanes = (int)min64(most_lanes, max64(least_lanes, KILN_DEFAULT_BLOCK / depth));
        team->block = (int)max64(KILN_DEFAULT_BLOCK, team->lanes * depth);
    } else { /* gemv-n-5376, gemv-n-wide */
        /* With few tiles there are many splits, and a deep block gathers them sooner. With many, small blocks fill the
         * GPU evenly. */
        team->lanes = (int)min64(most_lanes, !w->wide || slots > 2048 ? 32 : slots > 128 ? 16 : 8);
        const int64_t tiles = ceil_div(slots, team->lanes) * w->matrices;
        team->block = tiles <= (w->wide ? 2 : 8) && !w->brief ? KILN_MAX_BLOCK
                      : 3 * tiles / 2 > w->device->sm_count   ? KILN_DEFAULT_BLOCK
                                                              : SPLIT_BLOCK;
        team->depth = team->block / team->lanes;
    }
}

/* Each row is contiguous, so neighbouring threads share one. Many small blocks keep all SMs busy to the end. */
static void shape_for_rows(const work *w, kiln__gemv_params *params, kiln__team *team)
{
    const bool is_short = team->steps <= 32;
    if (!w->brief && w->matrices == 1 && (w->wide ? is_short : w->piece_bytes < 8))
        params->rows = 2; /* x is loaded once for both: gemv-t-wide */
    const int64_t slots = ceil_div(w->packs, params->rows) * w->matrices, least_steps = w->wide ? 4 : 8;

    int64_t depth = min64(ceil_pow2(ceil_div(team->steps, 3 * least_steps)), SPLIT_BLOCK); /* gemv-t-5376 */
    depth = max64(depth, min64(16, ceil_pow2(ceil_div(team->steps, least_steps / 2))));
    while (2 * slots * depth < (int64_t)FILL * w->device->sm_count && depth * least_steps < team->steps &&
           depth < KILN_MAX_BLOCK)
        depth *= 2;                                                        /* gemv-t-1024 */
    if (team->steps > 8 * least_steps * depth) depth = KILN_DEFAULT_BLOCK; /* it will be split: gemv-t-tall */
    team->lanes = 1;
    team->depth = (int)depth;
    team->block = (int)max64(is_short && !w->brief ? KILN_DEFAULT_BLOCK : 128, depth);
}

/* A team that filled its block fills the one that is asked for. */
static void resize_block(kiln__team *team, int block)
{
    const bool filled = team->lanes * team->depth == team->block;
    team->block = block;
    team->depth = (int)min64(block / team->lanes, filled ? ceil_pow2(team->steps) : team->depth);
}

kiln__gemv_plan kiln__plan_gemv(const kiln__site *site, const kiln__gemv_problem *p)
{
    const kiln__device *device = site->device;
    const kiln__operand *operand = p->batch.operand;
    kiln__gemv_plan plan = {.params = {(uint8_t)operand[GEMV_A].dtype, (uint8_t)operand[GEMV_X].dtype,
                                       (uint8_t)operand[GEMV_Y].dtype, .rows = 1}};
    kiln__gemv_params *params = &plan.params;
    kiln__team *team = &plan.team;
    choose_packs(site, p, params);
    if (site->general) kiln__generalise_gemv(params);

    const int64_t bytes = kiln__gemv_bytes(p);
    const int width = params->across * params->along;
    const work w = {
        device,    p->rows / params->across,     kiln__layout_elements(&p->batch), width * kiln__dtype_bytes(params->a),
        width > 1, kiln__is_brief(device, bytes)};
    team->steps = p->cols / params->along;
    (kiln__rows_are_inner(p) ? shape_for_columns : shape_for_rows)(&w, params, team);
    if (site->general) kiln__generalise_gemv(params);
    if (site->knobs.block) resize_block(team, (int)floor_pow2(site->knobs.block));

    plan.slots_per_matrix =
        params->rows == 1 ? w.packs : ceil_div(w.packs, (int64_t)team->lanes * params->rows) * team->lanes;
    team->slots = plan.slots_per_matrix * w.matrices;
    team->part_bytes = params->rows * params->across * (params->a == KILN_F64 ? 8 : 4);
    const int step_bytes = params->rows * w.piece_bytes;
    team->splits = 1;
    if (kiln__steps_each(team) > 16) kiln__split_team(device, team, site->knobs.fill ? site->knobs.fill : FILL, 8);
    kiln__plan_prefetch(device, team, bytes, step_bytes, params->across > 1 ? 64 : 32);
    plan.retained = 1;
    if (site->general) return plan;

    const int64_t each = kiln__steps_each(team),
                  most_unroll = w.wide ? 8 / params->rows / params->rows : 16 / params->rows;
    const int64_t unroll = w.wide || w.matrices > 1 ? min64(8, ceil_pow2(max64(each, 2))) : 8;
    params->unroll = (uint8_t)min64(site->knobs.unroll ? site->knobs.unroll : unroll, most_unroll);
    params->rank = w.matrices == 1 ? 1 : p->batch.rank == 1 ? 2 : KILN_MAX_AXES;
    params->retains = bytes > device->l2_bytes && w.piece_bytes == KILN_ACCESS_BYTES && w.matrices == 1;
    if (params->retains) plan.retained = 0.375F * (float)device->l2_bytes / (float)bytes; /* gemv-t-reused */
    if (w.matrices >= LARGE_BATCH && p->rows <= SMALL_SIDE && p->cols <= SMALL_SIDE && team->splits == 1) {
        params->packs = (uint8_t)w.packs;
        params->steps = (uint8_t)team->steps;
        params->lane_bits = (uint8_t)ceil_log2(team->lanes);
        params->depth_bits = (uint8_t)ceil_log2(team->depth);
    }
    return plan;
}
