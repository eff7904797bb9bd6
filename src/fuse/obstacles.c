#include "fuse/obstacles.h"

#include "base/integers.h"
#include "fuse/index_space.h"

#include <string.h>

/* docs/fusion.md gives the measurements behind these. */
enum {
    MOST_STATE_BYTES = 48,   /* of the reductions in one pass, since each thread keeps a pack of those in registers */
    FEW_ELEMENTS = 16 << 10, /* so few that a launch costs more than reading them in any order */
    LONGEST_SHORT = 32,
    MOST_SHORT_BYTES = 512,        /* of the lines that a thread holds */
    LONGEST_ACROSS = 256,          /* row, where neighbouring rows are neighbours in memory */
    MOST_ROW_BYTES = 512 << 10,    /* that one block moves for a row; half of that if SMs may be idle meanwhile */
    LONGEST_AWKWARD = 16 << 10,    /* row, in that case, or if its packs must be narrow */
    MOST_SUMMED_BYTES = 128 << 10, /* of a row and its columns' sums, which take half of an SM's registers */
    LEAST_SUMMED_ROWS = 16,        /* for each SM */
};

/* ---- Texts ---- */

static bool has_directives(const kiln_expr *expr)
{
    bool found = false;
    for (int t = 0; t < TEXT_COUNT; t++) found |= expr->text[t] && strchr(expr->text[t], '#');
    return found;
}

static bool compares_weak_scalars(const kiln__program *program)
{
    bool found = false;
    for (int i = 0; i < program->layout.count; i++) found |= program->layout.operand[i].access == ACCESS_WEAK;
    return found;
}

static bool combines(const kiln__step *step)
{
    return step->op == OP_REDUCE && step->reduction == KILN_COMBINE;
}

/* A kernel has one preamble, one combiner, and one fallback for comparisons that do not compile when wrapped. */
const char *kiln__why_texts_clash(const kiln__fusion *a, const kiln__fusion *b)
{
    const kiln__program *p = &a->program, *q = &b->program;
    for (int j = 0; j < q->step_count; j++)
        for (int i = 0; q->expr[j] && i < p->step_count; i++) {
            if (!p->expr[i]) continue;
            const char *one = p->expr[i]->text[TEXT_PREAMBLE], *other = q->expr[j]->text[TEXT_PREAMBLE];
            if (one && other && strcmp(one, other) != 0) return "the expressions have different preambles";
            if (has_directives(p->expr[i]) || has_directives(q->expr[j]))
                return "an expression has a preprocessor line";
            if (combines(&p->step[i]) && combines(&q->step[j])) return "both use KILN_COMBINE";
        }
    return compares_weak_scalars(q) && compares_weak_scalars(p)
               ? "both compare weak scalars among arrays of several types"
               : NULL;
}

/* ---- Families ---- */

const char *kiln__why_works_clash(const kiln__fusion *a, const kiln__fusion *b)
{
    const kiln__steps of_a = kiln__steps_with(&a->program, ONLY_WITH_MAPS),
                      of_b = kiln__steps_with(&b->program, ONLY_WITH_MAPS);
    if (of_a && of_b && b->program.work == WORK_SCATTER &&
        kiln__ops[a->program.step[__builtin_ctzll(of_a)].op].work == WORK_SCATTER)
        return NULL;
    return (of_a && (of_b || kiln__reduces(b))) || (of_b && kiln__reduces(a))
               ? "a scan, a scatter or a compression shares its kernel only with maps"
               : NULL;
}

/* ---- Memory ---- */

/* A thread has only its own point's elements and its row's values, and reads all of those before it writes any. The
 * steps on columns come after all others, of every block. */
const char *kiln__why_accesses_clash(const kiln__fusion *earlier, const kiln__fusion *next, bool *crosses)
{
    const kiln__layout *layout = &earlier->program.layout;
    for (int i = 0; i < earlier->use_count; i++)
        for (int j = 0; j < next->use_count; j++) {
            const kiln__operand *a = &layout->operand[i], *b = &next->program.layout.operand[j];
            const bool is_written = earlier->use[i].is_written, same = kiln__same_elements(a, b, layout->rank);
            if ((same && a->place == b->place) || (b->place == AT_COLUMN && a->place != AT_COLUMN)) continue;
            if (!kiln__uses_conflict(&earlier->use[i], &next->use[j])) continue;
            if (a->place == AT_COLUMN && is_written && b->place != AT_COLUMN)
                return "it needs the sums of all the rows";
            if (!same || a->place == AT_COLUMN || (is_written && a->place == AT_ELEMENT))
                return "memory that is written is used at other places, or as another type";
            *crosses = true;
        }
    return NULL;
}

/* A kernel walks its elements in one order. A map can turn its inputs round, but nothing else can be. */
static bool has_one_order(const kiln__fusion *fusion)
{
    const kiln__layout *layout = &fusion->program.layout;
    const bool takes_one_order = kiln__reduces(fusion) || kiln__steps_with(&fusion->program, ONLY_WITH_MAPS);
    int common = -1;
    for (int i = 0; i < layout->count && kiln__layout_elements(layout) > FEW_ELEMENTS; i++) {
        const kiln__operand *operand = &layout->operand[i];
        const kiln__use *use = &fusion->use[i];
        if (!use->view || operand->place != AT_ELEMENT || !(use->value || takes_one_order)) continue;
        const int axis = kiln__innermost_axis(operand, layout->rank);
        if (axis >= 0 && common >= 0 && axis != common) return false;
        if (axis >= 0) common = axis;
    }
    return true;
}

