#include "program/program.h"

#include <string.h>

void kiln__begin_program(kiln__program *program, const kiln__call *call, const kiln_array *whole, unsigned reduced)
{
    program->call = call;
    program->step_count = 0;
    kiln__layout_begin(&program->layout, whole->ndim, whole->shape, reduced);
}

kiln__step *kiln__add_step(kiln__program *program, kiln__op op, kiln_dtype type, const kiln_expr *expr)
{
    kiln__step *step = &program->step[program->step_count];
    *step = (kiln__step){.op = (uint8_t)op, .type = (uint8_t)type};
    program->expr[program->step_count++] = expr;
    return step;
}

void kiln__step_reads(kiln__step *step, int first, int end)
{
    for (int value = first; value < end; value++) step->value[step->count++] = (uint8_t)value;
}

void kiln__step_writes(kiln__step *step, int first, int end)
{
    kiln__step_reads(step, first, end);
    step->outputs = step->count;
}

void kiln__copy_program(kiln__program *to, const kiln__program *from)
{
    memcpy(to, from, offsetof(kiln__program, layout.operand) + (size_t)from->layout.count * sizeof(kiln__operand));
}

kiln__hash kiln__hash_steps(const kiln__program *program)
{
    kiln__hash hash = kiln__hash_of(program->step, (size_t)program->step_count * sizeof *program->step);
    for (int i = 0; i < program->step_count; i++)
        if (program->expr[i]) hash = kiln__hash_more(hash, &program->expr[i]->hash, sizeof hash);
    return hash;
}
