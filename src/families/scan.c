/* Scans and recurrences (kernels_src/scan.cu). */
#include "base/integers.h"
#include "families/plan.h"
#include "program/kernel_name.h"
#include "program/steps_source.h"
#include "runtime/scratch.h"

enum {
    BLOCK = 512,
    HELD_BYTES = 64, /* of a thread's sums */
    MOST_UNROLL = 8,
    LONG_LINE_LANES = 8, /* fewer lanes make larger groups, of which only one is done at a time along a line */
};

/* Of one line's sum, at most. */
static int state_bytes(const kiln__program *program)
{
    const kiln__step *step = kiln__main_step(program);
    const kiln_dtype out = kiln__value_type(program, step->value[0]);
    const kiln_dtype in = step->type ? step->type : kiln__value_type(program, step->value[1]);
    const bool is_wide = kiln__dtypes[out].bits == 64 || kiln__dtypes[in].bits == 64 ||
                         (kiln__dtypes[out].kind == KIND_FLOAT && kiln__dtypes[in].kind != KIND_FLOAT);
    return (is_wide ? 8 : 4) * (step->count - step->outputs);
}

static int scanned_axis(const kiln__layout *layout)
{
    for (int k = 0; k < layout->rank; k++)
        if (layout->reduced[k]) return k;
    return -1;
}

/* The scanned axis becomes axis 0; or axis 1, if the lines lie side by side in memory. Returns which. */
static int arrange(kiln__layout *layout, bool general)
{
    const int anchor = kiln__heaviest_operand(layout), given = scanned_axis(layout);
    kiln__simplify(layout, given >= 0 && layout->operand[anchor].view.stride[given] < 0 ? -1 : anchor);
    if (kiln__layout_elements(layout) == 1) layout->reduced[0] = true;
    const int axis = scanned_axis(layout), to = axis != 0 && !general;
    int order[KILN_KERNEL_AXES], rank = 0;
    for (int k = 0; k <= layout->rank; k++) {
        if (rank == to) order[rank++] = axis;
        if (k != axis && k < layout->rank) order[rank++] = k;
    }
    kiln__arrange(layout, rank, order);
    kiln__pad(layout, general ? KILN_MAX_AXES : kiln__kernel_rank(layout->rank));
    return to;
}

static void plan_columns(kiln__plan *plan, int most_width)
{
    kiln__layout *layout = &plan->program.layout;
    const kiln__packing packing =
        kiln__choose_whole_packs(layout, (int)min64(most_width, KILN_ACCESS_BYTES / state_bytes(&plan->program)));
    const bool are_long = layout->extent[1] > BLOCK * MOST_UNROLL / KILN_WARP;
    int64_t lanes = min64(ceil_pow2(packing.packs), are_long ? LONG_LINE_LANES : KILN_WARP), size[KILN_MAX_AXES];
    for (int k = 0; k < layout->rank; k++)
        size[k] = k == 1 ? ceil_div(packing.packs, lanes) : layout->extent[k ? k : 1];
    kiln__set_axes(&plan->axes, layout->rank, size, layout->extent[0]);
    plan->variant.width = (uint8_t)packing.width;
    plan->variant.rows.lanes = (uint8_t)lanes;
}

static void plan_lines(kiln__plan *plan, int most_width)
{
    kiln__layout *layout = &plan->program.layout;
    const kiln__packing packing =
        plan->planner.general ? kiln__choose_general_access(layout)
                              : kiln__choose_access(layout, kiln__heaviest_operand(layout), most_width, layout->rank);
    kiln__set_packed_axes(&plan->axes, layout, &packing, 0, layout->rank);
    plan->variant.width = (uint8_t)packing.width;
    plan->variant.rows.lanes = 1;
}

static int tile_steps(const kiln__variant *v)
{
    return v->warps * KILN_WARP / v->rows.lanes * v->unroll;
}

