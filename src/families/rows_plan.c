#include "families/rows_plan.h"

#include "base/integers.h"
#include "families/rows.h"

enum {
    USUAL_BYTES = 64, /* of a row, in one thread (bench: softmax, layernorm) */
    USUAL_ELEMENTS = 16,
    HELD_BYTES = 2 * USUAL_BYTES, /* half of a thread's 64 registers */
    FILL = 1024,                  /* the threads that an SM then holds */
};

/* What the choices below go by. */
typedef struct {
    int64_t rows;                /* of the whole grid; or of one block, in a phase */
    int64_t packs;               /* in a row */
    int64_t threads;             /* that it takes to keep the GPU busy; or that one block has, in a phase */
    int own_bytes, common_bytes; /* that a thread loads for a pack: of what differs among the rows, and of the rest */
    int row_bytes;               /* of a row's own values */
    int column_bytes;            /* of the sums of a pack's columns */
    int lanes, members;
} work;

bool kiln__may_suit_rows(const kiln__program *program, const kiln__planner *planner)
{
    const kiln__layout *layout = &program->layout;
    if (program->work == WORK_ROWS) return true;
    return program->is_fused && layout->operand[layout->outputs - 1].place == AT_RESULT &&
           kiln__layout_results(layout) >= 2 * (int64_t)planner->device.sm_count &&
           kiln__row_length(layout) <= INT32_MAX / 2 &&
           (layout->short_extent || kiln__layout_bytes(layout) < kiln__layout_elements(layout) / 4);
}

/* An input that does not change along a row is loaded once for it. */
static void place_inputs(kiln__layout *layout, int64_t parts)
{
    for (int i = layout->outputs; i < layout->count; i++) {
        kiln__operand *operand = &layout->operand[i];
        if (operand->place != AT_ELEMENT || !(kiln__in_memory(operand) || kiln__is_short(operand))) continue;
        if (!kiln__varies_along(layout, i, true))
            operand->place = AT_RESULT;
        else
            operand->is_in_every_row = kiln__layout_results(layout) > parts && !kiln__varies_along(layout, i, false);
    }
}

/* Puts the reduced axes first. The blocks of a phase count rows in row-major order, so that stays. */
static void plan_axes(kiln__plan *plan)
{
    kiln__layout *layout = &plan->program.layout;
    kiln__variant *v = &plan->variant;
    int order[KILN_KERNEL_AXES];
    kiln__simplify(layout, plan->program.blocks ? -1 : kiln__heaviest_operand(layout));
    v->rank = (uint8_t)kiln__list_axes(layout, true, order);
    v->kept_rank = (uint8_t)kiln__list_axes(layout, false, order + v->rank);
    kiln__arrange(layout, v->rank + v->kept_rank, order);
    const kiln__packing packing = kiln__choose_whole_packs(layout, plan->planner.width);
    v->width = (uint8_t)packing.width;
    kiln__set_packed_axes(&plan->axes, layout, &packing, 0, v->rank);
    kiln__set_packed_axes(&plan->kept_axes, layout, &packing, v->rank, v->kept_rank);
}

static int phase_block(const kiln__program *program)
{
    return program->maker_block ? program->maker_block : KILN_PHASE_BLOCK;
}

static work measure(const kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    const kiln__layout *layout = &program->layout;
    work w = {.rows = plan->kept_axes.count / max64(program->blocks, 1),
              .packs = plan->axes.count,
              .threads = program->blocks ? phase_block(program) : (int64_t)FILL * plan->planner.device.sm_count,
              .column_bytes = plan->variant.width * kiln__column_bytes(program),
              .lanes = 1};
    for (int i = layout->outputs; i < layout->count; i++) {
        const kiln__operand *operand = &layout->operand[i];
        const bool is_pack = operand->place == AT_ELEMENT && operand->access != ACCESS_REPEATED;
        int elements = is_pack ? plan->variant.width : 1;
        if (!kiln__in_memory(operand)) elements = kiln__is_short(operand) ? layout->short_extent : 0;
        int *of_elements = operand->is_in_every_row ? &w.common_bytes : &w.own_bytes;
        *(operand->place == AT_ELEMENT ? of_elements : &w.row_bytes) +=
            (int)round_up((int64_t)elements * kiln__dtype_bytes(operand->dtype), sizeof(float));
    }
    return w;
}

