/* Matrix products (kernels_src/matmul.cu). */
#include "base/integers.h"
#include "families/matmul_plan.h"
#include "program/kernel_name.h"
#include "program/steps_source.h"
#include "runtime/scratch.h"

static bool may_suit(const kiln__program *program, const kiln__planner *planner)
{
    return !planner->general && !program->before && kiln__multiplies_matrices(program);
}

static const char *type_of(const kiln__plan *plan, int operand)
{
    return kiln_dtype_name(plan->args.matmul.operand[operand].dtype);
}

static void write_name(kiln__text *name, const kiln__plan *plan)
{
    const kiln__matmul_variant *v = &plan->variant.matmul;
    if (plan->program.is_fused) kiln__name_work(name, &plan->program), kiln__text_format(name, "_");
    kiln__text_format(name, "matmul_%sw%d", type_of(plan, 0), v->chunk[2]);
    for (int k = 1; k >= 0; k--)
        kiln__text_format(name, "_%s%s%d", type_of(plan, 1 + k), v->along_depth[k] ? "d" : "w", v->chunk[k]);
    kiln__text_format(name, "_%dx%dx%dx%d_%dx%dx%d_s%dr%db%d%s%s%s", v->tile[2], v->tile[1], v->tile[0], v->depth,
                      v->each[1], v->each[0], v->step, v->stages, plan->variant.rank, plan->block,
                      v->adds ? "_adds" : "", v->is_gram ? "_gram" : "", plan->variant.splits ? "_split" : "");
    kiln__name_texts(name, &plan->program);
}

static void write_factor(kiln__text *out, const kiln__plan *plan, int axis)
{
    const kiln__matmul_variant *v = &plan->variant.matmul;
    const kiln__factor_layout lies = kiln__lay_out_factor(plan, axis);
    kiln__text_format(out, "using %s = Factor<%s, %d, %d, %d, %s, %d, %d, %d, %d, Tiles>;\n", axis ? "Left" : "Right",
                      type_of(plan, 1 + axis), axis, v->tile[axis], v->each[axis],
                      v->along_depth[axis] ? "true" : "false", v->chunk[axis], lies.vector, lies.pitch,
                      lies.matrix_pitch);
}

/* The threads that an SM should hold, which bounds their registers. */
static int resident_threads(const kiln__plan *plan)
{
    const kiln__matmul_variant *v = &plan->variant.matmul;
    const int sums =
        v->each[0] * v->each[1] / v->group_threads * (plan->args.matmul.operand[1].dtype == KILN_F64 ? 2 : 1);
    return sums > 32 ? 256 : sums > 16 || v->stages > 1 ? 512 : 1024;
}

static void write_source(kiln__text *out, const char *name, const kiln__plan *plan)
{
    const kiln__matmul_variant *v = &plan->variant.matmul;
    const int rank = plan->variant.rank;
    kiln__begin_source(out, "matmul.cu", &plan->program);
    kiln__write_product_epilogue(out, plan);
    kiln__text_format(out, "using Tiles = Tiling<%d, %d, %d, %d, %d, %d, %d>;\n", v->tile[2], v->depth, v->step,
                      v->slices, v->stages, v->group_threads, plan->block);
    write_factor(out, plan, 1);
    write_factor(out, plan, 0);
    kiln__text_format(out,
                      "extern \"C\" __global__ void __launch_bounds__(%d, resident_blocks<%d>) %s(\n"
                      "    MatmulArgs args, Axes<%d> tiles, View<%d> a, View<%d> b, View<%d> c",
                      plan->block, (int)max64(1, resident_threads(plan) / plan->block), name, rank, rank, rank, rank);
    kiln__write_epilogue_parameters(out, plan);
    kiln__text_format(out, ")\n{\n    matmul<Left, Right, %s, %d, Tiles, %s, %s, %s>(args, tiles, a, b, c",
                      type_of(plan, 0), v->chunk[2], v->is_gram ? "true" : "false",
                      plan->variant.splits ? "true" : "false", v->adds ? "true" : "false");
    kiln__write_epilogue_argument(out, plan);
    kiln__text_format(out, ");\n}\n");
}

static kiln_status launch(kiln_stream *s, kiln__plan *plan)
{
    kiln__matmul_plan *matmul = &plan->args.matmul;
    const int64_t wave = kiln__wave(s->kernel, plan->block, (size_t)plan->shared_bytes);
    kiln__scratch scratch = {0};
    if (plan->variant.splits && !s->options.dry_run) KILN_TRY(kiln__get_scratch(s, &scratch));
    matmul->scalars.tickets = (unsigned *)(uintptr_t)scratch.tickets;
    matmul->scalars.partials = (unsigned long long *)(uintptr_t)scratch.partials;
    matmul->scalars.early_tiles = (int)ceil_div(wave, matmul->scalars.splits);
    void *arguments[6 + KILN_LAYOUT_OPERANDS] = {&matmul->scalars, &plan->axes, &matmul->operand[2].view,
                                                 &matmul->operand[1].view, &matmul->operand[0].view};
    kiln__list_epilogue_arguments(plan, arguments + 5);
    const kiln__launch_shape shape = {
        {(unsigned)plan->axes.count, (unsigned)(matmul->scalars.splits + matmul->joiners), 1},
        {(unsigned)plan->block, 1, 1},
        (unsigned)plan->shared_bytes,
        plan->variant.width};
    return kiln__launch(s, &shape, arguments);
}

const kiln__family kiln__matmul_family = {may_suit, kiln__plan_matmul, write_name, write_source, launch};
