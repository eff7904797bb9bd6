#include "program/step_text.h"

#include "program/expression_source.h"

#include <string.h>

#define INDENT "        "

static const char *type_name(int t)
{
    return kiln__dtypes[t].kernel_name;
}

/* ---- Sets of steps ---- */

kiln__steps kiln__steps_at(const kiln__program *program, kiln__place place)
{
    kiln__steps steps = 0;
    for (int i = 0; i < program->step_count; i++) steps |= (kiln__steps)(program->step[i].place == place) << i;
    return steps;
}

static uint64_t results_among(const kiln__step *step, int first, int end)
{
    uint64_t results = 0;
    for (int i = first; i < end; i++)
        if (step->value[i] >= KILN_FIRST_RESULT) results |= UINT64_C(1) << (step->value[i] - KILN_FIRST_RESULT);
    return results;
}

kiln__steps kiln__steps_needed(const kiln__program *program, kiln__steps wanted)
{
    const kiln__steps short_ones = kiln__steps_at(program, AT_SHORT) | kiln__reductions_at(program, AT_ELEMENT);
    uint64_t read = 0;
    for (int i = program->step_count - 1; i >= 0; i--) {
        const kiln__step *step = &program->step[i];
        if (step->place == AT_ELEMENT && results_among(step, 0, step->outputs) & read)
            wanted |= kiln__step_reduces(step) ? short_ones : (kiln__steps)1 << i;
        if (kiln__has_step(wanted, i)) read |= results_among(step, step->outputs, step->count);
    }
    /* The short axis is walked once for all its reductions, and later ones may need more. */
    const kiln__steps last_short = short_ones ? (kiln__steps)1 << (63 - __builtin_clzll(short_ones)) : 0;
    return wanted & last_short ? wanted | (kiln__steps_at(program, AT_ELEMENT) & (last_short - 1)) : wanted;
}

/* ---- One step ---- */

/* Values [first, end) of the step, with commas between. */
static void write_values(kiln__text *out, const kiln__program *program, const kiln__step *step, int first, int end)
{
    for (int i = first; i < end; i++) {
        const int value = step->value[i];
        kiln__text_format(out, "%s", i > first ? ", " : "");
        if (value >= KILN_FIRST_RESULT)
            kiln__text_format(out, "v%d", value - KILN_FIRST_RESULT);
        else
            kiln__text_format(out, "x%d%s", value, kiln__is_short(&program->layout.operand[value]) ? ".at[k]" : "");
    }
}

static void write_function(kiln__text *out, const kiln__program *program, int index)
{
    const kiln__step *step = &program->step[index];
    const kiln__op_facts *op = &kiln__ops[step->op];
    if (step->op == OP_EXPRESSION)
        kiln__text_format(out, "::kiln_expression_%d", kiln__expression_number(program, index));
    else if (op->work == WORK_SCATTER)
        kiln__text_format(out, "entry_for<%s>", step->op == OP_PUT ? "true" : "false");
    else if (op->typing == TYPING_SELECT || op->typing == TYPING_RANDOM)
        kiln__text_format(out, "%s<%s>::value", op->functor, type_name(step->type));
    else if (step->type)
        kiln__text_format(out, "As<%s, %s>::value", type_name(step->type), op->functor);
    else
        kiln__text_format(out, op->typing == TYPING_COMPARISON ? "MixedSign<%s>::value" : "%s::value", op->functor);
}

void kiln__declare_results(kiln__text *out, const kiln__program *program, int index, const char *indent)
{
    const kiln__step *step = &program->step[index];
    for (int i = 0; i < step->outputs && step->value[i] >= KILN_FIRST_RESULT; i++) {
        const kiln_dtype t = kiln__output_type(program, step, i);
        if (t)
            kiln__text_format(out, "%sWide<%s> v%d = {};\n", indent, type_name(t), step->value[i] - KILN_FIRST_RESULT);
    }
}

