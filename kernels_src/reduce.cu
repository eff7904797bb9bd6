// Reduces Op::value(inputs...) over some axes and keeps the others. Packs lie along the reduced axes; or, with
// COLUMNS, along the kept ones, and then a thread has WIDTH results. The operands have that group's axes first.
// In a fused program some of them are outputs, which Op::value assigns.
#pragma once
#include "reducers.cuh"
#include "sum_split.cuh"

namespace kiln {

template <class Op, class R, Extent EXTENT, int WIDTH, int RESULTS, int UNROLL, int RANK, class... Of>
__device__ inline void add_packs(Running<R> (&running)[RESULTS], const Position<RANK> (&pos)[UNROLL],
                                 Holder<Of, UNROLL>... holder)
{
    constexpr int EACH = WIDTH / RESULTS;
    load_each<EXTENT>(pos, holder...);
    typename R::State of_pack[RESULTS][UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
#pragma unroll
        for (int result = 0; result < RESULTS; result++) {
            of_pack[result][u] = R::identity();
            if (EXTENT == IF_WHOLE && !pos[u].whole) continue;
            if constexpr (EXTENT == IF_WHOLE) {
                decltype(Op::value(holder.get(u, 0)...)) value[EACH];
#pragma unroll
                for (int k = 0; k < EACH; k++) value[k] = Op::value(holder.get(u, result + k)...);
                of_pack[result][u] = fold(R(), value);
            } else {
                typename R::State item[EACH];
#pragma unroll
                for (int k = 0, i = result; k < EACH; k++, i++)
                    item[k] =
                        i >= pos[u].first && i < pos[u].end ? R::lift(Op::value(holder.get(u, i)...)) : R::identity();
                of_pack[result][u] = tree<R, EACH>(item);
            }
        }
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (EXTENT != IF_WHOLE || pos[u].whole) (holder.of.store(holder.held[u], pos[u]), ...);
#pragma unroll
    for (int result = 0; result < RESULTS; result++) running[result].add(tree<R, UNROLL>(of_pack[result]));
}

// Stores a slot's results. Its axes from KEPT_AT on are the output's.
template <class R, class Out, bool COLUMNS, int KEPT_AT, int KEPT, int RANK, int RESULTS>
__device__ inline void store_results(const View<KEPT> &out, const Position<RANK> &slot,
                                     const Several<typename R::State, RESULTS> &mine)
{
    static_assert(is_float<Out> || !is_float<decltype(R::finish(mine.of[0], 0))>,
                  "the expression gives a float, so out must hold floats too");
    Out *to = (Out *)out.data + out.offset(slot.at + KEPT_AT);
#pragma unroll
    for (int i = 0; i < RESULTS; i++)
        if (!COLUMNS || (i >= slot.first && i < slot.end))
            to[i * out.stride[0]] = narrow<Out>(convert<Out>(R::finish(mine.of[i], out.values)));
}

template <class R, class, bool COLUMNS, int, class Steps, int RANK, int RESULTS>
__device__ inline void store_results(const Epilogue<Steps> &epilogue, Position<RANK> slot,
                                     const Several<typename R::State, RESULTS> &mine)
{
#pragma unroll
    for (int i = 0; i < RESULTS; i++, slot.at[0]++)
        if (!COLUMNS || (i >= slot.first && i < slot.end)) epilogue.template finish<R>(mine.of[i], slot.at);
}

// The operands have REDUCED + KEPT axes; or, in the general kernel, both groups span all of theirs, and each has a size
// of 1 where an axis is the other's.
template <class Op, template <class, class> class Reducer, class Out, bool COLUMNS, bool SPLITS, int WIDTH, int UNROLL,
          int REDUCED, int KEPT, class Results, class... Of>
__device__ inline void reduce(SumSplit split, const Axes<REDUCED> &reduced, const Axes<KEPT> &kept, const Results &out,
                              const Of &...operand)
{
    using R = Reducer<ValueOf<Op, Of...>, Out>;
    using State = typename R::State;
    constexpr int RESULTS = COLUMNS ? WIDTH : 1, MARGIN = (Of::SHIFTS || ...) * WIDTH;
    constexpr int RANK = REDUCED + KEPT == KILN_KERNEL_AXES ? KILN_GROUP_AXES : REDUCED + KEPT;
    constexpr int KEPT_AT = COLUMNS ? 0 : RANK - KEPT, REDUCED_AT = COLUMNS ? KEPT : 0;
    using Place = Position<RANK>;

    let_next_kernel_start();
    if (!SPLITS) split.splits = 1; // which saves their code, and its registers
    i64 tile = blockIdx.x;
#pragma unroll 1
    do {
        Place slot;
        const bool exists = split.slot(tile) < kept.count;
        const u32 phase = kept.locate(split.slot(tile), slot.at + KEPT_AT);
        if constexpr (COLUMNS) slot.template settle<WIDTH, MARGIN>(exists, kept.length, phase);
        const auto place = [&](i64 step) {
            Place pos = slot;
            const u32 row_phase = phase + reduced.locate(step, pos.at + REDUCED_AT);
            if constexpr (!COLUMNS)
                pos.template settle<WIDTH, MARGIN>(step < reduced.count, reduced.length, row_phase);
            else if (step >= reduced.count)
                pos.end = 0, pos.whole = false;
            return pos;
        };

        // A block's loads in flight are next to each other in memory (bench: sum-large, dot).
        const int first = (split.first() - split.member()) * UNROLL + split.member(), depth = 1 << split.depth_bits;
#pragma unroll 1
        for (int hop = 0; exists && hop < split.steps_to_prefetch(tile); hop++)
            (operand.prefetch(place(first + hop / UNROLL * UNROLL * split.stride() + hop % UNROLL * depth)), ...);
        wait_for_previous_kernel();
        const u32 ticket = split.draw_ticket(tile);

        Running<R> running[RESULTS];
#pragma unroll 1
        for (i64 step = first; exists && step < reduced.count; step += UNROLL * split.stride()) {
            Place pos[UNROLL];
            u32 partial = 0;
#pragma unroll
            for (int u = 0; u < UNROLL; u++) {
                pos[u] = place(step + u * depth);
                partial |= (WIDTH > 1 && !pos[u].whole && step + u * depth < reduced.count) << u;
            }
            add_packs<Op, R, IF_WHOLE, WIDTH>(running, pos, Holder<Of, UNROLL>{operand}...);
#pragma unroll 1
            for (; partial; partial &= partial - 1) {
                const Place edge[] = {place(step + (__ffs(partial) - 1) * depth)};
                add_packs<Op, R, PARTIAL, WIDTH>(running, edge, Holder<Of, 1>{operand}...);
            }
        }

        Several<State, RESULTS> mine;
#pragma unroll
        for (int i = 0; i < RESULTS; i++) mine.of[i] = running[i].total();
        constexpr int BATCH = COLUMNS ? 1 : batch_of<State>;
        if (split.join<R, BATCH>(tile, ticket, mine) && exists)
            store_results<R, Out, COLUMNS, KEPT_AT>(out, slot, mine);
        tile += gridDim.x;
    } while (tile < split.tiles);
}

} // namespace kiln