/* Where all the elements come from the L1, its traffic is the limit, and a thread's rows share each load (bench: nbody,
 * nearest). */
static void shape_for_arithmetic(work *w, kiln__variant *v)
{
    v->rows.loops = true;
    v->rows.count = 4 * w->row_bytes <= 2 * HELD_BYTES && w->rows * KILN_DEFAULT_BLOCK >= 2 * w->threads ? 4 : 2;
    v->unroll =
        (uint8_t)min64(floor_pow2(min64(8 / v->rows.count, HELD_BYTES / w->common_bytes)), floor_pow2(w->packs));
    const int64_t to_fill = ceil_pow2(ceil_div(3 * w->threads / 4, ceil_div(w->rows, v->rows.count)));
    w->members = (int)min64(min64(to_fill, KILN_DEFAULT_BLOCK), floor_pow2(w->packs / v->unroll));
}

/* The packs that a thread should hold, and in `*room` those that it can. */
static int64_t usual_packs(const work *w, int width, int64_t *room)
{
    /* Each pack has an address to keep, which costs more if it is strided. */
    const int64_t packs = width == 1 ? 8 : min64(4, USUAL_ELEMENTS / width);
    *room = min64(w->lanes > 1 ? packs : 2 * packs, floor_pow2(HELD_BYTES / max64(w->own_bytes + w->column_bytes, 1)));
    /* Few rows leave registers to spare, and each warp repeats the steps on a row's results (bench: cg-step). */
    if (2 * w->rows * KILN_DEFAULT_BLOCK <= w->threads && w->packs <= 2 * *room * KILN_PHASE_BLOCK && !w->column_bytes)
        return min64(packs, 2 * *room);
    const int64_t bytes = max64(w->own_bytes, (w->own_bytes + w->common_bytes) / 2);
    return min64(min64(*room, packs), floor_pow2(USUAL_BYTES / max64(bytes, 1)));
}

/* The row is held in registers if a block has room for it. */
static void shape_for_memory(work *w, kiln__variant *v, int most_members, bool only_powers)
{
    int64_t room;
    const int64_t usual = usual_packs(w, v->width, &room);
    /* Neighbours share even a short row, so that each access fills its sectors. */
    int64_t each = min64(usual, ceil_pow2(ceil_div(w->packs, w->lanes > 1 ? 1 : w->column_bytes ? 8 : 2)));
    /* Few rows wait on latency, so more threads share each. */
    while (each > 1 && 2 * w->rows * ceil_div(w->packs, each) <= w->threads &&
           2 * ceil_div(w->packs, each) <= min64(most_members, KILN_DEFAULT_BLOCK))
        each /= 2;
    while (ceil_div(w->packs, each) > most_members && (w->column_bytes || each < room)) each *= 2;
    const int64_t members = ceil_div(w->packs, each);
    v->rows.loops = members > most_members;
    v->unroll = (uint8_t)(v->rows.loops ? usual : each);
    const bool in_warps = !only_powers && members / KILN_WARP >= 2;
    w->members = (int)min64(most_members, in_warps ? round_up(members, KILN_WARP) : ceil_pow2(members));
}

