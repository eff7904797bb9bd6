#include "fuse/index_space.h"

#include "base/integers.h"

void kiln__coarsen(kiln__layout *layout)
{
    kiln__simplify(layout, -1);
    if (layout->extent[0] == 1) layout->rank = 0;
}

static void broadcast_along(kiln__layout *layout, int k, int64_t extent)
{
    int order[KILN_KERNEL_AXES];
    for (int j = 0; j <= layout->rank; j++) order[j] = j < k ? j : j == k ? -1 : j - 1;
    kiln__arrange(layout, layout->rank + 1, order);
    layout->extent[k] = extent;
}

bool kiln__match_axes(kiln__layout *a, kiln__layout *b, kiln__place place)
{
    for (int k = 0; k < a->rank || k < b->rank; k++) {
        if (k == a->rank || max64(a->rank, b->rank) > KILN_MAX_AXES) return false;
        if (place != AT_ELEMENT && a->reduced[k] == (place == AT_RESULT)) broadcast_along(b, k, a->extent[k]);
        if (k == b->rank) return false;
        if (a->extent[k] == b->extent[k]) continue;
        const int64_t shorter = min64(a->extent[k], b->extent[k]);
        kiln__layout *longer = a->extent[k] > shorter ? a : b;
        if (longer->extent[k] % shorter != 0) return false;
        kiln__split_axis(longer, k, shorter);
    }
    return a->rank <= KILN_MAX_AXES;
}

int kiln__split_leading(kiln__layout *layout, int64_t points)
{
    int k = layout->rank;
    while (points > 1 && --k >= 0) {
        if (layout->reduced[k]) continue;
        if (layout->extent[k] > points && layout->extent[k] % points == 0) {
            kiln__split_axis(layout, k, layout->extent[k] / points);
            return k + 1;
        }
        if (points % layout->extent[k] != 0) return -1;
        points /= layout->extent[k];
    }
    return k;
}

bool kiln__same_elements(const kiln__operand *a, const kiln__operand *b, int rank)
{
    bool same = a->view.data == b->view.data && a->view.origin == b->view.origin && a->dtype == b->dtype &&
                kiln__in_memory(a) && kiln__in_memory(b);
    for (int k = 0; k < rank && same; k++) same = a->view.stride[k] == b->view.stride[k];
    return same;
}

int kiln__innermost_axis(const kiln__operand *operand, int rank)
{
    const long long *stride = operand->view.stride;
    int innermost = 0;
    for (int k = 1; k < rank; k++)
        if (abs64(stride[k]) < abs64(stride[innermost])) innermost = k;
    return stride[innermost] ? innermost : -1;
}
