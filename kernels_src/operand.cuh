// The loaders and storers that every map, reduction and compression shares. src/program/access.c picks one for each
// operand. Each has a Held type for one pack in registers, `load`, and `get` for one of its elements.
#pragma once
#include "layout.cuh"
#include "pack.cuh"

namespace kiln {

struct Word {
    u32 bits;
};

// AT_ONCE says that the operation is slow and harmless, so that a thread does it for all of its packs together, whether
// they exist or not.
template <int RANK> struct Operand : View<RANK> {
    static constexpr bool SHIFTS = false, TILES = false, AT_ONCE = false, IN_EVERY_ROW = false;
    __device__ void prefetch(const Position<RANK> &) const {}
    __device__ void stage(const Position<RANK> &, i64, i64) const {}
    template <class Held> __device__ void store(const Held &, const Position<RANK> &) const {}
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
template <Extent EXTENT, int RANK> __device__ inline int nearest(const Position<RANK> &pos, int i)
{
    return EXTENT != PARTIAL ? i : i < pos.first ? pos.first : i < pos.end ? i : pos.end - 1;
}

template <kiln__access HOW, class T, int WIDTH, int RANK> struct Input : Operand<RANK> {
    static constexpr bool SHIFTS = HOW == ACCESS_SHIFTED, TILES = HOW == ACCESS_TILED,
                          DIRECT = HOW == ACCESS_ALIGNED || HOW == ACCESS_STREAMED, UNIT = DIRECT || SHIFTS;
    using Value = Wide<T>;
    using Held = Pack<T, HOW == ACCESS_REPEATED ? 1 : WIDTH>;

    __device__ const T *address(const Position<RANK> &pos) const
    {
        return (const T *)this->data + this->template offset<UNIT>(pos.at);
    }

    __device__ void prefetch(const Position<RANK> &pos) const
    {
        // If many blocks asked for the same line, they would wait in turn for it.
        if (UNIT && pos.whole && !this->is_reread) prefetch_to_l2(address(pos));
    }

    template <Extent EXTENT, int N> __device__ static Pack<T, N> read(const Position<RANK> &pos, const T *from)
    {
        if constexpr (EXTENT == IF_WHOLE)
            return Pack<T, N>::template load_if<HOW == ACCESS_STREAMED>(pos.whole, from);
        else
            return Pack<T, N>::load(from);
    }

    template <Extent EXTENT> __device__ static Held load_shifted(const Position<RANK> &pos, const T *from)
    {
        const int skipped = (u64)from % Held::Bytes;
        const T *aligned = (const T *)((const char *)from - skipped);
        const Held low = read<EXTENT, WIDTH>(pos, aligned), high = read<EXTENT, WIDTH>(pos, aligned + WIDTH);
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
        return (T *)(shared_memory() + this->shared_start) + x * KILN_TILE + (y ^ (x / WIDTH * RUN % KILN_TILE));
    }

    __device__ void stage(const Position<RANK> &corner, i64 width, i64 height) const
    {
        if constexpr (TILES) {
            constexpr int RUN = 16 / sizeof(T), RUNS = KILN_TILE * KILN_TILE / RUN / KILN_TILE_BLOCK,
                          APART = KILN_TILE_BLOCK * RUN / KILN_TILE;
            const int x = threadIdx.x * RUN / KILN_TILE, y = threadIdx.x * RUN % KILN_TILE;
            const T *from = address(corner) + x * this->stride[0] + y;
            Pack<T, RUN> run[RUNS] = {};
            const bool wide =
                width >= KILN_TILE && y + RUN <= height && ((u64)from | this->stride[0] * sizeof(T)) % 16 == 0;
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

    template <Extent EXTENT> __device__ Held load(const Position<RANK> &pos) const
    {
        if constexpr (HOW == ACCESS_REPEATED)
            return read<EXTENT, 1>(pos, address(pos));
        else if constexpr (DIRECT && EXTENT != PARTIAL)
            return read<EXTENT, WIDTH>(pos, address(pos));
        else if constexpr (SHIFTS && EXTENT != PARTIAL)
            return load_shifted<EXTENT>(pos, address(pos));
        else {
            Held held = {};
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                const int k = nearest<EXTENT>(pos, i);
                if constexpr (TILES)
                    held.set(i, *in_tile(((int)pos.at[0] & (KILN_TILE - 1)) + k, (int)pos.at[1] & (KILN_TILE - 1)));
                else
                    held.set(i, read<EXTENT, 1>(pos, address(pos) + (UNIT ? k : k * this->stride[0]))[0]);
            }
            return held;
        }
    }

    __device__ Value get(const Held &held, int i) const
    {
        return widen(held[HOW == ACCESS_REPEATED ? 0 : i]);
    }
};

// The bits of a mask, one element each, or 32.
template <kiln__access HOW, int WIDTH, int RANK> struct BitInput : Operand<RANK> {
    using Value = Either<HOW == ACCESS_WORDS, Word, bool>;
    using Held = u32;

    template <Extent EXTENT> __device__ Held load(const Position<RANK> &pos) const
    {
        const i64 start = this->origin + this->offset(pos.at);
        if (EXTENT == IF_WHOLE && !pos.whole) return 0;
        if constexpr (HOW == ACCESS_WORDS)
            return fetch_bits<32>(this->data, start, (int)min(32ll, this->row_bits - 32 * pos.at[0]));
        else if constexpr (HOW == ACCESS_BITS && EXTENT != PARTIAL)
            return fetch_bits<WIDTH>(this->data, start, WIDTH);
        else {
            u32 bits = 0;
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                bits |= (u32)fetch<bit>(this->data, start + nearest<EXTENT>(pos, i) * this->stride[0]) << i;
            return bits;
        }
    }

    __device__ Value get(Held bits, int i) const
    {
        if constexpr (HOW == ACCESS_WORDS)
            return {bits};
        else
            return bits >> i & 1;
    }
};

template <class T, int RANK> struct Scalar : Operand<RANK> {
    using Value = Wide<T>;
    using Held = bool;

    template <Extent EXTENT> __device__ Held load(const Position<RANK> &) const { return false; }

    __device__ Value get(Held, int) const { return widen(bit_cast<T>((Unsigned<sizeof(T)>)this->scalar_bits)); }
};

template <class T, int RANK> struct Index : Operand<RANK> {
    using Value = T;
    struct Held {
        i64 start;
        int first, last;
    };

    template <Extent EXTENT> __device__ Held load(const Position<RANK> &pos) const
    {
        return {this->origin + this->offset(pos.at), EXTENT == PARTIAL ? pos.first : 0,
                EXTENT == PARTIAL ? pos.end - 1 : 16};
    }

    __device__ Value get(const Held &held, int i) const
    {
        return (T)(held.start + min(max(i, held.first), held.last) * this->stride[0]);
    }
};

// Elements of T that are `stride` apart, from `offset` on.
template <class T> struct Line {
    const char *data;
    i64 offset, stride;
    bool exists;
};

template <class T, int RANK> struct LineInput : Operand<RANK> {
    static constexpr bool AT_ONCE = true;
    using Value = Line<T>;
    struct Held {
        i64 start;
        u32 existing; // a bit for each element
    };

    template <Extent EXTENT> __device__ Held load(const Position<RANK> &pos) const
    {
        return {this->origin + this->offset(pos.at), EXTENT == PARTIAL ? (1u << pos.end) - 1 & ~0u << pos.first : ~0u};
    }

    __device__ Value get(const Held &held, int i) const
    {
        return {this->data, held.start + i * this->stride[0], this->line_stride, (held.existing >> i & 1) != 0};
    }
};

// Every lane of a warp must call `store`. The rows of a KILN_BIT output are padded to whole words of packs.
template <kiln__access HOW, class T, int WIDTH, int RANK> struct Output : Operand<RANK> {
    using Value = Either<HOW == ACCESS_WORDS, Word, Wide<T>>;
    struct Held {
        Value item[WIDTH];
    };

    template <Extent EXTENT> __device__ Held load(const Position<RANK> &) const { return {}; }

    __device__ Value &get(Held &held, int i) const { return held.item[i]; }

    __device__ void store(const Held &held, const Position<RANK> &pos) const
    {
        const i64 offset = this->template offset<HOW == ACCESS_ALIGNED>(pos.at);
        if constexpr (HOW == ACCESS_WORDS) {
            const int count = (int)min(32ll, this->row_bits - 32 * pos.at[0]);
            if (pos.any()) ((u32 *)this->data)[offset >> 5] = held.item[0].bits & ~0u >> (32 - count);
        } else if constexpr (HOW == ACCESS_BITS) {
            u32 bits = 0;
#pragma unroll
            for (int i = 0; i < WIDTH; i++) bits |= (u32)held.item[i] << i;
            bits &= (1u << pos.end) - 1;
            if constexpr (WIDTH == 1)
                bits = __ballot_sync(0xffffffff, bits);
            else
                bits <<= pos.at[0] & 31;
#pragma unroll
            for (int step = 1; WIDTH > 1 && step < 32 / WIDTH; step *= 2)
                bits |= __shfl_xor_sync(0xffffffff, bits, step);
            if (pos.any() && (pos.at[0] & 31) == 0) ((u32 *)this->data)[offset >> 5] = bits;
        } else {
            const auto pack = Pack<T, WIDTH>::narrowed(held.item);
            T *to = (T *)(HOW == ACCESS_SHARED ? shared_memory() + (u64)this->data : this->data) + offset;
            if (HOW == ACCESS_ALIGNED && pos.end - pos.first == WIDTH) return pack.store(to);
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                if (i >= pos.first && i < pos.end) to[HOW == ACCESS_ALIGNED ? i : i * this->stride[0]] = pack[i];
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
__device__ inline void load_each(const Position<RANK> (&pos)[UNROLL], Holder<Of, UNROLL> &...holder)
{
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (EXTENT != PARTIAL || pos[u].any()) ((holder.held[u] = holder.of.template load<EXTENT>(pos[u])), ...);
}

// Where all the packs are whole, nothing comes between the loads, so they are in flight together.
template <int UNROLL, int RANK, class... Of>
__device__ inline void load_all(const Position<RANK> (&pos)[UNROLL], Holder<Of, UNROLL> &...holder)
{
    bool whole = true;
#pragma unroll
    for (int u = 0; u < UNROLL; u++) whole &= pos[u].whole;
    if (whole)
        load_each<WHOLE>(pos, holder...);
    else
        load_each<PARTIAL>(pos, holder...);
}

} // namespace kiln
