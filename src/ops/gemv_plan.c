/* Chooses the kernel and the team for a product. */
#include "base/integers.h"
#include "ops/gemv.h"

enum { LARGE_BATCH = 1024, SMALL_SIDE = 128 };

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
    const int width = (int)min64(KILN_ACCESS_BYTES / kiln__dtype_bytes(params->a), site->width ? site->width : INT8_MAX);
    const bool down = kiln__rows_are_inner(p);
    const int64_t length = down ? p->rows : p->cols, lines = down ? p->cols : p->rows;
    const int64_t stride = down ? p->row_stride : p->col_stride, pitch = down ? p->col_stride : p->row_stride;
    const bool wide = stride == 1 && length % width == 0 && (lines <= 1 || pitch % width == 0) && starts_aligned(&p->batch, GEMV_A, width);
    params->across = (uint8_t)(wide && down ? width : 1);
    params->along = (uint8_t)(wide && !down ? width : 1);
    params->wide_x = params->along > 1 && p->x_stride == 1 && starts_aligned(&p->batch, GEMV_X, width);
}

kiln__gemv_plan kiln__plan_gemv(const kiln__site *site, const kiln__gemv_problem *p)
{
    const kiln__operand *operand = p->batch.operand;
    const int64_t matrices = kiln__layout_elements(&p->batch), bytes = kiln__gemv_bytes(p);
    kiln__gemv_plan plan = {.params = {(uint8_t)operand[GEMV_A].dtype, (uint8_t)operand[GEMV_X].dtype, (uint8_t)operand[GEMV_Y].dtype}};
    kiln__gemv_params *params = &plan.params;
    kiln__team *team = &plan.team;
    const bool down = kiln__rows_are_inner(p);
    choose_packs(site, p, params);
    params->rank = matrices == 1 ? 1 : p->batch.rank == 1 ? 2 : KILN_MAX_AXES;
    params->rows = params->across * params->along == 1 && matrices == 1 ? 4 : 1;
    params->unroll = 4;
    if (site->general) kiln__generalise_gemv(params);

    const int64_t packs = p->rows / params->across;
    team->steps = p->cols / params->along;
    team->block = (int)floor_pow2(site->knobs.block ? site->knobs.block : 256);
    team->lanes = down ? (int)min64(32, ceil_pow2(ceil_div(packs, params->rows))) : 1;
    team->depth = down ? 1 : (int)min64(32, floor_pow2(team->steps / params->unroll));
    plan.slots_per_matrix = params->rows == 1 ? packs : ceil_div(packs, (int64_t)team->lanes * params->rows) * team->lanes;
    team->slots = plan.slots_per_matrix * matrices;
    team->part_bytes = params->rows * params->across * (params->a == KILN_F64 ? 8 : 4);
    kiln__grow_team(site->device, team, 1024, params->unroll);
    team->early_steps = 4 * bytes <= site->device->l2_bytes ? 64 : 0;
    params->retains = bytes > site->device->l2_bytes && params->across * params->along * kiln__dtype_bytes(params->a) == KILN_ACCESS_BYTES && matrices == 1;
    plan.retained = params->retains ? 0.375F * (float)site->device->l2_bytes / (float)bytes : 1;
    if (matrices >= LARGE_BATCH && p->rows <= SMALL_SIDE && p->cols <= SMALL_SIDE && team->splits == 1 && !site->general) {
        params->packs = (uint8_t)packs;
        params->steps = (uint8_t)team->steps;
        params->lane_bits = (uint8_t)ceil_log2(team->lanes);
        params->depth_bits = (uint8_t)ceil_log2(team->depth);
    }
    return plan;
}
