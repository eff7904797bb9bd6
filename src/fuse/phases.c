#include "fuse/phases.h"

#include "base/integers.h"
#include "fuse/index_space.h"
#include "fuse/obstacles.h"

/* docs/fusion.md gives the measurements behind the first three. */
enum {
    MOST_SM_ELEMENTS = 8192,     /* of a phase */
    MOST_MAKER_BYTES = 48 << 10, /* that each block of a product moves to make its own x */
    MOST_MAKER_ELEMENTS = 4096,
    MOST_RANK = 4, /* these two keep the kernel's parameters within 4,096 bytes */
    MOST_OPERANDS = 30,
};

static bool has_room(kiln__fusion *const *phase, int count)
{
    int operands = 0, steps = 0;
    for (int k = 0; k <= count; k++) {
        const kiln__program *program = &phase[k]->program;
        if (phase[k]->alone || program->layout.rank > MOST_RANK || kiln__reductions_at(program, AT_COLUMN) ||
            kiln__steps_with(program, ONLY_WITH_MAPS))
            return false;
        operands += program->layout.count - __builtin_popcount(phase[k]->vacant);
        steps += program->step_count;
    }
    return operands <= MOST_OPERANDS && steps <= KILN_MAX_STEPS;
}

static int64_t work_in(const kiln__layout *layout)
{
    return min64(kiln__layout_elements(layout), INT32_MAX) * max64(layout->short_extent, 1);
}

/* ---- The program that makes a product's x ---- */

/* Its one output, or -1. */
static int only_output(const kiln__fusion *fusion)
{
    int found = -1, count = 0;
    for (int i = 0; i < fusion->use_count; i++)
        if (fusion->use[i].is_written) found = i, count++;
    return count == 1 ? found : -1;
}

/* Whether it is one matrix that the product's own kernel takes in whole packs, and in little enough time to gain. */
static bool suits_own_x(const kiln__program *product, const kiln__device *device)
{
    const kiln__layout *layout = &product->layout;
    const int a = product->step->value[GEMV_A], x = product->step->value[GEMV_X];
    int axis = 0, reduced = 0;
    for (int k = 0; k < layout->rank; k++)
        if (layout->reduced[k]) axis = k, reduced++;
    if (reduced != 1 || layout->operand[x].view.stride[axis] != 1 || kiln__varies_along(layout, x, false)) return false;
    const int64_t bytes = kiln__operand_bytes(layout, a);
    const int inner = kiln__innermost_axis(&layout->operand[a], layout->rank);
    const bool is_packed = inner >= 0 && kiln__lines_are_aligned(layout, a, inner, KILN_ACCESS_BYTES);
    return bytes <= (is_packed ? 2 * device->l2_bytes : device->l2_bytes / 64);
}

/* Each block makes x for itself, in shared memory. So nothing else may need x, and the maker may write nothing else. */
static bool absorb(kiln__fusion *maker, kiln__fusion *product, const kiln__device *device)
{
    const kiln__layout *layout = &maker->program.layout;
    const int out = only_output(maker), x = product->program.step->value[GEMV_X];
    if (out < 0 || product->program.work != WORK_PRODUCT) return false;
    const kiln__use *made = &maker->use[out], *read = &product->use[x];
    if (made->readers != 1 || made->begin != read->begin || made->end != read->end ||
        made->view->dtype != read->view->dtype ||
        kiln__element_count(made->view) != kiln__row_length(&product->program.layout))
        return false;
    if (kiln__layout_bytes(layout) > MOST_MAKER_BYTES || work_in(layout) > MOST_MAKER_ELEMENTS) return false;
    if (!suits_own_x(&product->program, device)) return false;
    for (int i = 0; i < maker->use_count; i++)
        for (int j = 0; j < product->use_count; j++)
            if ((i != out || j != x) && kiln__uses_conflict(&maker->use[i], &product->use[j])) return false;

    kiln__operand *written = &maker->program.layout.operand[out];
    written->access = ACCESS_SHARED;
    written->view.data = (char *)(KILN_SHARED_X_START + ((uintptr_t)written->view.data - made->begin));
    product->program.layout.operand[x].view.data = (char *)KILN_SHARED_X_START;
    maker->use[out].view = product->use[x].view = NULL; /* so that it gets no memory */
    maker->program.blocks = 1;
    return true;
}

/* ---- Programs with the same leading axes ---- */

