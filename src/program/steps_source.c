#include "program/steps_source.h"

#include "program/expression_source.h"

#include <stdarg.h>
#include <stdio.h>

static const char *type_name(int t)
{
    return kiln__dtypes[t].kernel_name;
}

void kiln__begin_source(kiln__text *out, const char *template, const kiln__program *program)
{
    bool has_text = false, has_weak = false;
    for (int i = 0; i < program->step_count; i++) has_text |= program->expr[i] != NULL;
    for (int i = 0; i < program->layout.count; i++) has_weak |= program->layout.operand[i].access == ACCESS_WEAK;
    kiln__text_format(out, "#include \"%s\"\n%s%s%s", template, program->is_fused ? "#include \"fused.cuh\"\n" : "",
                      has_weak ? "#include \"weak.cuh\"\n" : "", has_text ? "#include \"expression.cuh\"\n" : "");
    kiln__write_expressions(out, program);
    kiln__text_format(out, "namespace kiln {\n");
}

void kiln__write_loaders(kiln__text *out, const kiln__program *program, int first, int pack_width)
{
    const kiln__layout *layout = &program->layout;
    for (int i = first; i < layout->count; i++) {
        const kiln__operand *operand = &layout->operand[i];
        const kiln__access_facts *access = &kiln__accesses[operand->access];
        const char *type = type_name(operand->dtype);
        const bool is_input = i >= layout->outputs, has_bits = operand->dtype == KILN_BIT;
        const int width = operand->per_result ? 1 : pack_width;
        kiln__text_format(out, "using X%d = %s", i, program->is_fused && operand->access == ACCESS_LINE ? "Fused" : "");
        if (operand->access == ACCESS_STAGED) {
            kiln__text_format(out, "%s%s<%s, %d>;\n", access->loader, is_input ? "" : "Output", type, operand->stage);
            continue;
        }
        if (operand->access == ACCESS_INDEX)
            kiln__text_format(out, "%s<", access->loader);
        else if (access->loader)
            kiln__text_format(out, "%s<%s, ", access->loader, has_bits ? "bit" : type);
        else if (is_input && has_bits)
            kiln__text_format(out, "BitInput<%s, %d, ", access->name, width);
        else
            kiln__text_format(out, "%s<%s, %s, %d, ", is_input ? "Input" : "Output", access->name, type, width);
        kiln__text_format(out, "%d>;\n", layout->rank);
    }
}

/* Values [first, end) of the step, with commas between. */
static void write_values(kiln__text *out, const kiln__step *step, int first, int end)
{
    for (int i = first; i < end; i++) {
        const bool is_result = step->value[i] >= KILN_FIRST_RESULT;
        kiln__text_format(out, "%s%c%d", i > first ? ", " : "", is_result ? 'v' : 'x',
                          step->value[i] - (is_result ? KILN_FIRST_RESULT : 0));
    }
}

static void write_function(kiln__text *out, const kiln__step *step, int index)
{
    const kiln__op_facts *op = &kiln__ops[step->op];
    if (step->op == OP_EXPRESSION)
        kiln__text_format(out, "::kiln_expression_%d", index);
    else if (op->typing == TYPING_SELECT)
        kiln__text_format(out, "%s<%s>::value", op->functor, type_name(step->type));
    else if (step->type)
        kiln__text_format(out, "As<%s, %s>::value", type_name(step->type), op->functor);
    else
        kiln__text_format(out, op->typing == TYPING_COMPARISON ? "MixedSign<%s>::value" : "%s::value", op->functor);
}

/* Declares the results of a call in a fused program; and afterwards, rounds them. */
static void write_results(kiln__text *out, const kiln__program *program, const kiln__step *step, bool afterwards)
{
    for (int i = 0; i < step->outputs && step->value[i] >= KILN_FIRST_RESULT; i++) {
        const kiln_dtype t = kiln__value_type(program, step->value[i]);
        const int number = step->value[i] - KILN_FIRST_RESULT;
        if (t && afterwards)
            kiln__text_format(out, "        settle<%s, %s>(v%d);\n", type_name(t),
                              kiln__ops[step->op].traits & NEEDS_BARRIER ? "true" : "false", number);
        else if (t)
            kiln__text_format(out, "        Wide<%s> v%d = {};\n", type_name(t), number);
    }
}

