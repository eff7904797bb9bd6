/* Turns a box into its kernel's arguments. */
#pragma once

#include "families/box.h"

typedef struct {
    kiln__box_args box;
    kiln__stage_args stage[KILN_BOX_STAGES];
    int stage_count;
} kiln__box_plan;

/* Fills the arguments, and makes the layout's operands those in the stages. The kept axes are shared among `threads`
 * that walk along one of them; if that is 0, each element has a thread. A sum's walk takes every `sum_hop`-th element
 * of axis 0, and a map passes 0. False if there are too many boxes, or nothing is staged. */
bool kiln__finish_box(const kiln__box *box, int threads, int sum_hop, kiln__box_plan *plan);
/* The stages as the kernel takes them, for that rank. */
void *kiln__pack_stages(const kiln__box_plan *plan, int rank, kiln__stage_args space[KILN_BOX_STAGES]);
