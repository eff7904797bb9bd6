/* Element-wise work (kernels_src/map.cu). */
#include "base/integers.h"
#include "families/plan.h"
#include "program/steps_source.h"

enum {
    MOST_UNROLL = 4,
    USUAL_BYTES = 32, /* in flight; more take registers, and so threads (bench: add-broadcast) */
    LONG_GATHER = 4096,
    COLUMN_PACK = 8,
    COLUMN_ROW_BYTES = 512, /* so that the rows of a warp's packs stay in the L1 */
    SHORTEST_TILED = 16,
    MOST_SHARED_BYTES = 48 << 10,
};

static bool lies_along(const kiln__layout *layout, int i, int axis)
{
    const kiln__operand *operand = &layout->operand[i];
    return kiln__in_memory(operand) && operand->dtype != KILN_BIT && abs64(operand->view.stride[0]) > 1 &&
           operand->view.stride[axis] == 1;
}

/* The axis along which some input is contiguous, though the output is along axis 0; or else 0. */
static int crosswise_axis(const kiln__layout *layout)
{
    if (layout->extent[0] < SHORTEST_TILED || layout->operand[0].view.stride[0] != 1) return 0;
    for (int i = layout->outputs; i < layout->count; i++)
        for (int k = 1; k < layout->rank; k++)
            if (layout->extent[k] >= SHORTEST_TILED && lies_along(layout, i, k)) return k;
    return 0;
}

/* Makes that axis 1, and returns the shared memory for the inputs that go through tiles. */
static int choose_tiles(kiln__layout *layout, int axis)
{
    int order[KILN_MAX_AXES] = {0, axis}, shared_bytes = 0;
    for (int k = 2; k < layout->rank; k++) order[k] = k <= axis ? k - 1 : k;
    kiln__arrange(layout, layout->rank, order);
    for (int i = layout->outputs; i < layout->count; i++) {
        const int bytes = KILN_TILE * KILN_TILE * kiln__dtype_bytes(layout->operand[i].dtype);
        if (!lies_along(layout, i, 1) || shared_bytes + bytes > MOST_SHARED_BYTES) continue;
        layout->operand[i].access = ACCESS_TILED;
        layout->operand[i].view.shared_start = shared_bytes;
        shared_bytes += bytes;
    }
    return shared_bytes;
}

static void plan_squares(kiln__plan *plan)
{
    kiln__layout *layout = &plan->program.layout;
    kiln__packing packing = kiln__choose_access(layout, 0, kiln__widest(layout, plan->planner.width), 0);
    if (layout->operand[0].access == ACCESS_STRIDED) packing = kiln__choose_access(layout, 0, 1, 0);
    const int turns = KILN_TILE * KILN_TILE / KILN_TILE_BLOCK / packing.width;
    plan->variant.width = (uint8_t)packing.width;
    plan->variant.unroll = (uint8_t)min64(turns, layout->count > 4 ? 1 : MOST_UNROLL);

    int64_t size[KILN_MAX_AXES];
    for (int k = 0; k < layout->rank; k++) size[k] = k < 2 ? ceil_div(layout->extent[k], KILN_TILE) : layout->extent[k];
    kiln__set_axes(&plan->axes, layout->rank, size, layout->extent[0]);
    plan->args.map.height = layout->extent[1];
    /* A square of narrow elements is little, and its other inputs are loaded only after it. */
    plan->args.map.prefetches = plan->shared_bytes < kiln__bytes_in_flight(&plan->planner.device) * KILN_TILE_BLOCK;
    plan->block = KILN_TILE_BLOCK;
}

/* Whether it is a plain take, in which each element has an index of its own. */
static bool gathers(const kiln__program *program)
{
    return program->work == WORK_TAKE && program->layout.operand[1].view.stride[0] != 0;
}

/* Scattered loads drive the indices out of the L1, so a pack of those should take one access, unless rows are short. */
static int widest(const kiln__plan *plan)
{
    const kiln__layout *layout = &plan->program.layout;
    const int width = kiln__widest(layout, plan->planner.width);
    if (!gathers(&plan->program) || (layout->extent[0] % width == 0 && layout->extent[0] <= LONG_GATHER)) return width;
    return (int)min64(width, KILN_ACCESS_BYTES / kiln__dtype_bytes(layout->operand[1].dtype));
}

/* Short rows of narrow elements that are all taken by the same indices. */
static bool gathers_columns(const kiln__plan *plan)
{
    const kiln__layout *layout = &plan->program.layout;
    const kiln__operand *out = layout->operand, *indices = out + 1;
    return !plan->planner.general && !plan->planner.width && !plan->program.is_fused && gathers(&plan->program) &&
           layout->rank > 1 && indices->view.stride[1] == 0 && layout->extent[1] >= COLUMN_PACK &&
           out->dtype != KILN_BIT && kiln__dtype_bytes(out->dtype) <= 2 &&
           layout->extent[0] * kiln__dtype_bytes(out->dtype) <= COLUMN_ROW_BYTES;
}

