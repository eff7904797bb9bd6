// A map, some of whose outputs are targets (target.cuh). A block keeps a small one as a *table* in shared memory, where
// its threads meet less often and more cheaply, and combines that with the real one at its end.
#pragma once
#include "collective.cuh"
#include "map.cu"
#include "target.cuh"

namespace kiln {

template <int OUTPUTS> struct Tables {
    kiln__table_args of[OUTPUTS];
};

template <class Of> constexpr bool is_table = false;
template <kiln__access HOW, template <class, class> class Reducer, class T, int WIDTH, int RANK>
constexpr bool is_table<Target<HOW, Reducer, T, WIDTH, RANK>> = HOW != ACCESS_TARGET;

template <class Of> __device__ inline void open_table(const Of &target, const kiln__table_args *table)
{
    if constexpr (is_table<Of>) {
        auto *cell = (typename Of::State *)(shared_memory() + table->shared_start);
        for (int k = threadIdx.x; k < table->entries * (int)target.copies; k += blockDim.x) cell[k] = Of::R::identity();
    }
}

// Up to a warp shares an entry's copies. One that nothing has reached may be a gap in the target, and is left alone.
template <class Of> __device__ inline void close_table(const Of &target, const kiln__table_args *table)
{
    if constexpr (is_table<Of>) {
        using R = typename Of::R;
        const auto *cell = (const typename Of::State *)(shared_memory() + table->shared_start);
        const int copies = (int)target.copies, lanes = min(copies, 32), lane = threadIdx.x & (lanes - 1);
        for (int first = 0; first < table->entries; first += blockDim.x / lanes) {
            const int entry = first + threadIdx.x / lanes;
            auto total = R::identity();
            for (int k = lane; entry < table->entries && k < copies; k += lanes)
                total = R::combine(total, cell[entry * copies + k]);
            for (int step = lanes / 2; step > 0; step /= 2) total = R::combine(total, shuffle_xor(total, step));
            if (lane == 0 && total != R::identity())
                combine_atomically<R>((typename Of::State *)table->first + entry * table->stride, total);
        }
    }
}

template <class Op, int WIDTH, int UNROLL, int OUTPUTS, int RANK, class... Of>
__device__ inline void scatter(const MapArgs &args, const Tables<OUTPUTS> &tables, const Axes<RANK> &axes,
                               const Of &...operand)
{
    constexpr bool HAS_TABLES = (is_table<Of> || ...);
    int opened = 0, closed = 0;
    (open_table(operand, tables.of + min(opened++, OUTPUTS - 1)), ...);
    if (HAS_TABLES) __syncthreads();
    map<Op, WIDTH, UNROLL, false>(args, axes, operand...);
    if (HAS_TABLES) __syncthreads();
    (close_table(operand, tables.of + min(closed++, OUTPUTS - 1)), ...);
}

} // namespace kiln
