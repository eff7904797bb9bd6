/* Maps that put or scatter (kernels_src/scatter.cu). */
#include "base/integers.h"
#include "families/plan.h"
#include "program/steps_source.h"

enum {
    MOST_UNROLL = 4,
    BLOCK = 512,          /* with tables: each block's cost an atomic for every entry */
    MOST_OWN_BYTES = 192, /* of a thread's own copies, so that an SM keeps half of its threads (bench: group-by) */
    USUAL_TABLE_BYTES = 32 << 10, /* of a block's copies (bench: scatter-small) */
    LEAST_HITS = 4,               /* on each entry of a block's tables, on average, for them to pay */
};

/* A target that a table could stand in for. */
typedef struct {
    int output;
    int64_t unit;   /* the elements from one entry to the next */
    int64_t lowest; /* entry, counted from the target's first element */
    int64_t entries;
} table;

static table measure_table(const kiln__layout *layout, const kiln__step *step)
{
    const kiln__view_args *view = &layout->operand[step->value[0]].view;
    const int64_t length = layout->operand[step->value[3]].view.scalar_bits;
    int64_t unit = 0, low = 0, high = 0;
    for (int k = 0; k <= layout->rank; k++) {
        const int64_t stride = k < layout->rank ? view->stride[k] : view->target_stride;
        const int64_t reach = max64((k < layout->rank ? layout->extent[k] : length) - 1, 0) * stride;
        unit = gcd(unit, reach ? abs64(stride) : 0);
        *(reach < 0 ? &low : &high) += reach;
    }
    unit = max64(unit, 1);
    return (table){step->value[0], unit, low / unit, (high - low) / unit + 1};
}

/* Moves the target to the end of the shared memory so far. */
static void make_table(kiln__plan *plan, const table *t, int copies)
{
    kiln__layout *layout = &plan->program.layout;
    kiln__operand *target = &layout->operand[t->output];
    const int bytes = kiln__dtype_bytes(target->dtype);
    kiln__move_view(&target->view, t->lowest * t->unit * bytes);
    plan->args.scatter.table[t->output] =
        (kiln__table_args){target->view.data, t->unit, (int)t->entries, plan->shared_bytes};
    target->access = copies == plan->block ? ACCESS_OWN_TABLE : ACCESS_TABLE;
    target->view.data = (char *)(uintptr_t)(plan->shared_bytes - t->lowest * copies * bytes);
    target->view.copies = copies;
    target->view.target_stride = target->view.target_stride / t->unit * copies;
    for (int k = 0; k < layout->rank; k++) target->view.stride[k] = target->view.stride[k] / t->unit * copies;
    plan->shared_bytes += (int)round_up(t->entries * copies * bytes, KILN_ACCESS_BYTES);
}

/* As many targets as fit get one. */
static void choose_tables(kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    const kiln__layout *layout = &program->layout;
    const int64_t elements = kiln__layout_elements(layout), sms = plan->planner.device.sm_count;
    const int64_t room = plan->planner.device.shared_bytes - KILN_LAYOUT_OPERANDS * KILN_ACCESS_BYTES;
    table tables[KILN_LAYOUT_OPERANDS];
    int64_t count = 0, bytes = 0, entries = 1;
    for (const kiln__step *step = program->step; step < program->step + program->step_count; step++) {
        if (kiln__ops[step->op].work != WORK_SCATTER || step->op == OP_PUT) continue;
        const table t = measure_table(layout, step);
        const int64_t more = t.entries * kiln__dtype_bytes(layout->operand[t.output].dtype);
        if (bytes + more > room || t.entries > elements / LEAST_HITS / sms) continue;
        tables[count++] = t, bytes += more, entries = max64(entries, t.entries);
    }
    if (count == 0) return;
    const bool are_own =
        bytes <= MOST_OWN_BYTES && bytes * plan->block <= room && plan->block == floor_pow2(plan->block);
    if (!are_own && !plan->planner.block) plan->block = 4 * bytes > room ? KILN_MAX_BLOCK : BLOCK;
    plan->variant.warps = (uint8_t)(plan->block / KILN_WARP);
    plan->args.scatter.most_blocks = elements / LEAST_HITS / entries;
    int copies = are_own ? plan->block : (int)min64(KILN_WARP, floor_pow2(USUAL_TABLE_BYTES / bytes));
    for (int i = 0; i < count; i++) make_table(plan, &tables[i], copies);
}

