/* Timing the GPU between two points of a stream. */
#include "runtime/capture.h"

#include <stdlib.h>

enum { START, STOP };

struct kiln_timer {
    kiln_context *context;
    CUevent events[2];
    int recorded; /* how many of them, since the latest start */
};

static void destroy(kiln_timer *timer)
{
    for (int i = START; i <= STOP; i++)
        if (timer->events[i]) timer->context->cu.EventDestroy(timer->events[i]);
    free(timer);
}

static kiln_status create(kiln_context *ctx, kiln_timer **timer)
{
    KILN_REQUIRE(timer);
    *timer = NULL;
    kiln_timer *made = calloc(1, sizeof *made);
    if (!made) return KILN_NO_HOST_MEMORY();
    made->context = ctx;
    kiln_status status = KILN_OK;
    for (int i = START; i <= STOP && status == KILN_OK; i++)
        status = KILN_CU(&ctx->cu, EventCreate, &made->events[i], CU_EVENT_DEFAULT);
    if (status == KILN_OK)
        *timer = made;
    else
        destroy(made);
    return status;
}

static kiln_status record(const kiln_stream *s, kiln_timer *timer, int event)
{
    KILN_REQUIRE(timer);
    if (timer->recorded < event) return KILN_BAD_ARG("the timer was not started; call kiln_timer_start first");
    KILN_TRY(kiln__refuse_capture(s));
    KILN_TRY(KILN_CU(&s->context->cu, EventRecord, timer->events[event], s->cuda));
    timer->recorded = event + 1;
    return KILN_OK;
}

static kiln_status read_ms(const kiln_timer *timer, double *ms)
{
    KILN_REQUIRE(ms);
    if (timer->recorded <= STOP) return KILN_BAD_ARG("the timer was not stopped; call kiln_timer_stop first");
    const kiln__driver *cu = &timer->context->cu;
    float elapsed = 0;
    KILN_TRY(KILN_CU(cu, EventSynchronize, timer->events[STOP]));
    KILN_TRY(KILN_CU(cu, EventElapsedTime, &elapsed, timer->events[START], timer->events[STOP]));
    *ms = elapsed;
    return KILN_OK;
}

kiln_status kiln_timer_create(kiln_context *ctx, kiln_timer **timer)
{
    return KILN_IN_CONTEXT(ctx, create(ctx, timer));
}

void kiln_timer_destroy(kiln_timer *timer)
{
    if (!timer || !kiln__enter_to_free(timer->context)) return;
    destroy(timer);
    kiln__restore_current();
}

kiln_status kiln_timer_start(kiln_stream *s, kiln_timer *timer)
{
    return KILN_ON_STREAM(s, record(s, timer, START));
}

kiln_status kiln_timer_stop(kiln_stream *s, kiln_timer *timer)
{
    return KILN_ON_STREAM(s, record(s, timer, STOP));
}

kiln_status kiln_timer_ms(kiln_timer *timer, double *ms)
{
    if (!timer) return kiln__named(__func__, KILN_BAD_ARG("`timer` is NULL"));
    return KILN_IN_CONTEXT(timer->context, read_ms(timer, ms));
}
