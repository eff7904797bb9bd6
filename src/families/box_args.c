#include "families/box_args.h"

#include "base/integers.h"
#include "runtime/launch.h"

#include <string.h>

enum {
    ACCESSES_IN_ITEM = 8, /* of a stage, since finding an item costs as much as several */
    ACCESSES_IN_LINE = 8,
    HOT_BYTES = 16 << 10, /* an array this small stays in the L1, and all the blocks want the same lines of it */
    ITEM_COST = 12,       /* of finding an item of elements, in elements */
};

static kiln__divisor divisor(int64_t size)
{
    const int shift = ceil_log2(size);
    return (kiln__divisor){(unsigned)size, (unsigned)((UINT64_C(1) << (31 + shift)) / (uint64_t)max64(size, 1) + 1),
                           shift};
}

/* The first byte of the stage's operands, and past their last. */
static void find_span(const kiln__box *box, int index, kiln__stage_args *args)
{
    const kiln__layout *layout = box->layout;
    uintptr_t begin = UINTPTR_MAX, end = 0;
    for (int i = 0; i < layout->count; i++) {
        const kiln__operand *operand = &layout->operand[i];
        if (box->stage_of[i] != index) continue;
        uintptr_t past = (uintptr_t)operand->view.data + (uintptr_t)kiln__dtype_bytes(operand->dtype);
        for (int k = 0; k < layout->rank; k++) past += (uintptr_t)((layout->extent[k] - 1) * args->axis[k].stride);
        if ((uintptr_t)operand->view.data < begin) begin = (uintptr_t)operand->view.data;
        if (past > end) end = past;
    }
    args->begin = (char *)begin;
    args->end = (char *)end;
    args->is_hot = end - begin < HOT_BYTES;
    int64_t room = (int64_t)(end - begin) - 3 * (int64_t)KILN_ACCESS_BYTES;
    for (int k = 0; k < layout->rank; k++) room -= (box->extent[k] + args->axis[k].halo - 1) * args->axis[k].stride;
    args->inner_corners = (unsigned long long)max64(room, 0);
}

/* An item walks along its run if that leaves neighbouring threads a line of it, and else along the longest other axis.
 */
static void choose_stage_items(const kiln__box *box, const kiln__stage *stage, const kiln__stage_shape *shape,
                               kiln__stage_args *args)
{
    const int64_t accesses =
        ceil_div(shape->run_bytes + (shape->is_aligned ? 0 : KILN_ACCESS_BYTES - 1), KILN_ACCESS_BYTES);
    int64_t lanes = min64(accesses, round_up(ceil_div(accesses, ACCESSES_IN_ITEM), ACCESSES_IN_LINE));
    int64_t longest = ceil_div(accesses, lanes), runs = shape->runs;
    args->walked_axis = -1;
    for (int j = shape->inner; j < stage->count; j++) {
        const int k = stage->order[j], length = box->extent[k] + stage->halo[k];
        args->axis[k].items = divisor(length);
        if (length > longest && accesses < (int64_t)ACCESSES_IN_LINE * ACCESSES_IN_ITEM)
            longest = length, args->walked_axis = k;
    }
    if (args->walked_axis < 0) {
        args->global_hop = args->shared_hop = args->run_hop = args->hop = (int)lanes * KILN_ACCESS_BYTES;
    } else {
        lanes = accesses;
        args->hop = (int)ceil_div(longest, ACCESSES_IN_ITEM);
        /* Longer items are cheaper than a second round of them (bench: heat). */
        const int64_t for_one_round = KILN_BOX_BLOCK / (runs / longest * lanes);
        if (for_one_round < args->hop && longest <= 2 * for_one_round * ACCESSES_IN_ITEM)
            args->hop = (int)for_one_round;
        args->shared_hop = args->hop * args->axis[args->walked_axis].shared_stride;
        args->global_hop = args->hop * args->axis[args->walked_axis].stride;
        args->axis[args->walked_axis].items = divisor(args->hop);
        runs = runs / longest * args->hop;
    }
    args->lanes = divisor(lanes);
    args->items = (int)(runs * lanes);
}

static kiln__stage_args stage_args(const kiln__box *box, int index, const kiln__stage_shape *shape)
{
    const kiln__stage *stage = &box->stage[index];
    const kiln__operand *operand = &box->layout->operand[stage->operand];
    kiln__stage_args args = {.run_bytes = kiln__dtype_bytes(operand->dtype)};
    uintptr_t data = (uintptr_t)operand->view.data;
    for (int j = 0; j < stage->count; j++) {
        const int k = stage->order[j];
        args.axis[k].stride = kiln__byte_stride(operand, k);
        args.axis[k].shared_stride = shape->shared_stride[k];
        args.axis[k].run_stride = j < shape->inner ? shape->shared_stride[k] : 0;
        args.axis[k].halo = stage->halo[k];
        args.run_bytes += stage->halo[k] * args.axis[k].run_stride;
        data += (uintptr_t)(stage->low[k] * args.axis[k].stride);
    }
    args.data = (char *)data;
    find_span(box, index, &args);
    choose_stage_items(box, stage, shape, &args);
    return args;
}

