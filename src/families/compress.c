/* Compression (kernels_src/compress.cu). */
#include "base/integers.h"
#include "families/plan.h"
#include "program/steps_source.h"
#include "runtime/scratch.h"

enum {
    BYTES_IN_FLIGHT = 128, /* for each thread. A large tile pays for its wait on the earlier ones (bench: compress) */
    MOST_UNROLL = 8,
    TILES_IN_A_LAUNCH = KILN_SCRATCH_SPACE_BYTES / sizeof(uint64_t),
};

/* The first of them is `out`, and the second the count. */
static const kiln__operand *output(const kiln__program *program, int i)
{
    return &program->layout.operand[kiln__main_step(program)->value[i]];
}

static bool plan_compress(kiln__plan *plan)
{
    const kiln__planner *planner = &plan->planner;
    kiln__layout *layout = &plan->program.layout;
    kiln__simplify(layout, -1);
    kiln__pad(layout, planner->general ? KILN_MAX_AXES : kiln__kernel_rank(layout->rank));
    /* What a thread keeps is staged in shared memory, in out's type. */
    const int kept_bytes = kiln__dtype_bytes(output(&plan->program, 0)->dtype);
    const int width = (int)min64(kiln__widest(layout, planner->width), KILN_ACCESS_BYTES / kept_bytes);
    const kiln__packing packing =
        planner->general ? kiln__choose_general_access(layout)
                         : kiln__choose_access(layout, kiln__heaviest_operand(layout), width, layout->rank);
    plan->variant.width = (uint8_t)packing.width;
    plan->variant.unroll = (uint8_t)min64(MOST_UNROLL / layout->rank,
                                          floor_pow2(BYTES_IN_FLIGHT / kiln__pack_bytes(layout, packing.width)));
    plan->variant.rank = (uint8_t)layout->rank;
    kiln__set_packed_axes(&plan->axes, layout, &packing, 0, layout->rank);
    return true;
}

static void write_source(kiln__text *out, const char *name, const kiln__plan *plan)
{
    const kiln__program *program = &plan->program;
    const kiln__variant *v = &plan->variant;
    kiln__begin_source(out, "compress.cu", program);
    kiln__write_loaders(out, program, 0, v->width);
    kiln__write_steps(out, program);
    kiln__text_format(out,
                      "extern \"C\" __global__ void __launch_bounds__(%d) %s(\n    CompressArgs args, Axes<%d> axes",
                      KILN_DEFAULT_BLOCK, name, v->rank);
    kiln__end_kernel(out, program, 0, "compress<Steps, %s, %d, %d, %d>(args, axes",
                     kiln__dtypes[output(program, 0)->dtype].kernel_name, v->width, v->unroll, KILN_DEFAULT_BLOCK);
}

static kiln_status launch(kiln_stream *s, kiln__plan *plan)
{
    kiln__scratch scratch = {0};
    if (!s->options.dry_run) KILN_TRY(kiln__get_scratch(s, &scratch));
    const kiln__view_args *out = &output(&plan->program, 0)->view;
    kiln__compress_args args = {.count = (long long *)output(&plan->program, 1)->view.data,
                                .out = out->data,
                                .stride = out->target_stride,
                                .capacity = out->capacity};
    args.ticket = (unsigned *)(uintptr_t)scratch.tickets;
    args.progress = (unsigned long long *)(uintptr_t)scratch.space;
    args.ahead = plan->planner.device.sm_count / 2; /* far enough for the data to arrive (bench: compress) */
    void *arguments[2 + KILN_LAYOUT_OPERANDS] = {&args, &plan->axes};
    kiln__list_operands(plan, 0, arguments + 2);

    const int64_t tiles = ceil_div(plan->axes.count, (int64_t)KILN_DEFAULT_BLOCK * plan->variant.unroll);
    for (; args.first_tile < tiles; args.first_tile += TILES_IN_A_LAUNCH) {
        const unsigned grid = (unsigned)min64(tiles - args.first_tile, TILES_IN_A_LAUNCH);
        KILN_TRY(kiln__clear(s, args.progress, grid * sizeof *args.progress));
        KILN_TRY(kiln__launch(
            s, &(kiln__launch_shape){{grid, 1, 1}, {KILN_DEFAULT_BLOCK, 1, 1}, 0, plan->variant.width}, arguments));
    }
    return KILN_OK;
}

const kiln__family kiln__compress_family = {NULL, plan_compress, kiln__name_plan, write_source, launch};
