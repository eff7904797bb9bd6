// The built-ins for time, memory and warps that builtins.cuh leaves out.

// It only counts its calls, so that a loop that waits for it ends.
typedef long clock_t;
inline long long sim_ticks = 1;
inline long long clock64()
{
    return sim_ticks += 64;
}
inline clock_t clock()
{
    return clock64();
}
inline void __nanosleep(unsigned) {}
#define __builtin_assume(holds) ((void)0)

// ---- Memory ----

// clang-format off
#define SIM_SCOPED(name) \
    template <class... Argument> auto name##_block(Argument... argument) { return name(argument...); } \
    template <class... Argument> auto name##_system(Argument... argument) { return name(argument...); }
SIM_SCOPED(atomicAdd) SIM_SCOPED(atomicSub) SIM_SCOPED(atomicExch) SIM_SCOPED(atomicMin) SIM_SCOPED(atomicMax)
SIM_SCOPED(atomicAnd) SIM_SCOPED(atomicOr) SIM_SCOPED(atomicXor) SIM_SCOPED(atomicInc) SIM_SCOPED(atomicDec)
SIM_SCOPED(atomicCAS)
#define SIM_LOAD(name) template <class T> T name(const T *address) { return *address; }
#define SIM_STORE(name) template <class T, class V> void name(T *address, V value) { *address = value; }
SIM_LOAD(__ldca) SIM_LOAD(__ldlu) SIM_LOAD(__ldcv) SIM_STORE(__stwb) SIM_STORE(__stcg) SIM_STORE(__stcs) SIM_STORE(__stwt)
SIM_VECTORS(long, long)
SIM_VECTORS(ulong, unsigned long)
    // clang-format on

    // A module's heap has the size of a GPU's. A freed block serves the next request of its size.
    struct alignas(16) sim_heap_block {
    size_t units; // of this struct's size, that follow it
    sim_heap_block *next_free;
};
inline sim_heap_block sim_heap[(8 << 20) / sizeof(sim_heap_block)], *sim_heap_top = sim_heap, *sim_heap_free;

inline void *malloc(size_t bytes)
{
    const size_t units = bytes / sizeof *sim_heap + 1;
    for (sim_heap_block **link = &sim_heap_free; *link; link = &(*link)->next_free)
        if (sim_heap_block *block = *link; block->units == units) return *link = block->next_free, block + 1;
    if (units >= (size_t)(sim_heap + sizeof sim_heap / sizeof *sim_heap - sim_heap_top)) return nullptr;
    sim_heap_top->units = units;
    return (sim_heap_top += 1 + units) - units;
}

inline void free(void *start)
{
    if (!start) return;
    sim_heap_block *block = (sim_heap_block *)start - 1;
    block->next_free = sim_heap_free;
    sim_heap_free = block;
}

// ---- Warps ----

// Folds the values of the mask's live lanes, in their order.
template <class T, class Result, class F> Result sim_fold_lanes(unsigned mask, T value, Result result, F fold)
{
    for (unsigned left = __ballot_sync(mask, 1); left; left &= left - 1)
        result = fold(result, __shfl_sync(mask, value, __ffs(left) - 1), __ffs(left) - 1);
    return result;
}

template <class T> unsigned __match_any_sync(unsigned mask, T value)
{
    const auto bits = sim_bits<unsigned long long>(value);
    return sim_fold_lanes(mask, bits, 0u,
                          [=](unsigned same, auto other, int lane) { return same | (other == bits) << lane; });
}

template <class T> unsigned __match_all_sync(unsigned mask, T value, int *all)
{
    const unsigned live = __ballot_sync(mask, 1);
    *all = __match_any_sync(mask, value) == live;
    return *all ? mask : 0;
}

#define SIM_WARP_REDUCE(name, start, combined)                                                       \
    template <class T> T __reduce_##name##_sync(unsigned mask, T value)                              \
    {                                                                                                \
        return sim_fold_lanes(mask, value, (T)(start), [](T a, T b, int) -> T { return combined; }); \
    }
SIM_WARP_REDUCE(add, 0, a + b)
SIM_WARP_REDUCE(min, value, min(a, b))
SIM_WARP_REDUCE(max, value, max(a, b))
SIM_WARP_REDUCE(and, value, (a & b))
SIM_WARP_REDUCE(or, value, a | b)
SIM_WARP_REDUCE(xor, 0, a ^ b)
