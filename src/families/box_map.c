/* Element-wise work in boxes (kernels_src/box_map.cu). */
#include "base/integers.h"
#include "families/plan.h"
#include "program/kernel_name.h"
#include "program/steps_source.h"

enum {
    MOST_SHARED_BYTES = 36 << 10, /* larger boxes cost fewer instructions, but an SM needs several at a time */
    LEAST_BOXES = 4,              /* for each SM */
};

static int element_bytes(const kiln__layout *layout)
{
    return kiln__dtype_bytes(layout->operand[0].dtype);
}

static bool is_stencil(const kiln__box *box)
{
    for (int i = 0; i < box->stage_count; i++)
        if (box->stage[i].views > 2) return true;
    return false;
}

/* The axis besides axis 0 along which operand `i` is contiguous, or 0. */
static int crosswise_axis(const kiln__layout *layout, int i)
{
    for (int k = 1; k < layout->rank; k++)
        if (layout->operand[i].view.stride[k] == 1) return k;
    return 0;
}

/* The squares of map.cu are faster where they are all whole, and for the widest elements. */
static bool suits_squares(const kiln__layout *layout, int axis)
{
    if (element_bytes(layout) == 8) return min64(layout->extent[0], layout->extent[axis]) >= KILN_TILE;
    return layout->rank == 2 && (layout->extent[0] | layout->extent[axis]) % KILN_TILE == 0;
}

/* Whether packs of operand `i` would be narrow, or many of them would stick out of their rows. */
static bool has_ragged_rows(const kiln__layout *layout, int i)
{
    const int bytes = element_bytes(layout);
    return layout->operand[i].view.stride[0] == 1 && layout->extent[0] < (bytes <= 2 ? 2048 : 512 / bytes) &&
           !kiln__rows_are_aligned(layout, i, layout->extent[0] * bytes < 128 ? 8 : KILN_ACCESS_BYTES);
}

/* Whether each step of the outermost axis would read operand `i` from memory again. */
static bool outgrows_l2(const kiln__plan *plan, int i)
{
    const kiln__layout *layout = &plan->program.layout;
    const int last = layout->rank - 1;
    return layout->extent[last] > 1 && layout->operand[i].view.stride[last] == 0 &&
           4 * kiln__operand_bytes(layout, i) > plan->planner.device.l2_bytes;
}

/* The limits here are where the two families cross in the sweep. */
static bool suits_boxes(const kiln__plan *plan, const kiln__box *box)
{
    const kiln__layout *layout = box->layout;
    const int bytes = element_bytes(layout);
    const bool mostly_writes = 2 * plan->bytes < 3 * kiln__operand_bytes(layout, 0);
    /* With three axes, finding a pack costs as much as all else. */
    bool suits = layout->rank > 2 && (mostly_writes || bytes == 2 || (bytes == 4 && layout->extent[0] < 1024));
    for (int i = 0; i < layout->count; i++) {
        if (box->stage_of[i] < 0) continue;
        if (layout->operand[i].view.stride[0] > 1) {
            const int axis = crosswise_axis(layout, i);
            if (axis && suits_squares(layout, axis)) return is_stencil(box);
            suits |= axis || bytes == 1;
        }
        suits |= has_ragged_rows(layout, i) || outgrows_l2(plan, i);
    }
    return suits || is_stencil(box);
}

/* Neighbouring threads follow the output's order, so they cross the runs of an input that has another. */
static void pad_crosswise_inputs(kiln__box *box)
{
    for (int i = 0; i < box->stage_count; i++) {
        kiln__stage *stage = &box->stage[i];
        for (int j = 1; j < stage->count; j++)
            if (stage->order[j] < stage->order[j - 1] || stage->padded) stage->padded |= 1U << stage->order[j];
    }
}

static bool plan_box_map(kiln__plan *plan)
{
    kiln__layout *layout = &plan->program.layout;
    plan->bytes = kiln__layout_bytes(layout);
    kiln__simplify(layout, 0);
    kiln__move_whole_elements(&plan->program);
    kiln__pad(layout, 2);
    kiln__box box;
    if (!kiln__begin_box(&box, layout) || !suits_boxes(plan, &box)) return false;
    pad_crosswise_inputs(&box);
    box.stores_directly = is_stencil(&box); /* the halo needs the room that the outputs would take (bench: heat) */
    const int64_t bytes = kiln__box_room(&plan->planner.device, plan->bytes, LEAST_BOXES, MOST_SHARED_BYTES);
    if (!kiln__grow_box(&box, (kiln__box_limits){bytes, bytes, bytes}) ||
        !kiln__finish_box(&box, KILN_BOX_BLOCK, 0, &plan->args.boxes))
        return false;

    kiln__box_args *args = &plan->args.boxes.box;
    const bool has_long_rows = layout->operand[0].view.stride[0] == 1 && args->axis[0].items.size >= 2 * KILN_WARP;
    args->turn_mask = has_long_rows ? KILN_WARP - 1 : 0;
    plan->shared_bytes = args->buffer_bytes;
    plan->variant.rank = (uint8_t)layout->rank;
    return true;
}

static void write_name(kiln__text *name, const kiln__plan *plan)
{
    kiln__name_work(name, &plan->program);
    kiln__name_operands(name, &plan->program.layout);
    kiln__text_format(name, "_box_r%d", plan->variant.rank);
    kiln__name_texts(name, &plan->program);
}

static void write_source(kiln__text *out, const char *name, const kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    const kiln__layout *layout = &program->layout;
    kiln__begin_source(out, "box_map.cu", program);
    kiln__write_loaders(out, program, 0, 1);
    kiln__write_steps(out, program);
    kiln__text_format(out,
                      "extern \"C\" __global__ void __launch_bounds__(%d, resident_blocks<4>) %s(\n"
                      "    BoxArgs<%d> args, Stages<%d, %d> stages",
                      KILN_BOX_BLOCK, name, layout->rank, plan->args.boxes.stage_count, layout->rank);
    kiln__end_kernel(out, program, 0, "box_map<Steps, %d>(args, stages",
                     layout->operand[0].access == ACCESS_STAGED ? layout->outputs : 0);
}

static kiln_status launch(kiln_stream *s, kiln__plan *plan)
{
    kiln__box_args *args = &plan->args.boxes.box;
    const int64_t wave = kiln__wave(s->kernel, KILN_BOX_BLOCK, (size_t)plan->shared_bytes);
    args->early_boxes = (int)(wave / 2); /* more would hold up the previous kernel's last loads */
    args->backwards = kiln__turn_around(s, plan);
    kiln__stage_args stages[KILN_BOX_STAGES];
    void *arguments[2 + KILN_LAYOUT_OPERANDS] = {args,
                                                 kiln__pack_stages(&plan->args.boxes, plan->variant.rank, stages)};
    kiln__list_operands(plan, 0, arguments + 2);
    const kiln__launch_shape shape = {{kiln__bounded_grid(args->tiles, wave, s->options.waves), 1, 1},
                                      {KILN_BOX_BLOCK, 1, 1},
                                      (unsigned)plan->shared_bytes,
                                      1};
    return kiln__launch(s, &shape, arguments);
}

const kiln__family kiln__box_map_family = {kiln__may_suit_boxes, plan_box_map, write_name, write_source, launch};
