#include "families/matmul_plan.h"

#include "base/integers.h"
#include "runtime/scratch.h"

#include <string.h>

enum {
    SMALL_BLOCK = 128,
    BLOCK = 256,
    WHOLE_BYTES = 36 << 10, /* of a stage that has all of the depth */
    STAGE_BYTES = 20 << 10, /* of any other */
    STAGES = 3,
    SM_80_SHARED_BYTES = 99 << 10, /* every GPU from sm_80 on has this, and none before. Recipes name no capability */
    FRAGMENT_LINES = 8,
    FRAGMENT_DEPTH = 16,
    RUN_BYTES = 256,       /* that a stage takes of a line in memory, at least */
    EXACT_BYTES = 1 << 20, /* in less work, sizes are rounded to powers of two, so that they share kernels */
    LONG_DEPTH = 2048,     /* from here on, splitting the depth is better than tiles of fewer lines than: */
    LEAST_SPLIT_LINES = 32,
    LEAST_SHARED_LINES = 16,
    MOST_SPLIT_BYTES = 4 << 10, /* of the sums of a larger tile, which each split sends through the L2 */
    GATHERED_PARTS = 2048,      /* by one block, in a few trips to the L2 */
};

typedef struct {
    const kiln__matrices *of;
    kiln__matmul_variant *v;
    int64_t sms, shared_bytes, extent[3];
    int64_t others; /* the matrices on the batch's other axes */
    int bytes[2], sum_bytes;
    bool is_exact;
    int block;
} work;

static int threads_of(const kiln__matmul_variant *v)
{
    return v->tile[0] / v->each[0] * (v->tile[1] / v->each[1]) * v->tile[2] * v->group_threads;
}

static int64_t tiles_of(const work *w)
{
    int64_t tiles = w->others;
    for (int k = 0; k < 3; k++) tiles *= ceil_div(w->extent[k], w->v->tile[k]);
    return tiles;
}

/* Of four sums, in a tile. */
static int64_t parts_of(const kiln__matmul_variant *v)
{
    return ceil_div((int64_t)v->tile[0] * v->tile[1] * v->tile[2], 4);
}

/* Of one step of the depth, in a stage. */
static int64_t step_bytes(const work *w)
{
    const kiln__matmul_variant *v = w->v;
    return (int64_t)(v->tile[0] * w->bytes[0] + (v->is_gram ? 0 : v->tile[1] * w->bytes[1])) * v->tile[2];
}

static bool fills_gpu(const work *w)
{
    return 4 * tiles_of(w) >= 3 * w->sms;
}

static bool is_heavy(const kiln__matmul_variant *v)
{
    return v->each[0] * v->each[1] > 32 * v->group_threads;
}

static bool suits_tensor_cores(const work *w)
{
    const kiln__operand *b = &w->of->layout.operand[1], *a = b + 1;
    return w->shared_bytes >= SM_80_SHARED_BYTES && a->dtype == b->dtype && w->bytes[0] == 2 &&
           w->of->depth > FRAGMENT_DEPTH / 2 && max64(w->extent[0], w->extent[1]) >= FRAGMENT_LINES;
}

/* A warp has up to four fragments a side; or two, where the results are too few to give every SM some of those. */
static void choose_warps(work *w)
{
    kiln__matmul_variant *v = w->v;
    const int64_t results = w->extent[0] * w->extent[1] * w->extent[2] * w->others;
    const int64_t most = (results >= 4096 * w->sms ? 4 : 2) * (int64_t)FRAGMENT_LINES;
    for (int k = 0; k < 2; k++) {
        const int64_t extent = w->is_exact ? w->extent[k] : ceil_pow2(w->extent[k]);
        v->each[k] = (uint8_t)round_up(ceil_div(extent, ceil_div(extent, most)), FRAGMENT_LINES);
    }
    v->group_threads = KILN_WARP, v->step = FRAGMENT_DEPTH;
}

