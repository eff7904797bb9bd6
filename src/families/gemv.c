/* Matrix-vector products (kernels_src/gemv.cu). */
#include "families/gemv_plan.h"

static const char *type_of(const kiln__plan *plan, int operand)
{
    return kiln_dtype_name(plan->program.layout.operand[operand].dtype);
}

/* The rows in a pack of A. */
static int across(const kiln__variant *v)
{
    return v->columns ? v->width : 1;
}

/* The columns in one. */
static int along(const kiln__variant *v)
{
    return v->columns ? 1 : v->width;
}

static void write_name(kiln__text *name, const kiln__plan *plan)
{
    const kiln__variant *v = &plan->variant;
    kiln__text_format(name, "gemv_%s_%s_%s%s_%dx%d_n%du%dr%d%s%s", type_of(plan, GEMV_Y), type_of(plan, GEMV_A),
                      type_of(plan, GEMV_X), along(v) > 1 && !v->gemv.wide_x ? "g" : "", across(v), along(v),
                      v->gemv.rows, v->unroll, v->rank, v->gemv.retains ? "_l2" : "", v->splits ? "_split" : "");
    if (v->gemv.packs) kiln__text_format(name, "_for_%dx%d", v->gemv.packs * across(v), v->gemv.steps * along(v));
}

static void write_source(kiln__text *out, const char *name, const kiln__plan *plan)
{
    const kiln__variant *v = &plan->variant;
    kiln__text_format(
        out,
        "#include \"gemv.cu\"\nnamespace kiln {\nextern \"C\" __global__ void __launch_bounds__(%d, 1) %s(\n"
        "    SumSplit split, GemvArgs args, Axes<%d> slots, View<%d> a, View<%d> x, View<%d> y)\n{\n",
        KILN_MAX_BLOCK, name, v->rank, v->rank, v->rank, v->rank);
    kiln__text_format(out, "    gemv<%s, %s, %s, %d, %d, %d, %d, %s, %s, ", type_of(plan, GEMV_A),
                      type_of(plan, GEMV_X), type_of(plan, GEMV_Y), across(v), along(v), v->gemv.rows, v->unroll,
                      v->gemv.wide_x ? "true" : "false", v->gemv.retains ? "true" : "false");
    if (v->gemv.packs)
        kiln__text_format(out, "FixedSize<%d, %d, %d, %d>", v->gemv.packs, v->gemv.steps, v->gemv.lane_bits,
                          v->gemv.depth_bits);
    else
        kiln__text_format(out, "AnySize<%s>", v->splits ? "true" : "false");
    kiln__text_format(out, ">(split, args, slots, a, x, y);\n}\n");
}

static kiln_status launch(kiln_stream *s, kiln__plan *plan)
{
    kiln__operand *operand = plan->program.layout.operand;
    kiln__sum_split_args split;
    return kiln__launch_sums(s, &plan->split, plan->variant.width, 0, &split,
                             (void *[]){&split, &plan->args.gemv, &plan->axes, &operand[GEMV_A].view,
                                        &operand[GEMV_X].view, &operand[GEMV_Y].view});
}

const kiln__family kiln__gemv_family = {NULL, kiln__plan_gemv, write_name, write_source, launch};
