/* Work on whole rows (kernels_src/rows.cu). */
#include "families/rows.h"

#include "base/integers.h"
#include "families/rows_plan.h"
#include "program/kernel_name.h"
#include "program/row_source.h"
#include "program/steps_source.h"
#include "runtime/memory.h"
#include "runtime/scratch.h"

#include <stdio.h>

enum { LEAST_TURNS = 8 }; /* of a block that sums columns, so that its sums are little beside its rows */

/* ---- Source ---- */

static void write_name(kiln__text *name, const kiln__plan *plan)
{
    const kiln__variant *v = &plan->variant;
    kiln__name_work(name, &plan->program);
    kiln__text_format(name, "_rows%d_l%dt%d%s", v->rows.count, v->rows.lanes, v->rows.threads,
                      v->rows.loops ? "_long" : "");
    kiln__name_variant(name, plan);
}

static void write_definitions(kiln__text *out, const kiln__plan *plan)
{
    kiln__write_loaders(out, &plan->program, 0, plan->variant.width);
    kiln__write_row_steps(out, &plan->program);
}

/* `scope` comes before the types of its operands, and `mark` before each name. */
static void write_parameters(kiln__text *out, const kiln__plan *plan, const char *scope, const char *mark)
{
    kiln__text_format(out, "const kiln__rows_args %sargs, const Axes<%d> %sreduced, const Axes<%d> %skept", mark,
                      plan->variant.rank, mark, plan->variant.kept_rank, mark);
    for (int i = 0; i < plan->program.layout.count; i++)
        kiln__text_format(out, ", const %sX%d %sx%d", scope, i, mark, i);
}

static void write_call(kiln__text *out, const kiln__plan *plan, const char *block)
{
    const kiln__variant *v = &plan->variant;
    if (v->rows.is_alone)
        kiln__text_format(out, "    rows<Row, LoneRow<%d>", v->rows.threads);
    else
        kiln__text_format(out, "    rows<Row, RowSplit<%d, %d>", v->rows.lanes, v->rows.threads);
    kiln__text_format(out, ", %d, %d, %d, %s>(%s, args, reduced, kept, ", v->width, v->unroll, v->rows.count,
                      v->rows.loops ? "true" : "false", block);
    kiln__write_row_arguments(out, &plan->program);
    kiln__text_format(out, ");\n}\n");
}

/* The earlier ones, from the first on. */
static int list_phases(const kiln__plan *plan, const kiln__plan **phase)
{
    const kiln__program *program[KILN_MAX_PHASES];
    const int count = kiln__list_phases(&plan->program, program) - 1;
    for (int k = 0; k < count; k++) phase[k] = kiln__plan_of(program[k]);
    return count;
}

void kiln__write_phases(kiln__text *out, const kiln__plan *plan)
{
    const kiln__plan *phase[KILN_MAX_PHASES];
    for (int k = 0, count = list_phases(plan, phase); k < count; k++) {
        kiln__text_format(out, "namespace phase%d {\n", k);
        write_definitions(out, phase[k]);
        kiln__text_format(out, "__device__ inline void run(u32 part, ");
        write_parameters(out, phase[k], "", "&");
        kiln__text_format(out, ")\n{\n");
        write_call(out, phase[k], "part");
        kiln__text_format(out, "} // namespace phase%d\n", k);
    }
}

void kiln__write_phase_parameters(kiln__text *out, const kiln__plan *plan)
{
    const kiln__plan *phase[KILN_MAX_PHASES];
    for (int k = 0, count = list_phases(plan, phase); k < count; k++) {
        char scope[32], mark[32];
        snprintf(scope, sizeof scope, "phase%d::", k);
        snprintf(mark, sizeof mark, "p%d_", k);
        kiln__text_format(out, ",\n    ");
        write_parameters(out, phase[k], scope, mark);
    }
}

void kiln__write_phase_calls(kiln__text *out, const kiln__plan *plan, const char *part)
{
    const kiln__plan *phase[KILN_MAX_PHASES];
    for (int k = 0, count = list_phases(plan, phase); k < count; k++) {
        kiln__text_format(out, "    phase%d::run(%s, p%d_args, p%d_reduced, p%d_kept", k, part, k, k, k);
        for (int i = 0; i < phase[k]->program.layout.count; i++) kiln__text_format(out, ", p%d_x%d", k, i);
        kiln__text_format(out, ");\n    __syncthreads();\n");
    }
}

