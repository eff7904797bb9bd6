#include "program/row_source.h"

#include "program/step_text.h"
#include "program/steps_source.h"

/* Of reductions along the rows. */
static int count_rounds(const kiln__program *program)
{
    int rounds = 0;
    while (kiln__reductions_in_round(program, rounds)) rounds++;
    return rounds;
}

/* The steps that store elements or sum columns, which come after all the rounds. */
static kiln__steps last_steps(const kiln__program *program)
{
    kiln__steps steps = kiln__reductions_at(program, AT_COLUMN);
    for (int i = 0; i < program->step_count; i++)
        steps |= (kiln__steps)(program->step[i].place == AT_ELEMENT && program->step[i].value[0] < KILN_FIRST_RESULT)
                 << i;
    return steps;
}

static void write_value(kiln__text *out, const kiln__program *program, int round, kiln__steps wanted,
                        kiln__steps reductions)
{
    kiln__text_format(out, "    __device__ auto value(Round<%d>", round);
    kiln__write_operands(out, &program->layout, AT_ELEMENT, ", X%d::Value %sx%d", "");
    kiln__text_format(out, ") const\n    {\n");
    kiln__write_element_steps(out, program, kiln__steps_needed(program, wanted));
    if (reductions) kiln__write_return(out, program, reductions);
    kiln__text_format(out, "    }\n");
    if (!reductions) return;
    kiln__text_format(out, "    template <class V> __device__ static auto reducer(Round<%d>, V) { return ", round);
    kiln__write_reducer(out, program, reductions);
    kiln__text_format(out, "(); }\n");
}

/* A map of the results is done as soon as the round before its own has ended. */
static void write_finish(kiln__text *out, const kiln__program *program, int round)
{
    kiln__steps steps = 0;
    for (int i = 0; i < program->step_count; i++) {
        const kiln__step *step = &program->step[i];
        steps |= (kiln__steps)(step->place == AT_RESULT && step->round + kiln__step_reduces(step) == round + 1) << i;
    }
    kiln__text_format(out, "    template <class Results> __device__ void finish(Round<%d>, Results results)\n    {\n",
                      round);
    kiln__write_step_list(out, program, steps, false);
    kiln__text_format(out, "    }\n");
}

static void write_row_operands(kiln__text *out, const kiln__layout *layout)
{
    kiln__text_format(out, "struct RowOperands {\n");
    kiln__write_operands(out, layout, AT_RESULT, "    const X%d &%.0sof%d;\n", "");
    for (int stores = 0; stores < 2; stores++) {
        kiln__text_format(out, "    __device__ void %s(Row &row, const Position<%d> &pos) const\n    {\n",
                          stores ? "store" : "load", layout->rank);
        for (int i = 0; i < layout->count; i++)
            if ((i < layout->outputs) == stores && layout->operand[i].place == AT_RESULT)
                kiln__text_format(out, "        %s_one(of%d, pos, row.x%d);\n", stores ? "store" : "load", i, i);
        kiln__text_format(out, "    }\n");
    }
    kiln__text_format(out, "};\n");
}

void kiln__write_row_steps(kiln__text *out, const kiln__program *program)
{
    const int rounds = count_rounds(program);
    const kiln__steps last = last_steps(program), columns = kiln__reductions_at(program, AT_COLUMN);
    kiln__write_combiner(out, program);
    kiln__text_format(out, "struct Row {\n    static constexpr int ROUNDS = %d;\n", rounds);
    kiln__text_format(out, "    static constexpr bool HAS_LAST_ROUND = %s;\n", last ? "true" : "false");
    kiln__write_operands(out, &program->layout, AT_RESULT, "    X%d::Value %.0sx%d;\n", "");
    for (int i = 0; i < program->step_count; i++)
        if (program->step[i].place == AT_RESULT) kiln__declare_results(out, program, i, "    ");
    for (int round = 0; round < rounds; round++) {
        const kiln__steps reductions = kiln__reductions_in_round(program, round);
        write_value(out, program, round, reductions, reductions);
        write_finish(out, program, round);
    }
    write_value(out, program, rounds, last, columns);
    kiln__text_format(out, "};\n");
    write_row_operands(out, &program->layout);
    if (columns) kiln__write_epilogue(out, program, AT_COLUMN);
}

void kiln__write_row_arguments(kiln__text *out, const kiln__program *program)
{
    const kiln__layout *layout = &program->layout;
    const bool has_columns = kiln__reductions_at(program, AT_COLUMN) != 0;
    kiln__text_format(out, "RowOperands{");
    kiln__write_operands(out, layout, AT_RESULT, "x%d", ", ");
    kiln__text_format(out, has_columns ? "}, LastSteps{" : "}, NoColumns{");
    kiln__write_operands(out, layout, AT_COLUMN, "x%d", ", ");
    kiln__text_format(out, "}");
    kiln__write_operands(out, layout, AT_ELEMENT, ", x%d", "");
}
