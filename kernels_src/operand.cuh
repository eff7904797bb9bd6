// The loaders and storers that every map, reduction and compression shares. src/ops/access.c picks one for each
// operand. Each has a Held type for one pack in registers, `load`, and `get` for one of its elements.
#pragma once
#include "layout.cuh"
#include "pack.cuh"

namespace kiln {

enum Access {
    SCALAR,   // held in the view
    INDEX,    // the offset itself
    REPEATED, // stride 0 along the pack
    ALIGNED,  // one access
    SHIFTED,  // contiguous, but off the packs' alignment: two accesses and a shift
    STRIDED,  // an access for each element
    TILED,    // contiguous along axis 1, so it comes through shared memory, `detail` bytes into it
    BITS,     // contiguous bits
    WORDS,    // contiguous bits, as 32 to an element; a row has `detail` bits
    STREAMED, // ALIGNED, and each line is read once and whole, so it skips the L1
};

constexpr int TILE = 64, TILE_BLOCK = 256;

struct Word {
    u32 bits;
};

template <int RANK> struct Operand : View<RANK> {
    static constexpr bool SHIFTS = false, TILES = false;
    __device__ void prefetch(const Spot<RANK> &) const {}
    __device__ void stage(const Spot<RANK> &, i64, i64) const {}
    template <class Held> __device__ void store(const Held &, const Spot<RANK> &) const {}
};

template <class T> __device__ inline Wide<T> fetch(const char *data, i64 offset)
{
    if constexpr (same<T, bit>)
        return data[offset >> 3] >> (offset & 7) & 1;
    else
        return widen(((const T *)data)[offset]);
}

// `count` bits, at most MOST, from no byte but theirs.
template <int MOST> __device__ inline u32 fetch_bits(const char *data, i64 offset, int count)
{
    const u8 *bytes = (const u8 *)data + (offset >> 3);
    const int skipped = offset & 7;
    if (MOST == 32 && count == 32 && skipped == 0 && (u64)bytes % 4 == 0) return *(const u32 *)bytes;
    Either<MOST == 32, u64, u32> bits = 0;
#pragma unroll
    for (int k = 0; k < (MOST + 14) / 8; k++)
        if (8 * k < skipped + count) bits |= (decltype(bits))bytes[k] << 8 * k;
    return (u32)(bits >> skipped) & ~0u >> (32 - count);
}

// What a load knows about its pack.
enum Extent {
    WHOLE,    // that it is whole
    IF_WHOLE, // nothing; it loads only a whole one
    PARTIAL,  // that some of it exists
};

// Elements of a pack that do not exist repeat one that does, so that an operation sees only real values.
template <Extent EXTENT, int RANK> __device__ inline int nearest(const Spot<RANK> &spot, int i)
{
    return EXTENT != PARTIAL ? i : i < spot.first ? spot.first : i < spot.end ? i : spot.end - 1;
}

template <Access ACCESS, class T, int WIDTH, int RANK> struct Input : Operand<RANK> {
    static constexpr bool SHIFTS = ACCESS == SHIFTED, TILES = ACCESS == TILED,
                          DIRECT = ACCESS == ALIGNED || ACCESS == STREAMED, UNIT = DIRECT || SHIFTS;
    using Value = Wide<T>;
    using Held = Pack<T, ACCESS == REPEATED ? 1 : WIDTH>;

    __device__ const T *address(const Spot<RANK> &spot) const
    {
        return (const T *)this->data + this->template offset<UNIT>(spot.at);
    }

    __device__ void prefetch(const Spot<RANK> &spot) const
    {
        if (UNIT && spot.whole) prefetch_to_l2(address(spot));
    }

    template <Extent EXTENT, int N> __device__ static Pack<T, N> read(const Spot<RANK> &spot, const T *from)
    {
        if constexpr (EXTENT == IF_WHOLE)
            return Pack<T, N>::template load_if<ACCESS == STREAMED>(spot.whole, from);
        else
            return Pack<T, N>::load(from);
    }

    template <Extent EXTENT> __device__ static Held load_shifted(const Spot<RANK> &spot, const T *from)
    {
        const int skipped = (u64)from % Held::Bytes;
        const T *aligned = (const T *)((const char *)from - skipped);
        const Held low = read<EXTENT, WIDTH>(spot, aligned), high = read<EXTENT, WIDTH>(spot, aligned + WIDTH);
        u32 word[2 * Held::Words];
#pragma unroll
        for (int k = 0; k < Held::Words; k++) word[k] = low.word[k], word[Held::Words + k] = high.word[k];
#pragma unroll
        for (int step = Held::Words / 2; step > 0; step /= 2)
#pragma unroll
            for (int k = 0; k < Held::Words + step; k++) word[k] = skipped & 4 * step ? word[k + step] : word[k];
        Held held;
#pragma unroll
        for (int k = 0; k < Held::Words; k++) held.word[k] = __funnelshift_r(word[k], word[k + 1], 8 * skipped);
        return held;
    }

    // Where element (x, y) of a tile is kept. Its 16-byte runs are permuted, so that a column spans the banks.
    __device__ T *in_tile(int x, int y) const
    {
        constexpr int RUN = 16 / sizeof(T);
        return (T *)(shared_memory() + this->detail) + x * TILE + (y ^ (x / WIDTH * RUN % TILE));
    }

    __device__ void stage(const Spot<RANK> &corner, i64 width, i64 height) const
    {
        if constexpr (TILES) {
            constexpr int RUN = 16 / sizeof(T), RUNS = TILE * TILE / RUN / TILE_BLOCK, APART = TILE_BLOCK * RUN / TILE;
            const int x = threadIdx.x * RUN / TILE, y = threadIdx.x * RUN % TILE;
            const T *from = address(corner) + x * this->stride[0] + y;
            Pack<T, RUN> run[RUNS] = {};
            const bool wide = width >= TILE && y + RUN <= height && ((u64)from | this->stride[0] * sizeof(T)) % 16 == 0;
#pragma unroll
            for (int k = 0; k < RUNS; k++)
                if (wide) run[k] = Pack<T, RUN>::load(from + k * APART * this->stride[0]);
#pragma unroll
            for (int i = 0; i < RUNS * RUN; i++)
                if (!wide && x + i / RUN * APART < width && y + i % RUN < height)
                    run[i / RUN].set(i % RUN, from[i / RUN * APART * this->stride[0] + i % RUN]);
#pragma unroll
            for (int k = 0; k < RUNS; k++) *(uint4 *)in_tile(x + k * APART, y) = bit_cast<uint4>(run[k]);
        }
    }

    template <Extent EXTENT> __device__ Held load(const Spot<RANK> &spot) const
    {
        if constexpr (ACCESS == REPEATED)
            return read<EXTENT, 1>(spot, address(spot));
        else if constexpr (DIRECT && EXTENT != PARTIAL)
            return read<EXTENT, WIDTH>(spot, address(spot));
        else if constexpr (SHIFTS && EXTENT != PARTIAL)
            return load_shifted<EXTENT>(spot, address(spot));
        else {
            Held held = {};
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                const int k = nearest<EXTENT>(spot, i);
                if constexpr (TILES)
                    held.set(i, *in_tile(((int)spot.at[0] & (TILE - 1)) + k, (int)spot.at[1] & (TILE - 1)));
                else
                    held.set(i, read<EXTENT, 1>(spot, address(spot) + (UNIT ? k : k * this->stride[0]))[0]);
            }
            return held;
        }
    }

