#include "program/access.h"

#include "base/integers.h"

/* In a row of fewer packs than this, the slow ends would be much of the work. */
enum { LONG_ROW_PACKS = 8 };
/* The random words that come at once. */
enum { COUNTER_PACK = 4 };

/* Whether other rows read the same elements, which then come from a cache. */
static bool is_reread(const kiln__layout *layout, int i)
{
    bool reread = false;
    for (int k = 1; k < layout->rank && i >= layout->outputs; k++)
        reread |= layout->extent[k] > 1 && layout->operand[i].view.stride[k] == 0;
    return reread;
}

/* A pack of what comes from a cache may take two accesses, and one that is repeated has a single element. */
int kiln__widest(const kiln__layout *layout, int most)
{
    int64_t width = most ? most : KILN_ACCESS_BYTES;
    for (int i = 0; i < layout->count; i++) {
        const kiln__operand *operand = &layout->operand[i];
        if (kiln__is_short(operand)) return 1; /* one element fills the registers */
        const bool is_repeated = i >= layout->outputs && operand->view.stride[0] == 0;
        if (kiln__in_memory(operand) && !is_repeated && operand->place == AT_ELEMENT)
            width = min64(width, (is_reread(layout, i) ? 2 : 1) * KILN_ACCESS_BYTES >>
                                     ceil_log2(kiln__dtype_bytes(operand->dtype)));
    }
    return (int)width;
}

/* Whether random numbers are drawn in order along axis 0. Then packs pay, even if no memory is contiguous there. */
static bool counts_along(const kiln__layout *layout)
{
    bool counts = false;
    for (int i = 0; i < layout->count; i++)
        counts |= layout->operand[i].is_counter && layout->operand[i].view.stride[0] == 1;
    return counts;
}

static int phase_of(const kiln__operand *operand, int width)
{
    if (operand->is_counter) return (int)(operand->view.origin & (width - 1));
    return (int)((uintptr_t)operand->view.data >> ceil_log2(kiln__dtype_bytes(operand->dtype))) & (width - 1);
}

static void count_packs(const kiln__layout *layout, kiln__packing *packing)
{
    int head = packing->phase;
    for (int k = 1; k < layout->rank; k++)
        if (packing->phase_step[k]) head = packing->width - 1;
    const int64_t length = kiln__writes_bits(layout) ? round_up(layout->extent[0], 32) : layout->extent[0] + head;
    packing->packs = (length + packing->width - 1) >> ceil_log2(packing->width);
}

static void set_packing(kiln__packing *packing, const kiln__layout *layout, const kiln__operand *anchor, int width,
                        int phased)
{
    *packing = (kiln__packing){.width = width};
    if (phased > 0 && anchor->dtype != KILN_BIT) {
        packing->phase = phase_of(anchor, width);
        for (int k = 1; k < phased; k++) packing->phase_step[k] = (uint8_t)(anchor->view.stride[k] & (width - 1));
    }
    count_packs(layout, packing);
}

static bool is_aligned(const kiln__layout *layout, const kiln__operand *operand, const kiln__packing *packing)
{
    bool aligned = phase_of(operand, packing->width) == packing->phase;
    for (int k = 1; k < layout->rank; k++)
        aligned &= (operand->view.stride[k] & (packing->width - 1)) == packing->phase_step[k];
    return aligned;
}

static bool has_short_rows(const kiln__layout *layout, int width)
{
    return layout->extent[0] < (int64_t)LONG_ROW_PACKS * width && kiln__layout_elements(layout) > layout->extent[0];
}

static enum kiln__access access_of(const kiln__layout *layout, int i, const kiln__packing *packing)
{
    const kiln__operand *operand = &layout->operand[i];
    const int64_t stride = operand->view.stride[0];
    if (operand->is_counter && operand->place == AT_ELEMENT)
        return stride == 1 && is_aligned(layout, operand, packing) ? ACCESS_INDEX_PACKS : ACCESS_INDEX;
    if (!kiln__in_memory(operand) || operand->access == ACCESS_TILED || operand->access == ACCESS_SHARED ||
        operand->place != AT_ELEMENT)
        return operand->access;
    if (operand->dtype == KILN_BIT) return stride == 1 ? ACCESS_BITS : ACCESS_STRIDED;
    if (stride != 1) return stride == 0 && i >= layout->outputs ? ACCESS_REPEATED : ACCESS_STRIDED;
    if (is_aligned(layout, operand, packing)) return ACCESS_ALIGNED;
    const bool shifts = i >= layout->outputs && packing->width * kiln__dtype_bytes(operand->dtype) >= 4 &&
                        !has_short_rows(layout, packing->width);
    return shifts ? ACCESS_SHIFTED : ACCESS_STRIDED;
}

