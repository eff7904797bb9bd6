#include "families/table.h"

#include "jit/source.h"
#include "program/recipe.h"

#include <string.h>

/* For each kind of work, in order of preference. The last takes any program. */
static const kiln__family *const families[WORK_COUNT][2] = {
    [WORK_MAP] = {&kiln__box_map_family, &kiln__map_family},
    [WORK_TAKE] = {&kiln__map_family},
    [WORK_REDUCE] = {&kiln__box_reduce_family, &kiln__reduce_family},
    [WORK_COMPRESS] = {&kiln__compress_family},
    [WORK_PRODUCT] = {&kiln__box_reduce_family, &kiln__gemv_family}};

void kiln__plan_program(kiln__plan *plan, const kiln__program *program, const kiln__planner *planner)
{
    const kiln__family *const *next = families[kiln__ops[kiln__last_step(program)->op].work];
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
    kiln__write_recipe(&entry->part[PART_RECIPE], plan->program.call, &plan->planner);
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

kiln__key kiln__plan_key(const kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    struct {
        uintptr_t family;
        kiln__variant variant;
        kiln__step step[KILN_MAX_STEPS];
        uint8_t operand[KILN_LAYOUT_OPERANDS][2];
    } compiled_in = {(uintptr_t)plan->family, plan->variant};
    for (int i = 0; i < program->step_count; i++) compiled_in.step[i] = program->step[i];
    for (int i = 0; i < program->layout.count; i++) {
        const kiln__operand *operand = &program->layout.operand[i];
        compiled_in.operand[i][0] = (uint8_t)operand->dtype;
        compiled_in.operand[i][1] = (uint8_t)(operand->access + ACCESS_COUNT * operand->stage);
    }
    kiln__hash hash =
        kiln__hash_of(&compiled_in, offsetof(__typeof__(compiled_in), operand) + 2 * (size_t)program->layout.count);
    for (int i = 0; i < program->step_count; i++)
        if (program->expr[i]) hash = kiln__hash_more(hash, &program->expr[i]->hash, sizeof hash);
    return (kiln__key){.describe = describe, .hash = hash, .origin = plan};
}