    __device__ Value get(const Held &held, int i) const
    {
        return widen(held[ACCESS == REPEATED ? 0 : i]);
    }
};

// The bits of a mask, one element each, or 32.
template <Access ACCESS, int WIDTH, int RANK> struct BitInput : Operand<RANK> {
    using Value = Either<ACCESS == WORDS, Word, bool>;
    using Held = u32;

    template <Extent EXTENT> __device__ Held load(const Spot<RANK> &spot) const
    {
        const i64 start = this->origin + this->offset(spot.at);
        if (EXTENT == IF_WHOLE && !spot.whole) return 0;
        if constexpr (ACCESS == WORDS)
            return fetch_bits<32>(this->data, start, (int)min(32ll, this->detail - 32 * spot.at[0]));
        else if constexpr (ACCESS == BITS && EXTENT != PARTIAL)
            return fetch_bits<WIDTH>(this->data, start, WIDTH);
        else {
            u32 bits = 0;
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                bits |= (u32)fetch<bit>(this->data, start + nearest<EXTENT>(spot, i) * this->stride[0]) << i;
            return bits;
        }
    }

    __device__ Value get(Held bits, int i) const
    {
        if constexpr (ACCESS == WORDS)
            return {bits};
        else
            return bits >> i & 1;
    }
};

