// The element types, and the conversions between them.
#pragma once
#include "arch.cuh"

namespace kiln {

// These are only stored. In registers they are their Wide type.
struct f16 {
    u16 bits;
};
struct bf16 {
    u16 bits;
};
struct boolean {
    u8 bits;
};
struct bit {
    u8 eight;
};

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <bool FIRST, class A, class B> struct Choice {
    using Type = A;
};
template <class A, class B> struct Choice<false, A, B> {
    using Type = B;
};
template <bool FIRST, class A, class B> using Either = typename Choice<FIRST, A, B>::Type;

template <class T> constexpr bool is_half = same<T, f16> || same<T, bf16>;
template <class T> constexpr bool is_float = is_half<T> || same<T, f32> || same<T, f64>;
template <class T> constexpr bool is_mask = same<T, bool> || same<T, boolean> || same<T, bit>;
template <class T> using Wide = Either<is_half<T>, f32, Either<is_mask<T>, bool, T>>;
template <class T> constexpr bool is_signed = Wide<T>(-1) < Wide<T>(1);
template <int BYTES> using Unsigned = Either<BYTES == 1, u8, Either<BYTES == 2, u16, Either<BYTES == 4, u32, u64>>>;

template <class T> __device__ inline T highest()
{
    if constexpr (is_float<T>) return bit_cast<f32>(0x7f800000);
    else return (T)(~0ull >> (64 - 8 * sizeof(T) + is_signed<T>));
}

template <class T> __device__ inline T lowest()
{
    return is_float<T> ? -highest<T>() : is_signed<T> ? (T)(-highest<T>() - 1) : 0;
}

template <class T> __device__ inline Wide<T> widen(T x)
{
    if constexpr (same<T, f16>) return half_to_float(x.bits);
    else if constexpr (same<T, bf16>) return bit_cast<f32>((u32)x.bits << 16);
    else if constexpr (same<T, boolean>) return x.bits != 0;
    else return x;
}

template <class T> __device__ inline T narrow(Wide<T> x)
{
    if constexpr (same<T, f16>) return {float_to_half(x)};
    else if constexpr (same<T, bf16>) return {float_to_bfloat(x)};
    else if constexpr (same<T, boolean>) return {x};
    else return x;
}

// Rounds toward zero, and sets the last bit if that lost anything. Rounding this to 16 bits is as good as rounding x.
template <class From> __device__ inline f32 round_to_odd(From x)
{
    f64 exact = (f64)x;
    if constexpr (!is_float<From> && sizeof(From) == 8) {
        const u64 size = exact < 0 ? 0 - (u64)x : (u64)x;
        if (size >> 53) exact = (exact < 0 ? -1 : 1) * (f64)((size | ((size & 0x7ff) + 0x7ff)) & ~0x7ffull);
    }
    const f32 near = (f32)exact;
    return near == exact ? near : bit_cast<f32>((bit_cast<u32>(near) - (fabs((f64)near) > fabs(exact))) | 1);
}

// x on its way to becoming a T. A float becomes an integer by rounding toward zero and saturating; NaN gives 0.
template <class T, class From> __device__ inline Wide<T> convert(From x)
{
    if constexpr (is_mask<T>) return x != 0;
    else if constexpr (is_half<T> && !same<From, f32> && sizeof(From) > 2) return round_to_odd(x);
    else if constexpr (is_float<T> || !is_float<From>) return (Wide<T>)x;
    else return x != x ? 0 : x <= (From)lowest<T>() ? lowest<T>() : x >= (From)highest<T>() ? highest<T>() : (T)x;
}

// Any element type to any other, rounded once.
template <class T, class From> __device__ inline T cast(From x)
{
    return narrow<T>(convert<T>(widen(x)));
}

} // namespace kiln
