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

/* What the choices below go by. */
typedef struct {
    int64_t sms, bytes, packs, matrices;
    int piece_bytes; /* of one load */
    bool wide;       /* a load has several elements */
    bool brief, huge;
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

/* With few tiles there are many splits, which a deep block gathers sooner. With many, small blocks fill the GPU more
 * evenly. Returns the threads to make for each SM. */
static int shape_for_splits(const work *w, int64_t slots, kiln__team *team)
{
    const int64_t lanes = !w->wide || slots > 2048 ? 32 : slots > 128 ? 16 : 8; /* gemv-n-5376 */
    team->lanes = (int)min64(lanes, ceil_pow2(slots));
    const int64_t tiles = ceil_div(slots, team->lanes) * w->matrices;
    const bool few = tiles <= (w->wide ? 2 : 8) && !w->brief;  /* gemv-n-wide */
    const bool many_waves = w->huge && w->wide && tiles >= 32; /* gemv-n-16384 */
    team->block = few ? KILN_MAX_BLOCK : 3 * tiles / 2 > w->sms && !many_waves ? KILN_DEFAULT_BLOCK : SPLIT_BLOCK;
    team->depth = team->block / team->lanes;
    return many_waves ? 4 * FILL : FILL;
}

/* Neighbouring rows are neighbours in memory, so lanes take them, and the rest of the block takes other columns.
 * This and the next return a fill too. */
static int shape_for_columns(const work *w, kiln__gemv_params *params, kiln__team *team)
{
    if (!w->wide && !w->brief && w->matrices == 1 && w->packs > 1024)
        params->rows = (uint8_t)min64(4, KILN_ACCESS_BYTES / w->piece_bytes); /* gemv-n-odd */
    const int64_t slots = ceil_div(w->packs, params->rows), most_lanes = min64(KILN_WARP, ceil_pow2(slots));
    const int64_t least_lanes = min64(most_lanes, w->wide ? 8 : w->brief ? 16 : 32), each = w->wide ? 8 : 16;

    int64_t depth = ceil_pow2(ceil_div(team->steps, each));
    if (w->brief) depth = max64(depth, min64(32, ceil_pow2(ceil_div(team->steps, each / 2)))); /* gemv-n-128 */
    if (2 * slots * w->matrices >= FILL * w->sms) depth = min64(depth, w->wide ? 4 : 2); /* gemv-n-tall, batch-128 */
    const int largest_block = w->brief ? KILN_MAX_BLOCK : SPLIT_BLOCK;                   /* gemv-n-1024 */
    if (depth * least_lanes > largest_block) return shape_for_splits(w, slots, team);

    team->depth = (int)depth;
    team->lanes = (int)min64(most_lanes, max64(least_lanes, KILN_DEFAULT_BLOCK / depth));
    team->block = (int)max64(KILN_DEFAULT_BLOCK, team->lanes * depth);
    return FILL;
}

/* Each row is contiguous, so neighbouring threads share one. Many small blocks keep all SMs busy to the end. */
static int shape_for_rows(const work *w, kiln__gemv_params *params, kiln__team *team)
{
    /* A thread that takes several rows loads x once for them. */
    const bool streams = !w->brief && w->matrices == 1, is_short = streams && w->wide && team->steps <= 32;
    if (is_short || (streams && !w->wide && w->piece_bytes < 8)) params->rows = 2;
    if (is_short && team->steps <= 16 && params->along == 4) params->rows = 4; /* gemv-t-wide */
    const int64_t slots = ceil_div(w->packs, params->rows) * w->matrices, least = w->wide ? 4 : 8;

    int64_t depth = min64(ceil_pow2(ceil_div(team->steps, 3 * least)), SPLIT_BLOCK);             /* gemv-t-5376 */
    depth = max64(depth, min64(16, ceil_pow2(ceil_div(team->steps, is_short ? 1 : least / 2)))); /* gemv-t-128 */
    while (2 * slots * depth < FILL * w->sms && depth * least < team->steps && depth < KILN_MAX_BLOCK)
        depth *= 2; /* gemv-t-1024 */

    const bool will_split = team->steps > 8 * least * depth; /* gemv-t-tall */
    team->lanes = 1;
    team->depth = will_split ? KILN_DEFAULT_BLOCK : (int)depth;
    team->block = (int)max64(128, team->depth);
    return FILL;
}

/* A team that filled its block fills the one that is asked for. */
static void resize_block(kiln__team *team, int block)
{
    const bool filled = team->lanes * team->depth == team->block;
    team->block = block;
    team->depth = (int)min64(block / team->lanes, filled ? ceil_pow2(team->steps) : team->depth);
}

/* The steps that fit in a thread's registers at once. */
static int64_t most_unroll(const work *w, const kiln__gemv_params *params)
{
    if (!w->wide) return min64(8, 16 / params->rows);
    const bool bulky =
        params->rows > 1 || params->across > 4 || params->along * kiln__dtype_bytes(params->x) > KILN_ACCESS_BYTES;
    return (bulky ? 4 : 8) / params->rows;
}

/* What is compiled in, once the team is known. */
static void specialise(const kiln__site *site, const kiln__gemv_problem *p, const work *w, kiln__gemv_plan *plan)
{
    kiln__gemv_params *params = &plan->params;
    const kiln__team *team = &plan->team;
    const int64_t unroll =
        w->wide || w->matrices > 1 ? ceil_pow2(max64(kiln__steps_each(team), params->rows > 1 ? 1 : 2)) : 8;

    params->unroll = (uint8_t)min64(site->knobs.unroll ? site->knobs.unroll : unroll, most_unroll(w, params));
    params->unsplit = team->splits == 1;
    params->rank = w->matrices == 1 ? 1 : p->batch.rank == 1 ? 2 : KILN_MAX_AXES;

    const int64_t l2_bytes = site->device->l2_bytes;
    params->retains = w->bytes > l2_bytes && w->piece_bytes == KILN_ACCESS_BYTES && w->matrices == 1;
    if (params->retains) plan->retained = 0.375F * (float)l2_bytes / (float)w->bytes; /* gemv-t-reused */

    if (w->matrices < LARGE_BATCH || p->rows > SMALL_SIDE || p->cols > SMALL_SIDE || team->splits > 1) return;
    params->packs = (uint8_t)w->packs;
    params->steps = (uint8_t)team->steps;
    params->lane_bits = (uint8_t)ceil_log2(team->lanes);
    params->depth_bits = (uint8_t)ceil_log2(team->depth);
}

kiln__gemv_plan kiln__plan_gemv(const kiln__site *site, const kiln__gemv_problem *p)
{
    kiln__gemv_plan plan = {.params.rows = 1, .retained = 1};
    kiln__gemv_params *params = &plan.params;
    kiln__team *team = &plan.team;
    params->a = (uint8_t)p->batch.operand[GEMV_A].dtype;
    params->x = (uint8_t)p->batch.operand[GEMV_X].dtype;
    params->y = (uint8_t)p->batch.operand[GEMV_Y].dtype;
    choose_packs(site, p, params);
    if (site->general) kiln__generalise_gemv(params);

    const kiln__device *device = site->device;
    const int64_t bytes = kiln__gemv_bytes(p);
    const work w = {.sms = device->sm_count,
                    .bytes = bytes,
                    .packs = p->rows / params->across,
                    .matrices = kiln__layout_elements(&p->batch),
                    .piece_bytes = params->across * params->along * kiln__dtype_bytes(params->a),
                    .wide = params->across * params->along > 1,
                    .brief = kiln__is_brief(device, bytes),
                    .huge = bytes > 6 * device->l2_bytes};
    team->steps = p->cols / params->along;
    const int fill = (kiln__rows_are_inner(p) ? shape_for_columns : shape_for_rows)(&w, params, team);
    if (site->general) params->rows = 1;
    if (site->knobs.block) resize_block(team, (int)floor_pow2(site->knobs.block));

    const int64_t packs_in_a_pass = (int64_t)team->lanes * params->rows;
    plan.slots_per_matrix = params->rows == 1 ? w.packs : ceil_div(w.packs, packs_in_a_pass) * team->lanes;
    team->slots = plan.slots_per_matrix * w.matrices;
    team->part_bytes = params->rows * params->across * (params->a == KILN_F64 ? 8 : 4);
    team->splits = 1;
    if (kiln__steps_each(team) > 16) kiln__split_team(device, team, site->knobs.fill ? site->knobs.fill : fill, 8);
    kiln__plan_prefetch(device, team, bytes, params->rows * w.piece_bytes, params->across > 1 ? 64 : 32);
    if (!site->general) specialise(site, p, &w, &plan);
    return plan;
}