static void write_source(kiln__text *out, const char *name, const kiln__plan *plan)
{
    kiln__begin_source(out, "rows.cu", &plan->program);
    kiln__write_phases(out, plan);
    write_definitions(out, plan);
    kiln__text_format(out, "extern \"C\" __global__ void __launch_bounds__(%d, 1) %s(\n    ",
                      plan->variant.warps * KILN_WARP, name);
    write_parameters(out, plan, "", "");
    kiln__write_phase_parameters(out, plan);
    kiln__text_format(out, ")\n{\n");
    kiln__write_phase_calls(out, plan, "blockIdx.x");
    write_call(out, plan, "blockIdx.x");
}

/* ---- Launching ---- */

/* Returns where the next go. The driver only reads them. */
static void **list_arguments(const kiln__plan *given, void **arguments)
{
    kiln__plan *plan = (kiln__plan *)given;
    *arguments++ = &plan->args.rows;
    *arguments++ = &plan->axes;
    *arguments++ = &plan->kept_axes;
    kiln__list_operands(plan, 0, arguments);
    return arguments + plan->program.layout.count;
}

int kiln__list_phase_arguments(const kiln__plan *plan, void **arguments)
{
    const kiln__plan *phase[KILN_MAX_PHASES];
    int shared_bytes = 0;
    for (int k = 0, count = list_phases(plan, phase); k < count; k++) {
        arguments = list_arguments(phase[k], arguments);
        shared_bytes = (int)max64(shared_bytes, phase[k]->shared_bytes);
    }
    return shared_bytes;
}

static kiln_status get_column_memory(kiln_stream *s, kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    kiln__rows_args *args = &plan->args.rows;
    const int64_t row_bytes =
        kiln__row_length(&program->layout) * kiln__state_bytes(program, kiln__reductions_at(program, AT_COLUMN));
    kiln__scratch scratch;
    KILN_TRY(kiln__get_scratch(s, &scratch));
    args->tickets = (unsigned *)(uintptr_t)scratch.tickets;
    return kiln__allocate_for_bracket(s, args->workers * row_bytes, 0, &args->partials);
}

/* Shares the rows out among the blocks, and returns their number. */
static unsigned choose_grid(const kiln_stream *s, kiln__plan *plan, bool sums_columns)
{
    kiln__rows_args *args = &plan->args.rows;
    const int64_t wave = kiln__wave(s->kernel, plan->block, (size_t)plan->shared_bytes);
    const int64_t tiles = ceil_div(plan->kept_axes.count, args->apart);
    args->workers = (int)kiln__bounded_grid(sums_columns ? min64(wave, ceil_div(tiles, LEAST_TURNS)) : tiles, wave,
                                            s->options.waves);
    args->hop = args->workers * args->apart;
    args->early_blocks = (int)wave;
    args->ahead = tiles > wave ? min64(args->ahead, wave * args->apart) : 0;
    return (unsigned)(args->workers +
                      (sums_columns ? ceil_div(kiln__row_length(&plan->program.layout), KILN_WARP) : 0));
}

static kiln_status launch(kiln_stream *s, kiln__plan *plan)
{
    const bool sums_columns = kiln__reductions_at(&plan->program, AT_COLUMN) != 0;
    const unsigned blocks = plan->program.blocks ? (unsigned)plan->program.blocks : choose_grid(s, plan, sums_columns);
    if (sums_columns && !s->options.dry_run) KILN_TRY(get_column_memory(s, plan));
    void *arguments[3 + KILN_LAYOUT_OPERANDS + KILN_PHASE_ARGUMENTS];
    const int shared_bytes = kiln__list_phase_arguments(plan, list_arguments(plan, arguments));
    const kiln__launch_shape shape = {{blocks, 1, 1},
                                      {(unsigned)plan->block, 1, 1},
                                      (unsigned)max64(shared_bytes, plan->shared_bytes),
                                      plan->variant.width};
    return kiln__launch(s, &shape, arguments);
}

const kiln__family kiln__rows_family = {kiln__may_suit_rows, kiln__plan_rows, write_name, write_source, launch};
