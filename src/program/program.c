#include "program/program.h"

#include <string.h>

void kiln__begin_program(kiln__program *program, const kiln__call *call, const kiln_array *whole, unsigned reduced)
{
    program->call = call;
    program->is_fused = false;
    program->step_count = program->result_count = 0;
    kiln__layout_begin(&program->layout, whole->ndim, whole->shape, reduced);
}

kiln__step *kiln__add_step(kiln__program *program, kiln__op op, kiln_dtype type, const kiln_expr *expr)
{
    kiln__step *step = &program->step[program->step_count];
    *step = (kiln__step){.op = (uint8_t)op, .type = (uint8_t)type};
    program->main_step = program->step_count;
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
    for (int i = 0; i < from->step_count; i++) to->step[i] = from->step[i], to->expr[i] = from->expr[i];
    if (from->result_count) memcpy(to->result_type, from->result_type, sizeof to->result_type);
}

kiln_dtype kiln__value_type(const kiln__program *program, int value)
{
    if (value < KILN_FIRST_RESULT) return program->layout.operand[value].dtype;
    return program->is_fused ? program->result_type[value - KILN_FIRST_RESULT] : 0;
}

kiln__reduction_facts kiln__reduction_of(const kiln__program *program)
{
    const kiln__step *first = kiln__main_step(program);
    kiln__reduction_facts facts = kiln__reductions[first->op == OP_GEMV ? KILN_SUM : first->reduction];
    facts.takes_words &= program->step_count == 1;
    for (const kiln__step *step = first + 1; step < program->step + program->step_count; step++) {
        if (step->op != OP_REDUCE) continue;
        facts.state_bytes += kiln__reductions[step->reduction].state_bytes;
        if (kiln__reductions[step->reduction].result == RESULT_POSITION) facts.result = RESULT_POSITION;
    }
    return facts;
}

const kiln__operand *kiln__positions(const kiln__program *program)
{
    for (const kiln__step *step = program->step; step < program->step + program->step_count; step++)
        if (step->op == OP_REDUCE && kiln__reductions[step->reduction].result == RESULT_POSITION)
            return &program->layout.operand[step->value[2]];
    return NULL;
}

/* The most bytes at a time in which axis 0 can be moved from the last operand in memory to the first. */
static int64_t common_bytes(const kiln__layout *layout, const kiln__operand *from)
{
    const kiln__operand *to = &layout->operand[0];
    const int64_t bytes = kiln__dtype_bytes(to->dtype);
    const bool takes = from->access == ACCESS_LINE;
    if (to->view.stride[0] != 1 || from->view.stride[0] != 1 || (takes && layout->operand[1].view.stride[0] != 0))
        return bytes;
    uint64_t elements =
        (uint64_t)layout->extent[0] | (takes ? (uint64_t)from->view.origin | (uint64_t)from->view.line_stride : 0);
    for (int k = 1; k < layout->rank; k++) elements |= (uint64_t)(to->view.stride[k] | from->view.stride[k]);
    const uint64_t offsets = elements * (uint64_t)bytes | (uintptr_t)to->view.data | (uintptr_t)from->view.data | 8;
    return (int64_t)(offsets & -offsets);
}

void kiln__move_whole_elements(kiln__program *program)
{
    static const kiln_dtype of_bytes[] = {[1] = KILN_U8, [2] = KILN_U16, [4] = KILN_U32, [8] = KILN_U64};
    kiln__layout *layout = &program->layout;
    const kiln__op op = program->step->op;
    if (program->is_fused || (op != OP_COPY && op != OP_TAKE) ||
        (op == OP_COPY && (layout->rank == 1 || !kiln__in_memory(&layout->operand[1]))))
        return;
    kiln__operand *to = &layout->operand[0], *from = &layout->operand[op == OP_TAKE ? 2 : 1];
    if (to->dtype != from->dtype || kiln__dtypes[to->dtype].kind == KIND_MASK) return;
    const int64_t bytes = common_bytes(layout, from), joined = bytes / kiln__dtype_bytes(to->dtype);
    to->dtype = from->dtype = of_bytes[bytes];
    if (joined == 1) return;
    layout->extent[0] /= joined;
    for (int k = 1; k < layout->rank; k++) to->view.stride[k] /= joined, from->view.stride[k] /= joined;
    from->view.origin /= joined;
    from->view.line_stride /= joined;
    kiln__simplify(layout, 0);
}
