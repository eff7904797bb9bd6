#include "program/layout.h"

#include "base/integers.h"

const kiln__access_facts kiln__accesses[ACCESS_COUNT] = {
    [ACCESS_SCALAR] = {"ACCESS_SCALAR", "s", "Scalar", false},
    [ACCESS_WEAK] = {"ACCESS_WEAK", "k", "WeakScalar", false},
    [ACCESS_INDEX] = {"ACCESS_INDEX", "i", "Index", false},
    [ACCESS_LINE] = {"ACCESS_LINE", "l", "LineInput", false},
    [ACCESS_REPEATED] = {"ACCESS_REPEATED", "r", NULL, true},
    [ACCESS_ALIGNED] = {"ACCESS_ALIGNED", "", NULL, true},
    [ACCESS_SHIFTED] = {"ACCESS_SHIFTED", "h", NULL, true},
    [ACCESS_STRIDED] = {"ACCESS_STRIDED", "g", NULL, true},
    [ACCESS_TILED] = {"ACCESS_TILED", "t", NULL, true},
    [ACCESS_BITS] = {"ACCESS_BITS", "", NULL, true},
    [ACCESS_WORDS] = {"ACCESS_WORDS", "w", NULL, true},
    [ACCESS_STREAMED] = {"ACCESS_STREAMED", "o", NULL, true},
    [ACCESS_STAGED] = {"ACCESS_STAGED", "b", "Staged", true},
    [ACCESS_SHORT] = {"ACCESS_SHORT", "u", "ShortInput", false},
    [ACCESS_SHORT_PACKS] = {"ACCESS_SHORT_PACKS", "v", "ShortInput", false},
    [ACCESS_SHARED] = {"ACCESS_SHARED", "m", NULL, true},
    [ACCESS_INDEX_PACKS] = {"ACCESS_INDEX_PACKS", "p", "IndexPacks", false},
    [ACCESS_TARGET] = {"ACCESS_TARGET", "l", "Target", false},
    [ACCESS_TABLE] = {"ACCESS_TABLE", "m", "Target", false},
    [ACCESS_OWN_TABLE] = {"ACCESS_OWN_TABLE", "n", "Target", false},
    [ACCESS_OUTSIDE] = {"ACCESS_OUTSIDE", "x", "Outside", false}};

kiln_status kiln__broadcast_shape(kiln_array *whole, const char *name, const kiln_array *a)
{
    int64_t shape[KILN_MAX_AXES];
    const int ndim = (int)max64(whole->ndim, a->ndim);
    for (int back = 1; back <= ndim; back++) {
        const int64_t x = back <= whole->ndim ? whole->shape[whole->ndim - back] : 1;
        const int64_t y = back <= a->ndim ? a->shape[a->ndim - back] : 1;
        if (x != y && x != 1 && y != 1)
            return KILN_BAD_ARG("%s is %s, which does not broadcast with the %s before it; from the last axis back, "
                                "extents must be equal or 1",
                                name, KILN_SHOWN(a), KILN_SHOWN(whole));
        shape[ndim - back] = x == 1 ? y : x;
    }
    *whole = kiln_view(NULL, KILN_U8, ndim, shape, (const int64_t[KILN_MAX_AXES]){0});
    return kiln__check_view("the inputs' common shape", whole);
}

void kiln__layout_begin(kiln__layout *layout, int ndim, const int64_t *shape, unsigned reduced)
{
    layout->rank = ndim;
    layout->count = layout->outputs = layout->short_extent = 0;
    for (int k = 0; k < ndim; k++) {
        layout->extent[k] = shape[ndim - 1 - k];
        layout->reduced[k] = reduced >> (ndim - 1 - k) & 1;
    }
}

static kiln__operand *add_operand(kiln__layout *layout, kiln_dtype t, enum kiln__access access)
{
    kiln__operand *operand = &layout->operand[layout->count++];
    *operand = (kiln__operand){.dtype = t, .access = access};
    return operand;
}

