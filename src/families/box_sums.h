/* How the sums of a reduction in boxes are shared among threads and blocks. */
#pragma once

#include "families/plan.h"

/* Grows the box, and completes the plan. `bytes` is the size of the heaviest input's elements. False if no box suits.
 */
bool kiln__plan_box_sums(kiln__plan *plan, kiln__box *box, const kiln__reduction_facts *reduction, int bytes);
