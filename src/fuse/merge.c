#include "fuse/merge.h"

#include "array/overlap.h"
#include "fuse/index_space.h"

#include <string.h>

enum {
    MOST_STATE_BYTES = 48,   /* of the reductions in one pass, since each thread keeps a pack of those in registers */
    FEW_ELEMENTS = 16 << 10, /* so few that a launch costs more than reading them in any order */
};

#define TOO_LARGE "the kernel would have too many steps or operands"

/* ---- One call ---- */

/* Writing bits clears the rest of their words. */
static kiln__use use_of(const kiln_array *view, bool is_written)
{
    if (kiln__is_scalar(view) || kiln__element_count(view) == 0) return (kiln__use){0};
    int64_t first, end;
    kiln__bit_span(view, &first, &end);
    const uintptr_t data = (uintptr_t)view->data, spare = view->dtype == KILN_BIT && is_written ? 3 : 0;
    return (kiln__use){view, data + (uintptr_t)(first >> 3), data + (uintptr_t)((end + 7) >> 3) + spare, is_written};
}

static bool uses_conflict(const kiln__use *a, const kiln__use *b)
{
    if (a->begin >= b->end || b->begin >= a->end || !(a->is_written || b->is_written)) return false;
    return a->view->dtype == KILN_BIT || b->view->dtype == KILN_BIT || kiln__may_overlap(a->view, b->view);
}

static bool reduces(const kiln__fusion *fusion)
{
    return kiln__work_of(&fusion->program) == WORK_REDUCE;
}

static const char *why_alone(const kiln__program *program)
{
    const kiln__work work = kiln__work_of(program);
    if (!kiln__is_elementwise(work) && work != WORK_REDUCE) return "a product or a compression has a kernel of its own";
    if (kiln__writes_bits(&program->layout)) return "a call that writes bits has a kernel of its own";
    return kiln__layout_elements(&program->layout) == 0 ? "a call has no elements" : NULL;
}

static void find_uses(kiln__fusion *fusion, const kiln__program *program)
{
    const kiln__call *call = program->call;
    const kiln__layout *layout = &program->layout;
    fusion->use_count = fusion->alone ? call->outputs + call->inputs : layout->count;
    for (int i = 0; i < call->outputs; i++) {
        fusion->use[i] = use_of(&call->out[i], true);
        fusion->use[i].readers = call->readers ? call->readers[i] : 0;
    }
    /* The operands have the inputs' order, with any index among them; but a take has its indices first. */
    for (int i = call->outputs, k = 0; i < fusion->use_count; i++) {
        const bool is_input = k < call->inputs && (fusion->alone || layout->operand[i].access != ACCESS_INDEX);
        fusion->use[i] = is_input ? use_of(&call->in[call->op == OP_TAKE ? 1 - k : k], false) : (kiln__use){0};
        k += is_input;
    }
}

void kiln__begin_fusion(kiln__fusion *fusion, const kiln__program *program)
{
    fusion->alone = why_alone(program);
    fusion->vacant = 0;
    find_uses(fusion, program);
    if (fusion->alone) return;

    kiln__program *own = &fusion->program;
    kiln__copy_program(own, program);
    kiln__coarsen(&own->layout);
    own->is_fused = true;
    own->result_count = own->step_count - 1; /* an expression that is reduced */
    own->result_type[0] = 0;
    kiln__step *last = &own->step[own->main_step];
    for (int i = 0; i < last->outputs; i++) {
        own->result_type[own->result_count] = (uint8_t)own->layout.operand[i].dtype;
        fusion->use[i].value = last->value[i] = (uint8_t)(KILN_FIRST_RESULT + own->result_count++);
    }
}

void kiln__copy_fusion(kiln__fusion *to, const kiln__fusion *from)
{
    memcpy(to, from, offsetof(kiln__fusion, use) + (size_t)from->use_count * sizeof *from->use);
    if (!from->alone) kiln__copy_program(&to->program, &from->program);
}

bool kiln__conflict(const kiln__fusion *a, const kiln__fusion *b)
{
    for (int i = 0; i < a->use_count; i++)
        for (int j = 0; j < b->use_count; j++)
            if (uses_conflict(&a->use[i], &b->use[j])) return true;
    return false;
}

/* ---- What keeps calls apart ---- */

static bool has_directives(const kiln_expr *expr)
{
    bool found = false;
    for (int t = 0; t < TEXT_COUNT; t++) found |= expr->text[t] && strchr(expr->text[t], '#');
    return found;
}

static bool compares_weak_scalars(const kiln__fusion *fusion)
{
    bool found = false;
    for (int i = 0; i < fusion->use_count; i++) found |= fusion->program.layout.operand[i].access == ACCESS_WEAK;
    return found;
}

static bool combines(const kiln__step *step)
{
    return step->op == OP_REDUCE && step->reduction == KILN_COMBINE;
}

