// The element-wise engine: Op::apply(outputs..., inputs...) on every element. A thread reads all the inputs of its
// packs before it writes any output, so an output may be exactly an input.
#pragma once
#include "ops.cuh"

namespace kiln {

using MapArgs = kiln__map_args;

template <class Op, int WIDTH, int UNROLL, int RANK, class... Of>
__device__ inline void transform(const Position<RANK> (&pos)[UNROLL], Holder<Of, UNROLL>... holder)
{
    constexpr bool AT_ONCE = (Of::AT_ONCE || ...);
    load_all(pos, holder...);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (AT_ONCE || pos[u].any())
#pragma unroll
            for (int i = 0; i < WIDTH; i++) Op::apply(holder.get(u, i)...);
        if (!AT_ONCE) (holder.of.store(holder.held[u], pos[u]), ...);
    }
    if constexpr (AT_ONCE)
#pragma unroll
        for (int u = 0; u < UNROLL; u++) (holder.of.store(holder.held[u], pos[u]), ...);
}

// A tile is UNROLL packs for each thread, in the order of memory. With COLUMNS, neighbouring threads go along axis 1
// instead, and the first two of `axes` are exchanged.
template <class Op, int WIDTH, int UNROLL, bool COLUMNS, int RANK, class... Of>
__device__ inline void map_run(i64 tile, bool early, const Axes<RANK> &axes, const Of &...operand)
{
    Position<RANK> pos[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        const i64 pack = (tile * UNROLL + u) * blockDim.x + threadIdx.x;
        const u32 phase = axes.locate(pack, pos[u].at);
        if constexpr (COLUMNS) {
            const i64 column = pos[u].at[0];
            pos[u].at[0] = pos[u].at[1], pos[u].at[1] = column;
        }
        pos[u].template settle<WIDTH, (Of::SHIFTS || ...) * WIDTH>(pack < axes.count, axes.length, phase);
        if (early) (operand.prefetch(pos[u]), ...);
    }
    wait_for_previous_kernel();
    transform<Op, WIDTH>(pos, Holder<Of, UNROLL>{operand}...);
}

// A tile is a square on axes 0 and 1.
template <class Op, int WIDTH, int UNROLL, int RANK, class... Of>
__device__ inline void map_square(i64 tile, const MapArgs &args, const Axes<RANK> &axes, const Of &...operand)
{
    constexpr int PACKS = KILN_TILE / WIDTH, ROWS = KILN_TILE_BLOCK / PACKS;
    Position<RANK> corner;
    axes.locate(tile, corner.at);
    corner.at[0] *= KILN_TILE, corner.at[1] *= KILN_TILE;
    const auto place = [&](int row) {
        Position<RANK> pos = corner;
        pos.at[0] = (corner.at[0] / KILN_TILE) * PACKS + threadIdx.x % PACKS;
        pos.at[1] += row + threadIdx.x / PACKS;
        pos.template settle<WIDTH, (Of::SHIFTS || ...) * WIDTH>(pos.at[1] < args.height, axes.length, 0);
        return pos;
    };
#pragma unroll 1
    for (int row = 0; args.prefetches && row < KILN_TILE; row += ROWS) (operand.prefetch(place(row)), ...);
    wait_for_previous_kernel();
    (operand.stage(corner, axes.length - corner.at[0], args.height - corner.at[1]), ...);
    __syncthreads();
#pragma unroll 1
    for (int row = 0; row < KILN_TILE; row += UNROLL * ROWS) {
        Position<RANK> pos[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) pos[u] = place(row + u * ROWS);
        transform<Op, WIDTH>(pos, Holder<Of, UNROLL>{operand}...);
    }
}

template <class Op, int WIDTH, int UNROLL, bool COLUMNS, int RANK, class... Of>
__device__ inline void map(const MapArgs &args, const Axes<RANK> &axes, const Of &...operand)
{
    let_next_kernel_start();
    i64 turn = blockIdx.x;
#pragma unroll 1
    do {
        const i64 tile = args.backwards ? args.tiles - 1 - turn : turn;
        if constexpr ((Of::TILES || ...)) {
            if (turn != blockIdx.x) __syncthreads();
            map_square<Op, WIDTH, UNROLL>(tile, args, axes, operand...);
        } else {
            map_run<Op, WIDTH, UNROLL, COLUMNS>(tile, turn < args.early_blocks, axes, operand...);
        }
        turn += gridDim.x;
    } while (turn < args.tiles);
}

} // namespace kiln
