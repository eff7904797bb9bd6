#include "families/plan.h"

#include "base/integers.h"
#include "program/kernel_name.h"

kiln__plan_settings kiln__settings_for(kiln__plan *plan, const char *name, int64_t bytes)
{
    kiln__planner *planner = &plan->planner;
    plan->bytes = bytes;
    if (planner->tuning) planner->settings = kiln__tuned_settings(planner->tuning, name, bytes);
    kiln__plan_settings settings = planner->settings;
    if (planner->block) settings.block = planner->block;
    return settings;
}

int kiln__bytes_in_flight(const kiln__device *device)
{
    /* What the memory delivers while one load waits its turn: 32 bytes on an H100 (bench: mul-large, chain-reused). */
    enum { BUSY_LATENCY_NS = 2400, LEAST_BYTES = 32 };
    const int64_t bytes = (int64_t)device->bandwidth * BUSY_LATENCY_NS,
                  threads = (int64_t)device->sm_count * device->threads_per_sm;
    return bytes <= LEAST_BYTES * threads ? LEAST_BYTES : 2 * LEAST_BYTES;
}

bool kiln__turn_around(kiln_stream *s, const kiln__plan *plan)
{
    if (!s->options.dry_run) s->backwards = !s->backwards && 2 * plan->bytes > plan->planner.device.l2_bytes;
    return s->backwards;
}

void kiln__list_operands(kiln__plan *plan, int first, void **arguments)
{
    kiln__layout *layout = &plan->program.layout;
    for (int i = first; i < layout->count; i++) *arguments++ = &layout->operand[i].view;
}

void kiln__name_variant(kiln__text *name, const kiln__plan *plan)
{
    const kiln__variant *v = &plan->variant;
    kiln__name_operands(name, &plan->program.layout);
    kiln__text_format(name, "_w%du%dr%d", v->width, v->unroll, v->rank);
    if (v->kept_rank) kiln__text_format(name, "k%d", v->kept_rank);
    if (v->warps * KILN_WARP != KILN_DEFAULT_BLOCK) kiln__text_format(name, "b%d", v->warps * KILN_WARP);
    if (v->splits) kiln__text_format(name, "_split");
    kiln__name_texts(name, &plan->program);
}

void kiln__name_plan(kiln__text *name, const kiln__plan *plan)
{
    kiln__name_work(name, &plan->program);
    if (plan->variant.columns) kiln__text_format(name, "_columns");
    kiln__name_variant(name, plan);
}

int kiln__spread_evenly(const kiln__device *device, int64_t blocks, int shared_bytes)
{
    const int64_t each = ceil_div(blocks, device->sm_count);
    return each > 4 ? shared_bytes : (int)max64(shared_bytes, device->shared_bytes / (each + 1));
}

int kiln__earlier_phases(const kiln__plan *plan, const kiln__plan **phase)
{
    const kiln__program *program[KILN_MAX_PHASES];
    const int count = kiln__list_phases(&plan->program, program) - 1;
    for (int k = 0; k < count; k++) phase[k] = kiln__plan_of(program[k]);
    return count;
}