static void write_element_step(kiln__text *out, const kiln__program *program, int index)
{
    const kiln__step *step = &program->step[index];
    const bool assigns_itself = program->expr[index] && program->expr[index]->outputs;
    const kiln_dtype stored = assigns_itself ? 0 : kiln__value_type(program, step->value[0]);
    write_results(out, program, step, false);
    kiln__text_format(out, "        ");
    if (stored)
        kiln__text_format(out, "assign%s<%s>(", program->expr[index] ? "_checked" : "", type_name(stored));
    else if (!assigns_itself)
        kiln__text_format(out, "const auto ");
    write_values(out, step, 0, !assigns_itself);
    kiln__text_format(out, "%s", stored ? ", " : assigns_itself ? "" : " = ");
    write_function(out, step, index);
    kiln__text_format(out, "(");
    write_values(out, step, assigns_itself ? 0 : step->outputs, step->count);
    kiln__text_format(out, stored ? "));\n" : ");\n");
    write_results(out, program, step, true);
}

/* The reductions' values, states and results are each nested Pairs (fused.cuh), in the order of their steps. */
static int count_reductions(const kiln__program *program, int first, int end)
{
    int count = 0;
    for (int i = first; i < end; i++) count += program->step[i].op == OP_REDUCE;
    return count;
}

static bool has_later_reduction(const kiln__program *program, int index)
{
    return count_reductions(program, index + 1, program->step_count) > 0;
}

static void write_place_in_pairs(kiln__text *out, const kiln__program *program, int index)
{
    for (int earlier = count_reductions(program, 0, index); earlier > 0; earlier--) kiln__text_format(out, ".rest");
    if (has_later_reduction(program, index)) kiln__text_format(out, ".first");
}

static void close_pairs(kiln__text *out, const kiln__program *program, char bracket)
{
    for (int i = count_reductions(program, 0, program->step_count); i > 1; i--) kiln__text_format(out, "%c", bracket);
    kiln__text_format(out, ";\n");
}

/* What the family's template takes from each element. */
static void write_return(kiln__text *out, const kiln__program *program)
{
    kiln__text_format(out, "        return ");
    for (int i = program->main_step; i < program->step_count; i++) {
        const kiln__step *step = &program->step[i];
        if (i > program->main_step && step->op != OP_REDUCE) continue;
        const bool placed = step->op == OP_REDUCE && kiln__reductions[step->reduction].result == RESULT_POSITION;
        const bool paired = has_later_reduction(program, i);
        kiln__text_format(out, "%s%s", paired ? "pair(" : "", placed ? "placed(" : "");
        if (step->op == OP_GEMV) kiln__text_format(out, "x%d * ", step->value[1]);
        write_values(out, step, step->count - 1 - placed, step->count);
        kiln__text_format(out, "%s%s", placed ? ")" : "", paired ? ", " : "");
    }
    close_pairs(out, program, ')');
}

/* Each of the operands that are per result, or of the others, in `format`. That takes its number, a & if it is an
 * output, and its number again. */
static void write_operands(kiln__text *out, const kiln__layout *layout, bool per_result, const char *format)
{
    const char *comma = "";
    for (int i = 0; i < layout->count; i++) {
        if (layout->operand[i].per_result != per_result) continue;
        kiln__text_format(out, "%s", comma);
        kiln__text_format(out, format, i, i < layout->outputs ? "&" : "", i);
        comma = ", ";
    }
}

static void write_reducer(kiln__text *out, const kiln__program *program)
{
    kiln__text_format(out, "template <class V, class> using Reducer = ");
    for (int i = 0; i < program->step_count; i++) {
        const kiln__step *step = &program->step[i];
        if (step->op != OP_REDUCE) continue;
        const bool paired = has_later_reduction(program, i);
        kiln__text_format(out, "%s%s<decltype(V()", paired ? "Both<" : "", kiln__reductions[step->reduction].reducer);
        write_place_in_pairs(out, program, i);
        kiln__text_format(out, "), %s>%s", type_name(kiln__value_type(program, step->value[0])), paired ? ", " : "");
    }
    close_pairs(out, program, '>');
}

