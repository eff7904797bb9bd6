// The functions are built in, but for those that classify and compare.
// As in the other standard headers, each name that is not the standard's is a reserved one, so no user's macro hits it.
#pragma once
#pragma nv_diag_suppress 47 // libcu++ has the same macros, spelled otherwise

#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4

template <class _Real> __device__ inline int fpclassify(_Real __x)
{
    const double __size = __x < 0 ? -(double)__x : __x, __least = sizeof __x == 4 ? 0x1p-126 : 0x1p-1022;
    return __x != __x           ? FP_NAN
           : __size == HUGE_VAL ? FP_INFINITE
           : __size >= __least  ? FP_NORMAL
           : __size             ? FP_SUBNORMAL
                                : FP_ZERO;
}

template <class _Real> __device__ inline bool isnormal(_Real __x)
{
    return ::fpclassify(__x) == FP_NORMAL;
}

#define KILN_COMPARISON(name, holds)                                                        \
    template <class _Left, class _Right> __device__ inline bool name(_Left __x, _Right __y) \
    {                                                                                       \
        return holds;                                                                       \
    }
KILN_COMPARISON(isgreater, __x > __y)
KILN_COMPARISON(isgreaterequal, __x >= __y)
KILN_COMPARISON(isless, __x < __y)
KILN_COMPARISON(islessequal, __x <= __y)
KILN_COMPARISON(islessgreater, (__x < __y) || (__x > __y))
KILN_COMPARISON(isunordered, __x != __x || __y != __y)
#undef KILN_COMPARISON

// Integers and mixed types are worked in double. NVRTC would find such a call ambiguous; the simulator does not.
#ifndef KILN_SIM
template <class> struct kiln_number {
};
// clang-format off
#define KILN_NUMBER(Type) template <> struct kiln_number<Type> { typedef double __wide; };
#define KILN_INTEGER(Type) KILN_NUMBER(signed Type) KILN_NUMBER(unsigned Type)
KILN_NUMBER(bool) KILN_NUMBER(char) KILN_NUMBER(float) KILN_NUMBER(double)
KILN_INTEGER(char) KILN_INTEGER(short) KILN_INTEGER(int) KILN_INTEGER(long) KILN_INTEGER(long long)
#undef KILN_INTEGER
#undef KILN_NUMBER
template <class _Number> using kiln_wide = typename kiln_number<_Number>::__wide;

#define KILN_IN_DOUBLE(name) \
    template <class _Number, class = kiln_wide<_Number>> \
    __device__ inline decltype(::name(0.)) name(_Number __x) { return ::name((double)__x); }
KILN_IN_DOUBLE(acos) KILN_IN_DOUBLE(acosh) KILN_IN_DOUBLE(asin) KILN_IN_DOUBLE(asinh) KILN_IN_DOUBLE(atan)
KILN_IN_DOUBLE(atanh) KILN_IN_DOUBLE(cbrt) KILN_IN_DOUBLE(ceil) KILN_IN_DOUBLE(cos) KILN_IN_DOUBLE(cosh)
KILN_IN_DOUBLE(erf) KILN_IN_DOUBLE(erfc) KILN_IN_DOUBLE(exp) KILN_IN_DOUBLE(exp2) KILN_IN_DOUBLE(expm1)
KILN_IN_DOUBLE(fabs) KILN_IN_DOUBLE(floor) KILN_IN_DOUBLE(lgamma) KILN_IN_DOUBLE(log) KILN_IN_DOUBLE(log10)
KILN_IN_DOUBLE(log1p) KILN_IN_DOUBLE(log2) KILN_IN_DOUBLE(logb) KILN_IN_DOUBLE(nearbyint) KILN_IN_DOUBLE(rint)
KILN_IN_DOUBLE(round) KILN_IN_DOUBLE(sin) KILN_IN_DOUBLE(sinh) KILN_IN_DOUBLE(sqrt) KILN_IN_DOUBLE(tan)
KILN_IN_DOUBLE(tanh) KILN_IN_DOUBLE(tgamma) KILN_IN_DOUBLE(trunc) KILN_IN_DOUBLE(ilogb) KILN_IN_DOUBLE(lrint)
KILN_IN_DOUBLE(llrint) KILN_IN_DOUBLE(lround) KILN_IN_DOUBLE(llround) KILN_IN_DOUBLE(isnan) KILN_IN_DOUBLE(isinf)
KILN_IN_DOUBLE(isfinite) KILN_IN_DOUBLE(signbit)
#undef KILN_IN_DOUBLE

#define KILN_IN_DOUBLE(name) \
    template <class _Left, class _Right, class = kiln_wide<_Left>> \
    __device__ inline kiln_wide<_Right> name(_Left __x, _Right __y) \
    { return ::name((double)__x, (double)__y); }
KILN_IN_DOUBLE(atan2) KILN_IN_DOUBLE(copysign) KILN_IN_DOUBLE(fdim) KILN_IN_DOUBLE(fmax) KILN_IN_DOUBLE(fmin)
KILN_IN_DOUBLE(fmod) KILN_IN_DOUBLE(hypot) KILN_IN_DOUBLE(nextafter) KILN_IN_DOUBLE(pow) KILN_IN_DOUBLE(remainder)
#undef KILN_IN_DOUBLE

template <class _Number> __device__ inline kiln_wide<_Number> ldexp(_Number __x, int __power)
{ return ::ldexp((double)__x, __power); }
template <class _Number> __device__ inline kiln_wide<_Number> scalbn(_Number __x, int __power)
{ return ::scalbn((double)__x, __power); }
template <class _Number> __device__ inline kiln_wide<_Number> scalbln(_Number __x, long __power)
{ return ::scalbln((double)__x, __power); }
template <class _Number> __device__ inline kiln_wide<_Number> frexp(_Number __x, int *__power)
{ return ::frexp((double)__x, __power); }
template <class _Left, class _Right, class = kiln_wide<_Left>>
__device__ inline kiln_wide<_Right> remquo(_Left __x, _Right __y, int *__quotient)
{ return ::remquo((double)__x, (double)__y, __quotient); }
template <class _Left, class _Right, class _Added, class = kiln_wide<_Left>, class = kiln_wide<_Right>>
__device__ inline kiln_wide<_Added> fma(_Left __x, _Right __y, _Added __z)
{ return ::fma((double)__x, (double)__y, (double)__z); }
// clang-format on
#endif
