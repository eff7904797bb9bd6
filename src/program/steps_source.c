#include "program/steps_source.h"

#include "program/expression_source.h"
#include "program/step_text.h"

#include <stdarg.h>
#include <stdio.h>

void kiln__begin_source(kiln__text *out, const char *template, const kiln__program *program)
{
    const char *for_fusion = program->before ? "rows.cu" : program->is_fused ? "fused.cuh" : NULL;
    bool has_text = false, has_weak = false, has_target = false, draws = false;
    for (const kiln__program *phase = program; phase; phase = phase->before) {
        for (int i = 0; i < phase->step_count; i++) {
            has_text |= phase->expr[i] != NULL;
            has_target |= kiln__ops[phase->step[i].op].work == WORK_SCATTER;
            draws |= kiln__ops[phase->step[i].op].typing == TYPING_RANDOM;
        }
        for (int i = 0; i < phase->layout.count; i++) has_weak |= phase->layout.operand[i].access == ACCESS_WEAK;
    }
    const char *const files[] = {template,
                                 for_fusion,
                                 has_weak ? "weak.cuh" : NULL,
                                 has_target ? "target.cuh" : NULL,
                                 draws ? "random.cuh" : NULL,
                                 has_text ? "expression.cuh" : NULL};
    for (int i = 0; i < KILN_COUNT_OF(files); i++)
        if (files[i]) kiln__text_format(out, "#include \"%s\"\n", files[i]);
    kiln__write_expressions(out, program);
    kiln__text_format(out, "namespace kiln {\n");
}

static const kiln__step *writer_of(const kiln__program *program, int output)
{
    const kiln__step *step = program->step;
    while (step->value[0] != output) step++;
    return step;
}

static void write_loader(kiln__text *out, const kiln__program *program, int i, int width)
{
    const kiln__layout *layout = &program->layout;
    const kiln__operand *operand = &layout->operand[i];
    const kiln__access_facts *access = &kiln__accesses[operand->access];
    const char *type = kiln__dtypes[operand->dtype].kernel_name;
    const bool is_input = i >= layout->outputs, has_bits = operand->dtype == KILN_BIT;
    if (program->is_fused && operand->access == ACCESS_LINE) kiln__text_format(out, "Fused");
    if (operand->access == ACCESS_STAGED) {
        kiln__text_format(out, "%s%s<%s, %d>", access->loader, is_input ? "" : "Output", type, operand->stage);
        return;
    }
    if (!is_input && !access->in_memory && operand->access != ACCESS_OUTSIDE)
        kiln__text_format(out, "%s<%s, %s, %s, %d, ", access->loader, access->name,
                          kiln__ops[writer_of(program, i)->op].functor, type, width);
    else if (operand->access == ACCESS_INDEX_PACKS)
        kiln__text_format(out, "%s<%d, %s, ", access->loader, width, program->is_fused ? "true" : "false");
    else if (kiln__is_short(operand))
        kiln__text_format(out, "%s<%s, %s, %d, ", access->loader, access->name, type, layout->short_extent);
    else if (access->loader)
        kiln__text_format(out, "%s<%s, ", access->loader, has_bits ? "bit" : type);
    else if (is_input && has_bits)
        kiln__text_format(out, "BitInput<%s, %d, ", access->name, width);
    else
        kiln__text_format(out, "%s<%s, %s, %d, ", is_input ? "Input" : "Output", access->name, type, width);
    kiln__text_format(out, "%d>", layout->rank);
}

void kiln__write_loaders(kiln__text *out, const kiln__program *program, int first, int pack_width)
{
    for (int i = first; i < program->layout.count; i++) {
        const kiln__operand *operand = &program->layout.operand[i];
        kiln__text_format(out, "using X%d = %s", i, operand->is_in_every_row ? "InEveryRow<" : "");
        write_loader(out, program, i, operand->place == AT_ELEMENT ? pack_width : 1);
        kiln__text_format(out, "%s;\n", operand->is_in_every_row ? ">" : "");
    }
}

