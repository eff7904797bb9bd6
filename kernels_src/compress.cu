// Keeps those of the values that Op::value(operands...) selects, in order, in one pass. Each block takes a tile by
// ticket, so the tiles before it are running or done, and it may wait to learn how many they kept. In a fused program
// some operands are outputs, which Op::value assigns.
#pragma once
#include "collective.cuh"
#include "ops.cuh"

namespace kiln {

using CompressArgs = kiln__compress_args;

template <class V> struct Candidate {
    V value;
    bool is_kept;
};

template <class V, class Condition> __device__ inline Candidate<V> kept_if(V value, Condition condition)
{
    return {value, condition != 0};
}

// Holds the place of `out` or the count among the operands.
template <class T, int RANK> struct Outside : Operand<RANK> {
    using Value = bool;
    using Held = bool;

    template <Extent EXTENT> __device__ Held load(const Position<RANK> &) const { return false; }

    __device__ Value &get(Held &held, int) const { return held; }
};

// What a tile has published, in the top bits of its progress: how many it keeps, or how many all up to it keep.
constexpr u64 IN_TILE = 1ull << 62, UP_TO = 2 * IN_TILE;

// One warp calls this. It returns how many the earlier tiles keep.
__device__ inline i64 look_back(const CompressArgs &args, int tile, int kept)
{
    volatile u64 *progress = args.progress;
    const int lane = threadIdx.x % 32;
    i64 before = tile == 0 && args.first_tile > 0 ? *args.count : 0;
    if (tile > 0 && lane == 0) progress[tile] = IN_TILE | kept;
    for (int nearest = tile - 1; nearest >= 0; nearest -= 32) {
        u64 seen = nearest - lane < 0 ? UP_TO : 0;
        while (__any_sync(full_warp, seen == 0))
            if (seen == 0) seen = progress[nearest - lane];
        const u32 complete = __ballot_sync(full_warp, seen >= UP_TO);
        before += warp_sum(complete & ((1u << lane) - 1) ? 0 : (i64)(seen % IN_TILE));
        if (complete) break;
    }
    __syncwarp(); // all have read *count
    if (lane == 0) progress[tile] = UP_TO | (before + kept);
    if (lane == 0 && tile == gridDim.x - 1) *args.count = before + kept;
    return before;
}

// Moves what this warp keeps to the start of `run`, and returns how many that is.
template <class Op, int WIDTH, class T, int UNROLL, int RANK, class... Of>
__device__ inline int gather(T *run, const Position<RANK> (&pos)[UNROLL], Holder<Of, UNROLL>... holder)
{
    load_all(pos, holder...);
    int total = 0;
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        decltype(Op::value(holder.get(u, 0)...)) candidate[WIDTH];
        u32 kept = 0;
        if (pos[u].any())
#pragma unroll
            for (int i = 0; i < WIDTH; i++) kept |= (u32)(candidate[i] = Op::value(holder.get(u, i)...)).is_kept << i;
        (holder.of.store(holder.held[u], pos[u]), ...);
        kept &= (1u << pos[u].end) - 1 & ~0u << pos[u].first;

        int at = total; // a scan of the lanes' counts, one binary digit at a time
#pragma unroll
        for (int digit = 1; digit <= WIDTH; digit *= 2) {
            const u32 lanes = __ballot_sync(full_warp, __popc(kept) & digit);
            at += digit * __popc(lanes & ((1u << threadIdx.x % 32) - 1));
            total += digit * __popc(lanes);
        }
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            if (kept >> i & 1) run[at++] = narrow<T>(convert<T>(candidate[i].value));
    }
    return total;
}

template <class Op, class T, int WIDTH, int UNROLL, int BLOCK, int RANK, class... Of>
__device__ inline void compress(const CompressArgs &args, const Axes<RANK> &axes, const Of &...operand)
{
    constexpr int WARPS = BLOCK / 32;
    __shared__ T runs[WARPS][32 * UNROLL * WIDTH];
    __shared__ int ticket, kept_by[WARPS];
    __shared__ i64 kept_before;
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;

    const auto place = [&](i64 tile, int u) {
        Position<RANK> pos;
        const i64 pack = (((args.first_tile + tile) * WARPS + warp) * UNROLL + u) * 32 + lane;
        const u32 phase = axes.locate(pack, pos.at);
        pos.template settle<WIDTH, (Of::SHIFTS || ...) * WIDTH>(pack < axes.count, axes.length, phase);
        return pos;
    };

    // A tile that is late holds up all those after it, so it should find its data in the L2.
    wait_for_previous_kernel();
    u32 drawn = 0;
    if (threadIdx.x == 0) drawn = atomicInc(args.ticket, gridDim.x - 1);

#pragma unroll
    for (int u = 0; u < UNROLL; u++) (operand.prefetch(place(blockIdx.x + args.ahead, u)), ...);
    if (threadIdx.x == 0) ticket = drawn;
    __syncthreads();

    Position<RANK> pos[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) pos[u] = place(ticket, u);
    const int kept = gather<Op, WIDTH>(runs[warp], pos, Holder<Of, UNROLL>{operand}...);
    if (lane == 0) kept_by[warp] = kept;
    __syncthreads();

    if (warp == 0) {
        const i64 before = look_back(args, ticket, warp_sum(lane < WARPS ? kept_by[lane] : 0));
        if (lane == 0) kept_before = before;
    }
    const int in_earlier_warps = warp_sum(lane < warp ? kept_by[lane] : 0);
    __syncthreads();

    const i64 start = kept_before + in_earlier_warps;
    const int fitting = (int)max(0ll, min((i64)kept, args.capacity - start));
    T *to = (T *)args.out + start * args.stride;
#pragma unroll 4
    for (int k = lane; k < fitting; k += 32) to[k * args.stride] = runs[warp][k];
}

} // namespace kiln
