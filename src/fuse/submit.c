#include "fuse/submit.h"

kiln__planner kiln__planner_of(const kiln_stream *s)
{
    return (kiln__planner){.device = s->context->device,
                           .width = s->options.width,
                           .block = s->options.block,
                           .tuning = &s->context->tuning};
}

bool kiln__may_have_general(const kiln_context *ctx, kiln_status status)
{
    return status == KILN_ERR_NO_COMPILER && kiln__jit_bundled(ctx->jit) > 0;
}

static kiln_status find_kernel(kiln_stream *s, const kiln__program *program, const kiln__planner *planner,
                               kiln__plan *plan)
{
    kiln__plan_program(plan, program, planner);
    const kiln__key key = kiln__plan_key(plan);
    return kiln__use_kernel(s, &key);
}

kiln_status kiln__submit_nothing(const kiln_stream *s, const kiln__program *program)
{
    const bool counts = program->work == WORK_COMPRESS;
    return counts ? kiln__clear(s, program->target.count, sizeof *program->target.count) : KILN_OK;
}

kiln_status kiln__submit(kiln_stream *s, const kiln__program *program, const kiln__planner *planner)
{
    if (kiln__layout_results(&program->layout) == 0) return kiln__submit_nothing(s, program);
    kiln__plan plan;
    kiln_status status = find_kernel(s, program, planner, &plan);
    if (kiln__may_have_general(s->context, status)) {
        kiln__planner general = *planner;
        general.general = true;
        status = find_kernel(s, program, &general, &plan);
    }
    KILN_TRY(status);
    return plan.family->launch(s, &plan);
}
