#include "runtime/stream.h"

#include "runtime/kernel.h"
#include "runtime/wait.h"

#include <stdlib.h>

kiln_status kiln__stream_new(kiln_context *ctx, const CUstream *given, kiln_stream **s)
{
    KILN_REQUIRE(s);
    *s = NULL;
    kiln_stream *made = calloc(1, sizeof *made);
    if (!made) return KILN_NO_HOST_MEMORY();
    made->context = ctx;
    made->owned = !given;
    made->cuda = given ? *given : NULL;
    const kiln_status status = given ? KILN_OK : KILN_CU(&ctx->cu, StreamCreate, &made->cuda, CU_STREAM_NON_BLOCKING);
    if (status != KILN_OK) {
        free(made);
        return status;
    }
    pthread_mutex_lock(&ctx->lock);
    made->next = ctx->streams;
    ctx->streams = made;
    pthread_mutex_unlock(&ctx->lock);
    *s = made;
    return KILN_OK;
}

void kiln__stream_delete(kiln_stream *s)
{
    kiln_context *ctx = s->context;
    pthread_mutex_lock(&ctx->lock); /* first, since other threads may ask about the listed streams */
    kiln_stream **link = &ctx->streams;
    while (*link != s) link = &(*link)->next;
    *link = s->next;
    pthread_mutex_unlock(&ctx->lock);

    if (s->bracket) s->bracket->destroy(s);
    kiln__sync(s); /* a failure must not stop the clean-up */
    for (int i = 0; i < KILN_SCRATCH_THREADS; i++) kiln__free_scratch(ctx, s->scratch[i].memory);
    if (s->owned) ctx->cu.StreamDestroy(s->cuda);
    kiln__release_kernel(s->kernel);
    free(s);
}

kiln_stream *kiln_default_stream(kiln_context *ctx)
{
    return ctx ? ctx->default_stream : NULL;
}

kiln_status kiln_stream_create(kiln_context *ctx, kiln_stream **s)
{
    return KILN_IN_CONTEXT(ctx, kiln__stream_new(ctx, NULL, s));
}

kiln_status kiln_stream_wrap(kiln_context *ctx, void *cuda_stream, kiln_stream **s)
{
    CUstream given = cuda_stream;
    return KILN_IN_CONTEXT(ctx, kiln__stream_new(ctx, &given, s));
}

void kiln_stream_destroy(kiln_stream *s)
{
    if (!s || s == s->context->default_stream || !kiln__enter_to_free(s->context)) return;
    kiln__stream_delete(s);
    kiln__restore_current();
}

void *kiln_stream_handle(kiln_stream *s)
{
    return s ? s->cuda : NULL;
}
