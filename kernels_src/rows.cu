// Works on whole rows: each *round* reduces a row, and the next may use the results at its elements. The last round
// stores elements, and may sum them down the columns too. src/program/row_source.c writes the Row that has the steps.
//
// A *group* of threads takes LANES neighbouring rows, and its *members* share each row. A thread has PACKS packs of
// each of ROWS rows in its registers; or, with LOOPS, it goes through a longer row so many at a time, in each round.
// The operands have the REDUCED axes first. All packs are whole: a thread past the end repeats the last, and ignores
// it.
#pragma once
#include "fused.cuh"
#include "sum_split.cuh"

namespace kiln {

template <int N> struct Round {
};

struct NoColumns {};

// An input that is the same in all rows. It stays in the L1 and not in registers, and a thread's rows share each load.
template <class X> struct InEveryRow : X {
    static constexpr bool IN_EVERY_ROW = true;
    template <int RANK> __device__ void prefetch(const Position<RANK> &) const {}
};

template <class X, int RANK>
__device__ inline void load_one(const X &of, const Position<RANK> &pos, typename X::Value &to)
{
    to = of.get(of.template load<WHOLE>(pos), 0);
}

template <class X, int RANK>
__device__ inline void store_one(const X &of, const Position<RANK> &pos, typename X::Value value)
{
    of.store({{value}}, pos);
}

template <bool WANTED, Extent EXTENT, class X, int RANK>
__device__ inline void load_pack(const X &of, const Position<RANK> &pos, typename X::Held &to)
{
    if constexpr (WANTED) to = of.template load<EXTENT>(pos);
}

// A position in a row fits in 32 bits.
template <class V> __device__ inline V in_row(V value)
{
    return value;
}

template <class V> __device__ inline Placed<V, i32> in_row(Placed<V> x)
{
    return {x.value, (i32)x.index};
}

template <class First, class Rest> __device__ inline auto in_row(Pair<First, Rest> x)
{
    return pair(in_row(x.first), in_row(x.rest));
}

template <class R> constexpr bool ignores_repeats = false;
template <class V, bool MOST> constexpr bool ignores_repeats<Extreme<V, MOST>> = true;
template <class State, bool MOST> constexpr bool ignores_repeats<ArgExtreme<State, MOST>> = true;

// The first LANES threads get the results. Those from `used` on have nothing to add.
template <class R, int LANES, int THREADS, class State>
__device__ inline State join_in_warp(State mine, u32 used = THREADS)
{
#pragma unroll
    for (int step = THREADS / 2; step >= LANES; step /= 2)
        if (step < used) mine = R::combine(mine, shuffle_xor(mine, step));
    return mine;
}

// A group has THREADS threads; or, if that is 0, several warps.
template <int LANES, int THREADS> struct RowSplit : kiln__rows_args {
    static constexpr int IN_WARP = THREADS ? THREADS : 32;
    static constexpr bool IS_ALONE = false;
    u32 buffer = 0; // the one in shared memory that was used last

    __device__ u32 threads() const { return THREADS ? THREADS : group_threads; }
    __device__ u32 members() const { return threads() / LANES; }
    __device__ u32 in_group() const { return threadIdx.x & ((THREADS ? THREADS : 1 << group_bits) - 1); }
    __device__ u32 member() const { return in_group() / LANES; }
    __device__ u32 slot() const
    {
        return (THREADS ? threadIdx.x / IN_WARP : threadIdx.x >> group_bits) * LANES + threadIdx.x % LANES;
    }

    // Each warp has joined its own threads that are a multiple of `lanes` apart, of which it has CELLS. This joins
    // `count` warps from the one that has thread `first`. The buffers take turns, so one barrier is enough.
    template <class R, int CELLS, class State> __device__ State join_warps(State mine, u32 lanes, u32 first, u32 count)
    {
        State *cell = (State *)(shared_memory() + (buffer ^= buffer_bytes));
        if (threadIdx.x % 32 < CELLS) cell[threadIdx.x / 32 * CELLS + threadIdx.x % 32] = mine;
        __syncthreads();
        const u32 hop = CELLS < 32 ? 32 : lanes, own = threadIdx.x & (hop - 1);
        cell += first / 32 * CELLS;
        mine = own < count * CELLS ? cell[own] : R::identity();
#pragma unroll 1
        for (u32 k = own + hop; CELLS > 1 && k < count * CELLS; k += hop) mine = R::combine(mine, cell[k]);
        return join_in_warp<R, CELLS, 32>(mine, count * CELLS);
    }

    // The whole block calls this. All the members of a row get the same bits.
    template <class R, class State> __device__ State join_row(State mine)
    {
        mine = join_in_warp<R, LANES, IN_WARP>(mine);
        if constexpr (THREADS == 0) mine = join_warps<R, LANES>(mine, LANES, threadIdx.x - in_group(), threads() / 32);
        return LANES == IN_WARP ? mine : shuffle(mine, threadIdx.x % 32 & (-IN_WARP | LANES - 1));
    }

    // The first group gets the results of the same members of all the block's groups.
    template <class R, class State> __device__ State join_groups(State mine)
    {
        mine = join_in_warp<R, IN_WARP, 32>(mine);
        return threads() < blockDim.x ? join_warps<R, IN_WARP>(mine, threads(), 0, blockDim.x / 32) : mine;
    }
};

// In a phase, a block may have just one row, and then it waits on each instruction. Its first THREADS take that, and
// the rest repeat them.
template <int THREADS> struct LoneRow : kiln__rows_args {
    static constexpr int WARPS = THREADS / 32;
    static constexpr bool IS_ALONE = true;
    u32 buffer = 0;

    __device__ u32 members() const { return THREADS; }
    __device__ u32 member() const { return threadIdx.x % THREADS; }
    __device__ u32 slot() const { return threadIdx.x / THREADS; }

    template <class R, class State> __device__ State join_row(State mine)
    {
        if constexpr (WARPS < 2) {
            return RowSplit<1, THREADS>().template join_row<R>(mine);
        } else {
            State *cell = (State *)(shared_memory() + (buffer ^= buffer_bytes));
            mine = join_in_warp<R, 1, 32>(mine);
            if (threadIdx.x % 32 == 0) cell[threadIdx.x / 32] = mine;
            __syncthreads();
            const Several<State, WARPS> all = *(const Several<State, WARPS> *)cell;
            return tree<R, WARPS>(all.of);
        }
    }
};

// Where a thread is, and what it does there.
template <class Row, class Split, int WIDTH, int PACKS, int ROWS, bool LOOPS, int REDUCED, int KEPT> struct RowWalk {
    static constexpr int RANK = REDUCED + KEPT, HELD = ROWS * PACKS;
    using Place = Position<RANK>;

    Split split;
    const Axes<REDUCED> &reduced;
    const Axes<KEPT> &kept;
    Place start[ROWS] = {}; // of each row
    bool exists[ROWS] = {};
    Row row[ROWS] = {};

    __device__ Place start_of(i64 index) const
    {
        Place pos = {{}, 0, 1, true};
        kept.locate(index, pos.at + REDUCED);
        return pos;
    }

    __device__ u32 packs() const { return (u32)reduced.count; }

    __device__ Place place(Place pos, u32 pack) const
    {
        reduced.locate(min(pack, packs() - 1), pos.at);
        pos.at[0] *= WIDTH, pos.end = WIDTH;
        return pos;
    }

    template <class... Of> __device__ void prefetch(i64 index, const Of &...operand) const
    {
        if (index >= kept.count) return;
        const Place pos = start_of(index);
        constexpr int APART = WIDTH >= 8 ? 1 : PACKS * WIDTH < 8 ? PACKS : 8 / WIDTH; // packs that share a sector
#pragma unroll
        for (int u = 0; u < PACKS / APART; u++)
            (operand.prefetch(place(pos, APART * (split.member() + u * split.members()))), ...);
    }

    // Those that are in every row, or the others, or both.
    template <bool COMMON, bool OWN, class... Of> __device__ void load(u32 first, Holder<Of, HELD> &...holder) const
    {
        // The compiler would move a plain load into the branch that uses it, and work out its address after the wait.
        constexpr Extent EXTENT = Split::IS_ALONE ? IF_WHOLE : WHOLE;
#pragma unroll
        for (int k = 0; k < HELD; k++) {
            const u32 pack = first + k % PACKS * split.members();
            const Place common = place(Place{{}, 0, 1, true}, pack), own = place(start[k / PACKS], pack);
            (load_pack<(Of::IN_EVERY_ROW ? COMMON : OWN), EXTENT>(holder.of, Of::IN_EVERY_ROW ? common : own,
                                                                  holder.held[k]),
             ...);
        }
    }

    template <int ROUND, class... Of> __device__ void reduce(Holder<Of, HELD> &...holder)
    {
        using V = decltype(in_row(row->value(Round<ROUND>(), holder.get(0, 0)...)));
        using R = decltype(Row::reducer(Round<ROUND>(), V()));
        Running<R> running[ROWS];
        typename R::State latest[ROWS];
        u32 first = split.member();
#pragma unroll 1
        do {
            load<true, LOOPS>(first, holder...);
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                typename R::State of_pack[PACKS];
#pragma unroll
                for (int u = 0; u < PACKS; u++) {
                    V value[WIDTH];
#pragma unroll
                    for (int i = 0; i < WIDTH; i++)
                        value[i] = in_row(row[r].value(Round<ROUND>(), holder.get(r * PACKS + u, i)...));
                    const auto state = fold(R(), value);
                    of_pack[u] = ignores_repeats<R> || first + u * split.members() < packs() ? state : R::identity();
                }
                running[r].add(latest[r] = tree<R, PACKS>(of_pack));
            }
        } while (LOOPS && (first += PACKS * split.members()) < packs());
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const auto mine = LOOPS ? running[r].total() : R::combine(R::identity(), latest[r]);
            const auto all = split.template join_row<R>(mine);
            row[r].finish(Round<ROUND>(), R::finish(all, reduced.count * WIDTH));
        }
        if constexpr (ROUND + 1 < Row::ROUNDS) reduce<ROUND + 1>(holder...);
    }

    template <class Sums, class... Of> __device__ void end_rows(Sums &sums, Holder<Of, HELD> &...holder)
    {
        u32 first = split.member();
#pragma unroll 1
        do {
            load<true, LOOPS>(first, holder...);
#pragma unroll
            for (int k = 0; k < HELD; k++) {
                const u32 r = k / PACKS, pack = first + k % PACKS * split.members();
                if (!exists[r] || pack >= packs()) continue;
#pragma unroll
                for (int i = 0; i < WIDTH; i++)
                    if constexpr (same<Sums, NoColumns>)
                        row[r].value(Round<Row::ROUNDS>(), holder.get(k, i)...);
                    else
                        sums.add(k % PACKS * WIDTH + i, row[r].value(Round<Row::ROUNDS>(), holder.get(k, i)...));
                (holder.of.store(holder.held[k], place(start[r], pack)), ...);
            }
        } while (LOOPS && (first += PACKS * split.members()) < packs());
    }

    // A row's own values are all loaded before its first barrier and stored after its last, so one may be both.
    template <class RowOperands, class Sums, class... Of>
    __device__ void run(i64 block, const RowOperands &of_rows, Sums &sums, Holder<Of, HELD>... holder)
    {
        const i64 end = min(block * split.apart + split.span, kept.count);
#pragma unroll 1
        for (i64 first = block * split.apart; first < end; first += split.hop) {
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                const i64 index = first + r * split.slots + split.slot();
                exists[r] = index < end;
                start[r] = start_of(Split::IS_ALONE ? block : min(index, end - 1));
                wait_for_previous_kernel(); // in here, so that the parameters are read by then (bench: cg-step)
                of_rows.load(row[r], start[r]);
            }
            load<false, !LOOPS>(split.member(), holder...);
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                if (!Split::IS_ALONE && split.ahead)
                    prefetch(first + split.ahead + r * split.slots + split.slot(), holder.of...);
            if constexpr (Row::ROUNDS > 0) reduce<0>(holder...);
            if constexpr (Row::HAS_LAST_ROUND) end_rows(sums, holder...);
            __syncwarp();
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                if (exists[r] && split.member() == 0) of_rows.store(row[r], start[r]);
        }
    }
};