static void write_epilogue(kiln__text *out, const kiln__program *program)
{
    const kiln__layout *layout = &program->layout;
    kiln__text_format(out, "struct LastSteps {\n");
    for (int i = 0; i < layout->count; i++)
        if (layout->operand[i].per_result) kiln__text_format(out, "    const X%d &of%d;\n", i, i);
    kiln__text_format(out, "    template <class Results> __device__ static void apply(Results results, ");
    write_operands(out, layout, true, "X%d::Value %sx%d");
    kiln__text_format(out, ")\n    {\n");
    for (int i = 0; i < program->step_count; i++) {
        const kiln__step *step = &program->step[i];
        if (step->in_epilogue) write_element_step(out, program, i);
        if (step->op != OP_REDUCE) continue;
        write_results(out, program, step, false);
        kiln__text_format(out, "        assign_result<%s>(v%d, results",
                          type_name(kiln__value_type(program, step->value[0])), step->value[0] - KILN_FIRST_RESULT);
        write_place_in_pairs(out, program, i);
        kiln__text_format(out, ");\n");
        write_results(out, program, step, true);
    }
    kiln__text_format(
        out,
        "    }\n    template <class R> __device__ void finish(typename R::State state, const i64 (&at)[%d]) "
        "const\n    {\n        run_epilogue<LastSteps, R>(state, at, ",
        layout->rank);
    write_operands(out, layout, true, "of%d");
    kiln__text_format(out, ");\n    }\n};\n");
}

static bool has_epilogue(const kiln__program *program)
{
    return program->is_fused && kiln__work_of(program) == WORK_REDUCE;
}

void kiln__write_steps(kiln__text *out, const kiln__program *program)
{
    const bool is_map = kiln__is_elementwise(kiln__work_of(program));
    kiln__text_format(out, "struct Steps {\n    __device__ static %s(", is_map ? "void apply" : "auto value");
    write_operands(out, &program->layout, false, "X%d::Value %sx%d");
    kiln__text_format(out, ")\n    {\n");
    for (int i = 0; i < program->step_count; i++)
        if (kiln__is_elementwise(kiln__ops[program->step[i].op].work) && !program->step[i].in_epilogue)
            write_element_step(out, program, i);
    if (!is_map) write_return(out, program);
    kiln__text_format(out, "    }\n};\n");
    for (const kiln__step *step = program->step; step < program->step + program->step_count; step++)
        if (step->op == OP_REDUCE && step->reduction == KILN_COMBINE)
            kiln__text_format(out,
                              "struct Combiner {\n    using T = %s;\n"
                              "    __device__ static T combine(T a, T b) { return ::kiln_combine(a, b); }\n"
                              "    __device__ static T identity() { return ::kiln_identity(); }\n};\n",
                              kiln__register_type(kiln__value_type(program, step->value[0])));
    if (!has_epilogue(program)) return;
    write_reducer(out, program);
    write_epilogue(out, program);
}

const char *kiln__reducer(const kiln__program *program)
{
    return program->is_fused ? "Reducer" : kiln__reduction_of(program).reducer;
}

void kiln__end_kernel(kiln__text *out, const kiln__program *program, int first, const char *format, ...)
{
    const kiln__layout *layout = &program->layout;
    char call[256];
    va_list args;
    va_start(args, format);
    vsnprintf(call, sizeof call, format, args);
    va_end(args);
    for (int i = first; i < layout->count; i++) kiln__text_format(out, ", X%d x%d", i, i);
    kiln__text_format(out, ")\n{\n    %s, %s", call, has_epilogue(program) ? "Epilogue<LastSteps>{{" : "");
    write_operands(out, layout, true, "x%d");
    kiln__text_format(out, "%s%s", has_epilogue(program) ? "}}" : "", layout->operand[0].per_result ? ", " : "");
    write_operands(out, layout, false, "x%d");
    kiln__text_format(out, ");\n}\n");
}

void kiln__name_work(kiln__text *name, const kiln__program *program)
{
    const kiln__step *step = kiln__main_step(program);
    kiln__text_format(name, "%s", program->is_fused ? "fused" : kiln__operation_name(step->op, step->reduction));
    for (step = program->step; program->is_fused && step->value[0] >= KILN_FIRST_RESULT; step++)
        if (kiln__value_type(program, step->value[0]))
            kiln__text_format(name, "_%s", kiln__operation_name(step->op, step->reduction));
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
    for (int i = 0; i < program->step_count; i++)
        if (program->step[i].op == OP_EXPRESSION) hash = 31 * hash + program->expr[i]->hash.low;
    if (hash) kiln__text_format(name, "_%08x", (unsigned)hash);
}
