// How reductions and GEMV share out a sum, and join its parts in a fixed order.
//
// A slot is the few results that one thread works on. Neighbouring threads take neighbouring slots, `lanes` of them;
// `depth` threads of a block, and `splits` blocks, share each slot's sum; the rest of the block takes further slots.
#pragma once
#include "args.h"
#include "collective.cuh"
#include "pack.cuh"

namespace kiln {

template <class State, int N> struct alignas(N * sizeof(State) % 16 ? alignof(State) : 16) Several {
    State of[N];
};

// The value of that lane of the warp, for any plain struct.
template <class Type> __device__ inline Type shuffle(Type value, int lane)
{
    Words<Type> both = {value};
#pragma unroll
    for (int k = 0; k < both.Count; k++) both.word[k] = __shfl_sync(full_warp, both.word[k], lane);
    return both.value;
}

// Thread 0's value. The whole block calls this, once.
template <class Type> __device__ inline Type of_first_thread(Type value)
{
    __shared__ Type shared;
    if (threadIdx.x == 0) shared = value;
    __syncthreads();
    return shared;
}

template <class T> struct Summing {
    __device__ static T identity() { return 0; }
    __device__ static T combine(T a, T b) { return a + b; }
};

// Stands in for the parts that only a fused product has.
struct Unfused {};

// How many single results a member gathers at a time, where a sum has many more splits than members.
template <class State> constexpr int batch_of = sizeof(State) <= 4 ? 8 : sizeof(State) <= 8 ? 4 : 2;

// Each word of the parts has its own share of the cells, so that neighbouring threads use neighbouring ones.
template <class Part> constexpr int cells_per_word = KILN_SCRATCH_PARTIAL_BYTES / 8 / Words<Part>::Count;

struct SumSplit : kiln__sum_split_args {
    __device__ int steps_to_prefetch(i64 tile) const { return tile < early_tiles ? early_steps : 0; }

    __device__ int member() const { return threadIdx.x >> lane_bits & ((1 << depth_bits) - 1); }

    __device__ int slot_in_block() const
    {
        return (threadIdx.x >> (lane_bits + depth_bits) << lane_bits) + (threadIdx.x & ((1 << lane_bits) - 1));
    }

    __device__ i64 slot(i64 tile) const { return tile * (blockDim.x >> depth_bits) + slot_in_block(); }

    // This thread takes the sum's steps first(), first() + stride(), ...
    __device__ int first() const { return (splits > 1 ? blockIdx.y << depth_bits : 0) + member(); }

    __device__ int stride() const { return splits << depth_bits; }

    template <class R, class State, int N>
    __device__ static void combine(Several<State, N> &mine, const Several<State, N> other)
    {
#pragma unroll
        for (int i = 0; i < N; i++) mine.of[i] = R::combine(mine.of[i], other.of[i]);
    }

    // Member 0 gets the block's result: first through shared memory into one warp, then by shuffles.
    template <class R, class Part> __device__ void join_members(Part &mine) const
    {
        const int lanes = 1 << lane_bits, group = lanes << depth_bits, span = max(lanes, 32);
        if (group > span) {
            Part *all = (Part *)shared_memory() + threadIdx.x;
            *all = mine;
            __syncthreads();
            if ((threadIdx.x & (group - 1)) < span)
#pragma unroll 4
                for (int k = span; k < group; k += span) combine<R>(mine, all[k]);
        }
        join_in_warp<R>(mine);
    }

    template <class R, class Part> __device__ void join_in_warp(Part &mine) const
    {
        const int lanes = 1 << lane_bits, group = lanes << depth_bits;
#pragma unroll
        for (int step = 16; step > 0; step /= 2) {
            const bool wanted = step >= lanes && step < group;
            if (!wanted && sizeof(Part) > 4) continue; // to shuffle one word for nothing is quicker than to branch
            const Part other = shuffle_xor(mine, step);
            if (wanted) combine<R>(mine, other);
        }
    }

    // Every thread calls this before it starts on a tile. The last of a tile's blocks to start will gather their
    // results: it may wait for them, since the others are running or done. Its first thread gets splits - 1.
    __device__ u32 draw_ticket(i64 tile) const
    {
        if (splits == 1) return 0;
        wait_for_previous_kernel();
        return threadIdx.x == 0 ? atomicInc(tickets + tile, splits - 1) : 0;
    }

    // Each word goes in one store with a mark that it is there, which saves a fence and its trip to the L2.
    template <class Part> __device__ static void send(volatile u64 *cell, const Part &part)
    {
        const Words<Part> words = {part};
#pragma unroll
        for (int k = 0; k < words.Count; k++) cell[k * cells_per_word<Part>] = 1ull << 32 | words.word[k];
    }

    // Combines up to BATCH parts, `apart` cells apart, once all have come. It leaves their cells empty.
    template <class R, int BATCH, class Part>
    __device__ static void receive(Part &mine, volatile u64 *cell, int apart, int count)
    {
        constexpr int COUNT = Words<Part>::Count;
        u64 marked[BATCH * COUNT];
        for (u32 arrived = 0; !arrived;) {
            arrived = 1;
#pragma unroll
            for (int i = 0; i < BATCH * COUNT; i++)
                marked[i] =
                    i < COUNT || i / COUNT < count ? cell[i / COUNT * apart + i % COUNT * cells_per_word<Part>] : ~0ull;
#pragma unroll
            for (int i = 0; i < BATCH * COUNT; i++) arrived &= marked[i] >> 32;
        }
        Part batch; // added up apart, which keeps the chain of roundings short
#pragma unroll
        for (int b = 0; b < BATCH && (b == 0 || b < count); b++) {
            Words<Part> words = {};
#pragma unroll
            for (int k = 0; k < COUNT; k++) {
                words.word[k] = (u32)marked[b * COUNT + k];
                cell[b * apart + k * cells_per_word<Part>] = 0;
            }
            if (b == 0)
                batch = words.value;
            else
                combine<R>(batch, words.value);
        }
        combine<R>(mine, batch);
    }

    // The whole block calls this. It is true in the threads that then hold a slot's final result. Each member
    // gathers BATCH splits at a time.
    template <class R, int BATCH = 1, class State, int N>
    __device__ bool join(i64 tile, u32 ticket, Several<State, N> &mine) const
    {
        using Part = Several<State, N>;
        if (tile != blockIdx.x) __syncthreads(); // the previous tile's shared memory
        join_members<R>(mine);
        if (splits == 1) return member() == 0;

        const int apart = blockDim.x >> depth_bits;
        u64 *first_cell = partials + tile * splits * apart + slot_in_block();
        if (member() == 0) send(first_cell + blockIdx.y * apart, mine);
        if (!__syncthreads_or(ticket == splits - 1)) return false;

#pragma unroll
        for (int i = 0; i < N; i++) mine.of[i] = R::identity();
#pragma unroll 1
        for (int split = member(); split < splits; split += BATCH << depth_bits)
            receive<R, BATCH>(mine, first_cell + split * apart, apart << depth_bits,
                              ((splits - split - 1) >> depth_bits) + 1);
        join_members<R>(mine);
        return member() == 0;
    }
};

} // namespace kiln