/* ---- Room ---- */

const char *kiln__why_not_short(const kiln__fusion *fusion)
{
    const kiln__layout *layout = &fusion->program.layout;
    const int64_t length = kiln__row_length(layout);
    int64_t axes = 0, bytes = 0;
    for (int k = 0; k < layout->rank; k++) axes += layout->reduced[k];
    if (fusion->program.work == WORK_ROWS || layout->short_extent || axes != 1 || length > LONGEST_SHORT)
        return "it reduces the results of a reduction that is not over one short axis";
    for (int i = 0; i < layout->count; i++) {
        const kiln__operand *operand = &layout->operand[i];
        if (!kiln__varies_along(layout, i, true) && operand->access != ACCESS_TARGET) continue;
        if (fusion->use[i].is_written || !kiln__in_memory(operand) || operand->dtype == KILN_BIT)
            return "it reduces the results of a reduction that stores elements, or uses positions, a take or bits";
        bytes += length * kiln__dtype_bytes(operand->dtype);
    }
    return bytes > MOST_SHORT_BYTES ? KILN_TOO_LARGE : NULL;
}

/* Those that each element of a row moves. A temporary that has readers to come will probably stay in a register. */
static int64_t element_bytes(const kiln__fusion *fusion)
{
    const kiln__layout *layout = &fusion->program.layout;
    int64_t bytes = 0;
    for (int i = 0; i < layout->count; i++) {
        const kiln__operand *operand = &layout->operand[i];
        const bool is_common = kiln__layout_results(layout) > 1 && !kiln__varies_along(layout, i, false);
        if (fusion->use[i].view && !fusion->use[i].readers && kiln__varies_along(layout, i, true) && !is_common)
            bytes += (int64_t)kiln__dtype_bytes(operand->dtype) * (kiln__is_short(operand) ? layout->short_extent : 1);
    }
    return bytes ? bytes : (int64_t)sizeof(float);
}

static const char *why_no_columns(const kiln__fusion *merged, const kiln__device *device)
{
    const kiln__program *program = &merged->program;
    const kiln__layout *layout = &program->layout;
    const int64_t bytes = element_bytes(merged);
    if (kiln__rows_lie_across(layout)) return "the rows lie across memory, so their sums come first";
    const int joining_bytes = 2 * KILN_MAX_BLOCK * kiln__state_bytes(program, kiln__reductions_at(program, AT_COLUMN));
    if (kiln__row_length(layout) > MOST_SUMMED_BYTES / (bytes + kiln__column_bytes(program)) ||
        joining_bytes >= device->shared_bytes)
        return "a row and the sums of its columns do not fit in one block";
    return kiln__layout_elements(layout) < device->l2_bytes / bytes ||
                   kiln__layout_results(layout) < (int64_t)LEAST_SUMMED_ROWS * device->sm_count
               ? "so small a matrix is sooner read twice"
               : NULL;
}

static const char *why_no_rows(const kiln__fusion *merged, const kiln__device *device)
{
    const kiln__layout *layout = &merged->program.layout;
    const int64_t length = kiln__row_length(layout);
    if (kiln__reductions_at(&merged->program, AT_COLUMN)) return why_no_columns(merged, device);
    if (length > LONGEST_ACROSS && kiln__layout_elements(layout) > FEW_ELEMENTS && kiln__rows_lie_across(layout))
        return "it needs a reduction's results for each element, and the rows are long and lie across memory";
    const bool are_few = kiln__layout_results(layout) < device->sm_count;
    const int64_t longest = are_few || length % 4 ? LONGEST_AWKWARD : INT64_MAX;
    return length > min64(longest, MOST_ROW_BYTES / (are_few ? 2 : 1) / element_bytes(merged))
               ? "it needs a reduction's results for each element, and a row is too long"
               : NULL;
}

const char *kiln__why_unsuitable(const kiln__fusion *merged, const kiln__device *device)
{
    const kiln__program *program = &merged->program;
    int steps = program->step_count;
    for (int i = 0; i < merged->use_count; i++) steps += merged->use[i].is_written;
    if (steps > KILN_MAX_STEPS) return KILN_TOO_LARGE;
    if (kiln__reduces(merged) &&
        (kiln__round_bytes(program) > MOST_STATE_BYTES ||
         kiln__state_bytes(program, kiln__reductions_at(program, AT_COLUMN)) > MOST_STATE_BYTES))
        return "one pass would have too many reductions";
    int scanned_axes = 0;
    for (int k = 0; k < program->layout.rank && !kiln__reduces(merged); k++) scanned_axes += program->layout.reduced[k];
    if (scanned_axes > 1) return "a map needs a scan's axis to be several";
    if (!has_one_order(merged)) return "the arrays lie in different orders in memory";
    return program->work == WORK_ROWS ? why_no_rows(merged, device) : NULL;
}
