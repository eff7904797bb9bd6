#include "families/box_sums.h"

#include "base/integers.h"

/* The sweep chose these. */
enum {
    BLOCK = KILN_BOX_BLOCK,
    LEAST_WHOLE_BYTES = 27 << 10, /* of a box of whole sums, so that an SM holds eight */
    MOST_WHOLE_BYTES = 36 << 10,
    LEAST_WHOLE_BOXES = 4,      /* for each SM */
    MOST_PART_BYTES = 54 << 10, /* of a box of parts of sums. A block has two */
    MOST_SLOTS = 128,
    BANKS_BYTES = 128, /* of all the banks of shared memory, side by side */
    LEAST_RUN_BYTES = 128,
    MOST_RUN_BYTES = 512,
    MOST_GATHERED_BYTES = 24 << 10, /* by the one block that joins a tile's splits: three trips to the L2 */
    WALK_COST = 12,                 /* of starting one, in elements */
};

/* Where little lies between the slots of neighbouring threads, they would meet in the same banks. */
static void pad_between_slots(kiln__box *box)
{
    const kiln__layout *layout = box->layout;
    int64_t lanes = layout->reduced[0] ? ceil_div(layout->extent[0], 64) : layout->extent[0];
    for (int k = 1; k < layout->rank && lanes < 8; k++) {
        if (layout->reduced[k]) continue;
        for (int i = 0; i < box->stage_count; i++) box->stage[i].padded |= 1U << k;
        lanes *= layout->extent[k];
    }
}

/* The members of a slot are neighbours where the innermost axis is reduced. They lie within `span` threads. */
static void share_out(kiln__sum_split *split, const kiln__box *box, int span)
{
    const int64_t slots = ceil_pow2(kiln__box_elements(box, false)), steps = ceil_pow2(kiln__box_elements(box, true));
    split->lanes = box->layout->reduced[0] ? 1 : (int)min64(KILN_WARP, slots);
    split->depth = (int)min64(min64(floor_pow2(BLOCK / slots), steps), span / split->lanes);
}

/* The limit on elements keeps a thread's walk short, however much is broadcast. */
static kiln__box_limits limits_for(int64_t shared_bytes, int bytes, int64_t slots)
{
    return (kiln__box_limits){shared_bytes, shared_bytes / bytes, slots};
}

/* A box that holds whole sums, if one fits that keeps enough threads busy. Narrow elements need more of them. */
static bool try_whole_sums(kiln__plan *plan, kiln__box *box, int bytes, int64_t shared_bytes)
{
    const kiln__layout *layout = box->layout;
    const int64_t values = kiln__layout_elements(layout) / kiln__layout_results(layout);
    const int least_threads = layout->reduced[0] ? 96 : (int)min64(128, 256 / bytes);
    if (values > shared_bytes / bytes) return false;
    kiln__box whole = *box;
    for (int k = 0; k < layout->rank; k++) whole.extent[k] = layout->reduced[k] ? (int)layout->extent[k] : 1;
    if (!kiln__grow_box(&whole, limits_for(shared_bytes, bytes, INT32_MAX))) return false;
    const bool cuts_runs = !layout->reduced[0] && whole.extent[0] < layout->extent[0];
    if (cuts_runs && whole.extent[0] * bytes < LEAST_RUN_BYTES) return false;
    share_out(&plan->split, &whole, KILN_WARP);
    if (kiln__box_elements(&whole, false) * plan->split.depth < least_threads) return false;
    *box = whole;
    return true;
}

/* More slots make longer runs, but fewer tiles, and so more splits for one block to gather. */
static int64_t most_slots(const kiln__plan *plan, int bytes, int state_bytes)
{
    const kiln__layout *layout = &plan->program.layout;
    const int64_t results = kiln__layout_results(layout), blocks = 2 * (int64_t)plan->planner.device.sm_count;
    const int64_t row_bytes = layout->extent[0] * bytes, slot_bytes = layout->reduced[0] ? row_bytes : bytes;
    /* A short row is not cut, so that the box stays one run. */
    const int64_t least_bytes =
        !layout->reduced[0] && row_bytes <= 2 * (int64_t)LEAST_RUN_BYTES ? row_bytes : LEAST_RUN_BYTES;
    const bool are_many = !layout->reduced[0] && results > blocks * BLOCK && !kiln__positions(&plan->program);
    int64_t slots = min64(are_many ? BLOCK : MOST_SLOTS, MOST_RUN_BYTES / bytes);
    while (slots / 2 * slot_bytes >= least_bytes &&
           blocks / ceil_div(results, slots) * min64(slots, results) * state_bytes > MOST_GATHERED_BYTES)
        slots /= 2;
    return slots;
}

/* Long sums do best in two blocks on each SM. Many short ones need more, to hide each other's starts and ends. */
static int64_t blocks_on_each_sm(const kiln__plan *plan, int64_t slots, int bytes)
{
    const kiln__layout *layout = &plan->program.layout;
    const int64_t tiles_each = ceil_div(kiln__layout_results(layout), slots * plan->planner.device.sm_count);
    if (layout->reduced[0]) return tiles_each > 2 ? 4 : 2;
    const bool is_light = !kiln__positions(&plan->program) && bytes < 4;
    return tiles_each == 1 ? 2 : is_light && tiles_each % 4 == 0 ? 4 : 3;
}

