// The most used of CUDA's intrinsics and math functions, for builtins.cuh. Every compile reads this file, so the rest
// are in rare_math.cuh and rare_intrinsics.cuh.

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
inline float fmaf(float a, float b, float c)
{
    return __builtin_fmaf(a, b, c);
}
// clang-format off
SIM_MATH_1(sqrt) SIM_MATH_1(cbrt) SIM_MATH_1(fabs) SIM_MATH_1(floor) SIM_MATH_1(ceil) SIM_MATH_1(trunc)
SIM_MATH_1(round) SIM_MATH_1(rint) SIM_MATH_1(nearbyint) SIM_MATH_1(exp) SIM_MATH_1(exp2) SIM_MATH_1(expm1)
SIM_MATH_1(log) SIM_MATH_1(log2) SIM_MATH_1(log10) SIM_MATH_1(log1p) SIM_MATH_1(sin) SIM_MATH_1(cos) SIM_MATH_1(tan)
SIM_MATH_1(asin) SIM_MATH_1(acos) SIM_MATH_1(atan) SIM_MATH_1(sinh) SIM_MATH_1(cosh) SIM_MATH_1(tanh)
SIM_MATH_1(asinh) SIM_MATH_1(acosh) SIM_MATH_1(atanh) SIM_MATH_1(erf) SIM_MATH_1(erfc) SIM_MATH_1(tgamma)
SIM_MATH_1(lgamma) SIM_MATH_2(pow) SIM_MATH_2(atan2) SIM_MATH_2(hypot) SIM_MATH_2(fmod) SIM_MATH_2(remainder)
SIM_MATH_2(fmin) SIM_MATH_2(fmax) SIM_MATH_2(fdim) SIM_MATH_2(copysign) SIM_MATH_2(nextafter) SIM_MATH_2(ldexp)
SIM_MATH(fma, (A a, B b, C c), a + b + c, __builtin_fmaf(a, b, c), __builtin_fma(a, b, c), class A, class B, class C);
// clang-format on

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
// clang-format off
#define SIM_TO_NEAREST(T, prefix, fused) \
    inline T prefix##add_rn(T a, T b) { return a + b; } \
    inline T prefix##sub_rn(T a, T b) { return a - b; } \
    inline T prefix##mul_rn(T a, T b) { return a * b; } \
    inline T prefix##div_rn(T a, T b) { return a / b; } \
    inline T fused##_rn(T a, T b, T c) { return fma(a, b, c); }
SIM_TO_NEAREST(float, __f, __fmaf)
SIM_TO_NEAREST(double, __d, __fma)
// clang-format on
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
