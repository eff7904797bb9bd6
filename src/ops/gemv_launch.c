/* A GEMV plan's kernel: its source, and its arguments. */
#include "base/integers.h"
#include "ops/gemv.h"
#include "ops/recipe.h"

#include <string.h>

void kiln__generalise_gemv(kiln__gemv_params *p)
{
    *p = (kiln__gemv_params){p->a, p->x, p->y, .across = 1, .along = 1, .rows = 1, .unroll = 4, .rank = KILN_MAX_AXES};
}

bool kiln__is_sound_gemv(const kiln__gemv_params *p)
{
    return kiln__is_dtype(p->a) && kiln__is_dtype(p->x) && kiln__is_dtype(p->y);
}

kiln_status kiln__describe_gemv(const kiln__key *key, kiln__entry *entry)
{
    kiln__gemv_params p;
    memcpy(&p, key->params, sizeof p);
    const char *a = kiln_dtype_name(p.a), *x = kiln_dtype_name(p.x), *y = kiln_dtype_name(p.y);
    kiln__text *name = &entry->part[PART_NAME], source = {0};
    kiln__text_format(name, "gemv_%s_%s_%s%s_%dx%d_n%du%dr%d%s", y, a, x, p.along > 1 && !p.wide_x ? "g" : "", p.across,
                      p.along, p.rows, p.unroll, p.rank, p.retains ? "_l2" : "");
    if (!p.unsplit && !p.packs) kiln__text_format(name, "_split");
    if (p.packs) kiln__text_format(name, "_for_%dx%d", p.packs * p.across, p.steps * p.along);

    kiln__text_format(
        &source,
        "#include \"gemv.cu\"\nusing namespace kiln;\nextern \"C\" __global__ void __launch_bounds__(%d, 1) %s(\n"
        "    Team team, Product product, Axes<%d> slots, View<%d> a, View<%d> x, View<%d> y)\n{\n"
        "    gemv<%s, %s, %s, %d, %d, %d, %d, %s, %s, ",
        KILN_MAX_BLOCK, kiln__string(name), p.rank, p.rank, p.rank, p.rank, a, x, y, p.across, p.along, p.rows,
        p.unroll, p.wide_x ? "true" : "false", p.retains ? "true" : "false");
    if (p.packs)
        kiln__text_format(&source, "FixedSize<%d, %d, %d, %d>", p.packs, p.steps, p.lane_bits, p.depth_bits);
    else
        kiln__text_format(&source, "AnySize<%s>", p.unsplit ? "false" : "true");
    kiln__text_format(&source, ">(team, product, slots, a, x, y);\n}\n");
    return kiln__finish_description(key, &source, entry);
}

static kiln__view_param view_of(const kiln__layout *batch, int operand, int64_t pack_stride, int64_t detail)
{
    kiln__view_param view = {.data = batch->operand[operand].view.data, .detail = detail, .stride = {pack_stride}};
    memcpy(view.stride + 1, batch->operand[operand].view.stride, (size_t)batch->rank * sizeof *view.stride);
    return view;
}

kiln_status kiln__launch_gemv(kiln_stream *s, const kiln__gemv_problem *problem, const kiln__gemv_plan *plan)
{
    const kiln__gemv_params *p = &plan->params;
    kiln__key key = {.describe = kiln__describe_gemv};
    memcpy(key.params, p, sizeof *p);
    kiln_status status;
    if (!kiln__get_ready(s, &key, &status)) return status;

    const kiln__layout *batch = &problem->batch;
    int64_t size[KILN_MAX_AXES] = {plan->slots_per_matrix};
    for (int k = 1; k < p->rank; k++) size[k] = k <= batch->rank ? batch->extent[k - 1] : 1;
    kiln__axes_param slots;
    kiln__set_axes(&slots, p->rank, size, 0);
    kiln__product_param product = {problem->rows / p->across, plan->team.steps, problem->alpha, problem->beta,
                                   plan->retained};
    kiln__view_param a = view_of(batch, GEMV_A, problem->row_stride * p->across, problem->col_stride);
    kiln__view_param x = view_of(batch, GEMV_X, 0, problem->x_stride), y = view_of(batch, GEMV_Y, 0, problem->y_stride);
    kiln__team_param team;
    return kiln__launch_team(s, &plan->team, p->across * p->along, &team,
                             (void *[]){&team, &product, &slots, &a, &x, &y});
}
