// The built-in element-wise operations, with NumPy's results. Each is a struct whose `value` takes the inputs.
#pragma once
#include "operand.cuh"

namespace kiln {

// Integers wrap, which only unsigned ones are allowed to.
template <class T> using Wrapping = Either<is_float<T>, T, Either<sizeof(T) == 8, u64, u32>>;

#define KILN_BINARY(Name, Result, result)                                                        \
    struct Name {                                                                                \
        template <class T> __device__ static Result value(T a, T b) { return (Result)(result); } \
    }
KILN_BINARY(Add, T, (Wrapping<T>)a + (Wrapping<T>)b);
KILN_BINARY(Sub, T, (Wrapping<T>)a - (Wrapping<T>)b);
KILN_BINARY(Mul, T, (Wrapping<T>)a *(Wrapping<T>)b);
KILN_BINARY(Div, T, a / b);
KILN_BINARY(Min, T, a < b || a != a ? a : b);
KILN_BINARY(Max, T, a > b || a != a ? a : b);
KILN_BINARY(Gt, bool, a > b);
KILN_BINARY(Lt, bool, a < b);
KILN_BINARY(Eq, bool, a == b);
KILN_BINARY(Ge, bool, a >= b);
KILN_BINARY(Le, bool, a <= b);
KILN_BINARY(Ne, bool, a != b);
#undef KILN_BINARY

struct Mod {
    template <class T> __device__ static T value(T a, T b)
    {
        T rest = 0;
        if constexpr (is_float<T>)
            rest = fmod(a, b);
        else if (b != 0 && !(is_signed<T> && b == (T)-1))
            rest = a % b;
        if constexpr (is_float<T>)
            if (rest == 0) return copysign((T)0, b);
        if constexpr (is_signed<T>)
            if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
        return rest;
    }
};

struct FloorDiv {
    template <class T> __device__ static T value(T a, T b)
    {
        if constexpr (is_float<T>) {
            if (b == 0) return a / b;
            // a - rest is a multiple of b, so the quotient is within rounding of an integer.
            const T rest = fmod(a, b), quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
            const T below = floor(quotient);
            return quotient == 0 ? copysign((T)0, a / b) : below + (quotient - below > (T)0.5);
        } else if constexpr (is_signed<T>) {
            if (b == 0 || b == -1) return Mul::value(a, b);
            return (T)(a / b - (a % b != 0 && (a < 0) != (b < 0)));
        } else {
            return b ? (T)(a / b) : 0;
        }
    }
};

// Converts the inputs to C first.
template <class C, class Op> struct As {
    template <class... T> __device__ static auto value(T... x) { return Op::value(convert<C>(x)...); }
};

// Compares a signed integer with a u64, which no one type can.
template <class Op> struct MixedSign {
    template <class A, class B> __device__ static bool value(A a, B b)
    {
        if constexpr (is_signed<A>)
            return a < 0 ? Op::value(0, 1) : Op::value((u64)a, (u64)b);
        else
            return b < 0 ? Op::value(1, 0) : Op::value((u64)a, (u64)b);
    }
};

struct Same {
    template <class T> __device__ static T value(T a) { return a; }
};

template <class C> struct Select {
    template <class A, class B> __device__ static Wide<C> value(bool mask, A a, B b)
    {
        return mask ? convert<C>(a) : convert<C>(b);
    }
};

// Bit 2a + b of TABLE is the result.
template <int TABLE> struct Logic {
    __device__ static Word value(Word a, Word b = {})
    {
        return {(TABLE & 1 ? ~a.bits & ~b.bits : 0) | (TABLE & 2 ? ~a.bits & b.bits : 0) |
                (TABLE & 4 ? a.bits & ~b.bits : 0) | (TABLE & 8 ? a.bits & b.bits : 0)};
    }

    __device__ static bool value(bool a, bool b = false) { return value(Word{a}, Word{b}).bits & 1; }
};
using And = Logic<8>;
using Or = Logic<14>;
using Xor = Logic<6>;
using Not = Logic<3>;

// Where the index points; `length` or more if that is outside the line.
template <bool WRAPS, class I> __device__ inline u64 position_in_line(I index, i64 length)
{
    if constexpr (WRAPS && is_signed<I>) return (u64)index + (index < 0 ? length : 0);
    return (u64)index;
}

struct Take {
    template <class I, class T> __device__ static Wide<T> value(I index, Line<T> line, i64 length)
    {
        const u64 at = position_in_line<true>(index, length);
        const bool wanted = line.exists & (at < (u64)length);
        const i64 offset = line.offset + at * line.stride;
        if constexpr (same<T, bit>)
            return wanted && fetch<bit>(line.data, offset);
        else
            return widen(Pack<T, 1>::load_if(wanted, (const T *)line.data + offset)[0]);
    }

    // From a line of a range.
    template <class I, class T> __device__ static T value(I index, T first, i64 length, i64 stride)
    {
        const u64 at = position_in_line<true>(index, length);
        return at < (u64)length ? (T)(first + at * stride) : 0;
    }
};

// Makes an operation's value the result for an output of type T.
template <class T, class Out, class Value> __device__ inline void assign(Out &out, Value value)
{
    if constexpr (same<Out, Word>)
        out = value;
    else
        out = convert<T>(value);
}

// The user's expression may not lose a fraction unless it says so.
template <class T, class Out, class Value> __device__ inline void assign_checked(Out &out, Value value)
{
    static_assert(is_float<T> || is_mask<T> || !is_float<Value>,
                  "the expression gives a float, but out holds integers; cast it, as in kiln::cast<int>(...)");
    assign<T>(out, value);
}

} // namespace kiln
