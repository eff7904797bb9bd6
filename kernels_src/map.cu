// The element-wise engine: Op::apply(outputs..., inputs...) on every element. A thread reads all the inputs of its
// packs before it writes any output, so an output may be exactly an input.
#pragma once
#include "ops.cuh"

namespace kiln {

struct Sweep {
    i64 tiles;
    i64 height;       // of axis 1 in elements, when an operand is TILED
    int early_blocks; // these start while the previous kernel is running, and prefetch meanwhile
    int backwards;    // start where the previous kernel ended, whose data is still in the L2
};

template <class Op, int WIDTH, int UNROLL, int RANK, class... Of>
__device__ inline void transform(const Spot<RANK> (&spot)[UNROLL], Holder<Of, UNROLL>... holder)
{
    load_all(spot, holder...);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (spot[u].any())
#pragma unroll
            for (int i = 0; i < WIDTH; i++) Op::apply(holder.get(u, i)...);
        (holder.of.store(holder.held[u], spot[u]), ...);
    }
}

// A tile is UNROLL packs for each thread, in the order of memory.
template <class Op, int WIDTH, int UNROLL, int RANK, class... Of>
__device__ inline void map_run(i64 tile, bool early, const Axes<RANK> &axes, const Of &...operand)
{
    Spot<RANK> spot[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        const i64 pack = (tile * UNROLL + u) * blockDim.x + threadIdx.x;
        const u32 phase = axes.locate(pack, spot[u].at);
        spot[u].template settle<WIDTH, (Of::SHIFTS || ...) * WIDTH>(pack < axes.count, axes.length, phase);
        if (early) (operand.prefetch(spot[u]), ...);
    }
    wait_for_previous_kernel();
    transform<Op, WIDTH>(spot, Holder<Of, UNROLL>{operand}...);
}

// A tile is a square on axes 0 and 1.
template <class Op, int WIDTH, int UNROLL, int RANK, class... Of>
__device__ inline void map_square(i64 tile, i64 height, const Axes<RANK> &axes, const Of &...operand)
{
    constexpr int PACKS = TILE / WIDTH, ROWS = TILE_BLOCK / PACKS;
    Spot<RANK> corner;
    axes.locate(tile, corner.at);
    corner.at[0] *= TILE, corner.at[1] *= TILE;
    wait_for_previous_kernel();
    (operand.stage(corner, axes.length - corner.at[0], height - corner.at[1]), ...);
    __syncthreads();
#pragma unroll 1
    for (int row = 0; row < TILE; row += UNROLL * ROWS) {
        Spot<RANK> spot[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            spot[u] = corner;
            spot[u].at[0] = (corner.at[0] / TILE) * PACKS + threadIdx.x % PACKS;
            spot[u].at[1] += row + u * ROWS + threadIdx.x / PACKS;
            spot[u].template settle<WIDTH, (Of::SHIFTS || ...) * WIDTH>(spot[u].at[1] < height, axes.length, 0);
        }
        transform<Op, WIDTH>(spot, Holder<Of, UNROLL>{operand}...);
    }
}

template <class Op, int WIDTH, int UNROLL, int RANK, class... Of>
__device__ inline void map(const Sweep &sweep, const Axes<RANK> &axes, const Of &...operand)
{
    let_next_kernel_start();
    i64 turn = blockIdx.x;
#pragma unroll 1
    do {
        const i64 tile = sweep.backwards ? sweep.tiles - 1 - turn : turn;
        if constexpr ((Of::TILES || ...)) {
            if (turn != blockIdx.x) __syncthreads();
            map_square<Op, WIDTH, UNROLL>(tile, sweep.height, axes, operand...);
        } else {
            map_run<Op, WIDTH, UNROLL>(tile, turn < sweep.early_blocks, axes, operand...);
        }
        turn += gridDim.x;
    } while (turn < sweep.tiles);
}

} // namespace kiln
