#include "fuse/fusion.h"

#include "array/overlap.h"
#include "array/scalar.h"
#include "fuse/index_space.h"

#include <string.h>

/* Writing bits clears the rest of their words. */
static kiln__use use_of(const kiln_array *view, bool is_written)
{
    if (!kiln__has_memory(view) || kiln__element_count(view) == 0) return (kiln__use){0};
    int64_t first, end;
    kiln__bit_span(view, &first, &end);
    const uintptr_t data = (uintptr_t)view->data, spare = view->dtype == KILN_BIT && is_written ? 3 : 0;
    return (kiln__use){view, data + (uintptr_t)(first >> 3), data + (uintptr_t)((end + 7) >> 3) + spare, is_written};
}

bool kiln__uses_conflict(const kiln__use *a, const kiln__use *b)
{
    if (!kiln__uses_meet(a, b) || !(a->is_written || b->is_written)) return false;
    return a->view->dtype == KILN_BIT || b->view->dtype == KILN_BIT || kiln__may_overlap(a->view, b->view);
}

bool kiln__conflict(const kiln__fusion *a, const kiln__fusion *b)
{
    for (int i = 0; i < a->use_count; i++)
        for (int j = 0; j < b->use_count; j++)
            if (kiln__uses_conflict(&a->use[i], &b->use[j])) return true;
    return false;
}

static const char *why_alone(const kiln__program *program)
{
    if (kiln__writes_bits(&program->layout)) return "a call that writes bits has a kernel of its own";
    if (program->layout.rank > KILN_MAX_AXES) return "a product has too many axes";
    return kiln__layout_elements(&program->layout) == 0 ? "a call has no elements" : NULL;
}

static void find_uses(kiln__fusion *fusion, const kiln__program *program)
{
    const kiln__call *call = program->call;
    const kiln__layout *layout = &program->layout;
    fusion->use_count = fusion->alone ? call->outputs + call->inputs : layout->count;
    for (int i = 0; i < call->outputs; i++) {
        fusion->use[i] = use_of(&call->out[i], true);
        fusion->use[i].readers = call->readers && kiln__in_memory(&layout->operand[i]) ? call->readers[i] : 0;
    }
    /* The operands have the inputs in turn, with any index or scalar of the program's own among them. */
    for (int i = call->outputs, k = 0; i < fusion->use_count; i++) {
        const kiln_array *next = k < call->inputs ? &call->in[program->swaps_inputs ? 1 - k : k] : NULL;
        const bool is_input =
            next && (fusion->alone || layout->operand[i].access != ACCESS_INDEX || kiln__is_range(next));
        fusion->use[i] = is_input ? use_of(next, false) : (kiln__use){0};
        k += is_input;
    }
}

/* A product's alpha, beta and y become inputs of its step. */
static void add_scaling(kiln__fusion *fusion)
{
    kiln__program *program = &fusion->program;
    kiln__layout *layout = &program->layout;
    const kiln_dtype t = layout->operand[0].dtype == KILN_F64 ? KILN_F64 : KILN_F32;
    const double factors[] = {program->alpha, program->beta};
    const int first = layout->count;
    for (int i = 0, count = program->beta != 0 ? 2 : 1; i < count; i++) {
        const kiln_array factor = kiln_typed(kiln_scalar(factors[i]), t);
        fusion->use[layout->count] = (kiln__use){0};
        kiln__add_scalar(layout, &factor)->place = AT_RESULT;
    }
    if (program->beta != 0) {
        fusion->use[layout->count] = use_of(program->call->out, false);
        layout->operand[layout->count++] = layout->operand[0];
    }
    fusion->use_count = layout->count;
    kiln__step_reads(program->step, first, layout->count);
}

