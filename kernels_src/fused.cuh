// What the steps of several calls need to share one kernel.
#pragma once
#include "reducers.cuh"

namespace kiln {

// Makes a call's result what it would be had it been stored as a T and loaded again.
template <class T, bool NEEDS_BARRIER> __device__ inline void settle(Wide<T> &result)
{
    if constexpr (is_half<T>)
        result = widen(narrow<T>(result));
    else if constexpr (NEEDS_BARRIER && !is_mask<T>)
        result = opaque(result);
}

// Later steps work on what a take gives, so the elements of a pack that do not exist take what their neighbour does.
template <class T, int RANK> struct FusedLineInput : Index<RANK> {
    using Value = Line<T>;

    __device__ Value get(const typename Index<RANK>::Held &held, int i) const
    {
        return {this->data, Index<RANK>::get(held, i), this->line_stride, true};
    }
};

// ---- Reductions that share a pass ----

template <class First, class Rest> struct Pair {
    First first;
    Rest rest;
};

template <class First, class Rest> __device__ inline Pair<First, Rest> pair(First first, Rest rest)
{
    return {first, rest};
}

// A reducer of Pairs.
template <class A, class B> struct Both {
    using State = Pair<typename A::State, typename B::State>;
    __device__ static State identity() { return {A::identity(), B::identity()}; }
    template <class V> __device__ static State lift(V x) { return {A::lift(x.first), B::lift(x.rest)}; }
    __device__ static State combine(State a, State b)
    {
        return {A::combine(a.first, b.first), B::combine(a.rest, b.rest)};
    }
    __device__ static auto finish(State x, i64 n) { return pair(A::finish(x.first, n), B::finish(x.rest, n)); }
};

template <class A, class B, class V, int N>
__device__ inline typename Both<A, B>::State fold(Both<A, B>, const V (&value)[N])
{
    decltype(V::first) first[N];
    decltype(V::rest) rest[N];
#pragma unroll
    for (int i = 0; i < N; i++) first[i] = value[i].first, rest[i] = value[i].rest;
    return {fold(A(), first), fold(B(), rest)};
}

template <class A, class B> struct Running<Both<A, B>> {
    using State = typename Both<A, B>::State;
    Running<A> first;
    Running<B> rest;

    __device__ void add(State x) { first.add(x.first), rest.add(x.rest); }
    __device__ State total() const { return {first.total(), rest.total()}; }
};

// ---- The epilogue: the steps that work on a reduction's results ----

template <class T, class Value> __device__ inline void assign_result(Wide<T> &out, Value value)
{
    static_assert(is_float<T> || !is_float<Value>, "the expression gives a float, so out must hold floats too");
    out = convert<T>(value);
}

template <class Op, class Results, int RANK, class... Of>
__device__ inline void finish_at(Results results, const Position<RANK> (&pos)[1], Holder<Of, 1>... holder)
{
    load_each<WHOLE>(pos, holder...);
    Op::apply(results, holder.get(0, 0)...);
    (holder.of.store(holder.held[0], pos[0]), ...);
}

// Gives Op::apply the results that belong at `at`, and its operands' elements there. The first is an output.
template <class Op, class R, int RANK, class First, class... Of>
__device__ inline void run_epilogue(typename R::State state, const i64 (&at)[RANK], const First &first,
                                    const Of &...operand)
{
    Position<RANK> pos[] = {{{}, 0, 1, true}};
#pragma unroll
    for (int k = 0; k < RANK; k++) pos[0].at[k] = at[k];
    finish_at<Op>(R::finish(state, first.values), pos, Holder<First, 1>{first}, Holder<Of, 1>{operand}...);
}

} // namespace kiln
