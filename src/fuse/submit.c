#include "fuse/submit.h"

#include "families/matrices.h"
#include "runtime/gemm.h"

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

bool kiln__needs_kernel(const kiln_stream *s, const kiln__program *program)
{
    kiln__gemm gemm;
    if (kiln__layout_results(&program->layout) == 0) return false;
    return program->work != WORK_PRODUCT || program->is_fused ||
           !kiln__suits_cublas(program, &s->context->device, &gemm) || !kiln__has_cublas(s->context);
}

kiln_status kiln__submit_without_kernel(kiln_stream *s, const kiln__program *program)
{
    kiln__gemm gemm;
    if (kiln__suits_cublas(program, &s->context->device, &gemm)) return kiln__launch_gemm(s, &gemm);
    const bool counts = program->work == WORK_COMPRESS;
    return counts ? kiln__clear(s, program->layout.operand[1].view.data, sizeof(int64_t)) : KILN_OK;
}

kiln_status kiln__submit(kiln_stream *s, const kiln__program *program, const kiln__planner *planner)
{
    if (!kiln__needs_kernel(s, program)) return kiln__submit_without_kernel(s, program);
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