static kiln_status mismatch(const kiln__layout *layout, const char *name, const kiln_array *a, const char *whose)
{
    kiln_array whole = {.ndim = layout->rank};
    for (int k = 0; k < layout->rank; k++) whole.shape[k] = layout->extent[layout->rank - 1 - k];
    return KILN_BAD_ARG("%s is %s, but %s is %s; from the last axis back, each extent must be the same or 1", name,
                        KILN_SHOWN(a), whose, KILN_SHOWN(&whole));
}

kiln_status kiln__add_view(kiln__layout *layout, const char *name, const kiln_array *a, const char *whose)
{
    kiln__view_args *view = &add_operand(layout, a->dtype, kiln__is_range(a) ? ACCESS_INDEX : ACCESS_STRIDED)->view;
    view->data = a->data;
    view->origin = kiln__is_range(a) ? (int64_t)a->private_[1] : a->bit_offset;
    for (int k = 0; k < a->ndim; k++) {
        const int from = a->ndim - 1 - k;
        if (a->shape[from] == 1) continue;
        if (k >= layout->rank || a->shape[from] != layout->extent[k]) return mismatch(layout, name, a, whose);
        view->stride[k] = a->strides[from];
    }
    return KILN_OK;
}

kiln__operand *kiln__add_scalar(kiln__layout *layout, const kiln_array *scalar)
{
    kiln__operand *operand = add_operand(layout, scalar->dtype, ACCESS_SCALAR);
    operand->view.scalar_bits = (int64_t)scalar->private_[1];
    return operand;
}

void kiln__add_index(kiln__layout *layout, bool reduced_only)
{
    kiln__view_args *view = &add_operand(layout, KILN_I64, ACCESS_INDEX)->view;
    int64_t stride = 1;
    for (int k = 0; k < layout->rank; k++) {
        if (reduced_only && !layout->reduced[k]) continue;
        view->stride[k] = stride;
        stride *= layout->extent[k];
    }
}

kiln_array kiln__operand_view(const kiln__layout *layout, int i)
{
    const kiln__operand *operand = &layout->operand[i];
    kiln_array a = {
        .data = operand->view.data, .dtype = operand->dtype, .ndim = layout->rank, .bit_offset = operand->view.origin};
    for (int k = 0; k < a.ndim; k++) {
        a.shape[a.ndim - 1 - k] = layout->extent[k];
        a.strides[a.ndim - 1 - k] = operand->view.stride[k];
    }
    return a;
}

int64_t kiln__layout_elements(const kiln__layout *layout)
{
    int64_t count = 1;
    for (int k = 0; k < layout->rank; k++) count *= layout->extent[k];
    return count;
}

int64_t kiln__layout_results(const kiln__layout *layout)
{
    int64_t count = 1;
    for (int k = 0; k < layout->rank; k++) count *= layout->reduced[k] ? 1 : layout->extent[k];
    return count;
}

int64_t kiln__row_length(const kiln__layout *layout)
{
    int64_t count = 1;
    for (int k = 0; k < layout->rank; k++) count *= layout->reduced[k] ? layout->extent[k] : 1;
    return count;
}

bool kiln__varies_along(const kiln__layout *layout, int i, bool reduced)
{
    for (int k = 0; k < layout->rank; k++)
        if (layout->reduced[k] == reduced && layout->extent[k] > 1 && layout->operand[i].view.stride[k]) return true;
    return false;
}

int64_t kiln__operand_bytes(const kiln__layout *layout, int i)
{
    const kiln__operand *operand = &layout->operand[i];
    int64_t count = kiln__in_memory(operand);
    for (int k = 0; k < layout->rank; k++) count *= operand->view.stride[k] ? layout->extent[k] : 1;
    return ceil_div(min64(count, INT64_C(1) << 50) * kiln__dtypes[operand->dtype].bits, 8);
}