template <class T, int RANK> struct Scalar : Operand<RANK> {
    using Value = Wide<T>;
    using Held = bool;

    template <Extent EXTENT> __device__ Held load(const Spot<RANK> &) const { return false; }

    __device__ Value get(Held, int) const { return widen(bit_cast<T>((Unsigned<sizeof(T)>)this->origin)); }
};

template <int RANK> struct Index : Operand<RANK> {
    using Value = i64;
    struct Held {
        i64 start;
        int first, last;
    };

    template <Extent EXTENT> __device__ Held load(const Spot<RANK> &spot) const
    {
        return {this->origin + this->offset(spot.at), EXTENT == PARTIAL ? spot.first : 0,
                EXTENT == PARTIAL ? spot.end - 1 : 16};
    }

    __device__ Value get(const Held &held, int i) const
    {
        return held.start + min(max(i, held.first), held.last) * this->stride[0];
    }
};

// Every lane of a warp must call `store`. The rows of a KILN_BIT output are padded to whole words of packs.
template <Access ACCESS, class T, int WIDTH, int RANK> struct Output : Operand<RANK> {
    using Value = Either<ACCESS == WORDS, Word, Wide<T>>;
    struct Held {
        Value item[WIDTH];
    };

    template <Extent EXTENT> __device__ Held load(const Spot<RANK> &) const { return {}; }

    __device__ Value &get(Held &held, int i) const { return held.item[i]; }

    __device__ void store(const Held &held, const Spot<RANK> &spot) const
    {
        const i64 offset = this->template offset<ACCESS == ALIGNED>(spot.at);
        if constexpr (ACCESS == WORDS) {
            const int count = (int)min(32ll, this->detail - 32 * spot.at[0]);
            if (spot.any()) ((u32 *)this->data)[offset >> 5] = held.item[0].bits & ~0u >> (32 - count);
        } else if constexpr (ACCESS == BITS) {
            u32 bits = 0;
#pragma unroll
            for (int i = 0; i < WIDTH; i++) bits |= (u32)held.item[i] << i;
            bits &= (1u << spot.end) - 1;
            if constexpr (WIDTH == 1)
                bits = __ballot_sync(0xffffffff, bits);
            else
                bits <<= spot.at[0] & 31;
#pragma unroll
            for (int step = 1; WIDTH > 1 && step < 32 / WIDTH; step *= 2)
                bits |= __shfl_xor_sync(0xffffffff, bits, step);
            if (spot.any() && (spot.at[0] & 31) == 0) ((u32 *)this->data)[offset >> 5] = bits;
        } else {
            Pack<T, WIDTH> pack = {};
#pragma unroll
            for (int i = 0; i < WIDTH; i++) pack.set(i, narrow<T>(held.item[i]));
            T *to = (T *)this->data + offset;
            if (ACCESS == ALIGNED && spot.end - spot.first == WIDTH) return pack.store(to);
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                if (i >= spot.first && i < spot.end) to[ACCESS == ALIGNED ? i : i * this->stride[0]] = pack[i];
        }
    }
};

// An operand, with the packs of it that one thread holds at a time.
template <class Of, int UNROLL> struct Holder {
    const Of &of;
    typename Of::Held held[UNROLL];

    __device__ decltype(auto) get(int u, int i) { return of.get(held[u], i); }
};

template <Extent EXTENT, int UNROLL, int RANK, class... Of>
__device__ inline void load_each(const Spot<RANK> (&spot)[UNROLL], Holder<Of, UNROLL> &...holder)
{
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (EXTENT != PARTIAL || spot[u].any()) ((holder.held[u] = holder.of.template load<EXTENT>(spot[u])), ...);
}

// Where all the packs are whole, nothing comes between the loads, so they are in flight together.
template <int UNROLL, int RANK, class... Of>
__device__ inline void load_all(const Spot<RANK> (&spot)[UNROLL], Holder<Of, UNROLL> &...holder)
{
    bool whole = true;
#pragma unroll
    for (int u = 0; u < UNROLL; u++) whole &= spot[u].whole;
    if (whole)
        load_each<WHOLE>(spot, holder...);
    else
        load_each<PARTIAL>(spot, holder...);
}

} // namespace kiln