/* Returns the blocks that each SM should hold, or 0 if no box fits. */
static int64_t try_parts_of_sums(kiln__plan *plan, kiln__box *box, int bytes, int state_bytes)
{
    const kiln__device *device = &plan->planner.device;
    const int64_t slots = most_slots(plan, bytes, state_bytes), resident = blocks_on_each_sm(plan, slots, bytes);
    const int64_t buffers = 2 * resident, most_bytes = min64(MOST_PART_BYTES, device->shared_bytes / buffers - 1024);
    if (!kiln__grow_box(box, limits_for(kiln__box_room(device, plan->bytes, buffers, most_bytes), bytes, slots)))
        return 0;
    share_out(&plan->split, box, BLOCK);
    return resident;
}

/* The splits with which the busiest SM is done soonest. They come in `hop` blocks for each SM. Time is counted in
 * tenths of a box. */
static int choose_splits(const kiln__device *device, const kiln__sum_split *split, const kiln__box_args *args,
                         int64_t hop)
{
    enum { START = 7, GATHER = 1, MOST_BLOCKS = 8 }; /* of a block; for a split of each member; for each SM */
    const int64_t most = min64(args->depth, kiln__most_splits(split)), sms = device->sm_count;
    int64_t best = 1, least_time = INT64_MAX;
    for (int64_t wanted = hop; wanted <= MOST_BLOCKS; wanted += hop) {
        const int64_t splits = max64(1, min64(most, wanted * sms / args->tiles)),
                      blocks = ceil_div(args->tiles * splits, sms);
        /* A block that is alone on its SM is no faster than two. */
        const int64_t time =
            max64(blocks, 2) * (10 * ceil_div(args->depth, splits) + START) + GATHER * splits / split->depth / 4;
        if (time + time / 16 < least_time) least_time = time, best = splits; /* the estimate is no finer */
    }
    return (int)best;
}

/* Puts the reduced axes first, and the longest of those in the box, which members walk along, before all. */
static void arrange(kiln__variant *v, kiln__box *box)
{
    const kiln__layout *layout = box->layout;
    int order[KILN_BOX_AXES + 1] = {-1}, count = 1;
    for (int k = 0; k < layout->rank; k++)
        if (layout->reduced[k] && (order[0] < 0 || box->extent[k] > box->extent[order[0]])) order[0] = k;
    for (int k = 0; k < layout->rank; k++)
        if (layout->reduced[k] && k != order[0]) order[count++] = k;
    v->rank = (uint8_t)count;
    v->kept_rank = (uint8_t)(layout->rank - count);
    for (int k = 0; k < layout->rank; k++)
        if (!layout->reduced[k]) order[count++] = k;
    kiln__arrange_box(box, order);
}

/* Members take walks of their own, and share one as far as that leaves fewer of them idle. Neighbours that share one
 * are a stride apart, and may then meet in the same banks. */
static int choose_hop_bits(const kiln__box *box, const kiln__sum_split *split, int walks)
{
    const int64_t stride = kiln__byte_stride(&box->layout->operand[box->stage[0].operand], 0);
    const int64_t common_bytes = split->lanes > 1 || stride == 0 ? 0 : min64(stride & -stride, BANKS_BYTES);
    int best = ceil_log2(split->depth);
    int64_t least_work = INT64_MAX;
    for (int bits = best; bits >= 0 && walks > 1; bits--) {
        const int64_t conflicts = min64(1 << bits, KILN_WARP) * common_bytes / BANKS_BYTES;
        const int64_t steps = ceil_div(box->extent[0], 1 << bits) * max64(1, conflicts / 2);
        const int64_t work = ceil_div(walks, split->depth >> bits) * (WALK_COST + steps);
        if (work < least_work) least_work = work, best = bits;
    }
    return best;
}

bool kiln__plan_box_sums(kiln__plan *plan, kiln__box *box, const kiln__reduction_facts *reduction, int bytes)
{
    const kiln__device *device = &plan->planner.device;
    kiln__sum_split *split = &plan->split;
    *split = (kiln__sum_split){.block = BLOCK, .splits = 1, .part_bytes = reduction->state_bytes};
    pad_between_slots(box);
    const int64_t room = kiln__box_room(device, plan->bytes, LEAST_WHOLE_BOXES, MOST_WHOLE_BYTES);
    const bool is_whole = try_whole_sums(plan, box, bytes, min64(LEAST_WHOLE_BYTES, room)) ||
                          (room > LEAST_WHOLE_BYTES && try_whole_sums(plan, box, bytes, room));
    /* The table has the size of a state for f64. */
    const int state_bytes = reduction->state_bytes / (bytes < 8 && reduction->result != RESULT_POSITION ? 2 : 1);
    const int64_t resident = is_whole ? 2 : try_parts_of_sums(plan, box, bytes, state_bytes);
    if (!resident) return false;
    plan->variant.sharing = !is_whole ? BY_BLOCKS : split->depth > 1 ? BY_WARP : BY_THREAD;

    arrange(&plan->variant, box);
    const int walks = kiln__box_elements(box, true) / box->extent[0];
    const int hop_bits = choose_hop_bits(box, split, walks);
    if (!kiln__finish_box(box, is_whole ? BLOCK / split->depth : 0, 1 << hop_bits, &plan->args.boxes)) return false;
    kiln__box_args *args = &plan->args.boxes.box;
    args->walks = walks;
    args->sum_hop_bits = (unsigned)hop_bits;
    plan->shared_bytes = (args->depth > 1 ? 2 : 1) * args->buffer_bytes;

    split->slots = (int64_t)args->tiles * (BLOCK / split->depth); /* to the split, every thread has one */
    split->prefetches_half = true;
    split->splits = choose_splits(device, split, args, resident % 2 ? resident : 2);
    if (!is_whole)
        plan->shared_bytes = kiln__spread_evenly(device, (int64_t)args->tiles * split->splits, plan->shared_bytes);
    return true;
}