void kiln__write_epilogue(kiln__text *out, const kiln__program *program, kiln__place place)
{
    const kiln__layout *layout = &program->layout;
    kiln__text_format(out, "struct LastSteps {\n");
    kiln__write_operands(out, layout, place, "    const X%d &%.0sof%d;\n", "");
    kiln__text_format(out, "    template <class Results> __device__ static void apply(Results results");
    kiln__write_operands(out, layout, place, ", X%d::Value %sx%d", "");
    kiln__text_format(out, ")\n    {\n");
    kiln__write_step_list(out, program, kiln__steps_at(program, place), true);
    kiln__text_format(
        out,
        "    }\n    template <class R> __device__ void finish(typename R::State state, const i64 (&at)[%d]) "
        "const\n    {\n        run_epilogue<LastSteps, R>(state, at",
        layout->rank);
    kiln__write_operands(out, layout, place, ", of%d", "");
    kiln__text_format(out, ");\n    }\n};\n");
}

void kiln__write_combiner(kiln__text *out, const kiln__program *program)
{
    for (const kiln__step *step = program->step; step < program->step + program->step_count; step++)
        if (step->op == OP_REDUCE && step->reduction == KILN_COMBINE)
            kiln__text_format(out,
                              "struct Combiner {\n    using T = %s;\n"
                              "    __device__ static T combine(T a, T b) { return ::kiln_combine(a, b); }\n"
                              "    __device__ static T identity() { return ::kiln_identity(); }\n};\n",
                              kiln__register_type(kiln__value_type(program, step->value[0])));
}

static bool has_epilogue(const kiln__program *program)
{
    return program->is_fused && kiln__work_reduces(program->work);
}

/* Up to the function's body. `start` has all that comes before the operands. */
static void begin_function(kiln__text *out, const kiln__program *program, const char *start)
{
    kiln__text_format(out, "    %s", start);
    kiln__write_operands(out, &program->layout, AT_ELEMENT, "X%d::Value %sx%d", ", ");
    kiln__text_format(out, ")\n    {\n");
}

static void write_functions(kiln__text *out, const kiln__program *program)
{
    const kiln__steps main = (kiln__steps)1 << program->main_step, reductions = kiln__reductions_at(program, AT_RESULT);
    const bool scans = program->work == WORK_SCAN;
    if (!reductions && !scans && program->work != WORK_COMPRESS) {
        begin_function(out, program, "__device__ static void apply(");
        kiln__write_element_steps(out, program, ~reductions);
        return;
    }
    begin_function(out, program, "__device__ static auto value(");
    kiln__write_element_steps(out, program, (scans ? kiln__steps_needed(program, main) : ~reductions) & ~main);
    reductions ? kiln__write_return(out, program, reductions) : kiln__write_main_inputs(out, program);
    if (!scans) return;
    kiln__text_format(out, "    }\n");
    begin_function(out, program, "template <class Scanned> __device__ static void apply(Scanned scanned, ");
    kiln__write_element_steps(out, program, ~reductions);
}

void kiln__write_steps(kiln__text *out, const kiln__program *program)
{
    kiln__write_combiner(out, program);
    kiln__text_format(out, "struct Steps {\n");
    write_functions(out, program);
    kiln__text_format(out, "    }\n};\n");
    if (!has_epilogue(program)) return;
    kiln__text_format(out, "template <class V, class> using Reducer = ");
    kiln__write_reducer(out, program, kiln__reductions_at(program, AT_RESULT));
    kiln__text_format(out, ";\n");
    kiln__write_epilogue(out, program, AT_RESULT);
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
    kiln__write_operands(out, layout, AT_RESULT, "x%d", ", ");
    kiln__text_format(out, "%s%s", has_epilogue(program) ? "}}" : "",
                      layout->operand[0].place == AT_RESULT ? ", " : "");
    kiln__write_operands(out, layout, AT_ELEMENT, "x%d", ", ");
    kiln__text_format(out, ");\n}\n");
}
