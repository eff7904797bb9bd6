#include "ops/reduce.h"

#include "base/integers.h"

#include <string.h>

enum {
    BYTES_IN_FLIGHT = 64, /* for each thread: sum-large */
    BLOCK = 512,          /* sum-large, sum-columns */
    FILL = 1024,
    EARLY_BYTES = 32,
    MOST_SHARED_BYTES = 32 << 10, /* so that large states get a small block, and more registers */
};

/* At most; an expression's type is known only to the compiler. */
static int state_bytes(kiln_reduction op)
{
    return op == KILN_NORM2 ? 24 : op == KILN_ARGMIN || op == KILN_ARGMAX ? 16 : 8;
}

/* Appends the reduced or the kept axes to `order`, padded to a rank that kernels have, and returns that. */
static int list_group(const kiln__layout *layout, bool reduced, bool general, int *order)
{
    int count = 0;
    for (int k = 0; k < layout->rank; k++)
        if (layout->reduced[k] == reduced) order[count++] = k;
    const int rank = general ? KILN_MAX_AXES : kiln__kernel_rank(count);
    while (count < rank) order[count++] = -1;
    return rank;
}

static kiln__packing choose_packing(const kiln__site *site, kiln__pass *pass, int phased)
{
    kiln__layout *layout = &pass->layout;
    const kiln__pass_params *params = &pass->params;
    const bool columns = params->kind == PASS_REDUCE_COLUMNS;
    const bool counts = params->reduction >= KILN_COUNT && params->reduction <= KILN_ALL && !pass->expr;
    kiln__packing packing;
    if (site->general) return kiln__choose_general_access(layout);
    if (counts && !columns && kiln__choose_words(layout, 1, &packing)) return packing;

    layout->operand[0].access = ACCESS_INDEX; /* the output is written apart, and has no say in the width */
    int width = kiln__widest(layout, site->width);
    if (columns) width = (int)min64(width, state_bytes(params->reduction) > 8 ? 4 : 8); /* results are in registers */
    const bool finds_place = params->reduction == KILN_ARGMIN || params->reduction == KILN_ARGMAX;
    if (finds_place && layout->operand[1].view.stride[0] < 0) width = 1; /* a pack's indices must rise */
    return kiln__choose_access(layout, kiln__heaviest_input(layout), width, phased);
}

/* Those that are not given get their defaults. */
static kiln__knobs choose_knobs(const kiln__site *site, const kiln__pass *pass, const kiln__team *team)
{
    if (site->general) return (kiln__knobs){KILN_DEFAULT_BLOCK, 1, FILL};
    const int pack_bytes = kiln__pack_bytes(&pass->layout, pass->params.width);
    const bool has_room = pass->params.width <= 4 && state_bytes(pass->params.reduction) <= 8; /* in the registers */
    const int in_flight = has_room ? 2 * BYTES_IN_FLIGHT : BYTES_IN_FLIGHT;                    /* dot */
    kiln__knobs knobs = {BLOCK, (int)min64(4, floor_pow2(in_flight / pack_bytes)), FILL};

    if (site->knobs.block) knobs.block = site->knobs.block;
    if (site->knobs.unroll) knobs.unroll = site->knobs.unroll;
    if (site->knobs.fill) knobs.fill = site->knobs.fill;
    if (pass->params.rank > 2) knobs.unroll = 1;
    if (team->slots > 1) knobs.unroll = (int)min64(knobs.unroll, floor_pow2(team->steps));
    return knobs;
}

static void shape_team(const kiln__site *site, kiln__pass *pass, kiln__knobs knobs, bool kept_is_inner,
                       kiln__team *team)
{
    const kiln__device *device = site->device;
    const int64_t bytes = kiln__layout_bytes(&pass->layout);
    team->block = (int)floor_pow2(min64(knobs.block, MOST_SHARED_BYTES / team->part_bytes));
    pass->params.warps = (uint8_t)(max64(team->block, KILN_DEFAULT_BLOCK) / KILN_WARP);
    pass->params.unroll = (uint8_t)knobs.unroll;

    /* Neighbours share a row as far as that leaves each its loads, and more threads do if the GPU would be idle. */
    team->lanes = kept_is_inner ? (int)min64(KILN_WARP, ceil_pow2(team->slots)) : 1;
    const int64_t neighbours = kept_is_inner ? 1 : min64(KILN_WARP, floor_pow2(team->steps / knobs.unroll));
    const int64_t sharing = max64(neighbours, min64(ceil_pow2(ceil_div(team->steps, knobs.unroll)),
                                                    floor_pow2((int64_t)knobs.fill * device->sm_count / team->slots)));
    if (!site->knobs.block && (team->lanes * sharing <= KILN_DEFAULT_BLOCK || kiln__is_brief(device, bytes)))
        team->block = (int)min64(team->block, KILN_DEFAULT_BLOCK); /* sum-short-rows */
    /* Fewer lanes make a deeper block, which has fewer splits to gather. */
    while (team->lanes > 8 && sharing * team->lanes / team->block > team->block / team->lanes) team->lanes /= 2;
    team->depth = (int)min64(sharing, team->block / team->lanes);
    kiln__split_team(device, team, knobs.fill, knobs.unroll);
    pass->params.unsplit = team->splits == 1;
    kiln__plan_prefetch(device, team, bytes, kiln__pack_bytes(&pass->layout, pass->params.width), EARLY_BYTES);
}

void kiln__plan_reduce(const kiln__site *site, kiln__pass *pass, kiln__reduce_plan *plan)
{
    kiln__layout *layout = &pass->layout;
    kiln__pass_params *params = &pass->params;
    const bool kept_is_inner = !layout->reduced[0], columns = kept_is_inner && !site->general;

    int order[KILN_KERNEL_AXES];
    const int inner_rank = list_group(layout, !columns, site->general, order);
    const int outer_rank = list_group(layout, columns, site->general, order + inner_rank);
    kiln__arrange(layout, inner_rank + outer_rank, order);
    params->kind = columns ? PASS_REDUCE_COLUMNS : PASS_REDUCE_ROWS;
    params->rank = (uint8_t)(columns ? outer_rank : inner_rank);
    params->kept_rank = (uint8_t)(columns ? inner_rank : outer_rank);

    const kiln__packing packing = choose_packing(site, pass, columns ? inner_rank : layout->rank);
    kiln__set_packed_axes(columns ? &plan->kept : &plan->reduced, layout, &packing, 0, inner_rank);
    kiln__set_packed_axes(columns ? &plan->reduced : &plan->kept, layout, &packing, inner_rank, outer_rank);
    plan->out = layout->operand[0].view;
    memmove(plan->out.stride, plan->out.stride + (columns ? 0 : inner_rank), params->kept_rank * sizeof(int64_t));

    params->width = (uint8_t)packing.width;
    plan->team = (kiln__team){.slots = plan->kept.count,
                              .steps = plan->reduced.count,
                              .part_bytes = state_bytes(params->reduction) * (columns ? packing.width : 1)};
    shape_team(site, pass, choose_knobs(site, pass, &plan->team), kept_is_inner, &plan->team);
    for (int i = 1; i < layout->count && plan->team.slots == 1 && params->rank == 1; i++)
        if (layout->operand[i].access == ACCESS_ALIGNED) layout->operand[i].access = ACCESS_STREAMED; /* sum-large */
    plan->key = kiln__pass_key(pass, site->general);
}
