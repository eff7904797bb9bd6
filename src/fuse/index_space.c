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

int64_t kiln__work_in(const kiln__layout *layout)
{
    return min64(kiln__layout_elements(layout), INT32_MAX) * max64(layout->short_extent, 1);
}

static void widen_share(kiln__share *found, int64_t stride, int64_t extent)
{
    *(stride < 0 ? &found->begin : &found->end) += (uintptr_t)(stride * (extent - 1));
}

bool kiln__find_share(kiln__share *found, const kiln__layout *layout, int i, int first_leading)
{
    const kiln__operand *operand = &layout->operand[i];
    const uintptr_t data = (uintptr_t)operand->view.data;
    *found = (kiln__share){data, data + (uintptr_t)kiln__dtype_bytes(operand->dtype), 0};
    if (kiln__is_short(operand))
        widen_share(found, operand->view.line_stride * kiln__dtype_bytes(operand->dtype), layout->short_extent);
    for (int64_t k = 0, blocks = 1; k < layout->rank; k++) {
        const int64_t stride = kiln__byte_stride(operand, (int)k);
        if (k < first_leading || layout->reduced[k]) {
            widen_share(found, stride, layout->extent[k]);
            continue;
        }
        if (blocks == 1) found->apart = stride;
        if (stride % blocks != 0 || stride / blocks != found->apart) return false;
        blocks *= layout->extent[k];
    }
    return operand->access != ACCESS_LINE && operand->access != ACCESS_TARGET && operand->dtype != KILN_BIT;
}
