#include "program/program.h"

#include <string.h>

void kiln__begin_program(kiln__program *program, const kiln__call *call, const kiln_array *whole, unsigned reduced)
{
    program->call = call;
    program->before = NULL;
    program->is_fused = program->swaps_inputs = false;
    program->step_count = program->result_count = 0;
    program->blocks = program->maker_block = 0;
    kiln__layout_begin(&program->layout, whole->ndim, whole->shape, reduced);
}

kiln__step *kiln__add_step(kiln__program *program, kiln__op op, kiln_dtype type, const kiln_expr *expr)
{
    kiln__step *step = &program->step[program->step_count];
    *step = (kiln__step){.op = (uint8_t)op, .type = (uint8_t)type};
    step->place = kiln__step_reduces(step) ? AT_RESULT : AT_ELEMENT;
    program->work = kiln__ops[op].work;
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

int kiln__list_phases(const kiln__program *program, const kiln__program **phase)
{
    int count = 0;
    for (const kiln__program *one = program; one; one = one->before) count++;
    for (int k = count - 1; program; program = program->before) phase[k--] = program;
    return count;
}

kiln_dtype kiln__value_type(const kiln__program *program, int value)
{
    if (value < KILN_FIRST_RESULT) return program->layout.operand[value].dtype;
    return program->is_fused ? program->result_type[value - KILN_FIRST_RESULT] : 0;
}

kiln_dtype kiln__output_type(const kiln__program *program, const kiln__step *step, int i)
{
    return step->op == OP_EXPRESSION && step->type ? step->type : kiln__value_type(program, step->value[i]);
}

kiln__steps kiln__steps_with(const kiln__program *program, unsigned trait)
{
    kiln__steps steps = 0;
    for (int i = 0; i < program->step_count; i++)
        steps |= (kiln__steps)((kiln__ops[program->step[i].op].traits & trait) != 0) << i;
    return steps;
}

kiln__steps kiln__reductions_at(const kiln__program *program, kiln__place place)
{
    kiln__steps steps = 0;
    for (int i = 0; i < program->step_count; i++)
        steps |= (kiln__steps)(kiln__step_reduces(&program->step[i]) && program->step[i].place == place) << i;
    return steps;
}

kiln__steps kiln__reductions_in_round(const kiln__program *program, int round)
{
    kiln__steps steps = 0;
    for (int i = 0; i < program->step_count; i++) steps |= (kiln__steps)(program->step[i].round == round) << i;
    return steps & kiln__reductions_at(program, AT_RESULT);
}

const kiln__step *kiln__second_product(const kiln__program *program)
{
    for (int i = 1; i < program->step_count; i++)
        if (program->step[i].op == OP_GEMV) return &program->step[i];
    return NULL;
}

const kiln__reduction_facts *kiln__facts_of_step(const kiln__step *step)
{
    static const kiln__reduction_facts product = {"gemv", "Dot", RESULT_TOTAL, 8};
    return step->op == OP_GEMV ? &product : &kiln__reductions[step->reduction];
}

int kiln__state_bytes(const kiln__program *program, kiln__steps reductions)
{
    int bytes = 0;
    for (int i = 0; i < program->step_count; i++)
        if (kiln__has_step(reductions, i)) bytes += kiln__facts_of_step(&program->step[i])->state_bytes;
    return bytes;
}

int kiln__round_bytes(const kiln__program *program)
{
    int most = 0;
    for (int round = 0, bytes; (bytes = kiln__state_bytes(program, kiln__reductions_in_round(program, round))); round++)
        if (bytes > most) most = bytes;
    return most;
}

int kiln__column_bytes(const kiln__program *program)
{
    int bytes = 0;
    for (const kiln__step *step = program->step; step < program->step + program->step_count; step++) {
        if (!kiln__step_reduces(step) || step->place != AT_COLUMN) continue;
        /* The bound on a state is for f64. In f32 it leaves room for what a sum's additions lose; a product keeps none.
         */
        const int bound = kiln__facts_of_step(step)->state_bytes;
        bytes +=
            bound * (kiln__value_type(program, step->value[0]) == KILN_F64 ? 2 : 1) / (step->op == OP_GEMV ? 2 : 1);
    }
    return bytes;
}

kiln__reduction_facts kiln__reduction_of(const kiln__program *program)
{
    const kiln__step *first = kiln__main_step(program);
    kiln__reduction_facts facts =
        program->is_fused || first->op == OP_REDUCE ? *kiln__facts_of_step(first) : kiln__reductions[KILN_SUM];
    facts.takes_words &= program->step_count == 1;
    if (!program->is_fused) return facts;
    facts.state_bytes = kiln__state_bytes(program, kiln__reductions_at(program, AT_RESULT));
    if (kiln__positions(program)) facts.result = RESULT_POSITION;
    return facts;
}

const kiln__operand *kiln__positions(const kiln__program *program)
{
    for (const kiln__step *step = program->step; step < program->step + program->step_count; step++)
        if (step->op == OP_REDUCE && step->place == AT_RESULT &&
            kiln__reductions[step->reduction].result == RESULT_POSITION)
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
    if (to->dtype != from->dtype || from->access == ACCESS_INDEX || kiln__dtypes[to->dtype].kind == KIND_MASK) return;
    const int64_t bytes = common_bytes(layout, from), joined = bytes / kiln__dtype_bytes(to->dtype);
    to->dtype = from->dtype = of_bytes[bytes];
    if (joined == 1) return;
    layout->extent[0] /= joined;
    for (int k = 1; k < layout->rank; k++) to->view.stride[k] /= joined, from->view.stride[k] /= joined;
    from->view.origin /= joined;
    from->view.line_stride /= joined;
    kiln__simplify(layout, 0);
}