/* A thread with more sums reads less shared memory for each, and has the registers for them where few blocks run. */
static void choose_threads(work *w)
{
    kiln__matmul_variant *v = w->v;
    const int64_t *extent = w->extent, depth = w->of->depth;
    const int narrow = extent[1] < extent[0];
    for (int k = 0; k < 2; k++) v->each[k] = (uint8_t)min64(4, w->is_exact ? extent[k] : ceil_pow2(extent[k]));
    const int64_t squares = extent[0] / 128 * (extent[1] / 128) * extent[2] * w->others;
    if (squares >= w->sms && depth >= 32 && w->sum_bytes == 4)
        v->each[0] = v->each[1] = 8;
    else if (extent[narrow] <= 16 && round_up(extent[narrow], 4) % 8 == 0 && extent[!narrow] >= 64 && depth >= 256)
        v->each[narrow] = 8;
    else if (w->sum_bytes == 8 && depth <= 32 && v->each[0] == 4 && v->each[1] > 2)
        v->each[0] = 2; /* short work needs many blocks on an SM, and so few registers (bench: matmul-10) */
    v->group_threads = 1;

    const int64_t widest = KILN_ACCESS_BYTES / min64(w->bytes[0], w->bytes[1]);
    int64_t step = v->along_depth[0] || v->along_depth[1] ? min64(widest, is_heavy(v) ? 4 : 8) : 1;
    while (step > 1 && (w->is_exact && depth < 32 ? depth % step != 0 : step > ceil_pow2(depth))) step /= 2;
    v->step = (uint8_t)step;
}

/* Doubles the tile along an axis, unless it has all of that, or would lack threads, room or company. */
static bool grow(work *w, int axis)
{
    kiln__matmul_variant *v = w->v;
    const int64_t depth = w->of->depth, unit = axis < 2 ? v->each[axis] : 1, old = v->tile[axis];
    const int64_t run = v->along_depth[0] || v->along_depth[1] ? RUN_BYTES / w->bytes[0] : 16;
    if (old >= w->extent[axis]) return false;
    v->tile[axis] = (uint16_t)(w->is_exact && axis < 2 ? min64(2 * old, round_up(w->extent[axis], unit)) : 2 * old);
    const bool fits =
        step_bytes(w) * depth <= WHOLE_BYTES || (axis < 2 && step_bytes(w) * (is_heavy(v) ? 16 : run) <= STAGE_BYTES);
    const bool is_deep =
        tiles_of(w) * (depth / (LONG_DEPTH / 4)) >= w->sms && 4 * parts_of(v) * w->sum_bytes <= MOST_SPLIT_BYTES;
    const bool may_split = depth >= LONG_DEPTH && axis < 2 && (old < LEAST_SPLIT_LINES || is_deep);
    if (threads_of(v) <= w->block && fits && (fills_gpu(w) || may_split)) return true;
    v->tile[axis] = (uint16_t)old;
    return false;
}

/* Where one matrix has enough lines that lie along its depth, each SM takes an equal share of them, and no splits need
 * joining (bench: matmul-few). */
static void share_lines(work *w)
{
    kiln__matmul_variant *v = w->v;
    const int k = w->extent[1] > w->extent[0];
    if (!fills_gpu(w) && w->extent[2] * w->others == 1 && v->along_depth[k] && v->tile[!k] >= w->extent[!k] &&
        w->extent[k] >= LEAST_SHARED_LINES * w->sms)
        v->tile[k] = (uint16_t)round_up(ceil_div(w->extent[k], w->sms), v->each[k]);
}

static void choose_tile(work *w)
{
    kiln__matmul_variant *v = w->v;
    v->tile[0] = v->each[0], v->tile[1] = v->each[1], v->tile[2] = 1;
    for (int shorter = 0; grow(w, shorter) || grow(w, !shorter);) shorter = v->tile[1] < v->tile[0];
    /* A few tiles of a side get about the same extent. */
    for (int k = 0; k < 2 && w->is_exact; k++)
        if (w->extent[k] <= 4 * (int64_t)v->tile[k])
            v->tile[k] = (uint16_t)round_up(ceil_div(w->extent[k], ceil_div(w->extent[k], v->tile[k])), v->each[k]);
    while (grow(w, 2)) continue;
    share_lines(w);
}

static bool is_own_transpose(const work *w)
{
    const kiln__operand *b = &w->of->layout.operand[1], *a = b + 1;
    bool same = a->view.data == b->view.data && a->dtype == b->dtype && a->view.line_stride == b->view.line_stride &&
                a->view.stride[1] == b->view.stride[0] && w->extent[0] == w->extent[1];
    for (int k = 2; k < w->of->layout.rank; k++) same &= a->view.stride[k] == b->view.stride[k];
    return same && w->v->tile[0] >= w->extent[0] && w->v->tile[1] == w->v->tile[0] && w->v->each[0] == w->v->each[1];
}

/* The parts that each block gathers of a tile's splits. */
static int share_bits(const work *w, int64_t splits)
{
    return ceil_log2(min64(floor_pow2(min64(2 * parts_of(w->v) - 1, GATHERED_PARTS / splits)), w->block));
}

static int64_t joiners_for(const work *w, int64_t splits)
{
    return splits > 1 ? ceil_div(parts_of(w->v), 1 << share_bits(w, splits)) - 1 : 0;
}

