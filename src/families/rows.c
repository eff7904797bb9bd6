/* Work on whole rows (kernels_src/rows.cu). */
#include "families/rows.h"

#include "base/integers.h"
#include "families/rows_kernel.h"
#include "families/rows_plan.h"
#include "runtime/memory.h"
#include "runtime/scratch.h"

enum { LEAST_TURNS = 8 }; /* of a block that sums columns, so that its sums are little beside its rows */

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
    for (int k = 0, count = kiln__earlier_phases(plan, phase); k < count; k++) {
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

const kiln__family kiln__rows_family = {kiln__may_suit_rows, kiln__plan_rows, kiln__name_rows, kiln__write_rows_kernel,
                                        launch};
