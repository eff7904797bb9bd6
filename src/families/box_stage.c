#include "families/box_stage.h"

#include "base/integers.h"

#include <string.h>

enum {
    MOST_HALO_STEPS = 8,
    MOST_HALO_BYTES = 1024, /* along the innermost axis, where a halo is cheap */
};

bool kiln__begin_stage(kiln__stage *stage, const kiln__layout *layout, int i)
{
    const long long *stride = layout->operand[i].view.stride;
    *stage = (kiln__stage){.operand = i, .views = 1, .is_output = i < layout->outputs};
    for (int k = 0; k < layout->rank; k++) {
        if (layout->extent[k] == 1 || stride[k] == 0) continue;
        if (stride[k] < 0) return false;
        int at = stage->count++;
        for (; at > 0 && stride[stage->order[at - 1]] > stride[k]; at--) stage->order[at] = stage->order[at - 1];
        stage->order[at] = k;
    }
    return layout->operand[i].dtype != KILN_BIT;
}

/* Writes `apart` bytes as steps of the stage's axes, and returns how many axes that takes; or 0 if they are too far. */
static int find_shift(const kiln__stage *stage, const kiln__layout *layout, int64_t apart, int *shift)
{
    int axes = 0;
    memset(shift, 0, KILN_BOX_AXES * sizeof *shift);
    for (int j = stage->count - 1; j >= 0; j--) {
        const int k = stage->order[j];
        const int64_t stride = kiln__byte_stride(&layout->operand[stage->operand], k);
        const int64_t steps = (abs64(apart) + (stride - 1) / 2) / stride;
        if (steps >= layout->extent[k]) return 0; /* what lies between them may be no memory at all */
        if (steps > MOST_HALO_STEPS && (j > 0 || steps * stride > MOST_HALO_BYTES)) return 0;
        shift[k] = (int)(apart < 0 ? -steps : steps);
        apart -= shift[k] * stride;
        axes += steps > 0;
    }
    return apart == 0 ? axes : 0;
}

bool kiln__join_stage(kiln__stage *stage, const kiln__layout *layout, int i, int shift[KILN_BOX_AXES])
{
    const kiln__operand *first = &layout->operand[stage->operand], *other = &layout->operand[i];
    const int64_t apart = (int64_t)((uintptr_t)other->view.data - (uintptr_t)first->view.data);
    if (stage->is_output || first->dtype != other->dtype || abs64(apart >> 56) > 1 ||
        memcmp(first->view.stride, other->view.stride, (size_t)layout->rank * sizeof *first->view.stride) != 0)
        return false;
    /* A halo along three axes costs about as much as the box again, so it does not pay for just two views. */
    const int axes = find_shift(stage, layout, apart, shift);
    if (axes == 0 || (axes > 2 && layout->count - layout->outputs <= 2)) return false;
    for (int k = 0; k < KILN_BOX_AXES; k++) {
        const int high = (int)max64(stage->low[k] + stage->halo[k], shift[k]);
        stage->low[k] = (int)min64(stage->low[k], shift[k]);
        stage->halo[k] = high - stage->low[k];
    }
    stage->views++;
    return true;
}

/* Finds the axes that lie within a run. */
static void shape_run(kiln__stage_shape *shape, const kiln__stage *stage, const kiln__layout *layout, const int *extent)
{
    for (int j = 0; j < stage->count; j++) {
        const int k = stage->order[j], before = stage->order[j ? j - 1 : 0];
        const int64_t stride = kiln__byte_stride(&layout->operand[stage->operand], k);
        const int64_t steps = extent[k] + stage->halo[k] - 1;
        /* An output's run has no gap, even in the last box along an axis. An input's may have those that are read
         * from memory anyway. */
        const bool is_gapless = stride == shape->unbroken_bytes && (j == 0 || extent[before] == layout->extent[before]);
        if (stage->is_output ? !is_gapless : stride > shape->unbroken_bytes + KILN_SECTOR_BYTES) return;
        shape->unbroken_bytes += steps * stride;
        if (shape->inner < j || (stage->padded >> k & 1 && stride % KILN_SECTOR_BYTES == 0 && steps > 0)) continue;
        shape->inner++;
        shape->run_bytes += steps * stride;
        shape->shared_stride[k] = (int)stride;
    }
}

static bool stays_aligned(const kiln__stage *stage, const kiln__layout *layout, const int *extent, int inner)
{
    const kiln__operand *operand = &layout->operand[stage->operand];
    uint64_t offsets = (uintptr_t)operand->view.data;
    for (int j = 0; j < stage->count; j++) {
        const int k = stage->order[j];
        const int64_t steps = j >= inner ? 1 : extent[k] < layout->extent[k] ? extent[k] : 0;
        offsets |= (uint64_t)(kiln__byte_stride(operand, k) * steps);
        offsets |= (uint64_t)(kiln__byte_stride(operand, k) * stage->low[k]);
    }
    return offsets % KILN_ACCESS_BYTES == 0;
}

kiln__stage_shape kiln__shape_stage(const kiln__stage *stage, const kiln__layout *layout, const int *extent)
{
    const kiln__operand *operand = &layout->operand[stage->operand];
    const int element_bytes = kiln__dtype_bytes(operand->dtype);
    kiln__stage_shape shape = {.run_bytes = element_bytes, .unbroken_bytes = element_bytes, .runs = 1};
    shape_run(&shape, stage, layout, extent);
    shape.is_aligned = stays_aligned(stage, layout, extent, shape.inner);

    /* A run that may start anywhere takes up to 15 bytes along at each end. */
    int64_t bytes = shape.is_aligned ? round_up(shape.run_bytes, KILN_ACCESS_BYTES) : shape.run_bytes + 30;
    for (int j = shape.inner; j < stage->count; j++) {
        const int k = stage->order[j];
        int64_t stride = bytes + ((kiln__byte_stride(operand, k) - bytes) & (KILN_SECTOR_BYTES - 1));
        if (stride % KILN_SECTOR_BYTES == 0 && stage->padded >> k & 1) stride += KILN_ACCESS_BYTES;
        shape.shared_stride[k] = (int)stride;
        shape.runs *= extent[k] + stage->halo[k];
        bytes += (extent[k] + stage->halo[k] - 1) * stride;
    }
    shape.shared_bytes = round_up(bytes + KILN_ACCESS_BYTES, KILN_SECTOR_BYTES); /* it may start in mid-sector */
    return shape;
}