/* Points the operands of the box's stage `index` at the latest stage of the plan. */
static void place_operands(const kiln__box *box, int index, const kiln__box_plan *plan)
{
    const kiln__stage_args *args = &plan->stage[plan->stage_count - 1];
    for (int i = 0; i < box->layout->count; i++) {
        kiln__operand *operand = &box->layout->operand[i];
        if (box->stage_of[i] != index) continue;
        int origin = 0;
        for (int k = 0; k < box->layout->rank; k++)
            origin += (box->shift[i][k] - box->stage[index].low[k]) * args->axis[k].shared_stride;
        operand->access = ACCESS_STAGED;
        operand->stage = plan->stage_count - 1;
        for (int n = 0; n < KILN_WALK_UNROLL; n++) operand->staged.offset[n] = origin + n * args->step;
    }
}

/* Threads walk along a kept axis, in hops that leave an item for each and keep a warp's elements together. Returns
 * that axis. */
static int choose_walk(const kiln__box *box, int threads, kiln__box_args *args)
{
    const kiln__layout *layout = box->layout;
    int64_t least_work = INT64_MAX;
    int axis = 0;
    for (int k = 0, inner = 1; k < layout->rank; k++) {
        if (layout->reduced[k]) continue;
        const int length = box->extent[k], others = kiln__box_elements(box, false) / length;
        const int64_t least_hop = ceil_div(min64(KILN_WARP, threads), inner);
        for (int rounds = 1; rounds <= 4; rounds++) {
            int hop = (int)min64(length, max64(rounds * threads / others, least_hop));
            if (inner == 1 && hop > KILN_WARP && hop < length) hop -= hop % KILN_WARP;
            const int turns = (int)ceil_div(length, hop);
            const int64_t work = ceil_div((int64_t)others * hop, threads) * (ITEM_COST + turns + turns % 4);
            if (work >= least_work) continue;
            least_work = work, axis = k;
            args->hop = hop, args->turns = turns, args->items = others * hop;
        }
        inner *= length;
    }
    return axis;
}

static bool count_boxes(const kiln__box *box, int walked_axis, kiln__box_args *args)
{
    const kiln__layout *layout = box->layout;
    int64_t boxes[2] = {1, 1}; /* kept, and reduced */
    for (int k = 0; k < layout->rank; k++) {
        const int64_t count = ceil_div(layout->extent[k], box->extent[k]);
        boxes[layout->reduced[k]] *= count;
        if (boxes[layout->reduced[k]] > INT32_MAX / 4) return false;
        args->axis[k].boxes = divisor(count);
        args->axis[k].items = divisor(k == walked_axis ? args->hop : box->extent[k]);
        args->axis[k].extent = box->extent[k];
        args->axis[k].last_extent = (int)(layout->extent[k] - (count - 1) * box->extent[k]);
        args->axis[k].is_walked = k == walked_axis;
    }
    args->tiles = (int)boxes[0];
    args->depth = (int)boxes[1];
    return true;
}

bool kiln__finish_box(const kiln__box *box, int threads, int sum_hop, kiln__box_plan *plan)
{
    kiln__layout *layout = box->layout;
    kiln__box_args *args = &plan->box;
    *args = (kiln__box_args){0};
    const int walked_axis = threads ? choose_walk(box, threads, args) : -1;
    if (!count_boxes(box, walked_axis, args)) return false;

    /* Cursors step along a sum, or else along an item. */
    const int axis = sum_hop ? 0 : walked_axis, hop = sum_hop ? sum_hop : args->hop;
    for (int i = 0; i < layout->count; i++) {
        kiln__operand *operand = &layout->operand[i];
        if (operand->access == ACCESS_INDEX) operand->view.step = hop * operand->view.stride[axis];
        if (i < layout->outputs && !sum_hop) operand->view.step = hop * kiln__byte_stride(operand, axis);
    }
    plan->stage_count = 0;
    for (int i = 0, busy_threads = 0; i < box->stage_count; i++) {
        if (box->stage[i].is_output && box->stores_directly) continue;
        const kiln__stage_shape shape = kiln__shape_stage(&box->stage[i], layout, box->extent);
        kiln__stage_args *stage = &plan->stage[plan->stage_count++];
        *stage = stage_args(box, i, &shape);
        stage->step = hop * stage->axis[axis].shared_stride;
        stage->first_thread = busy_threads; /* so that the stages move side by side */
        stage->shared_start = args->buffer_bytes;
        busy_threads += (int)round_up(stage->items, KILN_WARP);
        args->buffer_bytes += (int)shape.shared_bytes;
        place_operands(box, i, plan);
    }
    return plan->stage_count > 0;
}

void *kiln__pack_stages(const kiln__box_plan *plan, int rank, kiln__stage_args space[KILN_BOX_STAGES])
{
    const size_t bytes = offsetof(kiln__stage_args, axis) + (size_t)rank * sizeof *space->axis;
    for (int i = 0; i < plan->stage_count; i++) memcpy((char *)space + (size_t)i * bytes, &plan->stage[i], bytes);
    return space;
}