int64_t kiln__layout_bytes(const kiln__layout *layout)
{
    int64_t bytes = 0;
    for (int i = 0; i < layout->count; i++) bytes += kiln__operand_bytes(layout, i);
    return bytes;
}

int kiln__heaviest_operand(const kiln__layout *layout)
{
    int heaviest = -1;
    int64_t most = -1;
    for (int i = 0; i < layout->count; i++) {
        const int64_t bytes = kiln__operand_bytes(layout, i);
        if (!kiln__in_memory(&layout->operand[i]) || layout->operand[i].place != AT_ELEMENT || bytes <= most) continue;
        heaviest = i;
        most = bytes;
    }
    return heaviest;
}

bool kiln__rows_lie_across(const kiln__layout *layout)
{
    int64_t most_bytes = 0;
    bool across = false;
    for (int i = 0; i < layout->count; i++) {
        const int64_t bytes = kiln__operand_bytes(layout, i);
        if (layout->operand[i].place != AT_ELEMENT || bytes <= most_bytes || !kiln__varies_along(layout, i, true))
            continue;
        int64_t least[2] = {INT64_MAX, INT64_MAX}; /* stride, among the kept axes and among the reduced */
        for (int k = 0; k < layout->rank; k++) {
            const int64_t stride = abs64(layout->operand[i].view.stride[k]);
            if (stride && layout->extent[k] > 1) least[layout->reduced[k]] = min64(least[layout->reduced[k]], stride);
        }
        most_bytes = bytes;
        across = least[0] < least[1];
    }
    return across;
}

bool kiln__rows_are_aligned(const kiln__layout *layout, int i, int bytes)
{
    return kiln__lines_are_aligned(layout, i, 0, bytes);
}

bool kiln__lines_are_aligned(const kiln__layout *layout, int i, int axis, int bytes)
{
    const kiln__operand *operand = &layout->operand[i];
    uint64_t elements = (uint64_t)layout->extent[axis];
    for (int k = 0; k < layout->rank; k++) elements |= k == axis ? 0 : (uint64_t)operand->view.stride[k];
    return (elements * (uint64_t)kiln__dtype_bytes(operand->dtype) | (uintptr_t)operand->view.data) % (unsigned)bytes ==
           0;
}

void kiln__arrange(kiln__layout *layout, int rank, const int *order)
{
    bool reduced[KILN_KERNEL_AXES];
    long long moved[KILN_KERNEL_AXES];
    for (int k = 0; k < rank; k++) {
        reduced[k] = order[k] >= 0 && layout->reduced[order[k]];
        moved[k] = order[k] < 0 ? 1 : layout->extent[order[k]];
    }
    for (int k = 0; k < rank; k++) layout->reduced[k] = reduced[k], layout->extent[k] = moved[k];
    for (int i = 0; i < layout->count; i++) {
        long long *stride = layout->operand[i].view.stride;
        for (int k = 0; k < rank; k++) moved[k] = order[k] < 0 ? 0 : stride[order[k]];
        for (int k = 0; k < rank; k++) stride[k] = moved[k];
    }
    layout->rank = rank;
}

void kiln__split_axis(kiln__layout *layout, int k, int64_t inner)
{
    int order[KILN_KERNEL_AXES];
    for (int j = 0; j <= layout->rank; j++) order[j] = j <= k ? j : j - 1;
    kiln__arrange(layout, layout->rank + 1, order);
    layout->extent[k] = inner;
    layout->extent[k + 1] /= inner;
    for (int i = 0; i < layout->count; i++) layout->operand[i].view.stride[k + 1] *= inner;
}

void kiln__pad(kiln__layout *layout, int rank)
{
    for (; layout->rank < rank; layout->rank++) {
        layout->extent[layout->rank] = 1;
        layout->reduced[layout->rank] = false;
        for (int i = 0; i < layout->count; i++) layout->operand[i].view.stride[layout->rank] = 0;
    }
}