/* The bytes of an operand that the first block uses, and how far on the next one's are. */
typedef struct {
    uintptr_t begin, end;
    int64_t apart;
} share;

static void widen_share(share *found, int64_t stride, int64_t extent)
{
    *(stride < 0 ? &found->begin : &found->end) += (uintptr_t)(stride * (extent - 1));
}

/* False if the blocks' shares are not evenly apart. */
static bool find_share(share *found, const kiln__layout *layout, int i, int first_leading)
{
    const kiln__operand *operand = &layout->operand[i];
    const uintptr_t data = (uintptr_t)operand->view.data;
    *found = (share){data, data + (uintptr_t)kiln__dtype_bytes(operand->dtype), 0};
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

/* Whether whatever one writes and the other uses belongs to one block in both. */
static bool stay_within_blocks(const kiln__fusion *a, const kiln__fusion *b, int64_t blocks)
{
    kiln__layout first = a->program.layout, second = b->program.layout;
    const int leading[] = {kiln__split_leading(&first, blocks), kiln__split_leading(&second, blocks)};
    if (leading[0] < 0 || leading[1] < 0) return false;
    for (int i = 0; i < a->use_count; i++)
        for (int j = 0; j < b->use_count; j++) {
            share x, y;
            if (!kiln__uses_conflict(&a->use[i], &b->use[j])) continue;
            if (!find_share(&x, &first, i, leading[0]) || !find_share(&y, &second, j, leading[1])) return false;
            const uintptr_t span = (x.end > y.end ? x.end : y.end) - (x.begin < y.begin ? x.begin : y.begin);
            if (x.apart != y.apart || span > (uintptr_t)abs64(x.apart)) return false;
        }
    return true;
}

static bool suit_blocks(kiln__fusion *const *phase, int count, int64_t blocks, const kiln__device *device)
{
    if (blocks > 2 * (int64_t)device->sm_count) return false;
    for (int k = 0; k <= count; k++)
        if (work_in(&phase[k]->program.layout) / blocks * ceil_div(blocks, device->sm_count) > MOST_SM_ELEMENTS)
            return false;
    for (int k = 1; k <= count; k++)
        for (int j = 0; j < k; j++)
            if (!stay_within_blocks(phase[j], phase[k], blocks)) return false;
    return true;
}

/* The most blocks that leading axes of the last two give; or 1. */
static int64_t most_blocks(kiln__fusion *const *phase, int count, const kiln__device *device)
{
    int64_t common = 0, most = 1;
    for (int k = 0; k <= count; k++) common = gcd(kiln__layout_results(&phase[k]->program.layout), common);
    for (int k = count - 1; k <= count && common > 1; k++) {
        const kiln__layout *layout = &phase[k]->program.layout;
        for (int64_t axis = layout->rank - 1, points = 1; axis >= 0; axis--) {
            if (layout->reduced[axis]) continue;
            int64_t blocks = gcd(points *= layout->extent[axis], common);
            while (blocks > device->sm_count && blocks % 2 == 0) blocks /= 2;
            if (blocks > most && suit_blocks(phase, count, blocks, device)) most = blocks;
        }
    }
    return most;
}

bool kiln__add_phase(kiln__fusion *const *phase, int count, const kiln__device *device)
{
    if (count == KILN_MAX_PHASES || !has_room(phase, count) || phase[0]->program.blocks == 1) return false;
    bool depends = false;
    for (int k = 0; k < count; k++) depends |= kiln__conflict(phase[k], phase[count]);
    for (int k = 0; k < count; k++)
        if (!depends || kiln__why_texts_clash(phase[k], phase[count])) return false;
    if (count == 1 && absorb(phase[0], phase[1], device)) return true;
    const int64_t blocks = most_blocks(phase, count, device);
    for (int k = 0; k <= count && blocks > 1; k++) phase[k]->program.blocks = blocks;
    return blocks > 1;
}

void kiln__finish_phase(kiln__program *program, const kiln__fusion *fusion, const kiln__program *before)
{
    kiln__finish_fusion(program, fusion);
    program->before = before;
    if (!program->blocks) return;
    program->work = WORK_ROWS;
    /* A block's part of a map is one row. */
    for (int k = kiln__reduces(fusion) ? 0 : kiln__split_leading(&program->layout, program->blocks); k > 0; k--)
        program->layout.reduced[k - 1] = true;
}
