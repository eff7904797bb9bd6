// A weak scalar where an expression compares it. Elsewhere it has the type that all the call's inputs promote to, but
// here it takes that of what it meets, as in kiln_compare, so that an unrelated input cannot change the outcome.
#pragma once
#include "ops.cuh"

namespace kiln {

template <class T> struct Weak {
    T promoted;
    f64 nearest;
    u64 bits; // the low 64, if it is an integer
    bool is_integer;
};

// What a scalar is beside floats that were stored as T. An integer is not rounded to 16 bits.
template <class T> __device__ inline Wide<T> beside(f64 nearest, bool is_integer)
{
    return is_integer ? (Wide<T>)nearest : widen(cast<T>(nearest));
}

template <class T, int RANK> struct WeakScalar : Scalar<T, RANK> {
    using Value = Weak<Wide<T>>;

    __device__ Value get(bool, int) const
    {
        const i64 bits = this->scalar_bits;
        const bool is_integer = this->weak_kind != WEAK_FLOAT;
        const f64 nearest = !is_integer                      ? bit_cast<f64>(bits)
                            : this->weak_kind == WEAK_SIGNED ? (f64)bits
                                                             : (f64)(u64)bits;
        return {beside<T>(nearest, is_integer), nearest, (u64)bits, is_integer};
    }
};

// Stands for the scalar beside a comparison, and is its promoted value to any other operator. A float on the other
// side of the comparison was stored as a Stored.
template <class T, class Stored> struct Compared {
    Weak<T> weak;
    bool hidden; // by a local variable of the same name, whose value `weak.promoted` then is

    __device__ operator T() const { return weak.promoted; }

    __device__ Compared operator+() const { return *this; }

    __device__ Compared operator-() const
    {
        return {{-weak.promoted, -weak.nearest, 0 - weak.bits, weak.is_integer}, hidden};
    }

    // Op on `x` and this, in the type that they meet in.
    template <class Op, class X> __device__ bool compare(X x) const
    {
        if (hidden) return As<decltype(x + weak.promoted), Op>::value(x, weak.promoted);
        if constexpr (same<X, f32>) return Op::value(x, beside<Stored>(weak.nearest, weak.is_integer));
        // Integers that round to one double are so close that their difference does not wrap.
        if constexpr (sizeof(X) == 8 && !is_float<X>)
            if (weak.is_integer && (f64)x == weak.nearest) return Op::value((i64)((u64)x - weak.bits), 0ll);
        return Op::value((f64)x, weak.nearest);
    }
};

// `named` is what the scalar's name means at that place.
template <class Stored, class T, class Named>
__device__ inline decltype(auto) compared(const Weak<T> &weak, const T &scalar, const Named &named)
{
    if constexpr (same<Named, T>)
        return Compared<T, Stored>{{named, weak.nearest, weak.bits, weak.is_integer}, &named != &scalar};
    else
        return named;
}

template <class X, class = void> constexpr bool is_number = false;
template <class X> constexpr bool is_number<X, decltype(void(X(1) * 0.5))> = !__is_class(X);

template <bool> struct IfTrue {
};
template <> struct IfTrue<true> {
    using Bool = bool;
};

#define KILN_COMPARISON(symbol, Op, Mirrored)                                                            \
    template <class X, class T, class Stored>                                                            \
    __device__ inline typename IfTrue<is_number<X>>::Bool operator symbol(X x, Compared<T, Stored> weak) \
    {                                                                                                    \
        return weak.template compare<Op>(x);                                                             \
    }                                                                                                    \
    template <class X, class T, class Stored>                                                            \
    __device__ inline typename IfTrue<is_number<X>>::Bool operator symbol(Compared<T, Stored> weak, X x) \
    {                                                                                                    \
        return weak.template compare<Mirrored>(x);                                                       \
    }
KILN_COMPARISON(>, Gt, Lt)
KILN_COMPARISON(<, Lt, Gt)
KILN_COMPARISON(==, Eq, Eq)
KILN_COMPARISON(>=, Ge, Le)
KILN_COMPARISON(<=, Le, Ge)
KILN_COMPARISON(!=, Ne, Ne)
#undef KILN_COMPARISON

} // namespace kiln