/* Where neighbouring elements go to neighbouring places in memory, neighbouring threads should take them. */
static bool writes_runs(const kiln__layout *layout)
{
    bool found = false;
    for (int i = 0; i < layout->outputs; i++)
        found |= layout->operand[i].access == ACCESS_TARGET && layout->operand[i].view.stride[0] != 0;
    return found;
}

static bool plan_scatter(kiln__plan *plan)
{
    const kiln__planner *planner = &plan->planner;
    kiln__layout *layout = &plan->program.layout;
    const int anchor = kiln__heaviest_operand(layout);
    plan->bytes = kiln__layout_bytes(layout);
    plan->block = planner->block ? planner->block : KILN_DEFAULT_BLOCK;
    plan->variant.warps = (uint8_t)(plan->block / KILN_WARP);
    plan->args.scatter.most_blocks = 0;
    kiln__simplify(layout, anchor);
    kiln__pad(layout, planner->general ? KILN_MAX_AXES : kiln__kernel_rank(layout->rank));
    if (!planner->general) choose_tables(plan);
    const int width = writes_runs(layout) ? 1 : (int)min64(kiln__widest(layout, planner->width), 8);
    const kiln__packing packing = planner->general ? kiln__choose_general_access(layout)
                                                   : kiln__choose_access(layout, anchor, width, layout->rank);
    /* Work that leaves SMs idle waits on one thread's instructions. */
    const int64_t blocks_each = kiln__layout_elements(layout) / packing.width / plan->block / planner->device.sm_count;
    const int64_t unroll = blocks_each || planner->general
                               ? 2 * kiln__bytes_in_flight(&planner->device) / kiln__pack_bytes(layout, packing.width)
                               : 1;
    plan->variant.width = (uint8_t)packing.width;
    plan->variant.unroll = (uint8_t)min64(min64(MOST_UNROLL, floor_pow2(unroll)), KILN_MAX_AXES / layout->rank);
    plan->variant.rank = (uint8_t)layout->rank;
    kiln__set_packed_axes(&plan->axes, layout, &packing, 0, layout->rank);
    return true;
}

static void write_source(kiln__text *out, const char *name, const kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    const kiln__variant *v = &plan->variant;
    kiln__begin_source(out, "scatter.cu", program);
    kiln__write_loaders(out, program, 0, v->width);
    kiln__write_steps(out, program);
    kiln__text_format(
        out,
        "extern \"C\" __global__ void __launch_bounds__(%d) %s(\n    MapArgs args, Tables<%d> tables, Axes<%d> axes",
        v->warps * KILN_WARP, name, program->layout.outputs, v->rank);
    kiln__end_kernel(out, program, 0, "scatter<Steps, %d, %d>(args, tables, axes", v->width, v->unroll);
}

static kiln_status launch(kiln_stream *s, kiln__plan *plan)
{
    const int64_t wave = kiln__wave(s->kernel, plan->block, (size_t)plan->shared_bytes);
    const int64_t most_blocks = plan->args.scatter.most_blocks;
    kiln__map_args args = {.tiles = ceil_div(plan->axes.count, (int64_t)plan->block * plan->variant.unroll),
                           .early_blocks = (int)wave};
    const int64_t blocks = most_blocks ? min64(args.tiles, min64(most_blocks, wave)) : args.tiles;
    void *arguments[3 + KILN_LAYOUT_OPERANDS] = {&args, plan->args.scatter.table, &plan->axes};
    kiln__list_operands(plan, 0, arguments + 3);
    const kiln__launch_shape shape = {{kiln__bounded_grid(blocks, wave, s->options.waves), 1, 1},
                                      {(unsigned)plan->block, 1, 1},
                                      (unsigned)plan->shared_bytes,
                                      plan->variant.width};
    return kiln__launch(s, &shape, arguments);
}

const kiln__family kiln__scatter_family = {NULL, plan_scatter, kiln__name_plan, write_source, launch};
