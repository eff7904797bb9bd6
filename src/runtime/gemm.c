#include "runtime/gemm.h"

#include "runtime/capture.h"
#include "runtime/scratch.h"
#include "runtime/wait.h"

bool kiln__has_cublas(kiln_context *ctx)
{
    pthread_mutex_lock(&ctx->cublas_lock);
    if (ctx->may_open_cublas) {
        ctx->may_open_cublas = false;
        kiln__relax_capture(ctx);
        if (kiln__cublas_open(ctx->cu.version, &ctx->cublas) != KILN_OK)
            kiln__log(&ctx->jit->logger, KILN_LOG_COMPILES, "large matrix products get kiln's slower kernel: %s",
                      kiln_last_error());
    }
    const bool found = ctx->cublas != NULL;
    pthread_mutex_unlock(&ctx->cublas_lock);
    return found;
}

kiln_status kiln__launch_gemm(kiln_stream *s, const kiln__gemm *gemm)
{
    kiln_context *ctx = s->context;
    kiln__log(&ctx->jit->logger, KILN_LOG_LAUNCHES, "%s cublas", s->options.dry_run ? "planned" : "launching");
    if (!s->options.dry_run) {
        CUdeviceptr workspace;
        bool capturing = false;
        kiln__relax_capture(ctx); /* it loads its kernels as they are needed */
        KILN_TRY(kiln__get_workspace(s, &workspace));
        pthread_mutex_lock(&ctx->cublas_lock);
        const kiln_status status = kiln__cublas_queue(ctx->cublas, s->cuda, workspace, KILN_WORKSPACE_BYTES, gemm);
        pthread_mutex_unlock(&ctx->cublas_lock);
        KILN_TRY(status);
        atomic_fetch_add_explicit(&ctx->launches, 1, memory_order_relaxed);
        if (ctx->check) KILN_TRY(kiln__is_capturing(s, &capturing));
        if (ctx->check && !capturing) KILN_TRY(kiln__named("cublas", kiln__sync(s)));
    }
    s->last.by_cublas = true;
    return KILN_OK;
}
