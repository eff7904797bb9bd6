#include "ops/site.h"

kiln__site kiln__site_of(const kiln_stream *s, kiln__tunable tunable, int64_t bytes)
{
    const kiln_context *ctx = s->context;
    if (s->general) return (kiln__site){.device = &ctx->device, .general = true};
    kiln__site site = {&ctx->device, s->options.width, s->options.block, {0}, false};
    if (tunable < TUNE_COUNT) site.knobs = s->knobs ? *s->knobs : kiln__knobs_for(ctx, tunable, bytes);
    if (site.block) site.knobs.block = site.block;
    return site;
}

bool kiln__get_ready(kiln_stream *s, const kiln__key *key, kiln_status *status)
{
    if (s->planned) *s->planned = *key;
    *status = s->planned ? KILN_OK : kiln__use_kernel(s, key);
    return *status == KILN_OK && !s->planned;
}

bool kiln__falls_back(kiln_stream *s, kiln_status status)
{
    s->outcome = status;
    s->general = status == KILN_ERR_NO_COMPILER && kiln__jit_bundled(s->context->jit) > 0;
    return s->general;
}
