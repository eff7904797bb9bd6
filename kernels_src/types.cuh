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

template <class One, class Other> constexpr bool same = false;
template <class One> constexpr bool same<One, One> = true;
template <bool TakesOne, class One, class Other> struct Choice {
    using Type = One;
};
template <class One, class Other> struct Choice<false, One, Other> {
    using Type = Other;
};
template <bool TakesOne, class One, class Other> using Either = typename Choice<TakesOne, One, Other>::Type;

template <class Type> constexpr bool is_half = same<Type, f16> || same<Type, bf16>;
template <class Type> constexpr bool is_float = is_half<Type> || same<Type, f32> || same<Type, f64>;
template <class Type> constexpr bool is_mask = same<Type, bool> || same<Type, boolean> || same<Type, bit>;
template <class Type> using Wide = Either<is_half<Type>, f32, Either<is_mask<Type>, bool, Type>>;
template <class Type> constexpr bool is_signed = Wide<Type>(-1) < Wide<Type>(1);
template <int Bytes> using Unsigned = Either<Bytes == 1, u8, Either<Bytes == 2, u16, Either<Bytes == 4, u32, u64>>>;

template <class Type> __device__ inline Type highest()
{
    if constexpr (is_float<Type>)
        return bit_cast<f32>(0x7f800000);
    else
        return (Type)(~0ull >> (64 - 8 * sizeof(Type) + is_signed<Type>));
}

template <class Type> __device__ inline Type lowest()
{
    return is_float<Type> ? -highest<Type>() : is_signed<Type> ? (Type)(-highest<Type>() - 1) : 0;
}

template <class Type> __device__ inline Wide<Type> widen(Type x)
{
    if constexpr (same<Type, f16>)
        return half_to_float(x.bits);
    else if constexpr (same<Type, bf16>)
        return bit_cast<f32>((u32)x.bits << 16);
    else if constexpr (same<Type, boolean>)
        return x.bits != 0;
    else
        return x;
}

template <class Type> __device__ inline Type narrow(Wide<Type> x)
{
    if constexpr (same<Type, f16>)
        return {float_to_half(x)};
    else if constexpr (same<Type, bf16>)
        return {float_to_bfloat(x)};
    else if constexpr (same<Type, boolean>)
        return {x};
    else
        return x;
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

// x on its way to becoming a Type. A float becomes an integer by rounding toward zero and saturating; NaN gives 0.
template <class Type, class From> __device__ inline Wide<Type> convert(From x)
{
    if constexpr (is_mask<Type>)
        return x != 0;
    else if constexpr (is_half<Type> && !same<From, f32> && sizeof(From) > 2)
        return round_to_odd(x);
    else if constexpr (is_float<Type> || !is_float<From>)
        return (Wide<Type>)x;
    else
        return x != x                       ? 0
               : x <= (From)lowest<Type>()  ? lowest<Type>()
               : x >= (From)highest<Type>() ? highest<Type>()
                                            : (Type)x;
}

// Any element type to any other, rounded once.
template <class Type, class From> __device__ inline Type cast(From x)
{
    return narrow<Type>(convert<Type>(widen(x)));
}

} // namespace kiln
