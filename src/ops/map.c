#include "ops/map.h"

#include "base/integers.h"

enum {
    BYTES_IN_FLIGHT = 32, /* for each thread: mul-large, chain-reused */
    MOST_UNROLL = 4,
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
        layout->operand[i].view.detail = shared_bytes;
        shared_bytes += bytes;
    }
    return shared_bytes;
}

static void plan_squares(const kiln__site *site, kiln__pass *pass, kiln__map_plan *plan)
{
    kiln__layout *layout = &pass->layout;
    kiln__packing packing = kiln__choose_access(layout, 0, kiln__widest(layout, site->width), 0);
    if (layout->operand[0].access == ACCESS_STRIDED) packing = kiln__choose_access(layout, 0, 1, 0);
    const int passes = KILN_TILE * KILN_TILE / KILN_TILE_BLOCK / packing.width;
    pass->params.width = (uint8_t)packing.width;
    pass->params.unroll = (uint8_t)min64(passes, layout->count > 4 ? 1 : MOST_UNROLL);

    int64_t size[KILN_MAX_AXES];
    for (int k = 0; k < layout->rank; k++) size[k] = k < 2 ? ceil_div(layout->extent[k], KILN_TILE) : layout->extent[k];
    kiln__set_axes(&plan->axes, layout->rank, size, layout->extent[0]);
    plan->height = layout->extent[1];
}

static void plan_runs(const kiln__site *site, kiln__pass *pass, kiln__map_plan *plan)
{
    kiln__layout *layout = &pass->layout;
    kiln__pass_params *params = &pass->params;
    kiln__packing packing;
    if (site->general)
        packing = kiln__choose_general_access(layout);
    else if (params->op < OP_AND || params->op > OP_COPY || !kiln__choose_words(layout, 0, &packing))
        packing = kiln__choose_access(layout, 0, kiln__widest(layout, site->width), layout->rank);
    params->width = (uint8_t)packing.width;
    const int64_t wanted =
        site->knobs.unroll ? site->knobs.unroll
                           : min64(MOST_UNROLL, floor_pow2(BYTES_IN_FLIGHT / kiln__pack_bytes(layout, packing.width)));
    params->unroll = (uint8_t)(site->width ? 1 : min64(wanted, KILN_MAX_AXES / layout->rank));
    if (site->knobs.block) params->warps = (uint8_t)(site->knobs.block / KILN_WARP);
    kiln__set_packed_axes(&plan->axes, layout, &packing, 0, layout->rank);
}

void kiln__plan_map(const kiln__site *site, kiln__pass *pass, kiln__map_plan *plan)
{
    kiln__layout *layout = &pass->layout;
    kiln__simplify(layout, 0);
    const int axis = site->general || (site->block && site->block != KILN_TILE_BLOCK) ? 0 : crosswise_axis(layout);
    plan->shared_bytes = axis ? choose_tiles(layout, axis) : 0;
    plan->height = 0;
    kiln__pad(layout, site->general ? KILN_MAX_AXES : kiln__kernel_rank(layout->rank));
    pass->params.rank = (uint8_t)layout->rank;
    pass->params.warps = KILN_DEFAULT_BLOCK / KILN_WARP;
    if (axis)
        plan_squares(site, pass, plan);
    else
        plan_runs(site, pass, plan);
    plan->key = kiln__pass_key(pass, site->general);
}

kiln_status kiln__run_map(kiln_stream *s, kiln__pass *pass)
{
    if (kiln__layout_elements(&pass->layout) == 0) return KILN_OK;
    const int64_t bytes = kiln__layout_bytes(&pass->layout);
    const kiln__site site = kiln__site_of(s, TUNE_MAP, bytes);
    kiln__map_plan plan;
    kiln_status status;
    kiln__plan_map(&site, pass, &plan);
    if (!kiln__get_ready(s, &plan.key, &status)) return status;

    const int64_t threads = ceil_div(plan.axes.count, pass->params.unroll);
    const int block = plan.shared_bytes  ? KILN_TILE_BLOCK
                      : site.knobs.block ? site.knobs.block
                                         : kiln__choose_block(s->kernel, threads, 0);
    const int64_t wave = kiln__wave(s->kernel, block, 0);
    /* chain-reused: each kernel starts on what the last one left in the L2. */
    if (!s->options.dry_run) s->backwards = !s->backwards && 2 * bytes > site.device->l2_bytes;
    kiln__sweep_param sweep = {plan.shared_bytes ? plan.axes.count : ceil_div(threads, block), plan.height, (int)wave,
                               s->backwards};

    const kiln__launch_shape shape = {{kiln__bounded_grid(sweep.tiles, wave, s->options.waves), 1, 1},
                                      {(unsigned)block, 1, 1},
                                      (unsigned)plan.shared_bytes,
                                      pass->params.width};
    void *arguments[2 + KILN_MAX_OPERANDS] = {&sweep, &plan.axes};
    kiln__list_operands(&pass->layout, 0, arguments + 2);
    return kiln__launch(s, &shape, arguments);
}
