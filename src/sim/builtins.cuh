// CUDA's built-ins for the host's C++ compiler. It includes no standard header, which would triple the time of a
// compile. `__shared__` is defined by an option, as `static`.
// One host thread runs all of a kernel's threads, so atomics need nothing special.
#include "abi.h"

#define KILN_SIM 1
#define __CUDACC_RTC__ 1
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __managed__
#define __noinline__
#define __cluster_dims__(...)
#define __maxnreg__(registers)
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define NULL __null
#define assert(holds) ((holds) ? (void)0 : kiln_sim.fail(710, "assert(" #holds ") failed"))

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
extern "C" {
__attribute__((visibility("default"))) extern sim_module_state kiln_sim;
__attribute__((visibility("default"))) int printf(const char *, ...);
__attribute__((visibility("default"))) void *memcpy(void *, const void *, size_t);
__attribute__((visibility("default"))) void *memset(void *, int, size_t);
}

#define threadIdx ((const uint3 &)kiln_sim.thread)
#define blockIdx ((const uint3 &)kiln_sim.block)
#define blockDim ((const dim3 &)kiln_sim.block_size)
#define gridDim ((const dim3 &)kiln_sim.grid_size)
constexpr int warpSize = 32;

#define SIM_VECTORS(name, T)                                     \
    struct __align__(2 * sizeof(T)) name##2                      \
    {                                                            \
        T x, y;                                                  \
    };                                                           \
    struct name##3                                               \
    {                                                            \
        T x, y, z;                                               \
    };                                                           \
    struct __align__(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 \
    {                                                            \
        T x, y, z, w;                                            \
    };                                                           \
    inline name##2 make_##name##2(T x, T y)                      \
    {                                                            \
        return {x, y};                                           \
    }                                                            \
    inline name##3 make_##name##3(T x, T y, T z)                 \
    {                                                            \
        return {x, y, z};                                        \
    }                                                            \
    inline name##4 make_##name##4(T x, T y, T z, T w)            \
    {                                                            \
        return {x, y, z, w};                                     \
    }
SIM_VECTORS(char, signed char)
SIM_VECTORS(uchar, unsigned char)
SIM_VECTORS(short, short)
SIM_VECTORS(ushort, unsigned short)
SIM_VECTORS(int, int)
SIM_VECTORS(uint, unsigned)
SIM_VECTORS(longlong, long long)
SIM_VECTORS(ulonglong, unsigned long long)
SIM_VECTORS(float, float)
SIM_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};

template <class To, class From> To sim_bits(From from)
{
    To to = {};
    __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

// ---- Barriers and warps ----

#define SIM_BARRIER(name, result)                                                         \
    inline int name(int vote = 0)                                                         \
    {                                                                                     \
        int voters, votes = kiln_sim.barrier(__builtin_return_address(0), vote, &voters); \
        return result;                                                                    \
    }
SIM_BARRIER(__syncthreads, 0)
SIM_BARRIER(__syncthreads_count, votes)
SIM_BARRIER(__syncthreads_or, votes > 0)
SIM_BARRIER(__syncthreads_and, votes == voters)
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
inline void __trap()
{
    kiln_sim.fail(719, "a thread called __trap()");
}

inline int sim_lane()
{
    return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}
inline unsigned __ballot_sync(unsigned mask, int vote)
{
    return kiln_sim.exchange(mask, vote, 0).ballot;
}
inline int __any_sync(unsigned mask, int vote)
{
    return __ballot_sync(mask, vote) != 0;
}
inline int __all_sync(unsigned mask, int vote)
{
    return __ballot_sync(mask, !vote) == 0;
}
inline void __syncwarp(unsigned mask = ~0u)
{
    __ballot_sync(mask, 0);
}

// `from` counts within a group of `width` lanes; outside it, a lane keeps its own value.
template <class T> T sim_shuffle(unsigned mask, T value, int from, int width)
{
    const int lane = from < 0 || from >= width ? sim_lane() : sim_lane() / width * width + from;
    return sim_bits<T>(kiln_sim.exchange(mask, sim_bits<unsigned long long>(value), lane).value);
}
#define SIM_SHUFFLE(name, from)                                              \
    template <class T> T name(unsigned mask, T value, int n, int width = 32) \
    {                                                                        \
        return sim_shuffle(mask, value, from, width);                        \
    }
SIM_SHUFFLE(__shfl_sync, (unsigned)n % width)
SIM_SHUFFLE(__shfl_up_sync, sim_lane() % width - n)
SIM_SHUFFLE(__shfl_down_sync, sim_lane() % width + n)
SIM_SHUFFLE(__shfl_xor_sync, sim_lane() % width ^ n)

// ---- Memory ----

#define SIM_ATOMIC(name, result)                            \
    template <class T, class V> T name(T *address, V given) \
    {                                                       \
        const T old = *address, value = given;              \
        *address = result;                                  \
        return old;                                         \
    }
SIM_ATOMIC(atomicAdd, old + value)
SIM_ATOMIC(atomicSub, old - value)
SIM_ATOMIC(atomicExch, value)
SIM_ATOMIC(atomicMin, value < old ? value : old)
SIM_ATOMIC(atomicMax, value > old ? value : old)
SIM_ATOMIC(atomicAnd, (old & value))
SIM_ATOMIC(atomicOr, old | value)
SIM_ATOMIC(atomicXor, old ^ value)
SIM_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
SIM_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
template <class T, class U, class V> T atomicCAS(T *address, U expected, V value)
{
    return atomicExch(address, *address == (T)expected ? (T)value : *address);
}
template <class T> T __ldg(const T *address)
{
    return *address;
}
template <class T> T __ldcg(const T *address)
{
    return *address;
}
template <class T> T __ldcs(const T *address)
{
    return *address;
}

// What `extern __shared__ T name[]` is rewritten to point at.
__align__(128) inline char sim_dynamic_shared[SIM_SHARED_BYTES];
struct sim_dynamic_pointer {
    template <class T> operator T *() const { return (T *)sim_dynamic_shared; }
};

#include "arithmetic.cuh"

// ---- The way in ----

template <auto ADDRESS> struct sim_entry {
    static sim_name name(int) { return {{}, ADDRESS, sizeof *ADDRESS}; }
};
template <class... Param, void (*KERNEL)(Param...)> struct sim_entry<KERNEL> {
    struct call { // a braced list is evaluated in order
        call(Param... param) { KERNEL(param...); }
    };
    template <class T> static T take(void **&params)
    {
        alignas(T) char copy[sizeof(T)];
        __builtin_memcpy(copy, *params++, sizeof copy);
        return *(T *)copy;
    }
    static void run(void **params) { call{take<Param>(params)...}; }
    static sim_name name(int max_block)
    {
        return {{run, sim_dynamic_shared, max_block, sizeof...(Param), {sizeof(Param)...}}, (void *)KERNEL};
    }
};
