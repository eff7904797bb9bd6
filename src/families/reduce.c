/* Reductions (kernels_src/reduce.cu). Operand 0 is the output. */
#include "base/integers.h"
#include "families/plan.h"
#include "program/steps_source.h"

#include <string.h>

enum {
    BLOCK = 512, /* large, so that a long sum has few splits to gather (bench: sum-large, sum-columns) */
    FILL = 1024,
    EARLY_BYTES = 32,
    MOST_SHARED_BYTES = 32 << 10, /* so that large states get a small block, and more registers */
};

static int state_bytes(const kiln__plan *plan)
{
    return kiln__reduction_of(&plan->program).state_bytes;
}

static kiln__packing choose_packing(kiln__plan *plan, int phased)
{
    kiln__layout *layout = &plan->program.layout;
    const kiln__reduction_facts reduction = kiln__reduction_of(&plan->program);
    const kiln__operand *positions = kiln__positions(&plan->program);
    const bool columns = plan->variant.columns;
    kiln__packing packing;
    if (reduction.takes_words && !columns && kiln__choose_words(layout, 1, &packing)) return packing;

    int width = kiln__widest(layout, plan->planner.width);
    if (columns) width = (int)min64(width, reduction.state_bytes > 8 ? 4 : 8); /* results are in registers */
    if (positions && positions->view.stride[0] < 0) width = 1;                 /* a pack's positions must rise */
    return kiln__choose_access(layout, kiln__heaviest_operand(layout), width, phased);
}

/* Puts the group of the innermost axis first, and lays packs along it. */
static void plan_axes(kiln__plan *plan)
{
    kiln__layout *layout = &plan->program.layout;
    kiln__variant *v = &plan->variant;
    v->columns = !layout->reduced[0];
    int order[KILN_KERNEL_AXES];
    const int inner_rank = kiln__list_axes(layout, !v->columns, order);
    const int outer_rank = kiln__list_axes(layout, v->columns, order + inner_rank);
    kiln__arrange(layout, inner_rank + outer_rank, order);
    v->rank = (uint8_t)(v->columns ? outer_rank : inner_rank);
    v->kept_rank = (uint8_t)(v->columns ? inner_rank : outer_rank);

    const kiln__packing packing = choose_packing(plan, v->columns ? inner_rank : layout->rank);
    v->width = (uint8_t)packing.width;
    kiln__set_packed_axes(v->columns ? &plan->kept_axes : &plan->axes, layout, &packing, 0, inner_rank);
    kiln__set_packed_axes(v->columns ? &plan->axes : &plan->kept_axes, layout, &packing, inner_rank, outer_rank);
    if (plan->program.is_fused) return; /* its epilogue has all the axes, but a plain output just the kept ones */
    long long *out_stride = layout->operand[0].view.stride;
    memmove(out_stride, out_stride + (v->columns ? 0 : inner_rank), v->kept_rank * sizeof *out_stride);
}

/* Both groups span all the axes, so that the parameters stay within the 4,096 bytes that older drivers allow. */
static void plan_general_axes(kiln__plan *plan)
{
    kiln__layout *layout = &plan->program.layout;
    kiln__pad(layout, KILN_MAX_AXES);
    kiln__choose_general_access(layout);
    for (int reduced = 0; reduced < 2; reduced++) {
        int64_t size[KILN_MAX_AXES];
        for (int k = 0; k < KILN_MAX_AXES; k++) size[k] = layout->reduced[k] == reduced ? layout->extent[k] : 1;
        kiln__set_axes(reduced ? &plan->axes : &plan->kept_axes, KILN_MAX_AXES, size, layout->extent[0]);
    }
    plan->variant.width = 1;
    plan->variant.rank = plan->variant.kept_rank = KILN_MAX_AXES;
}

/* Those that are not given get their defaults. */
static kiln__plan_settings complete_settings(const kiln__plan *plan, kiln__plan_settings given)
{
    const kiln__variant *v = &plan->variant;
    if (plan->planner.general) return (kiln__plan_settings){KILN_DEFAULT_BLOCK, 1, FILL};
    /* FILL is half of an SM's threads. Where the registers have room, twice the loads are in flight (bench: dot). */
    const int in_flight =
        (v->width <= 4 && state_bytes(plan) <= 8 ? 2 : 1) * 2 * kiln__bytes_in_flight(&plan->planner.device);
    const int unroll = (int)min64(4, floor_pow2(in_flight / kiln__pack_bytes(&plan->program.layout, v->width)));
    kiln__plan_settings settings = {given.block ? given.block : BLOCK, given.unroll ? given.unroll : unroll,
                                    given.fill ? given.fill : FILL};
    if (v->rank > 2) settings.unroll = 1;
    if (plan->split.slots > 1) settings.unroll = (int)min64(settings.unroll, floor_pow2(plan->split.steps));
    return settings;
}