kiln__packing kiln__choose_access(kiln__layout *layout, int anchor, int width, int phased)
{
    const kiln__operand *leader = anchor >= 0 ? &layout->operand[anchor] : NULL;
    const bool leads = anchor >= 0 && leader->view.stride[0] == 1;
    if (!leads) width = counts_along(layout) ? (int)min64(width, COUNTER_PACK) : 1;
    if (!leads || kiln__writes_bits(layout)) phased = 0;
    kiln__packing packing;
    set_packing(&packing, layout, leader, width, phased);
    while (packing.width > 1 && has_short_rows(layout, packing.width) &&
           packing.packs * packing.width != layout->extent[0])
        set_packing(&packing, layout, leader, packing.width / 2, phased);
    for (int i = 0; i < layout->count; i++) {
        kiln__operand *operand = &layout->operand[i];
        operand->access = access_of(layout, i, &packing);
        if (operand->access == ACCESS_ALIGNED || operand->access == ACCESS_SHIFTED)
            operand->view.is_reread = is_reread(layout, i);
    }
    return packing;
}

kiln__packing kiln__choose_whole_packs(kiln__layout *layout, int most)
{
    const int anchor = kiln__heaviest_operand(layout);
    int width = kiln__widest(layout, most);
    for (int i = 0; i < layout->count; i++)
        if (layout->operand[i].access == ACCESS_INDEX && layout->operand[i].view.stride[0] < 0)
            width = 1; /* positions must rise */
    const int bytes = anchor < 0 ? 0 : kiln__dtype_bytes(layout->operand[anchor].dtype);
    while (width > 1 && (layout->extent[0] % width != 0 || width * bytes > KILN_ACCESS_BYTES ||
                         (anchor >= 0 && !kiln__rows_are_aligned(layout, anchor, width * bytes))))
        width /= 2;
    const kiln__packing packing = kiln__choose_access(layout, anchor, width, 0);
    for (int i = 0; i < layout->count; i++)
        if (layout->operand[i].access == ACCESS_SHIFTED) layout->operand[i].access = ACCESS_STRIDED;
    return packing;
}

kiln__packing kiln__choose_general_access(kiln__layout *layout)
{
    for (int i = 0; i < layout->count; i++) {
        kiln__operand *operand = &layout->operand[i];
        if (kiln__in_memory(operand))
            operand->access = operand->dtype == KILN_BIT && i < layout->outputs ? ACCESS_BITS : ACCESS_STRIDED;
    }
    kiln__packing packing;
    set_packing(&packing, layout, NULL, 1, 0);
    return packing;
}

bool kiln__choose_words(kiln__layout *layout, int first, kiln__packing *packing)
{
    for (int i = first; i < layout->count; i++)
        if (layout->operand[i].dtype != KILN_BIT || layout->operand[i].view.stride[0] != 1) return false;
    for (int i = first; i < layout->count; i++) {
        layout->operand[i].access = ACCESS_WORDS;
        layout->operand[i].view.row_bits = layout->extent[0];
        layout->operand[i].view.stride[0] = 32;
    }
    layout->extent[0] = ceil_div(layout->extent[0], 32);
    *packing = (kiln__packing){.width = 1, .packs = layout->extent[0]};
    return true;
}

int kiln__pack_bytes(const kiln__layout *layout, int width)
{
    int loaded = 0, stored = 0;
    for (int i = 0; i < layout->count; i++) {
        const kiln__operand *operand = &layout->operand[i];
        if (kiln__is_short(operand)) loaded += layout->short_extent * kiln__dtype_bytes(operand->dtype);
        const int bits = operand->access == ACCESS_WORDS ? 32 : kiln__dtypes[operand->dtype].bits;
        const bool repeats = operand->access != ACCESS_LINE &&
                             (!kiln__in_memory(operand) || operand->access == ACCESS_REPEATED || is_reread(layout, i));
        if (!repeats && operand->place == AT_ELEMENT)
            *(i < layout->outputs ? &stored : &loaded) += (width * bits + 7) / 8;
    }
    return (int)max64(loaded ? loaded : stored, 1);
}

void kiln__set_packed_axes(kiln__axes_args *axes, const kiln__layout *layout, const kiln__packing *packing, int first,
                           int rank)
{
    int64_t size[KILN_MAX_AXES] = {0};
    for (int k = 0; k < rank; k++) size[k] = first + k == 0 ? packing->packs : layout->extent[first + k];
    kiln__set_axes(axes, rank, size, layout->extent[first]);
    axes->phase = first == 0 ? packing->phase : 0;
    for (int k = 0; k < rank; k++) axes->axis[k].phase_step = packing->phase_step[first + k];
}