static void turn(kiln__layout *layout, int k)
{
    for (int i = 0; i < layout->count; i++) {
        kiln__operand *operand = &layout->operand[i];
        const int64_t last = (layout->extent[k] - 1) * operand->view.stride[k];
        if (operand->dtype == KILN_BIT || (!kiln__in_memory(operand) && i >= layout->outputs))
            operand->view.origin += last;
        else
            kiln__move_view(&operand->view, last * kiln__dtype_bytes(operand->dtype));
        operand->view.stride[k] = -operand->view.stride[k];
    }
}

/* Axes along which the anchor is broadcast go last. */
static uint64_t distance(const kiln__layout *layout, int anchor, int k)
{
    return (uint64_t)layout->operand[anchor].view.stride[k] - 1;
}

static bool continues(const kiln__layout *layout, int inner, int outer)
{
    for (int i = 0; i < layout->count; i++) {
        const long long *stride = layout->operand[i].view.stride;
        if (stride[outer] != stride[inner] * layout->extent[inner]) return false;
    }
    return layout->reduced[inner] == layout->reduced[outer];
}

void kiln__simplify(kiln__layout *layout, int anchor)
{
    kiln__pad(layout, 1);
    const bool pinned = kiln__writes_bits(layout); /* a row of bits is padded to words, so it must stay the row */
    for (int i = 0; i < layout->outputs; i++)
        if (layout->operand[i].dtype == KILN_BIT) layout->operand[i].view.stride[0] = 1;

    int order[KILN_MAX_AXES] = {0}, rank = pinned;
    for (int k = pinned; k < layout->rank; k++) {
        if (layout->extent[k] == 1) continue;
        if (anchor >= 0 && layout->operand[anchor].view.stride[k] < 0) turn(layout, k);
        int at = rank++;
        for (; anchor >= 0 && at > pinned && distance(layout, anchor, order[at - 1]) > distance(layout, anchor, k);
             at--)
            order[at] = order[at - 1];
        order[at] = k;
    }
    int merged = 1;
    for (int k = 1; k < rank; k++) {
        if (continues(layout, order[merged - 1], order[k]))
            layout->extent[order[merged - 1]] *= layout->extent[order[k]];
        else
            order[merged++] = order[k];
    }
    if (layout->rank > 1) kiln__arrange(layout, merged, order);

    for (int i = 0; i < layout->count; i++) {
        kiln__view_args *view = &layout->operand[i].view;
        if (rank == 0)
            view->stride[0] = kiln__in_memory(&layout->operand[i]); /* one element needs no kernel of its own */
        if (i >= layout->outputs || layout->operand[i].dtype != KILN_BIT) continue;
        kiln__move_view(view, view->origin / 8);
        view->origin = 0;
    }
}

int kiln__kernel_rank(int rank)
{
    return (int)ceil_pow2(rank);
}

int kiln__list_axes(const kiln__layout *layout, bool reduced, int *order)
{
    int count = 0;
    for (int k = 0; k < layout->rank; k++)
        if (layout->reduced[k] == reduced) order[count++] = k;
    const int rank = kiln__kernel_rank(count);
    while (count < rank) order[count++] = -1;
    return rank;
}

void kiln__set_axes(kiln__axes_args *axes, int rank, const int64_t *size, int64_t length)
{
    axes->count = 1;
    axes->length = length;
    axes->phase = 0;
    for (int k = 0; k < rank; k++) {
        const int shift = ceil_log2(size[k]);
        axes->count *= size[k];
        axes->axis[k].size = (uint64_t)size[k];
        axes->axis[k].magic = k == rank - 1 ? 0 : (uint64_t)(((__uint128_t)1 << (63 + shift)) / (uint64_t)size[k]) + 1;
        axes->axis[k].shift = shift;
        axes->axis[k].phase_step = 0;
    }
}