/* A pack goes down a column, so that its elements share the work on their index. */
static void plan_columns(kiln__plan *plan, kiln__plan_settings settings)
{
    kiln__layout *layout = &plan->program.layout;
    int64_t size[KILN_MAX_AXES];
    for (int k = 0; k < layout->rank; k++) size[k] = ceil_div(layout->extent[k], k == 1 ? COLUMN_PACK : 1);
    kiln__set_axes(&plan->axes, layout->rank, size, layout->extent[1]);
    kiln__arrange(layout, layout->rank, (const int[]){1, 0, 2, 3, 4, 5, 6, 7});
    layout->operand[1].access = ACCESS_REPEATED;
    plan->variant.columns = true;
    plan->variant.width = COLUMN_PACK;
    plan->variant.unroll = (uint8_t)(settings.unroll ? min64(settings.unroll, 2) : 1);
}

static void plan_runs(kiln__plan *plan, kiln__plan_settings settings)
{
    const kiln__planner *planner = &plan->planner;
    kiln__layout *layout = &plan->program.layout;
    kiln__packing packing;
    if (planner->general)
        packing = kiln__choose_general_access(layout);
    else if (!(kiln__ops[plan->program.step->op].traits & TAKES_WORDS) || !kiln__choose_words(layout, 0, &packing))
        packing = kiln__choose_access(layout, 0, widest(plan), layout->rank);
    /* A gather waits twice: for its index, and then for its element. Random packs share their keys. */
    const bool is_random = layout->operand[layout->count - 1].access == ACCESS_INDEX_PACKS;
    const int in_flight =
        gathers(&plan->program) || is_random ? 2 * kiln__bytes_in_flight(&planner->device) : USUAL_BYTES;
    const int64_t wanted = settings.unroll
                               ? settings.unroll
                               : min64(MOST_UNROLL, floor_pow2(in_flight / kiln__pack_bytes(layout, packing.width)));
    plan->variant.width = (uint8_t)packing.width;
    plan->variant.unroll = (uint8_t)(planner->width ? 1 : min64(wanted, KILN_MAX_AXES / layout->rank));
    kiln__set_packed_axes(&plan->axes, layout, &packing, 0, layout->rank);
}

static bool plan_map(kiln__plan *plan)
{
    const kiln__planner *planner = &plan->planner;
    kiln__layout *layout = &plan->program.layout;
    const kiln__plan_settings settings = kiln__settings_for(plan, "kiln.map", kiln__layout_bytes(layout));
    kiln__simplify(layout, 0);
    if (!planner->general && !planner->width) kiln__move_whole_elements(&plan->program);
    const bool may_tile = !planner->general && (!planner->block || planner->block == KILN_TILE_BLOCK);
    const int axis = may_tile ? crosswise_axis(layout) : 0;
    if (axis) plan->shared_bytes = choose_tiles(layout, axis);
    kiln__pad(layout, planner->general ? KILN_MAX_AXES : kiln__kernel_rank(layout->rank));
    plan->variant.rank = (uint8_t)layout->rank;
    if (axis) {
        plan_squares(plan);
        return true;
    }
    (gathers_columns(plan) ? plan_columns : plan_runs)(plan, settings);
    if (settings.block) plan->variant.warps = (uint8_t)(settings.block / KILN_WARP);
    plan->args.map = (kiln__map_args){0};
    plan->block = settings.block;
    return true;
}

static void write_source(kiln__text *out, const char *name, const kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    const kiln__variant *v = &plan->variant;
    kiln__begin_source(out, "map.cu", program);
    kiln__write_loaders(out, program, 0, v->width);
    kiln__write_steps(out, program);
    kiln__text_format(out, "extern \"C\" __global__ void __launch_bounds__(%d) %s(\n    MapArgs args, Axes<%d> axes",
                      v->warps * KILN_WARP, name, v->rank);
    kiln__end_kernel(out, program, 0, "map<Steps, %d, %d, %s>(args, axes", v->width, v->unroll,
                     v->columns ? "true" : "false");
}

static kiln_status launch(kiln_stream *s, kiln__plan *plan)
{
    const int64_t threads = ceil_div(plan->axes.count, plan->variant.unroll);
    const int block = plan->block ? plan->block : kiln__choose_block(s->kernel, threads, 0);
    const int64_t wave = kiln__wave(s->kernel, block, 0);
    kiln__map_args *args = &plan->args.map;
    args->tiles = plan->shared_bytes ? plan->axes.count : ceil_div(threads, block);
    args->early_blocks = (int)wave;
    args->backwards = kiln__turn_around(s, plan);

    const kiln__launch_shape shape = {{kiln__bounded_grid(args->tiles, wave, s->options.waves), 1, 1},
                                      {(unsigned)block, 1, 1},
                                      (unsigned)plan->shared_bytes,
                                      plan->variant.width};
    void *arguments[2 + KILN_LAYOUT_OPERANDS];
    arguments[0] = args;
    arguments[1] = &plan->axes;
    kiln__list_operands(plan, 0, arguments + 2);
    return kiln__launch(s, &shape, arguments);
}

const kiln__family kiln__map_family = {NULL, plan_map, kiln__name_plan, write_source, launch};
