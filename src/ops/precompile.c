#include "ops/precompile.h"

#include "fuse/merge.h"
#include "fuse/phases.h"
#include "fuse/submit.h"
#include "ops/call.h"
#include "ops/spec.h"

#include <stdlib.h>

kiln_status kiln__build_program(kiln__program *program, const kiln__call *call)
{
    static kiln__builder *const builders[WORK_COUNT] = {
        [WORK_MAP] = kiln__build_map,          [WORK_TAKE] = kiln__build_take,
        [WORK_REDUCE] = kiln__build_reduction, [WORK_COMPRESS] = kiln__build_compression,
        [WORK_SCATTER] = kiln__build_scatter,  [WORK_SCAN] = kiln__build_scan,
        [WORK_PRODUCT] = kiln__build_product};
    KILN_TRY(kiln__check_call(call));
    return builders[kiln__ops[call->op].work](program, call);
}

kiln_status kiln__plan_call(kiln__plan *plan, const kiln__call *call, const kiln__planner *planner)
{
    kiln__program program;
    KILN_TRY(kiln__build_program(&program, call));
    if (kiln__layout_results(&program.layout) == 0) return KILN_BAD_ARG("the call has no results, and so no kernel");
    kiln__plan_program(plan, &program, planner);
    return KILN_OK;
}

/* Merges the calls of one phase, and moves `*call` past them. */
static kiln_status merge_calls(kiln__fusion *so_far, const kiln__call **call, const kiln__device *device)
{
    kiln__program program;
    kiln__fusion next, merged;
    for (const kiln__call *first = *call; *call && (*call == first || !(*call)->starts_phase); *call = (*call)->next) {
        KILN_TRY(kiln__build_program(&program, *call));
        kiln__begin_fusion(*call == first ? so_far : &next, &program);
        if (*call == first) continue;
        const char *why = kiln__merge(&merged, so_far, &next, device);
        if (why) return KILN_FAIL(KILN_ERR_STATE, "these calls share no kernel: %s", why);
        kiln__copy_fusion(so_far, &merged);
    }
    return KILN_OK;
}

typedef struct {
    kiln__fusion fusion;
    kiln__plan plan;
} planned_phase;

static kiln_status describe_phases(planned_phase *planned, const kiln__call *call, const kiln__planner *planner,
                                   kiln__entry *entry)
{
    kiln__fusion *phase[KILN_MAX_PHASES + 1];
    int count = 0;
    for (; call; count++) {
        phase[count] = &planned[count].fusion;
        KILN_TRY(merge_calls(phase[count], &call, &planner->device));
        if (count && !kiln__add_phase(phase, count, &planner->device))
            return KILN_FAIL(KILN_ERR_STATE, "these calls share no kernel, not even as its phases");
    }
    for (int k = 0; k < count; k++) {
        kiln__program program;
        kiln__finish_phase(&program, phase[k], k ? &planned[k - 1].plan.program : NULL);
        kiln__plan_program(&planned[k].plan, &program, planner);
    }
    return kiln__describe_plan(&planned[count - 1].plan, entry);
}

static kiln_status describe_fused(const kiln__call *call, const kiln__planner *planner, kiln__entry *entry)
{
    if (planner->general) return KILN_FAIL(KILN_ERR_STATE, "fused calls have no general kernel");
    planned_phase *planned = calloc(KILN_MAX_PHASES + 1, sizeof *planned);
    const kiln_status status = planned ? describe_phases(planned, call, planner, entry) : KILN_NO_HOST_MEMORY();
    free(planned);
    return status;
}

kiln_status kiln__describe_call(const kiln__call *call, const kiln__planner *planner, kiln__entry *entry)
{
    if (call->next) return describe_fused(call, planner, entry);
    kiln__plan plan;
    KILN_TRY(kiln__plan_call(&plan, call, planner));
    return kiln__describe_plan(&plan, entry);
}

typedef struct {
    kiln__recipe recipe;
    kiln__plan plan;
} planned_spec;

static kiln_status plan_spec(const kiln_context *ctx, const kiln_spec *spec, bool general, planned_spec *planned)
{
    kiln__planner *planner = &planned->recipe.planner;
    KILN_TRY(kiln__recipe_of_spec(spec, &planned->recipe));
    planner->device = ctx->device;
    planner->tuning = &ctx->tuning;
    planner->general |= general;
    return kiln__plan_call(&planned->plan, &planned->recipe.call, planner);
}

static kiln_status load_specs(kiln_context *ctx, int count, const kiln_spec *specs, bool general, planned_spec *planned,
                              kiln__key *keys)
{
    for (int i = 0; i < count; i++) {
        const kiln_status status = plan_spec(ctx, &specs[i], general, &planned[i]);
        if (status != KILN_OK) return KILN_FAIL(status, "specs[%d]: %s", i, kiln_last_error());
        keys[i] = kiln__plan_key(&planned[i].plan);
    }
    return kiln__preload_kernels(ctx, count, keys);
}

kiln_status kiln_precompile(kiln_context *ctx, int count, const kiln_spec *specs)
{
    if (!ctx || count < 0 || (count && !specs))
        return kiln__named(__func__, KILN_BAD_ARG("the context or `specs` is NULL, or `count` is negative"));
    planned_spec *planned = calloc((size_t)count + 1, sizeof *planned);
    kiln__key *keys = calloc((size_t)count + 1, sizeof *keys);
    kiln_status status = planned && keys ? load_specs(ctx, count, specs, false, planned, keys) : KILN_NO_HOST_MEMORY();
    if (kiln__may_have_general(ctx, status)) status = load_specs(ctx, count, specs, true, planned, keys);
    free(planned);
    free(keys);
    return kiln__named(__func__, status);
}
