#include "families/table.h"

#include "jit/source.h"
#include "program/recipe.h"

#include <string.h>

/* For each kind of work, in order of preference. The last takes any program. */
#define IN_ORDER(...) ((const kiln__family *const[]){__VA_ARGS__})
static const kiln__family *const *const families[WORK_COUNT] = {
    [WORK_MAP] = IN_ORDER(&kiln__box_map_family, &kiln__map_family),
    [WORK_TAKE] = IN_ORDER(&kiln__map_family),
    [WORK_REDUCE] = IN_ORDER(&kiln__rows_family, &kiln__box_reduce_family, &kiln__reduce_family),
    [WORK_ROWS] = IN_ORDER(&kiln__rows_family),
    [WORK_COMPRESS] = IN_ORDER(&kiln__compress_family),
    [WORK_SCATTER] = IN_ORDER(&kiln__scatter_family),
    [WORK_SCAN] = IN_ORDER(&kiln__scan_family),
    [WORK_PRODUCT] = IN_ORDER(&kiln__matmul_family, &kiln__box_reduce_family, &kiln__gemv_family)};

void kiln__plan_program(kiln__plan *plan, const kiln__program *program, const kiln__planner *planner)
{
    const kiln__family *const *next = families[program->work];
    do {
        while ((*next)->may_suit && !(*next)->may_suit(program, planner)) next++;
        plan->family = *next++;
        plan->planner = planner->general ? (kiln__planner){.device = planner->device, .general = true} : *planner;
        plan->variant = (kiln__variant){.warps = KILN_DEFAULT_BLOCK / KILN_WARP};
        plan->shared_bytes = 0;
        kiln__copy_program(&plan->program, program);
    } while (!plan->family->plan(plan));
}

kiln_status kiln__describe_plan(const kiln__plan *plan, kiln__entry *entry)
{
    kiln__text source = {0};
    plan->family->write_name(&entry->part[PART_NAME], plan);
    const char *name = kiln__part_text(entry, PART_NAME);
    plan->family->write_source(&source, name, plan);
    kiln__text_format(&source, "} // namespace kiln\nusing kiln::%s;\n", name);
    const kiln__program *phase[KILN_MAX_PHASES];
    kiln__list_phases(&plan->program, phase);
    kiln__write_recipe(&entry->part[PART_RECIPE], phase[0]->call, &plan->planner);
    const kiln_status status = source.failed
                                   ? KILN_NO_HOST_MEMORY()
                                   : kiln__gather_source(&entry->part[PART_SOURCE], source.data, &(kiln__search){0});
    kiln__text_free(&source);
    KILN_TRY(status);
    return kiln__entry_status(entry);
}

static kiln_status describe(const kiln__key *key, kiln__entry *entry)
{
    return kiln__describe_plan(key->origin, entry);
}

static kiln__hash hash_plan(const kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    struct {
        uintptr_t family;
        kiln__variant variant;
        uint8_t rest[sizeof program->step + 2 * (size_t)KILN_LAYOUT_OPERANDS + KILN_MAX_RESULTS +
                     1]; /* steps, operands, results, the short axis */
    } compiled_in;
    compiled_in.family = (uintptr_t)plan->family;
    compiled_in.variant = plan->variant;
    uint8_t *end = compiled_in.rest;
    for (int i = 0; i < program->step_count; i++) {
        memcpy(end, &program->step[i], sizeof *program->step);
        end += offsetof(kiln__step, value) + program->step[i].count;
    }
    for (int i = 0; i < program->layout.count; i++) {
        const kiln__operand *operand = &program->layout.operand[i];
        *end++ = (uint8_t)(operand->dtype | operand->place << 4 | operand->is_in_every_row << 6 |
                           0x80); /* unlike a step's first byte */
        *end++ = (uint8_t)(operand->access + ACCESS_COUNT * operand->stage);
    }
    for (int i = 0; i < program->result_count; i++) *end++ = program->result_type[i];
    *end++ = (uint8_t)program->layout.short_extent;
    kiln__hash hash = kiln__hash_of(&compiled_in, (size_t)(end - (uint8_t *)&compiled_in));
    for (int i = 0; i < program->step_count; i++)
        if (program->expr[i]) hash = kiln__hash_more(hash, &program->expr[i]->hash, sizeof hash);
    return hash;
}

kiln__key kiln__plan_key(const kiln__plan *plan)
{
    kiln__hash hash = hash_plan(plan);
    for (const kiln__program *before = plan->program.before; before; before = before->before) {
        const kiln__hash more = hash_plan(kiln__plan_of(before));
        hash = kiln__hash_more(hash, &more, sizeof more);
    }
    return (kiln__key){.describe = describe, .hash = hash, .origin = plan, .is_fused = plan->program.is_fused};
}