/* A store rounds it by itself. */
static bool is_only_stored(const kiln__program *program, int value)
{
    for (int i = 0; i < program->step_count; i++) {
        const kiln__step *step = &program->step[i];
        if (!kiln__is_store(step) && memchr(step->value + step->outputs, value, step->count - step->outputs))
            return false;
    }
    return true;
}

static void round_results(kiln__text *out, const kiln__program *program, const kiln__step *step)
{
    for (int i = 0; i < step->outputs && step->value[i] >= KILN_FIRST_RESULT; i++) {
        const kiln_dtype t = kiln__value_type(program, step->value[i]);
        if (t && !is_only_stored(program, step->value[i]))
            kiln__text_format(out, INDENT "settle<%s, %s>(v%d);\n", type_name(t),
                              kiln__ops[step->op].traits & NEEDS_BARRIER ? "true" : "false",
                              step->value[i] - KILN_FIRST_RESULT);
    }
}

static void write_map(kiln__text *out, const kiln__program *program, int index)
{
    const kiln__step *step = &program->step[index];
    const bool assigns_itself = program->expr[index] && program->expr[index]->outputs;
    const kiln_dtype stored = assigns_itself ? 0 : kiln__value_type(program, step->value[0]);
    kiln__text_format(out, INDENT);
    if (stored)
        kiln__text_format(out, "assign%s<%s>(", program->expr[index] ? "_checked" : "", type_name(stored));
    else if (!assigns_itself)
        kiln__text_format(out, "const auto ");
    write_values(out, program, step, 0, !assigns_itself);
    kiln__text_format(out, "%s", stored ? ", " : assigns_itself ? "" : " = ");
    write_function(out, program, index);
    kiln__text_format(out, "(");
    write_values(out, program, step, assigns_itself ? 0 : step->outputs, step->count);
    kiln__text_format(out, stored ? "));\n" : ");\n");
}

/* ---- Scans and compressions, which their families run between the steps before and those after ---- */

void kiln__write_main_inputs(kiln__text *out, const kiln__program *program)
{
    const kiln__step *step = kiln__main_step(program);
    kiln__text_format(out, INDENT "return %s", program->work == WORK_COMPRESS ? "kept_if" : "");
    if (step->op == OP_RECURRENCE) kiln__text_format(out, "affine<%s>", type_name(step->type));
    kiln__text_format(out, "(");
    write_values(out, program, step, step->outputs, step->count);
    kiln__text_format(out, ");\n");
}

static void write_scanned(kiln__text *out, const kiln__program *program, const kiln__step *step)
{
    kiln__text_format(out, INDENT "assign<%s>(", type_name(kiln__value_type(program, step->value[0])));
    write_values(out, program, step, 0, 1);
    kiln__text_format(out, ", scanned);\n");
}

/* ---- Reductions. The values, states and results of several are each nested Pairs (fused.cuh), in their order ---- */

static bool has_later(kiln__steps reductions, int index)
{
    return reductions >> index > 1;
}

static void write_place_in_pairs(kiln__text *out, kiln__steps reductions, int index)
{
    for (int i = 0; i < index; i++) kiln__text_format(out, "%s", kiln__has_step(reductions, i) ? ".rest" : "");
    if (has_later(reductions, index)) kiln__text_format(out, ".first");
}

static void close_pairs(kiln__text *out, kiln__steps reductions, char bracket)
{
    for (int i = __builtin_popcountll(reductions); i > 1; i--) kiln__text_format(out, "%c", bracket);
}

static void write_result(kiln__text *out, const kiln__program *program, kiln__steps reductions, int index)
{
    const kiln__step *step = &program->step[index];
    const bool scales = step->op == OP_GEMV;
    kiln__text_format(out, INDENT "assign_result<%s>(v%d, %sresults",
                      type_name(kiln__value_type(program, step->value[0])), step->value[0] - KILN_FIRST_RESULT,
                      scales ? "scaled(" : "");
    write_place_in_pairs(out, reductions, index);
    if (scales) kiln__text_format(out, ", "), write_values(out, program, step, 3, step->count);
    kiln__text_format(out, scales ? "));\n" : ");\n");
}

