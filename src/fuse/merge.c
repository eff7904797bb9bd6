#include "fuse/merge.h"

#include "base/integers.h"
#include "families/matrices.h"
#include "fuse/index_space.h"
#include "fuse/obstacles.h"

#include <string.h>

#define SHAPES_DIFFER "the shapes differ"

/* What a call must have in common with the others. */
typedef enum { NEEDS_NOTHING, NEEDS_AN_ARRAY, NEEDS_A_REGISTER } need;

/* ---- Appending a call ---- */

/* The operand that is the same elements, and is written or is not; or -1. */
static int find_operand(const kiln__fusion *fusion, const kiln__operand *wanted, bool is_written)
{
    const kiln__layout *layout = &fusion->program.layout;
    for (int i = 0; i < layout->count; i++)
        if (fusion->use[i].view && fusion->use[i].is_written == is_written &&
            (is_written || layout->operand[i].place == wanted->place) &&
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
    if (written->readers == 0 || --written->readers > 0) return value;
    *written = (kiln__use){0};
    merged->program.layout.operand[i] = (kiln__operand){0};
    merged->vacant |= 1U << i;
    return value;
}

static need common_with(const kiln__fusion *merged, const kiln__fusion *next)
{
    const kiln__layout *layout = &next->program.layout;
    need found = NEEDS_NOTHING;
    for (int j = layout->outputs; j < layout->count; j++) {
        if (find_operand(merged, &layout->operand[j], true) >= 0) return NEEDS_A_REGISTER;
        if (find_operand(merged, &layout->operand[j], false) >= 0) found = NEEDS_AN_ARRAY;
    }
    return found;
}

/* A product needs its y only at its end. */
static void set_round(kiln__fusion *merged, kiln__step *step)
{
    for (int i = step->outputs; i < step->count; i++) {
        const bool is_y = step->op == OP_GEMV && i > GEMV_X;
        if (step->value[i] >= KILN_FIRST_RESULT)
            step->round = (uint8_t)max64(step->round, merged->ready[step->value[i] - KILN_FIRST_RESULT] - is_y);
    }
    for (int i = 0; i < step->outputs && step->value[i] >= KILN_FIRST_RESULT; i++)
        merged->ready[step->value[i] - KILN_FIRST_RESULT] = step->round + kiln__step_reduces(step);
}

static const char *append(kiln__fusion *merged, const kiln__fusion *next)
{
    kiln__program *program = &merged->program;
    const kiln__program *added = &next->program;
    const int outputs = added->layout.outputs, shift = program->result_count;
    if (program->step_count + added->step_count > KILN_MAX_STEPS || shift + added->result_count > KILN_MAX_RESULTS)
        return KILN_TOO_LARGE;

    int value_of[KILN_LAYOUT_OPERANDS];
    for (int j = outputs; j < added->layout.count; j++) {
        value_of[j] = read_operand(merged, next, j);
        if (value_of[j] < 0) return KILN_TOO_LARGE;
    }
    for (int j = 0; j < outputs; j++) {
        value_of[j] = add_operand(merged, next, j);
        if (value_of[j] < 0) return KILN_TOO_LARGE;
        if (next->use[j].value) merged->use[value_of[j]].value += shift;
    }
    for (int k = 0; k < added->step_count; k++) {
        kiln__step *step = &program->step[program->step_count];
        *step = added->step[k];
        for (uint8_t *value = step->value; value < step->value + step->count; value++)
            *value = (uint8_t)(*value >= KILN_FIRST_RESULT ? *value + shift : value_of[*value]);
        set_round(merged, step);
        program->expr[program->step_count++] = added->expr[k];
    }
    for (int k = 0; k < added->result_count; k++) program->result_type[program->result_count++] = added->result_type[k];
    return NULL;
}

/* ---- Other ways to see a program ---- */

static void move_place(kiln__program *program, kiln__place from, kiln__place to)
{
    for (int i = 0; i < program->step_count; i++)
        if (program->step[i].place == from) program->step[i].place = (uint8_t)to;
    for (int i = 0; i < program->layout.count && to != AT_SHORT; i++)
        if (program->layout.operand[i].place == from) program->layout.operand[i].place = (uint8_t)to;
}

/* Its rows become its columns. */
static void turn_rows(kiln__program *program)
{
    move_place(program, AT_RESULT, AT_COLUMN);
    for (int k = 0; k < program->layout.rank; k++) program->layout.reduced[k] ^= true;
}

/* A reduced axis and a kept one may come in either order: A' x goes over the elements of A as A x does. */
static bool can_exchange_axes(const kiln__fusion *fusion)
{
    const kiln__layout *layout = &fusion->program.layout;
    return layout->rank > 1 && layout->reduced[0] != layout->reduced[1];
}

static void exchange_axes(kiln__layout *layout)
{
    kiln__arrange(layout, layout->rank, (const int[]){1, 0, 2, 3, 4, 5, 6, 7});
}

/* Reductions over a short axis become a map over their results. */
static void unroll(kiln__fusion *fusion)
{
    kiln__program *program = &fusion->program;
    kiln__layout *layout = &program->layout;
    layout->short_extent = (int)kiln__row_length(layout);
    for (int k = 0; k < layout->rank; k++) {
        for (int i = 0; i < layout->count && layout->reduced[k]; i++) {
            kiln__operand *operand = &layout->operand[i];
            if (operand->view.stride[k] == 0) continue;
            const int64_t stride = operand->view.stride[k];
            operand->access = stride == 1 && kiln__lines_are_aligned(layout, i, k, KILN_ACCESS_BYTES)
                                  ? ACCESS_SHORT_PACKS
                                  : ACCESS_SHORT;
            operand->view.line_stride = stride;
        }
        if (layout->reduced[k]) layout->extent[k] = 1, layout->reduced[k] = false;
    }
    kiln__coarsen(layout);
    move_place(program, AT_ELEMENT, AT_SHORT);
    move_place(program, AT_RESULT, AT_ELEMENT);
    for (int i = 0; i < program->step_count; i++) program->step[i].round = 0;
    memset(fusion->ready, 0, sizeof fusion->ready);
    program->work = WORK_MAP;
}

/* ---- Merging ---- */

/* The reduction of `next` is along the rows, or down the columns. Rows are what lies together in memory. */
static const char *place_reduction(kiln__fusion *merged, kiln__fusion *next)
{
    kiln__layout *a = &merged->program.layout, *b = &next->program.layout;
    if (!kiln__reduces(merged)) memcpy(a->reduced, b->reduced, sizeof a->reduced);
    int same = 0;
    for (int k = 0; k < a->rank; k++) same += a->reduced[k] == b->reduced[k];
    if (same == a->rank) return NULL;
    if (same > 0 || kiln__row_length(a) == 1 || kiln__row_length(b) == 1) return "they reduce different axes";
    turn_rows(merged->program.work != WORK_ROWS && kiln__rows_lie_across(a) ? &merged->program : &next->program);
    return NULL;
}

/* Whether the last call, a product like the first, makes them twins. Their rows lie together, as gemv.cu needs. */
static bool has_twins(const kiln__program *program)
{
    const kiln__layout *layout = &program->layout;
    const kiln__step *first = program->step, *last = &program->step[program->step_count - 1];
    if (kiln__second_product(program) != last || first->value[GEMV_X] != last->value[GEMV_X] ||
        last->value[GEMV_A] >= KILN_FIRST_RESULT || layout->rank == 0 || !layout->reduced[0])
        return false;
    const kiln__operand *a = &layout->operand[first->value[GEMV_A]], *b = &layout->operand[last->value[GEMV_A]];
    return a->dtype == b->dtype && a->view.stride[0] == 1 &&
           memcmp(a->view.stride, b->view.stride, (size_t)layout->rank * sizeof *a->view.stride) == 0;
}

static kiln__work work_after(const kiln__fusion *merged, const kiln__fusion *next, kiln__place place, bool crosses)
{
    const kiln__program *program = &merged->program;
    if (crosses || program->work == WORK_ROWS || kiln__reductions_at(program, AT_COLUMN)) return WORK_ROWS;
    if (place != AT_ELEMENT) return program->work;
    if (program->work == WORK_PRODUCT && has_twins(program)) return WORK_PRODUCT;
    return kiln__reduces(merged) || kiln__reduces(next) ? WORK_REDUCE : WORK_MAP;
}

/* `*merged` starts as the earlier calls. The steps of `next` go to that place. */
static const char *merge_at(kiln__fusion *merged, kiln__fusion *next, kiln__place place, need needed,
                            const kiln__device *device)
{
    if (!kiln__match_axes(&merged->program.layout, &next->program.layout, place)) return SHAPES_DIFFER;
    move_place(&next->program, AT_ELEMENT, place);
    if (next->program.work == WORK_SCAN && !kiln__reduces(merged))
        memcpy(merged->program.layout.reduced, next->program.layout.reduced, sizeof next->program.layout.reduced);
    bool crosses = false;
    const char *why = kiln__reduces(next) ? place_reduction(merged, next) : NULL;
    if (!why) why = kiln__why_accesses_clash(merged, next, &crosses);
    if (why) return why;
    if (common_with(merged, next) < needed)
        return needed == NEEDS_AN_ARRAY ? "a product has no array in common with the other calls"
                                        : "it has the shape of a reduction's results, but does not use them";
    why = append(merged, next);
    merged->program.work = work_after(merged, next, place, crosses);
    return why ? why : kiln__why_unsuitable(merged, device);
}

/* The ways in which a call may fit, in the order in which they are tried. */
typedef enum { AS_IT_IS, WITH_AXES_EXCHANGED, ON_RESULTS, ON_COLUMNS, NESTED, WAY_COUNT } way;

static const struct {
    kiln__place place;  /* of the call's steps */
    bool takes_results; /* of the earlier reductions */
} ways[WAY_COUNT] = {[AS_IT_IS] = {AT_ELEMENT, false},
                     [WITH_AXES_EXCHANGED] = {AT_ELEMENT, false},
                     [ON_RESULTS] = {AT_RESULT, true},
                     [ON_COLUMNS] = {AT_COLUMN, true},
                     [NESTED] = {AT_ELEMENT, true}};

static bool fits(way how, const kiln__fusion *earlier, const kiln__fusion *next)
{
    const kiln__layout *layout = &earlier->program.layout;
    const int64_t elements = kiln__layout_elements(&next->program.layout);
    switch (how) {
    case AS_IT_IS: return elements == kiln__layout_elements(layout);
    case WITH_AXES_EXCHANGED:
        return elements == kiln__layout_elements(layout) && (can_exchange_axes(next) || can_exchange_axes(earlier));
    case ON_COLUMNS:
        return !kiln__reduces(next) && elements == kiln__row_length(layout) &&
               kiln__reductions_at(&earlier->program, AT_COLUMN);
    default:
        return kiln__reduces(earlier) && elements == kiln__layout_results(layout) &&
               kiln__reduces(next) == (how == NESTED);
    }
}

static const char *merge_in(way how, kiln__fusion *merged, const kiln__fusion *earlier, const kiln__fusion *given,
                            const kiln__device *device)
{
    kiln__fusion next;
    kiln__copy_fusion(merged, earlier);
    kiln__copy_fusion(&next, given);
    if (how == WITH_AXES_EXCHANGED)
        exchange_axes(can_exchange_axes(given) ? &next.program.layout : &merged->program.layout);
    if (how == NESTED) {
        kiln__coarsen(&merged->program.layout);
        const char *why = kiln__why_not_short(merged);
        if (why) return why;
        unroll(merged);
    }
    const bool has_product = earlier->program.work == WORK_PRODUCT || given->program.work == WORK_PRODUCT;
    const need needed = ways[how].takes_results ? NEEDS_A_REGISTER : has_product ? NEEDS_AN_ARRAY : NEEDS_NOTHING;
    return merge_at(merged, &next, ways[how].place, needed, device);
}

const char *kiln__merge(kiln__fusion *merged, const kiln__fusion *earlier, const kiln__fusion *next,
                        const kiln__device *device)
{
    if (earlier->alone || next->alone) return next->alone ? next->alone : earlier->alone;
    const char *reason = NULL;
    for (way how = 0; how < WAY_COUNT; how++) {
        if (!fits(how, earlier, next)) continue;
        if (!ways[how].takes_results &&
            (kiln__multiplies_matrices(&earlier->program) || kiln__multiplies_matrices(&next->program)))
            return "a product of matrices takes only maps of its results";
        if (how == ON_RESULTS && kiln__suits_cublas(&earlier->program, device, &(kiln__gemm){0}))
            return "arithmetic bounds the product, so it is left to cuBLAS";
        const char *why = reason ? NULL : kiln__why_texts_clash(earlier, next);
        if (!why) why = kiln__why_works_clash(earlier, next);
        if (why) return why;
        why = merge_in(how, merged, earlier, next, device);
        if (!why) return NULL;
        /* For A' x after A x, the telling reason is that of the way in which both go along A. */
        if (!reason ||
            (how == WITH_AXES_EXCHANGED && next->program.work == WORK_PRODUCT && merged->program.work == WORK_ROWS))
            reason = why;
    }
    return reason ? reason : SHAPES_DIFFER;
}