/* A kernel has one preamble, one combiner, and one fallback for comparisons that do not compile when wrapped. */
static const char *why_texts_clash(const kiln__fusion *earlier, const kiln__fusion *next)
{
    const kiln__program *program = &earlier->program;
    const kiln_expr *expr = next->program.expr[0];
    for (int i = 0; expr && i < program->step_count; i++) {
        if (!program->expr[i]) continue;
        const char *one = program->expr[i]->text[TEXT_PREAMBLE], *other = expr->text[TEXT_PREAMBLE];
        if (one && other && strcmp(one, other) != 0) return "the expressions have different preambles";
        if (has_directives(expr) || has_directives(program->expr[i])) return "an expression has a preprocessor line";
        if (combines(&program->step[i]) && combines(kiln__main_step(&next->program))) return "both use KILN_COMBINE";
    }
    return expr && compares_weak_scalars(next) && compares_weak_scalars(earlier)
               ? "both compare weak scalars among arrays of several types"
               : NULL;
}

/* A thread has only its own point's elements, and reads all of those before it writes any. */
static const char *why_accesses_clash(const kiln__fusion *earlier, const kiln__fusion *next)
{
    const kiln__layout *a = &earlier->program.layout, *b = &next->program.layout;
    for (int i = 0; i < earlier->use_count; i++)
        for (int j = 0; j < next->use_count; j++) {
            if (kiln__same_elements(&a->operand[i], &b->operand[j], a->rank)) continue;
            if (!uses_conflict(&earlier->use[i], &next->use[j])) continue;
            return a->operand[i].per_result && earlier->use[i].is_written && !b->operand[j].per_result
                       ? "it needs a reduction's results for each element"
                       : "memory that is written is used at other places, or as another type";
        }
    return NULL;
}

/* A kernel walks its elements in one order. A map can turn its inputs round, but nothing else can be. */
static bool has_one_order(const kiln__fusion *fusion)
{
    const kiln__layout *layout = &fusion->program.layout;
    int common = -1;
    for (int i = 0; i < layout->count && kiln__layout_elements(layout) > FEW_ELEMENTS; i++) {
        const kiln__operand *operand = &layout->operand[i];
        if (!fusion->use[i].view || operand->per_result || !(fusion->use[i].is_written || reduces(fusion))) continue;
        const int axis = kiln__innermost_axis(operand, layout->rank);
        if (axis >= 0 && common >= 0 && axis != common) return false;
        if (axis >= 0) common = axis;
    }
    return true;
}

/* ---- Merging ---- */

/* The operand that is the same elements, and is written or is not; or -1. */
static int find_operand(const kiln__fusion *fusion, const kiln__operand *wanted, bool is_written)
{
    const kiln__layout *layout = &fusion->program.layout;
    for (int i = 0; i < layout->count; i++)
        if (fusion->use[i].view && fusion->use[i].is_written == is_written &&
            kiln__same_elements(&layout->operand[i], wanted, layout->rank))
            return i;
    return -1;
}

/* Gives `merged` operand `j` of `next`, in place of one that is the same. Returns its number, or -1 if none is left. */
static int add_operand(kiln__fusion *merged, const kiln__fusion *next, int j)
{
    kiln__layout *layout = &merged->program.layout;
    const kiln__operand *operand = &next->program.layout.operand[j];
    int i = find_operand(merged, operand, next->use[j].is_written);
    if (i < 0) i = merged->vacant ? __builtin_ctz(merged->vacant) : layout->count;
    if (i == KILN_LAYOUT_OPERANDS) return -1;
    if (i == layout->count) merged->use_count = ++layout->count;
    merged->vacant &= ~(1U << i);
    merged->use[i] = next->use[j];
    layout->operand[i] = *operand;
    return i;
}

/* The value for input `j` of `next`. What was just written comes from its register, and after its last reader a
 * temporary need not be stored. */
static int read_operand(kiln__fusion *merged, const kiln__fusion *next, int j)
{
    const int i = find_operand(merged, &next->program.layout.operand[j], true);
    if (i < 0) return add_operand(merged, next, j);
    kiln__use *written = &merged->use[i];
    const int value = written->value;
    if (written->readers > 0 && --written->readers == 0) *written = (kiln__use){0}, merged->vacant |= 1U << i;
    return value;
}