void kiln__write_return(kiln__text *out, const kiln__program *program, kiln__steps reductions)
{
    kiln__text_format(out, INDENT "return ");
    for (int i = 0; i < program->step_count; i++) {
        const kiln__step *step = &program->step[i];
        if (!kiln__has_step(reductions, i)) continue;
        const bool placed = step->op == OP_REDUCE && kiln__reductions[step->reduction].result == RESULT_POSITION;
        const bool paired = has_later(reductions, i);
        const int end = step->op == OP_GEMV ? 3 : step->count;
        kiln__text_format(out, "%s%s", paired ? "pair(" : "", placed ? "placed(" : "");
        if (step->op == OP_GEMV) write_values(out, program, step, 1, 2), kiln__text_format(out, " * ");
        write_values(out, program, step, end - 1 - placed, end);
        kiln__text_format(out, "%s%s", placed ? ")" : "", paired ? ", " : "");
    }
    close_pairs(out, reductions, ')');
    kiln__text_format(out, ";\n");
}

void kiln__write_reducer(kiln__text *out, const kiln__program *program, kiln__steps reductions)
{
    for (int i = 0; i < program->step_count; i++) {
        const kiln__step *step = &program->step[i];
        if (!kiln__has_step(reductions, i)) continue;
        const bool paired = has_later(reductions, i);
        kiln__text_format(out, "%s%s<decltype(V()", paired ? "Both<" : "", kiln__facts_of_step(step)->reducer);
        write_place_in_pairs(out, reductions, i);
        kiln__text_format(out, "), %s>%s", type_name(kiln__value_type(program, step->value[0])), paired ? ", " : "");
    }
    close_pairs(out, reductions, '>');
}

/* ---- Lists ---- */

void kiln__write_step_list(kiln__text *out, const kiln__program *program, kiln__steps steps, bool declares)
{
    kiln__steps reductions = 0;
    for (int i = 0; i < program->step_count; i++) reductions |= (kiln__steps)kiln__step_reduces(&program->step[i]) << i;
    for (int i = 0; i < program->step_count; i++) {
        if (!kiln__has_step(steps, i)) continue;
        if (declares) kiln__declare_results(out, program, i, INDENT);
        if (kiln__has_step(reductions, i))
            write_result(out, program, reductions & steps, i);
        else if (kiln__ops[program->step[i].op].work == WORK_SCAN)
            write_scanned(out, program, &program->step[i]);
        else
            write_map(out, program, i);
        round_results(out, program, &program->step[i]);
    }
}

void kiln__write_element_steps(kiln__text *out, const kiln__program *program, kiln__steps steps)
{
    const kiln__steps short_reductions = steps & kiln__reductions_at(program, AT_ELEMENT);
    if (short_reductions) {
        kiln__text_format(out, INDENT "const auto short_value = [&](int k) {\n");
        kiln__write_step_list(out, program, kiln__steps_at(program, AT_SHORT), true);
        kiln__write_return(out, program, short_reductions);
        kiln__text_format(out, INDENT "};\n" INDENT "using V = decltype(short_value(0));\n" INDENT
                                      "const auto results = reduce_short<");
        kiln__write_reducer(out, program, short_reductions);
        kiln__text_format(out, ", %d>(short_value);\n", program->layout.short_extent);
    }
    kiln__write_step_list(out, program, steps & kiln__steps_at(program, AT_ELEMENT), true);
}

void kiln__write_operands(kiln__text *out, const kiln__layout *layout, kiln__place place, const char *format,
                          const char *between)
{
    const char *before = "";
    for (int i = 0; i < layout->count; i++) {
        if (layout->operand[i].place != place) continue;
        kiln__text_format(out, "%s", before);
        kiln__text_format(out, format, i, i < layout->outputs ? "&" : "", i);
        before = between;
    }
}
