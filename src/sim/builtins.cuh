// CUDA's built-ins for the host's C++ compiler. It includes no standard header, which would triple the time of a
// compile. One host thread runs all of a kernel's threads, so atomics need nothing special.
#include "abi.h"

#define KILN_SIM 1
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __shared__ static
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

#define threadIdx ((const sim_index &)kiln_sim.thread)
#define blockIdx ((const sim_index &)kiln_sim.block)
#define blockDim ((const sim_index &)kiln_sim.block_size)
#define gridDim ((const sim_index &)kiln_sim.grid_size)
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
SIM_SHUFFLE(__shfl_sync, n &(width - 1))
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
SIM_ATOMIC(atomicAnd, old &value)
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

// ---- Arithmetic ----

inline float __int_as_float(int x)
{
    return sim_bits<float>(x);
}
inline float __uint_as_float(unsigned x)
{
    return sim_bits<float>(x);
}
inline int __float_as_int(float x)
{
    return sim_bits<int>(x);
}
inline unsigned __float_as_uint(float x)
{
    return sim_bits<unsigned>(x);
}
inline double __longlong_as_double(long long x)
{
    return sim_bits<double>(x);
}
inline long long __double_as_longlong(double x)
{
    return sim_bits<long long>(x);
}
inline int __popc(unsigned x)
{
    return __builtin_popcount(x);
}
inline int __popcll(unsigned long long x)
{
    return __builtin_popcountll(x);
}
inline int __ffs(int x)
{
    return __builtin_ffs(x);
}
inline int __ffsll(long long x)
{
    return __builtin_ffsll(x);
}
inline int __clz(int x)
{
    return x ? __builtin_clz(x) : 32;
}
inline int __clzll(long long x)
{
    return x ? __builtin_clzll(x) : 64;
}
inline unsigned __umulhi(unsigned a, unsigned b)
{
    return (unsigned long long)a * b >> 32;
}
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b)
{
    return (__uint128_t)a * b >> 64;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by)
{
    return (low | (unsigned long long)high << 32) >> by % 32;
}

// A float stays a float, and an integer becomes a double.
template <class T> struct sim_real {
    typedef double type;
};
template <> struct sim_real<float> {
    typedef float type;
};
#define SIM_REAL(sum) typename sim_real<decltype(sum)>::type
#define SIM_MATH(name, parameters, result, on_float, on_double, ...) \
    template <__VA_ARGS__> auto name parameters->SIM_REAL(result)    \
    {                                                                \
        return sizeof(SIM_REAL(result)) == 4 ? on_float : on_double; \
    }
#define SIM_MATH_1(name)                                                            \
    SIM_MATH(name, (A a), +a, __builtin_##name##f(a), __builtin_##name(a), class A) \
    template <class A> float name##f(A a)                                           \
    {                                                                               \
        return __builtin_##name##f(a);                                              \
    }
#define SIM_MATH_2(name)                                                                                   \
    SIM_MATH(name, (A a, B b), a + b, __builtin_##name##f(a, b), __builtin_##name(a, b), class A, class B) \
    template <class A, class B> float name##f(A a, B b)                                                    \
    {                                                                                                      \
        return __builtin_##name##f(a, b);                                                                  \
    }
// clang-format off
SIM_MATH_1(sqrt) SIM_MATH_1(cbrt) SIM_MATH_1(fabs) SIM_MATH_1(floor) SIM_MATH_1(ceil) SIM_MATH_1(trunc)
SIM_MATH_1(round) SIM_MATH_1(rint) SIM_MATH_1(nearbyint) SIM_MATH_1(exp) SIM_MATH_1(exp2) SIM_MATH_1(expm1)
SIM_MATH_1(log) SIM_MATH_1(log2) SIM_MATH_1(log10) SIM_MATH_1(log1p) SIM_MATH_1(sin) SIM_MATH_1(cos) SIM_MATH_1(tan)
SIM_MATH_1(asin) SIM_MATH_1(acos) SIM_MATH_1(atan) SIM_MATH_1(sinh) SIM_MATH_1(cosh) SIM_MATH_1(tanh)
SIM_MATH_1(asinh) SIM_MATH_1(acosh) SIM_MATH_1(atanh) SIM_MATH_1(erf) SIM_MATH_1(erfc) SIM_MATH_1(tgamma)
SIM_MATH_1(lgamma) SIM_MATH_2(pow) SIM_MATH_2(atan2) SIM_MATH_2(hypot) SIM_MATH_2(fmod) SIM_MATH_2(remainder)
SIM_MATH_2(fmin) SIM_MATH_2(fmax) SIM_MATH_2(fdim) SIM_MATH_2(copysign) SIM_MATH_2(nextafter) SIM_MATH_2(ldexp)
SIM_MATH(fma, (A a, B b, C c), a + b + c, __builtin_fmaf(a, b, c), __builtin_fma(a, b, c), class A, class B, class C)
    // clang-format on
    inline float fmaf(float a, float b, float c)
{
    return __builtin_fmaf(a, b, c);
}
template <class A> auto rsqrt(A a)
{
    return 1 / sqrt(a);
}
inline float rsqrtf(float a)
{
    return 1 / sqrtf(a);
}
template <class A> void sincos(A a, A *sine, A *cosine)
{
    *sine = sin(a), *cosine = cos(a);
}
inline void sincosf(float a, float *sine, float *cosine)
{
    sincos(a, sine, cosine);
}
inline float __saturatef(float a)
{
    return a > 0 ? a < 1 ? a : 1 : 0;
}
inline float __fdividef(float a, float b)
{
    return a / b;
}
#define __expf expf
#define __logf logf
#define __sinf sinf
#define __cosf cosf
#define __powf powf
template <class A> bool isnan(A a)
{
    return a != a;
}
template <class A> bool isinf(A a)
{
    return __builtin_isinf((double)a);
}
template <class A> bool isfinite(A a)
{
    return a - a == 0;
}
template <class A> bool signbit(A a)
{
    return __builtin_signbit((double)a);
}
template <class A> auto abs(A a)
{
    return a <= 0 ? 0 - a : +a;
}
template <class A, class B> auto min(A a, B b)
{
    return b < a || a != a ? b : +a;
}
template <class A, class B> auto max(A a, B b)
{
    return b > a || a != a ? b : +a;
}

// ---- The way in ----

template <auto KERNEL> struct sim_entry;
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
    static constexpr sim_module_state state(int max_block)
    {
        return {run, sim_dynamic_shared, max_block, sizeof...(Param), {sizeof(Param)...}};
    }
};