static const char *append(kiln__fusion *merged, const kiln__fusion *next, bool in_epilogue)
{
    kiln__program *program = &merged->program;
    const kiln__program *added = &next->program;
    const int outputs = added->layout.outputs, shift = program->result_count;
    if (program->step_count + added->step_count > KILN_MAX_STEPS || shift + added->result_count > KILN_MAX_RESULTS)
        return TOO_LARGE;

    int value_of[KILN_LAYOUT_OPERANDS];
    bool takes_register = false;
    for (int j = outputs; j < added->layout.count; j++) {
        value_of[j] = read_operand(merged, next, j);
        if (value_of[j] < 0) return TOO_LARGE;
        takes_register |= value_of[j] >= KILN_FIRST_RESULT;
    }
    if (in_epilogue && !takes_register) return "it has the shape of a reduction's results, but does not use them";
    for (int j = 0; j < outputs; j++) {
        const int i = add_operand(merged, next, j);
        if (i < 0) return TOO_LARGE;
        merged->use[i].value += shift;
    }

    if (!reduces(merged)) program->main_step = program->step_count + added->main_step;
    for (int k = 0; k < added->step_count; k++) {
        kiln__step *step = &program->step[program->step_count];
        *step = added->step[k];
        step->in_epilogue = in_epilogue;
        for (uint8_t *value = step->value; value < step->value + step->count; value++)
            *value = (uint8_t)(*value >= KILN_FIRST_RESULT ? *value + shift : value_of[*value]);
        program->expr[program->step_count++] = added->expr[k];
    }
    for (int k = 0; k < added->result_count; k++) program->result_type[program->result_count++] = added->result_type[k];
    return NULL;
}

static const char *why_unsuitable(const kiln__fusion *merged)
{
    int steps = merged->program.step_count;
    for (int i = 0; i < merged->use_count; i++) steps += merged->use[i].is_written;
    if (steps > KILN_MAX_STEPS) return TOO_LARGE;
    if (reduces(merged) && kiln__reduction_of(&merged->program).state_bytes > MOST_STATE_BYTES)
        return "one pass would have too many reductions";
    return has_one_order(merged) ? NULL : "the arrays lie in different orders in memory";
}

/* Puts the steps of `given` at each element, or else at each result. */
static const char *merge_at(kiln__fusion *merged, const kiln__fusion *earlier, const kiln__fusion *given,
                            bool in_epilogue)
{
    kiln__fusion next;
    kiln__copy_fusion(merged, earlier);
    kiln__copy_fusion(&next, given);
    kiln__layout *a = &merged->program.layout, *b = &next.program.layout;
    if (!kiln__match_axes(a, b, in_epilogue)) return "the shapes differ";
    for (int k = 0; k < a->rank && reduces(&next); k++) {
        if (reduces(merged) && a->reduced[k] != b->reduced[k]) return "they reduce different axes";
        a->reduced[k] = b->reduced[k];
    }
    for (int j = 0; j < b->count; j++) b->operand[j].per_result |= in_epilogue;
    const char *why = why_accesses_clash(merged, &next);
    if (!why) why = append(merged, &next, in_epilogue);
    return why ? why : why_unsuitable(merged);
}

const char *kiln__merge(kiln__fusion *merged, const kiln__fusion *earlier, const kiln__fusion *next)
{
    if (earlier->alone || next->alone) return next->alone ? next->alone : earlier->alone;
    const kiln__layout *layout = &earlier->program.layout;
    const int64_t elements = kiln__layout_elements(&next->program.layout);
    const bool fits_elements = elements == kiln__layout_elements(layout);
    const bool fits_results = reduces(earlier) && !reduces(next) && elements == kiln__layout_results(layout);
    const char *why = fits_elements || fits_results ? why_texts_clash(earlier, next) : "the shapes differ";
    if (why) return why;
    if (fits_elements) why = merge_at(merged, earlier, next, false);
    return fits_results && (why || !fits_elements) ? merge_at(merged, earlier, next, true) : why;
}

void kiln__finish_fusion(kiln__program *program, const kiln__fusion *fusion)
{
    const kiln__layout *given = &fusion->program.layout;
    kiln__layout *layout = &program->layout;
    kiln__copy_program(program, &fusion->program);
    layout->count = layout->outputs = 0;

    /* The outputs per result, those per element, the inputs per element, and those per result. */
    uint8_t place[KILN_LAYOUT_OPERANDS] = {0};
    for (int kind = 0; kind < 4; kind++)
        for (int i = 0; i < given->count; i++) {
            const bool is_written = fusion->use[i].is_written, per_result = given->operand[i].per_result;
            if (fusion->vacant >> i & 1 || kind != (is_written ? !per_result : 2 + per_result)) continue;
            place[i] = (uint8_t)layout->count;
            layout->operand[layout->count++] = given->operand[i];
            layout->outputs += is_written;
            if (!is_written) continue;
            kiln__step *store = kiln__add_step(program, OP_COPY, 0, NULL);
            store->in_epilogue = per_result;
            kiln__step_writes(store, place[i], place[i] + 1);
            kiln__step_reads(store, fusion->use[i].value, fusion->use[i].value + 1);
        }
    for (kiln__step *step = program->step; step < program->step + fusion->program.step_count; step++)
        for (uint8_t *value = step->value; value < step->value + step->count; value++)
            if (*value < KILN_FIRST_RESULT) *value = place[*value];
    if (!reduces(fusion)) return;
    program->main_step = fusion->program.main_step;
    layout->operand[0].view.values = kiln__layout_elements(layout) / kiln__layout_results(layout);
}