static void share_out(kiln__plan *plan, kiln__plan_settings given, bool kept_is_inner)
{
    const kiln__device *device = &plan->planner.device;
    const kiln__plan_settings settings = complete_settings(plan, given);
    kiln__sum_split *split = &plan->split;
    split->block = (int)floor_pow2(min64(settings.block, MOST_SHARED_BYTES / split->part_bytes));
    plan->variant.warps = (uint8_t)(max64(split->block, KILN_DEFAULT_BLOCK) / KILN_WARP);
    plan->variant.unroll = (uint8_t)settings.unroll;

    /* Neighbours share a row as far as that leaves each its loads, and more threads do if the GPU would be idle. */
    split->lanes = kept_is_inner ? (int)min64(KILN_WARP, ceil_pow2(split->slots)) : 1;
    const int64_t rounds = split->steps / settings.unroll, threads = (int64_t)settings.fill * device->sm_count;
    const int64_t to_fill = floor_pow2(threads / split->slots);
    /* Up to a block shares a long one, since a few waves of blocks end more evenly than one. */
    const int64_t for_waves = floor_pow2(min64(min64(KILN_DEFAULT_BLOCK, rounds / 2), 4 * threads / split->slots));
    const int64_t neighbours = kept_is_inner ? 1 : max64(min64(KILN_WARP, floor_pow2(rounds)), for_waves);
    const int64_t sharing = max64(neighbours, min64(ceil_pow2(ceil_div(split->steps, settings.unroll)), to_fill));
    /* Small blocks keep all SMs busy to the end (bench: sum-short-rows). */
    if (!given.block && (split->lanes * sharing <= KILN_DEFAULT_BLOCK || kiln__is_brief(device, plan->bytes)))
        split->block = (int)min64(split->block, KILN_DEFAULT_BLOCK);
    /* Large blocks that are too many to split, and too few to fill the GPU, would leave it half idle. */
    const int64_t tiles = ceil_div(split->slots, split->lanes), sms = device->sm_count;
    if (!given.block && kept_is_inner && tiles > sms && 2 * tiles < 3 * sms)
        split->block = (int)min64(split->block, KILN_DEFAULT_BLOCK);
    /* Fewer lanes make a deeper block, which has fewer splits to gather. */
    while (split->lanes > 8 && sharing * split->lanes / split->block > split->block / split->lanes) split->lanes /= 2;
    split->depth = (int)min64(sharing, split->block / split->lanes);
    kiln__choose_splits(device, split, settings.fill, settings.unroll);
    plan->variant.splits = split->splits > 1 || plan->planner.general;
    kiln__plan_prefetch(device, split, plan->bytes, kiln__pack_bytes(&plan->program.layout, plan->variant.width),
                        EARLY_BYTES);
}

static bool plan_reduce(kiln__plan *plan)
{
    kiln__layout *layout = &plan->program.layout;
    const kiln__variant *v = &plan->variant;
    const int64_t values = layout->operand[0].view.values;
    for (int k = 0; k < layout->rank && values == 0; k++)
        if (layout->reduced[k]) layout->extent[k] = 1; /* planned as one value, and launched with none */
    kiln__simplify(layout, kiln__heaviest_operand(layout));
    if (kiln__layout_elements(layout) == 1) layout->reduced[0] = true;
    const bool kept_is_inner = !layout->reduced[0];
    const kiln__plan_settings given = kiln__settings_for(
        plan, kept_is_inner ? "kiln.reduce_columns" : "kiln.reduce_rows", kiln__layout_bytes(layout));

    (plan->planner.general ? plan_general_axes : plan_axes)(plan);
    plan->split = (kiln__sum_split){.slots = plan->kept_axes.count,
                                    .steps = plan->axes.count,
                                    .part_bytes = state_bytes(plan) * (v->columns ? v->width : 1)};
    share_out(plan, given, kept_is_inner);
    if (values == 0) plan->axes.count = plan->split.early_steps = 0;

    if (!plan->program.is_fused) layout->operand[0].access = ACCESS_ALIGNED; /* it has no loader, and so no letter */
    /* One long sum never comes back to a line (bench: sum-large). */
    for (int i = layout->outputs; i < layout->count && plan->split.slots == 1 && v->rank == 1; i++)
        if (layout->operand[i].access == ACCESS_ALIGNED) layout->operand[i].access = ACCESS_STREAMED;
    return true;
}

/* Whether the kernel fits in 64 registers. */
static bool is_light(const kiln__plan *plan)
{
    const kiln__variant *v = &plan->variant;
    const bool large_state = state_bytes(plan) > (v->columns ? 8 : 16);
    return plan->program.layout.count <= 4 && v->rank + v->kept_rank == 2 && v->unroll * v->width <= 16 &&
           !large_state && !plan->program.layout.short_extent;
}

static void write_source(kiln__text *out, const char *name, const kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    const kiln__variant *v = &plan->variant;
    const int block = v->warps * KILN_WARP, first = !program->is_fused; /* of the operands that have loaders */
    kiln__begin_source(out, "reduce.cu", program);
    kiln__write_loaders(out, program, first, v->width);
    kiln__write_steps(out, program);
    /* Without a second bound, the assembler saves registers by using each load before it issues the next. */
    kiln__text_format(out,
                      "extern \"C\" __global__ void __launch_bounds__(%d, resident_blocks<%d>) %s(\n"
                      "    SumSplit split, Axes<%d> reduced, Axes<%d> kept",
                      block, is_light(plan) ? KILN_MAX_BLOCK / block : 1, name, v->rank, v->kept_rank);
    if (!program->is_fused) kiln__text_format(out, ", View<%d> x0", v->kept_rank);
    kiln__end_kernel(out, program, first, "reduce<Steps, %s, %s, %s, %s, %d, %d>(split, reduced, kept",
                     kiln__reducer(program), kiln__dtypes[program->layout.operand[0].dtype].kernel_name,
                     v->columns ? "true" : "false", v->splits ? "true" : "false", v->width, v->unroll);
}

static kiln_status launch(kiln_stream *s, kiln__plan *plan)
{
    kiln__sum_split_args split;
    void *arguments[3 + KILN_LAYOUT_OPERANDS] = {&split, &plan->axes, &plan->kept_axes};
    kiln__list_operands(plan, 0, arguments + 3);
    return kiln__launch_sums(s, &plan->split, plan->variant.width, 0, &split, arguments);
}

const kiln__family kiln__reduce_family = {NULL, plan_reduce, kiln__name_plan, write_source, launch};
