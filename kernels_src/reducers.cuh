// The reductions, for values of type V and an output of type Out. Each lifts a value to a State, combines States,
// and finishes one, given how many values went into it. ADDS says that `combine` is a sum of floats.
#pragma once
#include "ops.cuh"

namespace kiln {

template <class V, class Out>
using Total = Either<!is_float<V> && !is_float<Out>, Wrapping<Out>, Either<same<V, f32> && !same<Out, f64>, f32, f64>>;

template <class T> struct Adding {
    using State = T;
    static constexpr bool ADDS = !same<T, u64> && !same<T, u32>;
    __device__ static State identity() { return {}; }
    __device__ static State combine(State a, State b) { return a + b; }
    __device__ static State finish(State sum, i64) { return sum; }
};

template <class V, class Out> struct Sum : Adding<Total<V, Out>> {
    __device__ static auto lift(V x) { return (Total<V, Out>)x; }
};

template <class V, class Out> struct Mean : Sum<V, Out> {
    __device__ static auto finish(Total<V, Out> sum, i64 n) { return sum / (Total<V, Out>)n; }
};

template <class V, class Out> struct Prod : Sum<V, Out> {
    using State = Total<V, Out>;
    static constexpr bool ADDS = false;
    __device__ static State identity() { return 1; }
    __device__ static State combine(State a, State b) { return a * b; }
};

template <class V, class Out> struct Count : Adding<u64> {
    __device__ static u64 lift(V x)
    {
        if constexpr (same<V, Word>)
            return __popc(x.bits);
        else
            return x != 0;
    }
};

template <class V, class Out> struct Any : Count<V, Out> {
    __device__ static bool finish(u64 count, i64) { return count != 0; }
};

template <class V, class Out> struct All : Count<V, Out> {
    __device__ static bool finish(u64 count, i64 n) { return count == (u64)n; }
};

template <class V, bool MOST> struct Extreme {
    using State = V;
    static constexpr bool ADDS = false;
    __device__ static V identity() { return MOST ? lowest<V>() : highest<V>(); }
    __device__ static V lift(V x) { return x; }
    __device__ static V combine(V a, V b)
    {
        if constexpr (same<V, f32>)
            return extreme_or_nan<MOST>(a, b);
        else
            return Either<MOST, Max, Min>::value(a, b);
    }
    __device__ static V finish(V x, i64) { return x; }
};
template <class V, class Out> using Least = Extreme<V, false>;
template <class V, class Out> using Most = Extreme<V, true>;

// What an arg reduction takes.
template <class V, class Index = i64> struct Placed {
    V value;
    Index index;
};

template <class V> __device__ inline Placed<V> placed(V value, i64 index)
{
    return {value, index};
}

template <class State_, bool MOST> struct ArgExtreme {
    using State = State_;
    using V = decltype(State::value);
    static constexpr bool ADDS = false;
    __device__ static State identity() { return {Extreme<V, MOST>::identity(), highest<decltype(State::index)>()}; }
    __device__ static State lift(State x) { return x; }
    __device__ static bool beats(V a, V b) { return (MOST ? !(a <= b) : !(a >= b)) & (b == b); }
    __device__ static State combine(State a, State b)
    {
        const bool takes_b = beats(b.value, a.value) | (!beats(a.value, b.value) & (b.index < a.index));
        return {takes_b ? b.value : a.value, takes_b ? b.index : a.index};
    }
    __device__ static i64 finish(State x, i64) { return x.index; }
};
template <class V, class Out> using ArgMin = ArgExtreme<V, false>;
template <class V, class Out> using ArgMax = ArgExtreme<V, true>;

// Blue's three sums of squares: large values scaled down and small ones up, so that none overflows or vanishes.
template <class T> struct Squares {
    T small, medium, large;
    __device__ Squares operator+(Squares b) const { return {small + b.small, medium + b.medium, large + b.large}; }
    __device__ Squares operator-(Squares b) const { return {small - b.small, medium - b.medium, large - b.large}; }
};

template <class V, class Out> struct Norm2 : Adding<Squares<Total<V, Either<same<Out, f64>, f64, f32>>>> {
    using T = Total<V, Either<same<Out, f64>, f64, f32>>;
    // They leave room for 2^47 squares.
    static constexpr T SCALE = (T)(same<T, f32> ? 0x1p90 : 0x1p600), LOW = (T)(same<T, f32> ? 0x1p-60 : 0x1p-480),
                       HIGH = (T)(same<T, f32> ? 0x1p40 : 0x1p480);

    __device__ static Squares<T> lift(V value)
    {
        const T x = fabs((T)value), scaled = x * (x < LOW ? SCALE : x > HIGH ? 1 / SCALE : 1), square = scaled * scaled;
        return {x < LOW ? square : 0, x < LOW || x > HIGH ? 0 : square, x > HIGH ? square : 0};
    }

    __device__ static T finish(Squares<T> sum, i64)
    {
        if (sum.large != 0) return sqrt(sum.large + sum.medium * (1 / SCALE) * (1 / SCALE)) * SCALE;
        if (sum.medium != 0) return sqrt(sum.medium + sum.small * (1 / SCALE) * (1 / SCALE));
        return sqrt(sum.small) * (1 / SCALE);
    }
};

// So many values, by their mean and the sum of their squared distances from it. The mean is kept as its distance from
// one of the values, so that it loses no digits to what they all have in common.
template <class T> struct Spread {
    T count, pivot, mean, squares;
};

template <class V, class Out> struct Variance {
    using T = Total<V, Either<same<Out, f64>, f64, f32>>;
    using State = Spread<T>;
    static constexpr bool ADDS = false;
    __device__ static State identity() { return {}; }
    __device__ static State lift(V x) { return {1, (T)x, 0, (T)x - (T)x}; }

    __device__ static State combine(State a, State b)
    {
        const T pivot = a.count > 0 ? a.pivot : b.pivot, count = a.count + b.count;
        const T gap = b.count > 0 ? (b.pivot - pivot) + (b.mean - a.mean) : 0;
        const T moved = gap * (same<T, f32> ? __fdividef(b.count, fmaxf(count, 1)) : b.count / fmax(count, (T)1));
        return {count, pivot, a.mean + moved, a.squares + b.squares + a.count * moved * gap};
    }

    __device__ static T finish(State x, i64 n) { return x.squares / (T)n; }
};

// The user's `combine` and `identity`, in out's type.
template <class User> struct Custom {
    template <class V, class Out> struct Of : User {
        using State = Wide<Out>;
        static constexpr bool ADDS = false;
        static_assert(is_float<Out> || is_mask<Out> || !is_float<V>,
                      "the expression gives a float, but out holds integers; cast it, as in kiln::cast<int>(...)");
        __device__ static State lift(V x) { return convert<State>(x); }
        __device__ static State finish(State x, i64) { return x; }
    };
};

template <class R, int N, class State> __device__ inline State tree(const State *item)
{
    if constexpr (N == 1)
        return *item;
    else
        return R::combine(tree<R, N / 2>(item), tree<R, N - N / 2>(item + N / 2));
}

// The State of N values whose positions rise evenly. Some reducers have a shorter way than to lift each.
template <class R, class V, int N> __device__ inline typename R::State fold(R, const V (&value)[N])
{
    typename R::State item[N];
#pragma unroll
    for (int i = 0; i < N; i++) item[i] = R::lift(value[i]);
    return tree<R, N>(item);
}

// A few narrow integers add up in 32 bits.
template <class V, class Out, int N> __device__ inline Total<V, Out> fold(Sum<V, Out>, const V (&value)[N])
{
    using Partial = Either<is_float<V> || (sizeof(V) > 2), Total<V, Out>, i32>;
    Partial item[N];
#pragma unroll
    for (int i = 0; i < N; i++) item[i] = (Partial)value[i];
    return (Total<V, Out>)tree<Adding<Partial>, N>(item);
}

template <class V, class Out, int N> __device__ inline Total<V, Out> fold(Mean<V, Out>, const V (&value)[N])
{
    return fold(Sum<V, Out>(), value);
}

template <class State, bool MOST, int N> __device__ inline State fold(ArgExtreme<State, MOST>, const State (&value)[N])
{
    using V = decltype(State::value);
    V best = value[0].value;
    int at = 0;
    if constexpr (sizeof(V) <= 2) { // a narrow integer and its place fit in one word
        int key = best * N + (MOST ? N - 1 : 0);
#pragma unroll
        for (int i = 1; i < N; i++)
            key = MOST ? max(key, value[i].value * N + N - 1 - i) : min(key, value[i].value * N + i);
        best = (V)((key & -N) / N), at = (MOST ? ~key : key) & (N - 1);
    } else {
#pragma unroll
        for (int i = 1; i < N; i++) {
            const bool wins = ArgExtreme<State, MOST>::beats(value[i].value, best);
            best = wins ? value[i].value : best;
            at = wins ? i : at;
        }
    }
    return {best, value[0].index + at * (value[N > 1].index - value[0].index)};
}

// Nearly always the plain sum of squares is of medium size, and then what underflowed in it was too small to count.
template <class V, class Out, int N> __device__ inline auto fold(Norm2<V, Out>, const V (&value)[N])
{
    using R = Norm2<V, Out>;
    using T = typename R::T;
    T square[N];
#pragma unroll
    for (int i = 0; i < N; i++) square[i] = (T)value[i] * (T)value[i];
    const T sum = tree<Adding<T>, N>(square);
    if (sum >= R::LOW * R::LOW * 0x1p16f && sum <= R::HIGH * R::HIGH) return Squares<T>{0, sum, 0};
    Squares<T> item[N];
#pragma unroll
    for (int i = 0; i < N; i++) item[i] = R::lift(value[i]);
    return tree<R, N>(item);
}

template <class V, class Out, int N> __device__ inline auto fold(Variance<V, Out>, const V (&value)[N])
{
    using T = typename Variance<V, Out>::T;
    T gap[N], squares = 0;
#pragma unroll
    for (int i = 0; i < N; i++) gap[i] = (T)value[i] - (T)value[0];
    const T mean = tree<Adding<T>, N>(gap) * ((T)1 / N);
#pragma unroll
    for (int i = 0; i < N; i++) squares += (gap[i] - mean) * (gap[i] - mean);
    return Spread<T>{N, (T)value[0], mean, squares};
}

// Stands in for the output of a fused reduction. Steps::finish<R>(state, at) stores all that follows from one result.
template <class Steps> struct Epilogue : Steps {
};

// What Op::value gives for these operands.
template <class Op, class... Of> using ValueOf = decltype(Op::value(*(typename Of::Value *)nullptr...));

template <class T> __device__ inline T finite_or_zero(T x)
{
    return x - x == 0 ? x : 0;
}

template <class T> __device__ inline Squares<T> finite_or_zero(Squares<T> x)
{
    return {finite_or_zero(x.small), finite_or_zero(x.medium), finite_or_zero(x.large)};
}

// One thread's run of States. A sum of floats also keeps what each addition lost (Knuth's two-sum), so that its
// error does not grow with the run's length.
template <class R> struct Running {
    using State = typename R::State;
    State sum = R::identity(), lost = R::identity();

    __device__ void add(State x)
    {
        const State next = R::combine(sum, x);
        if constexpr (R::ADDS) lost = lost + ((sum - (next - (next - sum))) + (x - (next - sum)));
        sum = next;
    }

    __device__ State total() const
    {
        if constexpr (R::ADDS)
            return sum + finite_or_zero(lost);
        else
            return sum;
    }
};

} // namespace kiln
