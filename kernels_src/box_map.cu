// Op::apply(outputs..., inputs...) on every element, a box at a time. The first STAGED_OUTPUTS stages are the outputs';
// if that is 0, threads store their results themselves. All of a box is read before any of it is written, so an output
// may be exactly an input.
#pragma once
#include "cursor.cuh"
#include "ops.cuh"

namespace kiln {

// What a cursor gives for a few elements. All are loaded before any is stored, so the loads are in flight together.
template <class Cursor> struct Batch {
    decltype(((Cursor *)nullptr)->get(0)) first, second, third, fourth;

    __device__ Batch(const Cursor &c) : first(c.get(0)), second(c.get(1)), third(c.get(2)), fourth(c.get(3)) {}
};

template <class Op, class... Cursors> __device__ inline void apply_to_batch(Batch<Cursors> &&...batch)
{
    Op::apply(batch.first...), Op::apply(batch.second...), Op::apply(batch.third...), Op::apply(batch.fourth...);
}

template <class Op, class... Cursors> __device__ inline void walk(int left, int hop, Cursors... cursor)
{
#pragma unroll 1
    for (; left > 3 * hop; left -= 4 * hop) {
        apply_to_batch<Op>(Batch<Cursors>(cursor)...);
        (cursor.advance(4), ...);
    }
#pragma unroll 1
    for (; left > 0; left -= hop) {
        Op::apply(cursor.get(0)...);
        (cursor.advance(1), ...);
    }
}

// Turns the items of a row round, so that a warp's stores fill whole sectors (bench: heat). Returns this thread's.
template <int RANK, class Out, class... Others>
__device__ inline int aligned_item(const BoxArgs<RANK> &args, const Start<RANK> &start, const Out &out,
                                   const Others &...)
{
    const auto *place = Cursor<Out, RANK>(out, start).place;
    const int item = start.at.along[0] - (int)(((u64)place / sizeof *place - threadIdx.x) & args.turn_mask);
    return item < 0 ? item + args.axis[0].items.size : item;
}

template <class T, int STAGE, int RANK>
__device__ inline void store_stage(const StagedOutput<T, STAGE> &, const Stage<RANK> *stages, const Box<RANK> &box)
{
    stages[STAGE].template store<T>(box, shared_memory());
}

template <class Other, int RANK>
__device__ inline void store_stage(const Other &, const Stage<RANK> *, const Box<RANK> &)
{
}

// Neighbouring threads take neighbouring items, in the order of the axes.
template <class Op, int STAGED_OUTPUTS, int STAGES, int RANK, class... Of>
__device__ inline void box_map(const BoxArgs<RANK> &args, const Stages<STAGES, RANK> &stages, const Of &...operand)
{
    let_next_kernel_start();
    int turn = blockIdx.x;
#pragma unroll 1
    do {
        Box<RANK> box;
        box.template locate<0, RANK>(args, args.backwards ? args.tiles - 1 - turn : turn);
        stages.template load_and_wait<STAGED_OUTPUTS>(box, turn < args.early_boxes);
#pragma unroll 1
        for (int item = threadIdx.x; item < args.items; item += KILN_BOX_BLOCK) {
            Offset<RANK> at;
            const Start<RANK> start = {stages.stage, box, at, 0};
            at.template locate<0, RANK>(args, item);
            if constexpr (STAGED_OUTPUTS == 0) at.along[0] = aligned_item(args, start, operand...);
            walk<Op>(box.template left<0, RANK>(args, at), args.hop, Cursor<Of, RANK>(operand, start)...);
        }
        turn += gridDim.x;
        if (STAGED_OUTPUTS || turn < args.tiles) __syncthreads();
        (store_stage(operand, stages.stage, box), ...);
    } while (turn < args.tiles);
}

} // namespace kiln