/* The blocks that share each tile's depth. With those that only join them, an SM gets two. */
static int64_t choose_splits(const work *w)
{
    const int64_t tiles = tiles_of(w), parts = parts_of(w->v), blocks = 2 * w->sms / tiles;
    const int64_t room = KILN_SCRATCH_PARTIAL_BYTES / (8 * (int64_t)w->sum_bytes) / parts / tiles;
    if (fills_gpu(w) || tiles > KILN_SCRATCH_TICKETS) return 1;
    const int64_t splits = min64(min64(blocks, w->of->depth / w->v->depth / 2), room);
    return max64(1, min64(splits, blocks - joiners_for(w, max64(splits, 1))));
}

/* Returns the splits. */
static int64_t choose_depth(work *w)
{
    kiln__matmul_variant *v = w->v;
    const int64_t depth = w->of->depth;
    const int64_t whole = w->is_exact && depth <= 128 ? round_up(depth, v->step) : ceil_pow2(depth);
    const int64_t stage_bytes = min64(STAGE_BYTES, w->shared_bytes / (STAGES + 2)); /* with room for padding */
    const bool is_whole = whole <= WHOLE_BYTES / step_bytes(w);
    v->depth = (uint16_t)max64(v->step, is_whole ? whole : floor_pow2(stage_bytes / step_bytes(w)));
    v->stages = is_whole ? 1 : STAGES;
    const int64_t splits = choose_splits(w);
    /* A block that has an SM to itself must keep more on its way (bench: matmul-few-bf16). */
    if (!is_whole && tiles_of(w) * splits <= w->sms && depth / splits >= 4 * (int64_t)v->depth &&
        2 * stage_bytes * (STAGES + 2) <= w->shared_bytes)
        v->depth *= 2;

    /* One thread adds up all the slices of a sum, so more of them pay only for a long one (bench: matmul-128). */
    const int64_t most = is_whole ? (int64_t)1 << ceil_log2(depth) / 2 : BLOCK;
    v->slices = (uint16_t)floor_pow2(min64(min64(w->block / threads_of(v), v->depth / v->step), most));
    return splits;
}

/* The most elements that one access can take, if all start a multiple of each bit of `elements` from the first. */
static int aligned_run(const kiln__operand *operand, uint64_t elements, int most)
{
    const uint64_t bytes = (uint64_t)kiln__dtype_bytes(operand->dtype);
    const uint64_t offsets = elements * bytes | (uintptr_t)operand->view.data | KILN_ACCESS_BYTES;
    return (int)min64((int64_t)((offsets & -offsets) / bytes), most ? most : KILN_ACCESS_BYTES);
}

static int choose_chunk(const work *w, int axis, int most)
{
    const kiln__layout *layout = &w->of->layout;
    const kiln__view_args *view = &layout->operand[1 + axis].view;
    const bool along_depth = w->v->along_depth[axis];
    if ((along_depth ? view->line_stride : view->stride[axis]) != 1) return 1;
    uint64_t elements = (uint64_t)(along_depth ? w->v->depth | w->of->depth : w->v->tile[axis] | w->extent[axis]);
    if (!along_depth && w->of->depth > 1) elements |= (uint64_t)view->line_stride;
    for (int k = 0; k < layout->rank; k++) elements |= k == axis && !along_depth ? 0 : (uint64_t)view->stride[k];
    return aligned_run(&layout->operand[1 + axis], elements, most);
}

/* It is within a part of four sums. */
static int choose_chunk_of_results(const work *w, int most)
{
    const kiln__layout *layout = &w->of->layout;
    uint64_t elements = 4 | w->v->tile[0] | (uint64_t)w->extent[0];
    for (int k = 1; k < layout->rank; k++) elements |= (uint64_t)layout->operand[0].view.stride[k];
    return layout->operand[0].view.stride[0] == 1 ? aligned_run(layout->operand, elements, most) : 1;
}

kiln__factor_layout kiln__lay_out_factor(const kiln__plan *plan, int axis)
{
    const kiln__matmul_variant *v = &plan->variant.matmul;
    const bool along_depth = v->along_depth[axis];
    const int widest = KILN_ACCESS_BYTES / kiln__dtype_bytes(plan->args.matmul.operand[1 + axis].dtype);
    const int vector = (int)gcd(widest, along_depth ? v->step : v->each[axis]),
              unit = (int)max64(vector, v->chunk[axis]);
    /* An odd number of accesses between neighbouring threads spreads them over the banks. */
    const int pitch = along_depth ? (v->depth / unit | 1) * unit : v->tile[axis] | (v->group_threads > 1 ? unit : 0);
    /* Gaps between matrices would do the same, but they slow the copies more (bench: matmul-4). */
    return (kiln__factor_layout){vector, pitch, pitch * (along_depth ? v->tile[axis] : v->depth)};
}

