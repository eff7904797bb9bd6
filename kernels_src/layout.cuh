// How a thread finds its elements. Axis 0 is the one that packs lie along.
#pragma once
#include "args.h"
#include "types.cuh"

namespace kiln {

template <int RANK> struct Axes : kiln__axes_args<RANK> {
    // Adds the coordinates of `index` to `at`, and returns the phase of its row.
    __device__ u32 locate(u64 index, i64 *at) const
    {
        const kiln__axis_args *axis = this->axis;
        u32 row_phase = (u32)this->phase;
#pragma unroll
        for (int k = 0; k < RANK; k++) {
            const u64 rest = k == RANK - 1 ? 0 : __umul64hi(2 * index, axis[k].magic) >> axis[k].shift;
            const i64 coordinate = (i64)(index - rest * axis[k].size);
            at[k] += coordinate;
            row_phase += (u32)coordinate * axis[k].phase_step;
            index = rest;
        }
        return row_phase;
    }
};

// One pack's place. Packs are aligned in memory, so a row's first and last may stick out of it.
template <int RANK> struct Position {
    i64 at[RANK] = {};
    int first, end; // the pack's elements that exist
    bool whole;     // all do, and MARGIN more on each side

    __device__ bool any() const { return first < end; }

    // Turns at[0] from packs into elements.
    template <int WIDTH, int MARGIN> __device__ void settle(bool exists, i64 length, u32 phase)
    {
        at[0] = at[0] * WIDTH - (i64)(phase % WIDTH);
        const i64 left = exists ? length - at[0] : 0;
        first = WIDTH > 1 && at[0] < 0 ? (int)-at[0] : 0;
        end = left >= WIDTH ? WIDTH : left > 0 ? (int)left : 0;
        whole = exists & (at[0] >= MARGIN) & (at[0] <= length - WIDTH - MARGIN);
    }
};

template <int RANK> struct View : kiln__view_args<RANK> {
    template <bool UNIT_STRIDE = false> __device__ i64 offset(const i64 *at) const
    {
        i64 sum = UNIT_STRIDE ? at[0] : at[0] * this->stride[0];
#pragma unroll
        for (int k = 1; k < RANK; k++) sum += at[k] * this->stride[k];
        return sum;
    }
};

} // namespace kiln
