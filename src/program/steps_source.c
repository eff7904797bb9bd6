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
    kiln__text_format(out, "#include \"%s\"\n%s%s", template, has_weak ? "#include \"weak.cuh\"\n" : "",
                      has_text ? "#include \"expression.cuh\"\n" : "");
    kiln__write_expressions(out, program);
    kiln__text_format(out, "namespace kiln {\n");
}

void kiln__write_loaders(kiln__text *out, const kiln__layout *layout, int first, int width)
{
    for (int i = first; i < layout->count; i++) {
        const kiln__operand *operand = &layout->operand[i];
        const kiln__access_facts *access = &kiln__accesses[operand->access];
        const char *type = type_name(operand->dtype);
        const bool is_input = i >= layout->outputs, has_bits = operand->dtype == KILN_BIT;
        kiln__text_format(out, "using X%d = ", i);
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

static void write_element_step(kiln__text *out, const kiln__program *program, int index)
{
    const kiln__step *step = &program->step[index];
    const bool assigns_itself = program->expr[index] && program->expr[index]->outputs;
    const bool stores = !assigns_itself && step->value[0] < KILN_FIRST_RESULT;
    kiln__text_format(out, "        ");
    if (stores)
        kiln__text_format(out, "assign%s<%s>(x%d, ", program->expr[index] ? "_checked" : "",
                          type_name(program->layout.operand[step->value[0]].dtype), step->value[0]);
    else if (!assigns_itself)
        kiln__text_format(out, "const auto v%d = ", step->value[0] - KILN_FIRST_RESULT);
    write_function(out, step, index);
    kiln__text_format(out, "(");
    write_values(out, step, assigns_itself ? 0 : step->outputs, step->count);
    kiln__text_format(out, stores ? "));\n" : ");\n");
}

/* What the family's template takes from each element. */
static void write_return(kiln__text *out, const kiln__step *step)
{
    const bool placed = step->op == OP_REDUCE && kiln__reductions[step->reduction].result == RESULT_POSITION;
    if (step->op == OP_GEMV) {
        kiln__text_format(out, "        return x%d * x%d;\n", step->value[1], step->value[2]);
        return;
    }
    kiln__text_format(out, "        return %s", placed ? "placed(" : "");
    write_values(out, step, step->count - 1 - placed, step->count);
    kiln__text_format(out, placed ? ");\n" : ";\n");
}

void kiln__write_steps(kiln__text *out, const kiln__program *program, int first)
{
    const kiln__layout *layout = &program->layout;
    const kiln__step *last = kiln__last_step(program);
    const bool is_map = kiln__ops[last->op].work == WORK_MAP || kiln__ops[last->op].work == WORK_TAKE;
    kiln__text_format(out, "struct Steps {\n    __device__ static %s(", is_map ? "void apply" : "auto value");
    for (int i = first; i < layout->count; i++)
        kiln__text_format(out, "%sX%d::Value %sx%d", i > first ? ", " : "", i, i < layout->outputs ? "&" : "", i);
    kiln__text_format(out, ")\n    {\n");
    for (int i = 0; i < program->step_count - !is_map; i++) write_element_step(out, program, i);
    if (!is_map) write_return(out, last);
    kiln__text_format(out, "    }\n};\n");
    if (last->op != OP_REDUCE || last->reduction != KILN_COMBINE) return;
    kiln__text_format(out,
                      "struct Combiner {\n    using T = %s;\n"
                      "    __device__ static T combine(T a, T b) { return ::kiln_combine(a, b); }\n"
                      "    __device__ static T identity() { return ::kiln_identity(); }\n};\n",
                      kiln__register_type(layout->operand[last->value[0]].dtype));
}

void kiln__end_kernel(kiln__text *out, const kiln__layout *layout, int first, const char *format, ...)
{
    char call[256];
    va_list args;
    va_start(args, format);
    vsnprintf(call, sizeof call, format, args);
    va_end(args);
    for (int i = first; i < layout->count; i++) kiln__text_format(out, ", X%d x%d", i, i);
    kiln__text_format(out, ")\n{\n    %s", call);
    for (int i = first; i < layout->count; i++) kiln__text_format(out, ", x%d", i);
    kiln__text_format(out, ");\n}\n");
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
    for (int i = 0; i < program->step_count; i++)
        if (program->step[i].op == OP_EXPRESSION)
            kiln__text_format(name, "_%08x", (unsigned)program->expr[i]->hash.low);
}