static int shared_bytes(const kiln__plan *plan, const work *w)
{
    const kiln__matmul_variant *v = w->v;
    int64_t stage_bytes = 0;
    for (int axis = 0; axis < 2 - v->is_gram; axis++)
        stage_bytes += round_up((int64_t)v->tile[2] * kiln__lay_out_factor(plan, axis).matrix_pitch * w->bytes[axis],
                                KILN_ACCESS_BYTES);
    const int64_t sums = 4 * max64(v->slices * parts_of(v), plan->variant.splits ? plan->block : 0);
    return (int)max64(v->stages * stage_bytes, (sums + sums / 32) * w->sum_bytes);
}

static void set_arguments(kiln__plan *plan, const work *w, kiln__matrices *m, int64_t splits)
{
    kiln__layout *layout = &m->layout;
    kiln__matmul_plan *to = &plan->args.matmul;
    int64_t size[KILN_MAX_AXES];
    kiln__pad(layout, layout->rank > 4 ? KILN_MAX_AXES : 4);
    for (int k = 0; k < layout->rank; k++)
        size[k] = ceil_div(layout->extent[k], k < 3 ? plan->variant.matmul.tile[k] : 1);
    kiln__set_axes(&plan->axes, layout->rank, size, 0);
    memcpy(to->operand, layout->operand, sizeof to->operand);
    to->scalars = (kiln__matmul_args){
        {layout->extent[0], layout->extent[1], layout->extent[2]}, m->depth, plan->program.alpha, plan->program.beta};
    to->scalars.splits = (int)splits;
    to->scalars.share_bits = share_bits(w, splits);
    to->joiners = (int)joiners_for(w, splits);
    plan->variant.splits = splits > 1;
    plan->variant.rank = (uint8_t)layout->rank;
}

bool kiln__plan_matmul(kiln__plan *plan)
{
    kiln__matrices m;
    kiln__find_matrices(&m, &plan->program, plan->program.is_fused);
    const kiln__layout *layout = &m.layout;
    const kiln__device *device = &plan->planner.device;
    kiln__matmul_variant *v = &plan->variant.matmul;
    work w = {&m, v, device->sm_count, device->shared_bytes, {layout->extent[0], layout->extent[1], layout->extent[2]},
              1};
    for (int k = 3; k < layout->rank; k++) w.others *= layout->extent[k];
    for (int k = 0; k < 2; k++) {
        const kiln__operand *factor = &layout->operand[1 + k];
        w.bytes[k] = kiln__dtype_bytes(factor->dtype);
        v->along_depth[k] = m.depth > 1 && abs64(factor->view.line_stride) < abs64(factor->view.stride[k]);
    }
    w.sum_bytes = (int)max64(w.bytes[0], sizeof(float));
    plan->bytes = kiln__layout_bytes(&plan->program.layout);
    w.is_exact = plan->bytes >= EXACT_BYTES;

    w.block = w.extent[0] * w.extent[1] <= 1024 && m.depth < LONG_DEPTH ? SMALL_BLOCK : BLOCK;
    (suits_tensor_cores(&w) ? choose_warps : choose_threads)(&w);
    choose_tile(&w);
    v->is_gram = is_own_transpose(&w);
    const int64_t splits = choose_depth(&w);
    for (int k = 0; k < 2; k++) v->chunk[k] = (uint8_t)choose_chunk(&w, k, plan->planner.width);
    v->chunk[2] = (uint8_t)choose_chunk_of_results(&w, plan->program.is_fused ? 1 : plan->planner.width);
    v->adds = !plan->program.is_fused && (w.sum_bytes == 4 ? (float)plan->program.beta : plan->program.beta) != 0;
    plan->block = w.block;
    plan->variant.warps = (uint8_t)(w.block / KILN_WARP);
    plan->variant.width = (uint8_t)max64(v->chunk[0], v->chunk[1]);
    set_arguments(plan, &w, &m, splits);
    plan->shared_bytes = shared_bytes(plan, &w);
    if (v->stages > 1)
        plan->shared_bytes =
            kiln__spread_evenly(device, plan->axes.count * (splits + plan->args.matmul.joiners), plan->shared_bytes);
    if (plan->program.is_fused) kiln__plan_product_epilogue(plan);
    return plan->axes.count <= INT32_MAX && plan->shared_bytes <= device->shared_bytes;
}
