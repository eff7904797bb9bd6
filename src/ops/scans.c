/* Running totals and linear recurrences along an axis. */
#include "ops/inputs.h"
#include "ops/typing.h"

static const struct {
    kiln_reduction reduction;
    kiln__op op;
} scans[] = {{KILN_SUM, OP_SCAN_SUM}, {KILN_PROD, OP_SCAN_PROD}, {KILN_MIN, OP_SCAN_MIN}, {KILN_MAX, OP_SCAN_MAX}};

static kiln_status choose_types(const kiln__call *call, kiln__types *types)
{
    *types = (kiln__types){.weak = call->out->dtype};
    for (int i = 0; i < KILN_COUNT_OF(scans); i++)
        if (scans[i].op == call->op)
            return kiln__check_kind(kiln__reduced_type(scans[i].reduction, call->in->dtype), call->out->dtype);
    return kiln__choose_types(call, types);
}

/* Its operands are out and the inputs. The layout marks its axis as reduced, unless there are no elements. */
kiln_status kiln__build_scan(kiln__program *program, const kiln__call *call)
{
    const kiln_array *out = call->out;
    kiln__types types;
    int axis;
    KILN_TRY(kiln__find_axis(call, "out", out, &axis));
    KILN_TRY(choose_types(call, &types));

    kiln__layout *layout = &program->layout;
    kiln__begin_program(program, call, out, out->shape[axis] ? 1U << axis : 0);
    layout->outputs = 1;
    KILN_TRY(kiln__add_view(layout, "out", out, "out"));
    KILN_TRY(kiln__add_inputs(layout, call, types.weak));
    kiln__step *step = kiln__add_step(program, call->op, types.compute, NULL);
    kiln__step_writes(step, 0, 1);
    kiln__step_reads(step, 1, layout->count);
    return KILN_OK;
}

static kiln_status scan(kiln_stream *s, kiln__op op, const kiln_array *out, const kiln_array *in, int axis)
{
    static const char *const names[] = {"out", "a", "b"};
    const kiln__call call = {op, NULL, 1, out, kiln__ops[op].inputs, in, names, .axis = axis};
    return kiln__run_call(s, &call, kiln__build_scan);
}

kiln_status kiln_scan(kiln_stream *s, kiln_array out, kiln_reduction op, kiln_array a, int axis)
{
    for (int i = 0; i < KILN_COUNT_OF(scans); i++)
        if (scans[i].reduction == op) return KILN_OPERATION(s, scan(s, scans[i].op, &out, &a, axis));
    return KILN_OPERATION(s, KILN_BAD_ARG("`op` is %d; give KILN_SUM, KILN_PROD, KILN_MIN or KILN_MAX", (int)op));
}

kiln_status kiln_recurrence(kiln_stream *s, kiln_array out, kiln_array a, kiln_array b, int axis)
{
    return KILN_OPERATION(s, scan(s, OP_RECURRENCE, &out, (const kiln_array[]){a, b}, axis));
}
