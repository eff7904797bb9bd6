// Reduces Op::value(inputs...) over the first REDUCED axes, a box at a time. A slot (sum_split.cuh) is one result, and
// a tile the boxes that have the same slots. With SCALES it is a product's y = alpha sum + beta y.
#pragma once
#include "cursor.cuh"
#include "reducers.cuh"
#include "sum_split.cuh"

namespace kiln {

template <class Op, class R, int N, class... Cursors>
__device__ inline void add_steps(typename R::State &sum, Cursors &...cursor)
{
    decltype(Op::value(cursor.get(0)...)) value[N];
#pragma unroll
    for (int i = 0; i < N; i++) value[i] = Op::value(cursor.get(i)...);
    (cursor.advance(N), ...);
    sum = R::combine(sum, fold(R(), value));
}

// The host keeps a walk so short that a plain sum stays within the bound on the error.
template <class Op, class R, int RANK, class... Cursors>
__device__ inline typename R::State sum_of_walk(const Offset<RANK> &from, int steps, Cursors... cursor)
{
    typename R::State sum = R::identity();
    (cursor.move(from), ...);
#pragma unroll 1
    for (int left = steps; left >= 8; left -= 8) add_steps<Op, R, 8>(sum, cursor...);
    if (steps & 4) add_steps<Op, R, 4>(sum, cursor...);
    if (steps & 2) add_steps<Op, R, 2>(sum, cursor...);
    if (steps & 1) add_steps<Op, R, 1>(sum, cursor...);
    return sum;
}

// This member's share, in this box, of the slot that the cursors are at. Members walk along axis 0.
template <class Op, class R, int REDUCED, int RANK, class... Cursors>
__device__ inline typename R::State sum_of_share(const SumSplit &split, const BoxArgs<RANK> &args, const Box<RANK> &box,
                                                 const Cursors &...cursor)
{
    const int hop_bits = min(args.sum_hop_bits, (u32)split.depth_bits); // so it is compiled in where the depth is
    const int hop = 1 << hop_bits;
    Offset<RANK> at = {{split.member() & (hop - 1)}};
    const int steps = (box.extent[0] - at.along[0] + hop - 1) >> hop_bits;
    if constexpr (REDUCED == 1) {
        return sum_of_walk<Op, R>(at, steps, cursor...);
    } else {
        Running<R> running;
#pragma unroll 1
        for (int walk = split.member() >> hop_bits; walk < args.walks; walk += 1 << (split.depth_bits - hop_bits)) {
            at.template locate<1, REDUCED>(args, walk);
            if (box.template left<1, REDUCED>(args, at)) running.add(sum_of_walk<Op, R>(at, steps, cursor...));
        }
        return running.total();
    }
}

template <class R, bool SCALES, class Out, int RANK>
__device__ inline void store_result(const Cursor<DirectOutput<Out, RANK>, RANK> &to, typename R::State state,
                                    const BoxArgs<RANK> &args)
{
    static_assert(is_float<Out> || !is_float<decltype(R::finish(state, 0))>,
                  "the expression gives a float, so out must hold floats too");
    if constexpr (SCALES) {
        const Wide<Out> alpha = (Wide<Out>)args.alpha, beta = (Wide<Out>)args.beta;
        *to.place = narrow<Out>(fma(alpha, state, beta == 0 ? 0 : beta * widen(*to.place)));
    } else {
        *to.place = narrow<Out>(convert<Out>(R::finish(state, to.of.values)));
    }
}

template <class Steps, int RANK> struct Cursor<Epilogue<Steps>, RANK> {
    const Steps &of;
    i64 at[RANK];

    __device__ Cursor(const Steps &of, const Start<RANK> &start) : of(of)
    {
#pragma unroll
        for (int k = 0; k < RANK; k++) at[k] = start.box.corner[k] + start.at.along[k];
    }
    __device__ void move(const Offset<RANK> &by)
    {
#pragma unroll
        for (int k = 0; k < RANK; k++) at[k] += by.along[k];
    }
};

template <class R, bool, class Steps, int RANK>
__device__ inline void store_result(const Cursor<Epilogue<Steps>, RANK> &to, typename R::State state,
                                    const BoxArgs<RANK> &)
{
    to.of.template finish<R>(state, to.at);
}

// An item goes from slot to slot. Those of a warp take equally many turns, since they shuffle.
template <class Op, class R, bool SCALES, int REDUCED, int RANK, class Result, class... Cursors>
__device__ inline void walk_slots(const SumSplit &split, const BoxArgs<RANK> &args, const Box<RANK> &box, int left,
                                  Result result, Cursors... cursor)
{
    Offset<RANK> hop;
#pragma unroll
    for (int k = REDUCED; k < RANK; k++) hop.along[k] = args.axis[k].is_walked * args.hop;
#pragma unroll 1
    for (int turn = 0; turn < args.turns; turn++, left -= args.hop) {
        Several<typename R::State, 1> mine = {left > 0 ? sum_of_share<Op, R, REDUCED>(split, args, box, cursor...)
                                                       : R::identity()};
        if (split.depth_bits) split.join_in_warp<R>(mine);
        if (left > 0 && split.member() == 0) store_result<R, SCALES>(result, mine.of[0], args);
        result.move(hop), (cursor.move(hop), ...);
    }
}

// The tile is one box, and the members of a slot are in one warp.
template <class Op, class R, bool SCALES, int REDUCED, int STAGES, int RANK, class Out, class... Of>
__device__ inline void add_whole_sums(const SumSplit &split, const BoxArgs<RANK> &args,
                                      const Stages<STAGES, RANK> &stages, int tile, const Out &out,
                                      const Of &...operand)
{
    Box<RANK> box;
    box.template locate<0, REDUCED>(args, 0);
    box.template locate<REDUCED, RANK>(args, tile);
    stages.template load_and_wait<0>(box, tile < split.early_tiles);
#pragma unroll 1
    for (int first = 0; first < args.items; first += KILN_BOX_BLOCK >> split.depth_bits) {
        Offset<RANK> at;
        const Start<RANK> start = {stages.stage, box, at, 0};
        const int item = first + split.slot_in_block();
        at.template locate<REDUCED, RANK>(args, item);
        const int left = item < args.items ? box.template left<REDUCED, RANK>(args, at) : 0;
        walk_slots<Op, R, SCALES, REDUCED>(split, args, box, left, Cursor<Out, RANK>(out, start),
                                           Cursor<Of, RANK>(operand, start)...);
    }
}

// A thread keeps one slot. The next box is on its way, into the other of two buffers, while it adds up this one.
template <class Op, class R, bool SCALES, int REDUCED, int STAGES, int RANK, class Out, class... Of>
__device__ inline void add_parts_of_sums(const SumSplit &split, const BoxArgs<RANK> &args,
                                         const Stages<STAGES, RANK> &stages, int tile, const Out &out,
                                         const Of &...operand)
{
    Box<RANK> box = {};
    Offset<RANK> at;
    box.template locate<REDUCED, RANK>(args, tile);
    at.template locate<REDUCED, RANK>(args, split.slot_in_block());
    const bool exists = box.template left<REDUCED, RANK>(args, at);
    Running<R> running;
    u32 ticket = 0;
#pragma unroll 1
    for (int turn = tile < split.early_tiles ? -1 : 0;; turn++) { // turn -1 only prefetches
        const int index = blockIdx.y + max(turn, 0) * split.splits;
        if (turn == 0) wait_for_previous_kernel(), ticket = split.draw_ticket(tile);
        Box<RANK> next = box;
        next.template locate<0, REDUCED>(args, index);
        if (index < args.depth) stages.template load<0>(next, (turn & 1) * args.buffer_bytes, turn < 0);
        finish_copies<1>();
        if (turn > 0) {
            const Start<RANK> start = {stages.stage, box, at, (~turn & 1) * args.buffer_bytes};
            __syncthreads();
            if (exists)
                running.add(sum_of_share<Op, R, REDUCED>(split, args, box, Cursor<Of, RANK>(operand, start)...));
            __syncthreads();
        }
        if (turn >= 0 && index >= args.depth) break;
        box = next;
    }
    Several<typename R::State, 1> mine = {running.total()};
    if (split.join<R, batch_of<typename R::State>>(tile, ticket, mine) && exists)
        store_result<R, SCALES>(Cursor<Out, RANK>(out, {stages.stage, box, at, 0}), mine.of[0], args);
}

template <class Op, template <class, class> class Reducer, class Out, bool SCALES, kiln__sharing SHARING, int REDUCED,
          int STAGES, int RANK, class Results, class... Of>
__device__ inline void box_reduce(SumSplit split, const BoxArgs<RANK> &args, const Stages<STAGES, RANK> &stages,
                                  const Results &out, const Of &...operand)
{
    using R = Reducer<ValueOf<Op, Of...>, Out>;
    let_next_kernel_start();
    if (SHARING == BY_THREAD) split.depth_bits = split.lane_bits = 0;
    int tile = blockIdx.x;
#pragma unroll 1
    do {
        if (tile != blockIdx.x) __syncthreads(); // the previous tile's shared memory
        if constexpr (SHARING == BY_BLOCKS)
            add_parts_of_sums<Op, R, SCALES, REDUCED>(split, args, stages, tile, out, operand...);
        else
            add_whole_sums<Op, R, SCALES, REDUCED>(split, args, stages, tile, out, operand...);
        tile += gridDim.x;
    } while (tile < split.tiles);
}

} // namespace kiln
