#include "fuse/phases.h"

#include "base/integers.h"
#include "fuse/index_space.h"
#include "fuse/makers.h"
#include "fuse/obstacles.h"

enum {
    MOST_SM_ELEMENTS = 8192, /* of a phase; docs/fusion.md gives the measurements behind it */
    MOST_RANK = 4,           /* these two keep the kernel's parameters within 4,096 bytes */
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

/* Whether whatever one writes and the other uses belongs to one block in both. */
static bool stay_within_blocks(const kiln__fusion *a, const kiln__fusion *b, int64_t blocks)
{
    kiln__layout first = a->program.layout, second = b->program.layout;
    const int leading[] = {kiln__split_leading(&first, blocks), kiln__split_leading(&second, blocks)};
    if (leading[0] < 0 || leading[1] < 0) return false;
    for (int i = 0; i < a->use_count; i++)
        for (int j = 0; j < b->use_count; j++) {
            kiln__share x, y;
            if (!kiln__uses_conflict(&a->use[i], &b->use[j])) continue;
            if (!kiln__find_share(&x, &first, i, leading[0]) || !kiln__find_share(&y, &second, j, leading[1]))
                return false;
            const uintptr_t span = (x.end > y.end ? x.end : y.end) - (x.begin < y.begin ? x.begin : y.begin);
            if (x.apart != y.apart || span > (uintptr_t)abs64(x.apart)) return false;
        }
    return true;
}

static bool suit_blocks(kiln__fusion *const *phase, int count, int64_t blocks, const kiln__device *device)
{
    if (blocks > 2 * (int64_t)device->sm_count) return false;
    for (int k = 0; k <= count; k++)
        if (kiln__work_in(&phase[k]->program.layout) / blocks * ceil_div(blocks, device->sm_count) > MOST_SM_ELEMENTS)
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
    if (count == KILN_MAX_PHASES || !has_room(phase, count) || phase[0]->program.maker_block) return false;
    bool depends = false;
    for (int k = 0; k < count; k++) depends |= kiln__conflict(phase[k], phase[count]);
    for (int k = 0; k < count; k++)
        if (!depends || kiln__why_texts_clash(phase[k], phase[count])) return false;
    if (count == 1 && kiln__absorb_maker(phase[0], phase[1], device)) return true;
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
