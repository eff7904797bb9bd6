#include "program/kernel_name.h"

void kiln__name_work(kiln__text *name, const kiln__program *program)
{
    const kiln__program *phase[KILN_MAX_PHASES];
    const kiln__step *step = kiln__main_step(program);
    kiln__text_format(name, "%s", program->is_fused ? "fused" : kiln__operation_name(step->op, step->reduction));
    for (int k = 0, count = kiln__list_phases(program, phase); program->is_fused && k < count; k++) {
        if (k) kiln__text_format(name, "_then");
        for (step = phase[k]->step; step < phase[k]->step + phase[k]->step_count; step++)
            if (!kiln__is_store(step) && kiln__value_type(phase[k], step->value[0]))
                kiln__text_format(name, "_%s", kiln__operation_name(step->op, step->reduction));
    }
}

void kiln__name_operands(kiln__text *name, const kiln__layout *layout)
{
    for (int i = 0; i < layout->count; i++) {
        const kiln__operand *operand = &layout->operand[i];
        kiln__text_format(name, "_%s%s", kiln_dtype_name(operand->dtype), kiln__accesses[operand->access].letter);
        if (operand->access == ACCESS_STAGED) kiln__text_format(name, "%d", operand->stage);
    }
}

void kiln__name_texts(kiln__text *name, const kiln__program *program)
{
    uint64_t hash = 0;
    for (; program; program = program->before)
        for (int i = 0; i < program->step_count; i++)
            if (program->step[i].op == OP_EXPRESSION) hash = 31 * hash + program->expr[i]->hash.low;
    if (hash) kiln__text_format(name, "_%08x", (unsigned)hash);
}