// Each thread sums its own columns over all the rows that it takes. Blocks draw tickets: the first are the *workers*,
// and the rest join their sums, 32 columns each. Those may wait, since all the workers are running or done.
template <class R, int WIDTH, int PACKS> struct ColumnSums {
    using State = typename R::State;
    Running<R> running[PACKS * WIDTH];

    template <class V> __device__ void add(int column, V value) { running[column].add(R::lift(value)); }

    template <class Split> __device__ void send(Split &split, int worker, int packs) const
    {
        State *mine = (State *)split.partials + (i64)worker * packs * WIDTH;
#pragma unroll
        for (int k = 0; k < PACKS * WIDTH; k++) {
            const int pack = threadIdx.x + k / WIDTH * split.members();
            const State sum = split.template join_groups<R>(running[k].total());
            if (threadIdx.x < split.members() && pack < packs) mine[k % WIDTH * packs + pack] = sum;
        }
        __threadfence();
        __syncthreads();
        if (threadIdx.x == 0) atomicInc(split.tickets + 1, gridDim.x - 1);
    }

    template <int RANK, class Split, class Steps, int REDUCED>
    __device__ static void gather(Split &split, int joiner, const Axes<REDUCED> &reduced, const Steps &last_steps)
    {
        if (threadIdx.x == 0) {
            while (*(volatile u32 *)(split.tickets + 1) < split.workers) continue;
            __threadfence();
        }
        __syncthreads();
        const int packs = (int)reduced.count, cell = joiner * 32 + threadIdx.x % 32;
        const State *part = (const State *)split.partials + min(cell, packs * WIDTH - 1);
        Running<R> total;
#pragma unroll 8
        for (int worker = threadIdx.x / 32; worker < split.workers; worker += blockDim.x / 32)
            total.add(part[(i64)worker * packs * WIDTH]);
        const State sum = split.template join_warps<R, 32>(total.total(), 32, 0, blockDim.x / 32);
        if (threadIdx.x == 0) atomicInc(split.tickets + 1, gridDim.x - 1); // the last one makes it zero
        if (threadIdx.x >= 32 || cell >= packs * WIDTH) return;
        i64 at[RANK] = {};
        reduced.locate(cell % packs, at);
        at[0] = at[0] * WIDTH + cell / packs;
        last_steps.template finish<R>(sum, at);
    }
};

