// How a thread finds its elements. Axis 0 is the one that packs lie along. src/ops/params.h fills these structs.
#pragma once
#include "types.cuh"

namespace kiln {

struct Axis {
    u64 size, magic; // index / size is (2 index * magic >> 64) >> shift
    int shift;
    int phase_step; // what one step adds to the phase
};

template <int RANK> struct Axes {
    i64 count;  // the product of the sizes
    i64 length; // of axis 0 in elements; its size may count packs or tiles
    i64 phase;  // how many elements past an aligned address the first row starts
    Axis axis[RANK];

    // Writes the coordinates of `index`, and returns the phase of its row.
    __device__ u32 locate(u64 index, i64 *at) const
    {
        u32 row_phase = (u32)phase;
#pragma unroll
        for (int k = 0; k < RANK; k++) {
            const u64 rest = k == RANK - 1 ? 0 : __umul64hi(2 * index, axis[k].magic) >> axis[k].shift;
            at[k] = (i64)(index - rest * axis[k].size);
            row_phase += (u32)at[k] * axis[k].phase_step;
            index = rest;
        }
        return row_phase;
    }
};

// One pack's place. Packs are aligned in memory, so a row's first and last may stick out of it.
template <int RANK> struct Spot {
    i64 at[RANK];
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

template <int RANK> struct View {
    char *data;
    i64 origin; // a scalar's bits, or what is added to each offset
    i64 detail; // see each kind of access
    i64 stride[RANK];

    template <bool UNIT_STRIDE = false> __device__ i64 offset(const i64 *at) const
    {
        i64 sum = UNIT_STRIDE ? at[0] : at[0] * stride[0];
#pragma unroll
        for (int k = 1; k < RANK; k++) sum += at[k] * stride[k];
        return sum;
    }
};

} // namespace kiln
