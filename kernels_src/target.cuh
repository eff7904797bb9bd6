// The output of a put or a scatter. A step gives it an entry for each element, and its `store` carries those out, once
// for each element that exists.
#pragma once
#include "reducers.cuh"

namespace kiln {

template <class V> struct Entry {
    u64 position; // in the target's line
    V value;
    bool is_inside;
};

template <bool WRAPS, class I, class V> __device__ inline Entry<V> entry_for(I index, V value, i64 length)
{
    const u64 position = position_in_line<WRAPS>(index, length);
    return {position, value, position < (u64)length};
}

template <class T, class V> __device__ inline void assign(Entry<Wide<T>> &out, Entry<V> entry)
{
    out = {entry.position, convert<T>(entry.value), entry.is_inside};
}

template <class V, class Out> struct Overwrite {
};

template <class R, class State> __device__ inline void combine_atomically(State *cell, State value)
{
    using Bits = Unsigned<sizeof(State)>;
    if constexpr (same<R, Sum<State, State>> && can_add_atomically<State>) {
        atomicAdd(cell, value);
    } else {
        for (Bits old = atomicOr((Bits *)cell, 0), expected = ~old; old != expected;) {
            const Bits next = bit_cast<Bits>(R::combine(bit_cast<State>(expected = old), value));
            if (next != old) old = atomicCAS((Bits *)cell, expected, next);
        }
    }
}

template <kiln__access HOW, template <class, class> class Reducer, class T, int WIDTH, int RANK>
struct Target : Operand<RANK> {
    static constexpr bool PUTS = same<Reducer<T, T>, Overwrite<T, T>>, ADDS = same<Reducer<T, T>, Sum<T, T>>;
    using State = Either<ADDS, Wrapping<T>, T>;
    using R = Reducer<State, State>;
    using Value = Entry<Wide<T>>;
    struct Held {
        Value item[WIDTH];
    };

    template <Extent EXTENT> __device__ Held load(const Position<RANK> &) const { return {}; }

    __device__ Value &get(Held &held, int i) const { return held.item[i]; }

    __device__ State *cell(i64 offset) const
    {
        if constexpr (HOW == ACCESS_TARGET) return (State *)this->data + offset;
        const int copy = threadIdx.x & ((int)this->copies - 1);
        return (State *)(shared_memory() + ((int)(u64)this->data + ((int)offset + copy) * (int)sizeof(State)));
    }

    __device__ void store(const Held &held, const Position<RANK> &pos) const
    {
        const i64 start = this->offset(pos.at);
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            const Value &entry = held.item[i];
            if (i < pos.first || i >= pos.end || !entry.is_inside) continue;
            State *to = cell(start + i * this->stride[0] + entry.position * this->target_stride);
            if constexpr (PUTS)
                *to = narrow<T>(entry.value);
            else if constexpr (HOW == ACCESS_OWN_TABLE)
                *to = R::combine(*to, (State)entry.value);
            else
                combine_atomically<R>(to, (State)entry.value);
        }
    }
};

} // namespace kiln
