/* Chooses the boxes that an index space is cut into. kernels_src/box.cuh explains the terms. */
#pragma once

#include "families/box_stage.h"
#include "program/planner.h"
#include "program/program.h"

typedef struct {
    kiln__layout *layout;
    int extent[KILN_BOX_AXES];
    int stage_count;
    kiln__stage stage[KILN_BOX_STAGES];
    bool stores_directly;               /* the outputs' stages still shape the box, but get no shared memory */
    int stage_of[KILN_LAYOUT_OPERANDS]; /* -1 for an operand with none */
    int shift[KILN_LAYOUT_OPERANDS][KILN_BOX_AXES]; /* from its stage's operand */
} kiln__box;

/* The most that a box may have. */
typedef struct {
    int64_t shared_bytes; /* with direct outputs, it may move half as much again */
    int64_t elements, kept_elements;
} kiln__box_limits;

/* Small work is over before boxes would pay, and the caller's own width or block is one for packs. */
bool kiln__may_suit_boxes(const kiln__program *program, const kiln__planner *planner);
/* Gives a stage to each operand in memory, but those per result. Inputs that are shifted views of one array share one.
 * The layout is simplified, and the box starts as one element. False if some operand cannot be staged. */
bool kiln__begin_box(kiln__box *box, kiln__layout *layout);
/* The shared memory for a box: at most `most_bytes`, and less if `bytes` of work would not give each SM `boxes`. */
int64_t kiln__box_room(const kiln__device *device, int64_t bytes, int64_t boxes, int64_t most_bytes);
/* Grows the box up to the limits, along the axes that make the runs longest and the halos and broadcasts least. False
 * if it starts too large, or its runs stay short. */
bool kiln__grow_box(kiln__box *box, kiln__box_limits limits);
/* The elements of the box on its reduced or its kept axes. */
int kiln__box_elements(const kiln__box *box, bool reduced);
/* Axis k of the box and of its layout becomes old axis order[k]. */
void kiln__arrange_box(kiln__box *box, const int *order);