template <class Row, class Split, int WIDTH, int PACKS, int ROWS, bool LOOPS, int REDUCED, int KEPT, class RowOperands,
          class Columns, class... Of>
__device__ inline void rows(u32 block, const kiln__rows_args &args, const Axes<REDUCED> &reduced,
                            const Axes<KEPT> &kept, const RowOperands &of_rows, const Columns &of_columns,
                            const Of &...operand)
{
    RowWalk<Row, Split, WIDTH, PACKS, ROWS, LOOPS, REDUCED, KEPT> walk = {{args}, reduced, kept};
    let_next_kernel_start();
    if ((int)blockIdx.x < args.early_blocks) walk.prefetch(block * args.apart + walk.split.slot(), operand...);
    if constexpr (same<Columns, NoColumns>) {
        NoColumns none;
        walk.run(block, of_rows, none, Holder<Of, ROWS * PACKS>{operand}...);
    } else {
        using V = decltype(walk.row->value(Round<Row::ROUNDS>(), *(typename Of::Value *)nullptr...));
        ColumnSums<decltype(Row::reducer(Round<Row::ROUNDS>(), V())), WIDTH, PACKS> sums;
        wait_for_previous_kernel();
        const int ticket = of_first_thread(threadIdx.x == 0 ? atomicInc(args.tickets, gridDim.x - 1) : 0);
        if (ticket >= args.workers)
            return sums.template gather<REDUCED + KEPT>(walk.split, ticket - args.workers, reduced, of_columns);
        walk.run(ticket, of_rows, sums, Holder<Of, ROWS * PACKS>{operand}...);
        sums.send(walk.split, ticket, walk.packs());
    }
}

} // namespace kiln