void kiln__begin_fusion(kiln__fusion *fusion, const kiln__program *program)
{
    fusion->alone = why_alone(program);
    fusion->vacant = 0;
    find_uses(fusion, program);
    if (fusion->alone) return;

    kiln__program *own = &fusion->program;
    kiln__copy_program(own, program);
    kiln__coarsen(&own->layout);
    if (own->work == WORK_PRODUCT) add_scaling(fusion);
    own->is_fused = true;
    own->result_count = own->step_count - 1; /* an expression that is reduced */
    own->result_type[0] = fusion->ready[0] = 0;
    kiln__step *last = &own->step[own->main_step];
    for (int i = 0; i < last->outputs && kiln__in_memory(&own->layout.operand[i]); i++) {
        own->result_type[own->result_count] = (uint8_t)own->layout.operand[i].dtype;
        fusion->ready[own->result_count] = kiln__reduces(fusion);
        fusion->use[i].value = last->value[i] = (uint8_t)(KILN_FIRST_RESULT + own->result_count++);
    }
}

void kiln__copy_fusion(kiln__fusion *to, const kiln__fusion *from)
{
    memcpy(to, from, offsetof(kiln__fusion, use) + (size_t)from->use_count * sizeof *from->use);
    if (!from->alone) kiln__copy_program(&to->program, &from->program);
}

/* Appends the operands of one place and direction, and the steps that store them. */
static void take_operands(kiln__program *program, const kiln__fusion *fusion, kiln__place place, bool is_written,
                          uint8_t *number)
{
    const kiln__layout *given = &fusion->program.layout;
    kiln__layout *layout = &program->layout;
    for (int i = 0; i < given->count; i++) {
        const kiln__use *use = &fusion->use[i];
        const bool is_output =
            use->is_written || given->operand[i].access == ACCESS_TARGET || given->operand[i].access == ACCESS_OUTSIDE;
        if (fusion->vacant >> i & 1 || given->operand[i].place != place || is_output != is_written) continue;
        number[i] = (uint8_t)layout->count;
        layout->operand[layout->count++] = given->operand[i];
        if (!is_written) continue;
        if (place != AT_ELEMENT)
            layout->operand[number[i]].view.values =
                place == AT_RESULT ? kiln__row_length(given) : kiln__layout_results(given);
        layout->outputs++;
        if (!use->value) continue;
        kiln__step *store = kiln__add_step(program, OP_COPY, 0, NULL);
        store->place = (uint8_t)place;
        store->round = fusion->ready[use->value - KILN_FIRST_RESULT];
        kiln__step_writes(store, number[i], number[i] + 1);
        kiln__step_reads(store, use->value, use->value + 1);
    }
}

/* Among maps, a step that needs a family of its own decides the work, and after those a put does. */
static void find_main_step(kiln__program *program)
{
    const kiln__steps special = kiln__steps_with(program, ONLY_WITH_MAPS);
    program->work = WORK_MAP;
    for (int i = 0; i < program->step_count; i++)
        if (special ? kiln__has_step(special, i) : program->step[i].op == OP_PUT)
            program->work = kiln__ops[program->step[i].op].work, program->main_step = i;
}

void kiln__finish_fusion(kiln__program *program, const kiln__fusion *fusion)
{
    static const kiln__place of_outputs[] = {AT_RESULT, AT_COLUMN, AT_ELEMENT},
                             of_inputs[] = {AT_ELEMENT, AT_RESULT, AT_COLUMN};
    uint8_t number[KILN_LAYOUT_OPERANDS] = {0};
    kiln__copy_program(program, &fusion->program);
    program->layout.count = program->layout.outputs = 0;
    for (int i = 0; i < KILN_COUNT_OF(of_outputs); i++) take_operands(program, fusion, of_outputs[i], true, number);
    for (int i = 0; i < KILN_COUNT_OF(of_inputs); i++) take_operands(program, fusion, of_inputs[i], false, number);
    for (kiln__step *step = program->step; step < program->step + fusion->program.step_count; step++)
        for (uint8_t *value = step->value; value < step->value + step->count; value++)
            if (*value < KILN_FIRST_RESULT) *value = number[*value];
    if (!kiln__reduces(fusion)) {
        find_main_step(program);
        return;
    }
    program->work = fusion->program.work;
    program->main_step = __builtin_ctzll(kiln__reductions_at(program, AT_RESULT));
}