static void shape_threads(kiln__plan *plan, work *w, bool lie_across)
{
    kiln__variant *v = &plan->variant;
    const bool is_phase = plan->program.blocks > 0;
    int most_threads = is_phase ? phase_block(&plan->program) : lie_across ? KILN_DEFAULT_BLOCK : KILN_MAX_BLOCK;
    v->rows.count = 1;
    if (lie_across && !w->column_bytes) {
        const int64_t cells =
            KILN_SHARED_X_START / 2 / (most_threads / KILN_WARP) / max64(kiln__round_bytes(&plan->program), 1);
        w->lanes = (int)min64(min64(KILN_WARP, floor_pow2(cells)), ceil_pow2(w->rows));
    }
    /* A phase takes all its rows at once, since each turn waits for memory and at a barrier. */
    if (is_phase && w->lanes > 1)
        most_threads = (int)max64(w->lanes, most_threads / ceil_pow2(ceil_div(w->rows, w->lanes)));
    const bool is_arithmetic = plan->program.work != WORK_ROWS && w->own_bytes == 0 && w->common_bytes > 0;
    if (is_arithmetic)
        shape_for_arithmetic(w, v);
    else
        shape_for_memory(w, v, most_threads / w->lanes, is_phase || w->lanes > 1);

    const int group = w->lanes * w->members;
    v->rows.lanes = (uint8_t)w->lanes;
    v->rows.is_alone = is_phase && w->rows == 1;
    v->rows.threads = (uint16_t)(group > KILN_WARP && !v->rows.is_alone ? 0 : group);
    const int least_block = is_phase          ? phase_block(&plan->program)
                            : w->column_bytes ? KILN_PHASE_BLOCK
                                              : KILN_DEFAULT_BLOCK / (is_arithmetic ? 2 : 1);
    plan->block = group == floor_pow2(group) ? (int)max64(group, least_block) : group;
    if (is_phase && !v->rows.loops) {
        const int64_t room = floor_pow2(2 * HELD_BYTES / (v->unroll * w->own_bytes + w->row_bytes + USUAL_BYTES / 4));
        v->rows.count = (uint8_t)min64(min64(4, room), ceil_pow2(ceil_div(w->rows, plan->block / w->members)));
    }
    /* A smaller bound gives the kernel more registers. */
    const int bytes =
        v->unroll * (v->rows.count * w->own_bytes + w->common_bytes + w->column_bytes) + v->rows.count * w->row_bytes;
    const bool is_heavy = is_phase || is_arithmetic || (bytes >= 3 * HELD_BYTES / 2 && plan->block <= KILN_PHASE_BLOCK);
    v->warps = (is_heavy ? KILN_PHASE_BLOCK : KILN_MAX_BLOCK) / KILN_WARP;
}

/* While a block reduces, it loads nothing. So the rows for whoever comes next are on their way, if the L2 will keep
 * them (bench: layernorm, softmax-long). This is how many blocks' rows. */
static int64_t blocks_ahead(const kiln__plan *plan, const work *w)
{
    const kiln__device *device = &plan->planner.device;
    const int64_t fitting = device->l2_bytes / 4 / max64((int64_t)plan->block * plan->variant.unroll * w->own_bytes, 1);
    if (plan->program.blocks || plan->variant.rows.loops || w->members < KILN_WARP || fitting < device->sm_count)
        return 0;
    return max64(fitting / 3, device->sm_count);
}

/* The blocks that make an x would all ask for the same lines. */
static void prefetch_in_one_block(kiln__plan *plan)
{
    kiln__layout *layout = &plan->program.layout;
    plan->args.rows.early_blocks = 1;
    for (int i = 0; i < layout->count; i++)
        if (layout->operand[i].access == ACCESS_ALIGNED) layout->operand[i].view.is_reread = false;
}

bool kiln__plan_rows(kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    plan->bytes = kiln__layout_bytes(&program->layout);
    place_inputs(&plan->program.layout, max64(program->blocks, 1));
    const bool lie_across = kiln__rows_lie_across(&program->layout);
    plan_axes(plan);
    work w = measure(plan);
    shape_threads(plan, &w, lie_across);

    const int group = w.lanes * w.members, slots = plan->block / w.members;
    const int64_t at_once = (int64_t)slots * plan->variant.rows.count;
    const int row_bytes = group > KILN_WARP ? plan->block / KILN_WARP * w.lanes * kiln__round_bytes(program) : 0;
    const int column_bytes = plan->block * kiln__state_bytes(program, kiln__reductions_at(program, AT_COLUMN));
    kiln__rows_args *args = &plan->args.rows;
    *args = (kiln__rows_args){.apart = at_once,
                              .ahead = blocks_ahead(plan, &w) * at_once,
                              .span = INT64_MAX / 2,
                              .slots = slots,
                              .group_threads = group,
                              .group_bits = ceil_log2(group),
                              .buffer_bytes = (int)max64(row_bytes, column_bytes)};
    plan->shared_bytes = 2 * args->buffer_bytes;
    if (!program->blocks) return true;
    args->apart = args->span = w.rows, args->hop = at_once;
    args->early_blocks = (int)program->blocks;
    if (program->maker_block) prefetch_in_one_block(plan);
    return true;
}
