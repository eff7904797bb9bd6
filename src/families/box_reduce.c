/* Reductions and matrix-vector products in boxes (kernels_src/box_reduce.cu). Operand 0 is the output. */
#include "base/integers.h"
#include "families/box_sums.h"
#include "program/kernel_name.h"
#include "program/steps_source.h"

static const struct {
    const char *name, *suffix;
} sharings[] = {
    [BY_THREAD] = {"BY_THREAD", "thread"}, [BY_WARP] = {"BY_WARP", "warp"}, [BY_BLOCKS] = {"BY_BLOCKS", "blocks"}};

static bool is_product(const kiln__plan *plan)
{
    return plan->program.work == WORK_PRODUCT;
}

/* In these two, the limits are where the families cross in the sweep. Axis 0 is the one that the input is contiguous
 * along, and `aligned` says that its rows there are whole packs. */
static bool product_suits_boxes(const kiln__plan *plan, int bytes, bool aligned)
{
    const kiln__layout *layout = &plan->program.layout;
    const int64_t length = layout->extent[0], cols = kiln__row_length(layout);
    const bool is_batch = layout->rank > 2;
    const bool has_few_lines = kiln__layout_elements(layout) / length <= 128;
    if (!aligned && bytes == 2 && (is_batch || has_few_lines)) return true;
    if (layout->reduced[0]) return !aligned && length <= (bytes == 2 ? 512 : 128);
    if (!aligned) return bytes == 2 ? length <= 128 : is_batch && cols <= 16 && length > 128;
    /* In gemv.cu, many threads of the last tile would be idle, which matters only for large work (bench:
     * f32-n-100x20000); or each would join eight sums after a few steps. */
    const int64_t packs = length * bytes / KILN_ACCESS_BYTES;
    if (packs > 8 && 6 * packs < 5 * round_up(packs, 8) && 4 * plan->bytes > plan->planner.device.l2_bytes) return true;
    return bytes == 2 && is_batch && length > 128 && cols > 16 && cols <= 512;
}

static bool reduction_suits_boxes(const kiln__plan *plan, int bytes, bool aligned)
{
    const kiln__layout *layout = &plan->program.layout;
    const int64_t row_bytes = layout->extent[0] * bytes;
    /* A row of one pack is half of a sector, and in reduce.cu the other half is another block's. */
    const bool is_scattered = row_bytes == KILN_ACCESS_BYTES && kiln__row_length(layout) > layout->extent[0];
    if (layout->reduced[0]) return is_scattered || (!aligned && row_bytes < 8192);
    /* Down columns, reduce.cu has a pack of states in each thread, which pays only if they are few and small. */
    return !aligned || bytes < 4 || kiln__reduction_of(&plan->program).state_bytes > 8 || row_bytes < 512 ||
           kiln__row_length(layout) <= 256;
}

static bool suits_boxes(const kiln__plan *plan, int input)
{
    const kiln__layout *layout = &plan->program.layout;
    const kiln__operand *positions = kiln__positions(&plan->program);
    bool has_kept = false, has_reduced = false;
    for (int k = 0; k < layout->rank; k++) {
        *(layout->reduced[k] ? &has_reduced : &has_kept) = true;
        if (positions && positions->view.stride[k] < 0) return false; /* a walk's positions must rise */
    }
    if (layout->operand[layout->outputs - 1].place == AT_ELEMENT) return false; /* a walk only reads */
    if (!has_kept || !has_reduced || input < 0 || layout->operand[input].view.stride[0] != 1) return false;
    const int bytes = kiln__dtype_bytes(layout->operand[input].dtype);
    const bool aligned = kiln__rows_are_aligned(layout, input, KILN_ACCESS_BYTES);
    return is_product(plan) ? product_suits_boxes(plan, bytes, aligned) : reduction_suits_boxes(plan, bytes, aligned);
}

static bool plan_box_reduce(kiln__plan *plan)
{
    kiln__layout *layout = &plan->program.layout;
    const int input = kiln__heaviest_operand(layout);
    plan->bytes = kiln__layout_bytes(layout);
    kiln__simplify(layout, input);
    const kiln__reduction_facts reduction = kiln__reduction_of(&plan->program);
    kiln__box box;
    if (!suits_boxes(plan, input) || !kiln__begin_box(&box, layout) ||
        !kiln__plan_box_sums(plan, &box, &reduction, kiln__dtype_bytes(layout->operand[input].dtype)))
        return false;
    if (is_product(plan))
        plan->args.boxes.box.alpha = plan->program.alpha, plan->args.boxes.box.beta = plan->program.beta;
    return true;
}

static void write_name(kiln__text *name, const kiln__plan *plan)
{
    const kiln__variant *v = &plan->variant;
    kiln__name_work(name, &plan->program);
    kiln__name_operands(name, &plan->program.layout);
    kiln__text_format(name, "_box_r%dk%d_%s", v->rank, v->kept_rank, sharings[v->sharing].suffix);
    kiln__name_texts(name, &plan->program);
}

static void write_source(kiln__text *out, const char *name, const kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    const kiln__variant *v = &plan->variant;
    const int rank = program->layout.rank;
    const bool is_light =
        v->sharing != BY_BLOCKS && kiln__reduction_of(&plan->program).state_bytes <= 8 && program->layout.count <= 4;
    kiln__begin_source(out, "box_reduce.cu", program);
    kiln__write_loaders(out, program, 0, 1);
    kiln__write_steps(out, program);
    kiln__text_format(out,
                      "extern \"C\" __global__ void __launch_bounds__(%d, resident_blocks<%d>) %s(\n"
                      "    SumSplit split, BoxArgs<%d> args, Stages<%d, %d> stages",
                      KILN_BOX_BLOCK, is_light ? 6 : 4, name, rank, plan->args.boxes.stage_count, rank);
    kiln__end_kernel(out, program, 0, "box_reduce<Steps, %s, %s, %s, %s, %d>(split, args, stages",
                     kiln__reducer(program), kiln__dtypes[program->layout.operand[0].dtype].kernel_name,
                     is_product(plan) && !program->is_fused ? "true" : "false", sharings[v->sharing].name, v->rank);
}

static kiln_status launch(kiln_stream *s, kiln__plan *plan)
{
    kiln__sum_split_args split;
    kiln__stage_args stages[KILN_BOX_STAGES];
    void *arguments[3 + KILN_LAYOUT_OPERANDS] = {
        &split, &plan->args.boxes.box, kiln__pack_stages(&plan->args.boxes, plan->program.layout.rank, stages)};
    kiln__list_operands(plan, 0, arguments + 3);
    return kiln__launch_sums(s, &plan->split, 1, plan->shared_bytes, &split, arguments);
}

const kiln__family kiln__box_reduce_family = {kiln__may_suit_boxes, plan_box_reduce, write_name, write_source, launch};