static bool plan_scan(kiln__plan *plan)
{
    kiln__layout *layout = &plan->program.layout;
    kiln__variant *v = &plan->variant;
    const int bytes = state_bytes(&plan->program);
    plan->bytes = kiln__layout_bytes(layout);
    v->columns = arrange(layout, plan->planner.general);
    v->rank = (uint8_t)layout->rank;
    v->warps = BLOCK / KILN_WARP;
    (v->columns ? plan_columns : plan_lines)(plan,
                                             (int)min64(kiln__widest(layout, plan->planner.width), HELD_BYTES / bytes));
    const int held = (int)max64((int64_t)v->width * bytes, kiln__pack_bytes(layout, v->width) / 2);
    v->unroll = (uint8_t)min64(floor_pow2(HELD_BYTES / held), MOST_UNROLL / max64(layout->rank / 2, 1));
    /* A large tile pays for its wait on earlier ones, even if the code for edges then spills (bench: scan-large). */
    const int64_t steps = tile_steps(v), waves = plan->axes.count / steps / 2 / plan->planner.device.sm_count;
    if ((int64_t)plan->axes.axis[0].size > 2 * steps && waves >= 4 && layout->rank <= 2 && v->unroll < MOST_UNROLL)
        v->unroll *= 2;
    return true;
}

static void write_name(kiln__text *name, const kiln__plan *plan)
{
    kiln__name_work(name, &plan->program);
    if (plan->variant.columns) kiln__text_format(name, "_columns%d", plan->variant.rows.lanes);
    kiln__name_variant(name, plan);
}

static void write_source(kiln__text *out, const char *name, const kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    const kiln__step *step = kiln__main_step(program);
    const kiln__variant *v = &plan->variant;
    const int resident = program->layout.count <= 3 && v->rank <= 2 ? 2 : 1;
    kiln__begin_source(out, "scan.cu", program);
    kiln__write_loaders(out, program, 0, v->width);
    kiln__write_steps(out, program);
    kiln__text_format(
        out,
        "extern \"C\" __global__ void __launch_bounds__(%d, resident_blocks<%d>) %s(\n    ScanArgs args, Axes<%d> axes",
        v->warps * KILN_WARP, resident, name, v->rank);
    kiln__end_kernel(out, program, 0, "scan<Steps, %s, %s, %s, %d, %d, %d, %d>(args, axes", kiln__ops[step->op].functor,
                     kiln__dtypes[kiln__value_type(program, step->value[0])].kernel_name, v->columns ? "true" : "false",
                     v->rows.lanes, v->width, v->unroll, v->warps * KILN_WARP);
}

static kiln_status launch(kiln_stream *s, kiln__plan *plan)
{
    const kiln__variant *v = &plan->variant;
    const int block = v->warps * KILN_WARP, group = block / v->rows.lanes;
    const int64_t length = (int64_t)plan->axes.axis[0].size, steps = tile_steps(v);
    const int64_t group_bytes =
        2 * (int64_t)(group + 1) * v->rows.lanes * (v->columns ? v->width : 1) * state_bytes(&plan->program);
    const int64_t wave = kiln__wave(s->kernel, block, 0);
    /* Lines that fit in a tile are not cut. */
    kiln__scan_args args = {.span = (int)(length <= steps ? steps / length * length : steps),
                            .groups = (int)((KILN_SCRATCH_MARKED_BYTES - sizeof(uint64_t)) / (size_t)group_bytes) - 1,
                            .early_blocks = (int)wave};
    const int64_t tiles = ceil_div(plan->axes.count, args.span),
                  at_once = length > steps ? (int64_t)args.groups * group : INT32_MAX;
    kiln__scratch scratch = {0};
    if (length > steps && !s->options.dry_run) KILN_TRY(kiln__get_scratch(s, &scratch));
    args.marked = (unsigned long long *)(uintptr_t)scratch.marked;

    void *arguments[2 + KILN_LAYOUT_OPERANDS] = {&args, &plan->axes};
    kiln__list_operands(plan, 0, arguments + 2);
    for (; args.first_tile < tiles; args.first_tile += at_once) {
        args.first_group = (int)(args.first_tile / group % (args.groups + 1));
        const unsigned grid = (unsigned)min64(tiles - args.first_tile, at_once);
        KILN_TRY(kiln__launch(s, &(kiln__launch_shape){{grid, 1, 1}, {(unsigned)block, 1, 1}, 0, v->width}, arguments));
    }
    return KILN_OK;
}

const kiln__family kiln__scan_family = {NULL, plan_scan, write_name, write_source, launch};
