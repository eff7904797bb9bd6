#include "families/rows_kernel.h"

#include "program/kernel_name.h"
#include "program/row_source.h"
#include "program/steps_source.h"

#include <stdio.h>

void kiln__name_rows(kiln__text *name, const kiln__plan *plan)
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

void kiln__write_phases(kiln__text *out, const kiln__plan *plan)
{
    const kiln__plan *phase[KILN_MAX_PHASES];
    for (int k = 0, count = kiln__earlier_phases(plan, phase); k < count; k++) {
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
    for (int k = 0, count = kiln__earlier_phases(plan, phase); k < count; k++) {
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
    for (int k = 0, count = kiln__earlier_phases(plan, phase); k < count; k++) {
        kiln__text_format(out, "    phase%d::run(%s, p%d_args, p%d_reduced, p%d_kept", k, part, k, k, k);
        for (int i = 0; i < phase[k]->program.layout.count; i++) kiln__text_format(out, ", p%d_x%d", k, i);
        kiln__text_format(out, ");\n    __syncthreads();\n");
    }
}

void kiln__write_rows_kernel(kiln__text *out, const char *name, const kiln__plan *plan)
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
