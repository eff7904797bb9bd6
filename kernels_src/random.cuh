// Random numbers as element-wise operations: each is a function of a seed, a draw and a position (docs/random.md).
// Neighbouring elements come from one block of Philox's output, which the compiler then computes once for a pack.
#pragma once
#include "ops.cuh"

namespace kiln {

// Its packs start on multiples of WIDTH, in a way that the compiler can see.
template <int WIDTH, bool IS_FUSED, int RANK> struct IndexPacks : Operand<RANK> {
    static constexpr bool AT_ONCE = !IS_FUSED;
    using Value = i64;
    using Held = i64;

    template <Extent EXTENT> __device__ Held load(const Position<RANK> &pos) const
    {
        return (u64)(this->origin + this->template offset<true>(pos.at)) / WIDTH;
    }

    __device__ Value get(Held pack, int i) const { return (u64)pack * WIDTH | i; }
};

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
struct Philox {
    u64 low, high;

    __device__ Philox(u64 seed, u64 draw, u64 block)
    {
        u32 a = (u32)block, b = (u32)(block >> 32), c = (u32)draw, d = (u32)(draw >> 32);
#pragma unroll
        for (u32 round = 0; round < 10; round++) {
            const u32 high_a = __umulhi(a, 0xD2511F53u), low_a = a * 0xD2511F53u;
            a = __umulhi(c, 0xCD9E8D57u) ^ b ^ ((u32)seed + round * 0x9E3779B9u), b = c * 0xCD9E8D57u;
            c = high_a ^ d ^ ((u32)(seed >> 32) + round * 0xBB67AE85u), d = low_a;
        }
        low = (u64)b << 32 | a, high = (u64)d << 32 | c;
    }
};

// The blocks in turn are a stream of bytes, and this is one of its unsigned integers.
template <int BYTES> __device__ inline Unsigned<BYTES> random_integer(u64 seed, u64 draw, u64 position)
{
    const Philox block(seed, draw, position / (16 / BYTES));
    const int byte = position % (16 / BYTES) * BYTES;
    return (Unsigned<BYTES>)((byte < 8 ? block.low : block.high) >> byte % 8 * 8);
}

template <class T> struct RandomBits {
    template <class Draw> __device__ static T value(u64 seed, Draw draw, i64 position)
    {
        return (T)random_integer<sizeof(T)>(seed, (u64)draw, position);
    }
};

// A multiple of 2^-DIGITS below 1, which T holds exactly.
template <class T> struct Uniform {
    static constexpr int BYTES = sizeof(Wide<T>), DIGITS = same<T, bf16> ? 8 : same<T, f16> ? 11 : BYTES == 4 ? 24 : 53;

    template <class Draw> __device__ static Wide<T> value(u64 seed, Draw draw, i64 position)
    {
        const auto digits = random_integer<BYTES>(seed, (u64)draw, position) >> (8 * BYTES - DIGITS);
        return (Wide<T>)digits * (1 / (Wide<T>)(1ull << DIGITS));
    }
};

// Box and Muller's: two neighbours are the coordinates of one point in the plane.
template <class T> struct Normal {
    template <class Draw> __device__ static Wide<T> value(u64 seed, Draw draw, i64 position)
    {
        using F = Wide<T>;
        constexpr F UNIT = (F)(sizeof(F) == 4 ? 0x1p-32 : 0x1p-64), PI = (F)3.14159265358979323846;
        const F first = (F)random_integer<sizeof(F)>(seed, (u64)draw, position & ~1ll);
        const F second = (F)random_integer<sizeof(F)>(seed, (u64)draw, position | 1);
        const F uniform = fma(first, UNIT, UNIT / 2), angle = fma(second, 2 * PI * UNIT, -PI);
        if constexpr (sizeof(F) == 4) { // each fast function is within 2^-21 here, which is near the steps of its input
            const F square = fmaxf(-2 * __logf(uniform), UNIT);
            return square * rsqrtf(square) * (position & 1 ? __sinf(angle) : __cosf(angle));
        } else {
            return sqrt(-2 * log(uniform)) * (position & 1 ? sin(angle) : cos(angle));
        }
    }
};

} // namespace kiln
