#include "families/box.h"

#include "base/integers.h"

#include <string.h>

enum {
    LEAST_ROOM_BYTES = 18 << 10, /* in less, a thread would spend its time on finding its few elements */
    BREAK_BYTES = 128,           /* what a break between runs costs, as if so many more were moved */
    MOST_COST = 5,               /* times that of one long run for each operand */
};

bool kiln__may_suit_boxes(const kiln__program *program, const kiln__planner *planner)
{
    return kiln__layout_elements(&program->layout) > planner->device.l2_bytes / 64 &&
           program->layout.rank <= KILN_MAX_AXES && !program->before && !planner->general && !planner->width &&
           !planner->block;
}

bool kiln__begin_box(kiln__box *box, kiln__layout *layout)
{
    if (layout->rank > KILN_BOX_AXES) return false;
    box->layout = layout;
    box->stage_count = 0;
    box->stores_directly = false;
    for (int k = 0; k < KILN_BOX_AXES; k++) box->extent[k] = 1;
    for (int i = 0; i < layout->count; i++) {
        box->stage_of[i] = -1;
        if (kiln__is_short(&layout->operand[i])) return false;
        if (layout->operand[i].access == ACCESS_LINE && layout->operand[i].place == AT_ELEMENT) return false;
        if (layout->operand[i].place != AT_ELEMENT || !kiln__in_memory(&layout->operand[i])) continue;
        int at = 0;
        while (at < box->stage_count && !kiln__join_stage(&box->stage[at], layout, i, box->shift[i])) at++;
        if (at == box->stage_count) {
            if (at == KILN_BOX_STAGES || !kiln__begin_stage(&box->stage[box->stage_count++], layout, i)) return false;
            memset(box->shift[i], 0, sizeof box->shift[i]);
        }
        box->stage_of[i] = at;
    }
    return box->stage_count > 0;
}

int64_t kiln__box_room(const kiln__device *device, int64_t bytes, int64_t boxes, int64_t most_bytes)
{
    return min64(most_bytes, max64(LEAST_ROOM_BYTES, bytes / boxes / device->sm_count));
}

int kiln__box_elements(const kiln__box *box, bool reduced)
{
    int count = 1;
    for (int k = 0; k < box->layout->rank; k++) count *= box->layout->reduced[k] == reduced ? box->extent[k] : 1;
    return count;
}

typedef struct {
    float cost; /* of moving the box, in bytes for each of its elements */
    bool fits;
} appraisal;

static appraisal appraise(const kiln__box *box, const kiln__box_limits *limits)
{
    const int64_t kept = kiln__box_elements(box, false), elements = kept * kiln__box_elements(box, true);
    if (kept > limits->kept_elements || elements > limits->elements) return (appraisal){0};
    int64_t shared_bytes = 0, moved_bytes = 0;
    float cost = 0;
    for (int i = 0; i < box->stage_count; i++) {
        const kiln__stage_shape shape = kiln__shape_stage(&box->stage[i], box->layout, box->extent);
        const int64_t moved = shape.runs * max64(shape.run_bytes, KILN_SECTOR_BYTES);
        cost += (float)moved * (1 + BREAK_BYTES / (float)shape.unbroken_bytes);
        moved_bytes += moved;
        shared_bytes += box->stage[i].is_output && box->stores_directly ? 0 : shape.shared_bytes;
    }
    return (appraisal){cost / (float)elements,
                       shared_bytes <= limits->shared_bytes && 2 * moved_bytes <= 3 * limits->shared_bytes};
}

/* Lengthens the axis that gains most, or the first of several, by so many quarters. False if none fits. */
static bool grow_once(kiln__box *box, const kiln__box_limits *limits, int quarters, float *cost)
{
    const kiln__layout *layout = box->layout;
    float most_gain = -1, best_cost = 0;
    int best = -1, best_extent = 0;
    for (int k = 0; k < layout->rank; k++) {
        const int old = box->extent[k], next = old + old * quarters / 4;
        /* An axis that is nearly covered is covered, rather than left with a thin last box. */
        const int slack = quarters == 4 ? old / 2 + 1 : 0;
        box->extent[k] = layout->extent[k] <= next + slack ? (int)layout->extent[k] : next;
        if (box->extent[k] == old) continue;
        const appraisal after = appraise(box, limits);
        const float gain = (*cost - after.cost) * (float)old / (float)(box->extent[k] - old);
        if (after.fits && gain > most_gain + 1e-4F * *cost)
            most_gain = gain, best = k, best_extent = box->extent[k], best_cost = after.cost;
        box->extent[k] = old;
    }
    if (best >= 0) box->extent[best] = best_extent, *cost = best_cost;
    return best >= 0;
}

/* Where an axis has few boxes, they get about the same extent. */
static void even_out(kiln__box *box, const kiln__box_limits *limits)
{
    for (int k = 0; k < box->layout->rank; k++) {
        const int old = box->extent[k];
        const int64_t length = box->layout->extent[k], even = ceil_div(length, ceil_div(length, old));
        if (8 * even > 7 * (int64_t)old) continue;
        box->extent[k] = (int)min64(old, round_up(even, even > 32 ? 16 : 1));
        if (!appraise(box, limits).fits) box->extent[k] = old; /* its runs lost their alignment */
    }
}

bool kiln__grow_box(kiln__box *box, kiln__box_limits limits)
{
    appraisal now = appraise(box, &limits);
    if (!now.fits) return false;
    while (grow_once(box, &limits, 4, &now.cost)) continue;
    for (int quarters = 3; quarters > 0 && !grow_once(box, &limits, quarters, &now.cost);) quarters--;
    even_out(box, &limits);
    int least_cost = 0;
    for (int i = 0; i < box->layout->count; i++)
        if (box->stage_of[i] >= 0) least_cost += kiln__dtype_bytes(box->layout->operand[i].dtype);
    return now.cost <= (float)(MOST_COST * least_cost);
}

void kiln__arrange_box(kiln__box *box, const int *order)
{
    const kiln__box old = *box;
    const int rank = box->layout->rank;
    int place[KILN_BOX_AXES] = {0};
    kiln__arrange(box->layout, rank, order);
    for (int k = 0; k < rank; k++) {
        place[order[k]] = k;
        box->extent[k] = old.extent[order[k]];
        for (int i = 0; i < box->layout->count; i++)
            if (box->stage_of[i] >= 0) box->shift[i][k] = old.shift[i][order[k]];
    }
    for (int i = 0; i < box->stage_count; i++) {
        kiln__stage *stage = &box->stage[i];
        stage->padded = 0;
        for (int k = 0; k < rank; k++) {
            stage->low[k] = old.stage[i].low[order[k]];
            stage->halo[k] = old.stage[i].halo[order[k]];
            stage->padded |= (old.stage[i].padded >> order[k] & 1) << k;
        }
        for (int j = 0; j < stage->count; j++) stage->order[j] = place[stage->order[j]];
    }
}
