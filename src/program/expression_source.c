#include "program/expression_source.h"

#include "jit/compile.h"
#include "jit/source.h"
#include "program/comparisons.h"
#include "program/tokens.h"

#include <string.h>

const char *kiln__register_type(kiln_dtype t)
{
    static const char *const names[KILN_BIT + 1] = {[KILN_F32] = "float",        [KILN_F64] = "double",
                                                    [KILN_F16] = "float",        [KILN_BF16] = "float",
                                                    [KILN_I8] = "signed char",   [KILN_I16] = "short",
                                                    [KILN_I32] = "int",          [KILN_I64] = "long long",
                                                    [KILN_U8] = "unsigned char", [KILN_U16] = "unsigned short",
                                                    [KILN_U32] = "unsigned",     [KILN_U64] = "unsigned long long",
                                                    [KILN_BOOL] = "bool",        [KILN_BIT] = "bool"};
    return names[t];
}

int kiln__expression_number(const kiln__program *program, int index)
{
    while ((program = program->before)) index += program->step_count;
    return index;
}

/* The compiler's messages name the text, and count its lines from 1. */
static void write_user_text(kiln__text *out, const char *label, const char *text, const char *ending)
{
    kiln__text_format(out, "\n#line 1 \"%s\"\n", label);
    kiln__add_clean_source(out, text);
    kiln__text_format(out, "%s\n#line 1 \"kernel.cu\"\n", ending);
}

/* A step that has no named outputs gives its value instead. Returns the number of inputs. */
static int write_parameters(kiln__text *out, const kiln__program *program, int index, kiln__named_input *inputs)
{
    const kiln__step *step = &program->step[index];
    const kiln_expr *expr = program->expr[index];
    const int count = step->count - step->outputs;
    for (int i = 0; i < expr->outputs; i++) {
        const kiln__span name = kiln__listed_name(expr->text[TEXT_OUTPUTS], i);
        kiln__text_format(out, "%s%s &%.*s", i ? ", " : "", kiln__register_type(kiln__output_type(program, step, i)),
                          (int)name.length, name.data);
    }
    for (int k = 0; k < count; k++) {
        const int value = step->value[step->outputs + k];
        const kiln_dtype t = kiln__value_type(program, value);
        const bool is_weak = value < KILN_FIRST_RESULT && program->layout.operand[value].access == ACCESS_WEAK;
        const bool is_index = expr->text[TEXT_INDEX] && k == count - 1;
        const kiln__span name =
            is_index ? kiln__listed_name(expr->text[TEXT_INDEX], 0) : kiln__listed_name(expr->text[TEXT_INPUTS], k);
        const char *type = kiln__register_type(t), *comma = k || expr->outputs ? ", " : "";
        /* The index is no array, so it has no say in a comparison's type. */
        inputs[k] = (kiln__named_input){name, is_index ? KILN_BOOL : t, is_weak};
        if (inputs[k].is_weak)
            kiln__text_format(out, "%sconst kiln::Weak<%s> kiln_weak_%d", comma, type, k);
        else
            kiln__text_format(out, "%sconst %s %.*s", comma, type, (int)name.length, name.data);
    }
    return count;
}

/* Some text takes only a plain number where it compares: a lambda that captures the scalar by name, or an operator
 * that is a template. So the code as it was given is the fallback for the wrapped one. */
static void write_code(kiln__text *out, const kiln_expr *expr, int count, const kiln__named_input *inputs)
{
    const char *plain = expr->text[TEXT_CODE], *ending = expr->outputs ? "; }" : "); }";
    kiln__text wrapped = {0};
    kiln__wrap_comparisons(&wrapped, plain, count, inputs);
    const bool differs = strcmp(kiln__string(&wrapped), plain) != 0;
    if (differs) {
        kiln__text_format(out, "\n#ifndef " KILN_FALLBACK);
        write_user_text(out, "expression", kiln__string(&wrapped), ending);
        kiln__text_format(out, "#else");
    }
    write_user_text(out, "expression", plain, ending);
    if (differs) kiln__text_format(out, "#endif\n");
    out->failed |= wrapped.failed;
    kiln__text_free(&wrapped);
}

static void write_expression(kiln__text *out, const kiln__program *program, int index)
{
    const kiln_expr *expr = program->expr[index];
    kiln__named_input inputs[KILN_LAYOUT_OPERANDS];
    kiln__text_format(out, "__device__ inline %s kiln_expression_%d(", expr->outputs ? "void" : "auto",
                      kiln__expression_number(program, index));
    const int count = write_parameters(out, program, index, inputs);
    kiln__text_format(out, ") {");
    for (int k = 0; k < count; k++) {
        const int length = (int)inputs[k].name.length;
        if (inputs[k].is_weak)
            kiln__text_format(out, "\nconst %s %.*s = kiln_weak_%d.promoted, &kiln_scalar_%d = %.*s;",
                              kiln__register_type(inputs[k].dtype), length, inputs[k].name.data, k, k, length,
                              inputs[k].name.data);
    }
    kiln__text_format(out, "%s", expr->outputs ? "" : " return (");
    write_code(out, expr, count, inputs);
}

static void write_combiner(kiln__text *out, const kiln_expr *expr, kiln_dtype t)
{
    const char *type = kiln__register_type(t);
    kiln__text_format(out, "__device__ inline %s kiln_combine(const %s a, const %s b) { using T = %s; return (", type,
                      type, type, type);
    write_user_text(out, "combine", expr->text[TEXT_COMBINE], "); }");
    kiln__text_format(out, "__device__ inline %s kiln_identity() { using T = %s; return (", type, type);
    write_user_text(out, "identity", expr->text[TEXT_IDENTITY], "); }");
}

static void undefine_macros(kiln__text *out, const kiln_expr *expr)
{
    kiln__tokens tokens = {0};
    for (int t = 0; t < TEXT_COUNT; t++)
        if (expr->text[t]) kiln__tokenise(&tokens, expr->text[t]);
    for (int i = 2; i < tokens.count; i++)
        if (kiln__token_is(&tokens, i - 2, "# ") && kiln__token_is(&tokens, i - 1, "define ") &&
            kiln__token_is_word(&tokens, i))
            kiln__text_format(out, "#undef %.*s\n", (int)tokens.item[i].length, tokens.item[i].data);
    out->failed |= tokens.failed;
    KILN_FREE_LIST(&tokens);
}

/* Those that have a preamble, which is the same for all; or those that have none. */
static void write_texts(kiln__text *out, const kiln__program *program, bool with_preamble)
{
    for (bool lacks_preamble = with_preamble; program; program = program->before)
        for (int i = 0; i < program->step_count; i++) {
            const kiln__step *step = &program->step[i];
            const kiln_expr *expr = program->expr[i];
            if (!expr || (expr->text[TEXT_PREAMBLE] != NULL) != with_preamble) continue;
            if (lacks_preamble) write_user_text(out, "preamble", expr->text[TEXT_PREAMBLE], "");
            lacks_preamble = false;
            if (step->op == OP_EXPRESSION)
                write_expression(out, program, i);
            else
                write_combiner(out, expr, kiln__value_type(program, step->value[0]));
        }
}

void kiln__write_expressions(kiln__text *out, const kiln__program *program)
{
    write_texts(out, program, false); /* first, so that another call's preamble cannot change what they mean */
    write_texts(out, program, true);
    for (; program; program = program->before)
        for (int i = 0; i < program->step_count; i++)
            if (program->step[i].op == OP_EXPRESSION) undefine_macros(out, program->expr[i]);
}
