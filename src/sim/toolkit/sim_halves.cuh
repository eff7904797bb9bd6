// What cuda_fp16.h and cuda_bf16.h have in common. Each operation is worked out in double, and rounded once.
#pragma once

enum sim_half_mode { sim_half_rn, sim_half_rz, sim_half_ru, sim_half_rd };

inline double sim_round_whole(double x, sim_half_mode mode)
{
    return mode == sim_half_rn ? rint(x) : mode == sim_half_rz ? trunc(x) : mode == sim_half_ru ? ceil(x) : floor(x);
}

// Fraction is the number of bits after the point.
template <int Fraction> struct sim_half_raw {
    unsigned short x;
};

template <int Fraction> struct sim_half {
    static constexpr int least_exponent = 2 - (1 << (14 - Fraction)), infinity = 0x7fff >> Fraction << Fraction;
    unsigned short bits;

    sim_half() = default;
    sim_half(sim_half_raw<Fraction> raw) : bits(raw.x) {}
    template <class Number, class = decltype((double)*(Number *)0)>
    sim_half(Number x, sim_half_mode mode = sim_half_rn) : bits(round((double)x, mode))
    {
    }
    operator sim_half_raw<Fraction>() const { return {bits}; }

    operator float() const
    {
        const int size = bits & 0x7fff, exponent = size >> Fraction, fraction = size & ((1 << Fraction) - 1);
        const float value = size > infinity    ? __builtin_nanf("")
                            : size == infinity ? __builtin_inff()
                            : exponent
                                ? __builtin_ldexpf(fraction + (1 << Fraction), exponent - 1 + least_exponent - Fraction)
                                : __builtin_ldexpf(fraction, least_exponent - Fraction);
        return bits >> 15 ? -value : value;
    }

    static unsigned short round(double x, sim_half_mode mode)
    {
        if (x != x) return 0x7fff;
        const int sign = signbit(x) << 15;
        if (x == 0 || isinf(x)) return sign | (x == 0 ? 0 : infinity);
        const int exponent = max(__builtin_ilogb(x), least_exponent);
        const int size = ((exponent - least_exponent) << Fraction) +
                         (int)fabs(sim_round_whole(__builtin_ldexp(x, Fraction - exponent), mode));
        const bool may_overflow = mode == sim_half_rn || mode == (sign ? sim_half_rd : sim_half_ru);
        return sign | min(size, infinity - !may_overflow);
    }
};

template <class Half> struct alignas(4) sim_half_pair {
    Half x, y;
};

// It saturates, and NaN gives 0 or, in 64 bits, only the top bit.
template <class Integer> Integer sim_half_to_integer(float x, sim_half_mode mode)
{
    const Integer top_bit = (Integer)1 << (8 * sizeof(Integer) - 1), least = top_bit < 0 ? top_bit : 0, most = ~least;
    const long double whole = sim_round_whole(x, mode);
    return x != x ? sizeof(Integer) == 8 ? top_bit : 0 : whole <= least ? least : whole >= most ? most : (Integer)whole;
}

// clang-format off
// Each of these gives a function of halves H, and its twin for pairs P.
#define SIM_HALF_1(H, P, one, two, ...) \
    inline H one(H x) { const double a = x; return __VA_ARGS__; } \
    inline P two(P x) { return {one(x.x), one(x.y)}; }
#define SIM_HALF_2(H, P, one, two, ...) \
    inline H one(H x, H y) { const double a = x, b = y; return __VA_ARGS__; } \
    inline P two(P x, P y) { return {one(x.x, y.x), one(x.y, y.y)}; }
#define SIM_HALF_3(H, P, one, two, ...) \
    inline H one(H x, H y, H z) { const double a = x, b = y, c = z; return __VA_ARGS__; } \
    inline P two(P x, P y, P z) { return {one(x.x, y.x, z.x), one(x.y, y.y, z.y)}; }
#define SIM_HALF_MATH(H, P, name, ...) SIM_HALF_1(H, P, h##name, h2##name, __VA_ARGS__)
#define SIM_HALF_ARITHMETIC(H, P, name, op) \
    SIM_HALF_2(H, P, __h##name, __h##name##2, a op b) SIM_HALF_2(H, P, __h##name##_rn, __h##name##2_rn, a op b) \
    SIM_HALF_2(H, P, __h##name##_sat, __h##name##2_sat, a op b > 0 ? fmin(a op b, 1.) : 0.) SIM_HALF_OPERATOR(H, P, op)
#define SIM_HALF_OPERATOR(H, P, op) \
    SIM_HALF_2(H, P, operator op, operator op, a op b) \
    inline H &operator op##=(H &x, H y) { return x = x op y; } \
    inline P &operator op##=(P &x, P y) { return x = x op y; }
#define SIM_HALF_TEST(H, P, name, ...) \
    inline bool __h##name(H x, H y) { const float a = x, b = y; return __VA_ARGS__; } \
    inline P __h##name##2(P x, P y) { return {(H)__h##name(x.x, y.x), (H)__h##name(x.y, y.y)}; } \
    inline bool __hb##name##2(P x, P y) { return __h##name(x.x, y.x) && __h##name(x.y, y.y); }
#define SIM_HALF_COMPARISON(H, P, name, op, as_operator) \
    SIM_HALF_TEST(H, P, name, a op b && a == a && b == b) SIM_HALF_TEST(H, P, name##u, a op b || a != a || b != b) \
    inline bool operator op(H x, H y) { return __h##as_operator(x, y); } \
    inline bool operator op(P x, P y) { return __hb##as_operator##2(x, y); }
#define SIM_HALF_WITH_INTEGER(H, half, mode, name, Integer) \
    inline H __##name##2##half##_##mode(Integer x) { return H(x, sim_half_##mode); } \
    inline Integer __##half##2##name##_##mode(H x) { return sim_half_to_integer<Integer>(x, sim_half_##mode); }
#define SIM_HALF_IN_MODE(H, half, mode) \
    inline H __float2##half##_##mode(float x) { return H(x, sim_half_##mode); } \
    SIM_HALF_WITH_INTEGER(H, half, mode, short, short) SIM_HALF_WITH_INTEGER(H, half, mode, ushort, unsigned short) \
    SIM_HALF_WITH_INTEGER(H, half, mode, int, int) SIM_HALF_WITH_INTEGER(H, half, mode, uint, unsigned) \
    SIM_HALF_WITH_INTEGER(H, half, mode, ll, long long) SIM_HALF_WITH_INTEGER(H, half, mode, ull, unsigned long long)

// `half` is the type's name within those of its functions.
#define SIM_HALF_FUNCTIONS(H, P, half) \
    SIM_HALF_IN_MODE(H, half, rn) SIM_HALF_IN_MODE(H, half, rz) SIM_HALF_IN_MODE(H, half, ru) SIM_HALF_IN_MODE(H, half, rd) \
    inline H __float2##half(float x) { return x; } \
    inline H __double2##half(double x) { return x; } \
    inline float __##half##2float(H x) { return x; } \
    inline short __##half##_as_short(H x) { return x.bits; } \
    inline unsigned short __##half##_as_ushort(H x) { return x.bits; } \
    inline H __short_as_##half(short x) { return sim_bits<H>(x); } \
    inline H __ushort_as_##half(unsigned short x) { return sim_bits<H>(x); } \
    inline P make_##half##2(H x, H y) { return {x, y}; } \
    inline P __halves2##half##2(H x, H y) { return {x, y}; } \
    inline P __##half##2##half##2(H x) { return {x, x}; } \
    inline P __float2##half##2_rn(float x) { return {x, x}; } \
    inline P __floats2##half##2_rn(float x, float y) { return {x, y}; } \
    inline P __float22##half##2_rn(float2 v) { return {v.x, v.y}; } \
    inline float2 __##half##22float2(P v) { return {v.x, v.y}; } \
    inline H __low2##half(P v) { return v.x; } \
    inline H __high2##half(P v) { return v.y; } \
    inline float __low2float(P v) { return v.x; } \
    inline float __high2float(P v) { return v.y; } \
    inline P __low2##half##2(P v) { return {v.x, v.x}; } \
    inline P __high2##half##2(P v) { return {v.y, v.y}; } \
    inline P __lows2##half##2(P v, P w) { return {v.x, w.x}; } \
    inline P __highs2##half##2(P v, P w) { return {v.y, w.y}; } \
    inline P __lowhigh2highlow(P v) { return {v.y, v.x}; } \
    SIM_HALF_ARITHMETIC(H, P, add, +) SIM_HALF_ARITHMETIC(H, P, sub, -) SIM_HALF_ARITHMETIC(H, P, mul, *) \
    SIM_HALF_2(H, P, __hdiv, __h2div, a / b) SIM_HALF_OPERATOR(H, P, /) \
    SIM_HALF_1(H, P, operator-, operator-, -a) SIM_HALF_1(H, P, operator+, operator+, a) \
    inline H &operator++(H &x) { return x += (H)1; } \
    inline H &operator--(H &x) { return x -= (H)1; } \
    inline H operator++(H &x, int) { const H old = x; return ++x, old; } \
    inline H operator--(H &x, int) { const H old = x; return --x, old; } \
    SIM_HALF_1(H, P, __hneg, __hneg2, -a) SIM_HALF_1(H, P, __habs, __habs2, fabs(a)) \
    SIM_HALF_2(H, P, __hmax, __hmax2, fmax(a, b)) SIM_HALF_2(H, P, __hmin, __hmin2, fmin(a, b)) \
    SIM_HALF_2(H, P, __hmax_nan, __hmax2_nan, a != a || a > b ? a : b) \
    SIM_HALF_2(H, P, __hmin_nan, __hmin2_nan, a != a || a < b ? a : b) \
    SIM_HALF_3(H, P, __hfma, __hfma2, fma(a, b, c)) \
    SIM_HALF_3(H, P, __hfma_sat, __hfma2_sat, fma(a, b, c) > 0 ? fmin(fma(a, b, c), 1.) : 0.) \
    SIM_HALF_3(H, P, __hfma_relu, __hfma2_relu, fma(a, b, c) < 0 ? 0. : fma(a, b, c)) \
    SIM_HALF_COMPARISON(H, P, eq, ==, eq) SIM_HALF_COMPARISON(H, P, ne, !=, neu) SIM_HALF_COMPARISON(H, P, lt, <, lt) \
    SIM_HALF_COMPARISON(H, P, le, <=, le) SIM_HALF_COMPARISON(H, P, gt, >, gt) SIM_HALF_COMPARISON(H, P, ge, >=, ge) \
    inline bool __hisnan(H x) { return x != x; } \
    inline P __hisnan2(P v) { return {(H)__hisnan(v.x), (H)__hisnan(v.y)}; } \
    inline int __hisinf(H x) { return !isinf((float)x) ? 0 : x.bits >> 15 ? -1 : 1; } \
    SIM_HALF_MATH(H, P, sqrt, sqrt(a)) SIM_HALF_MATH(H, P, rsqrt, 1 / sqrt(a)) SIM_HALF_MATH(H, P, rcp, 1 / a) \
    SIM_HALF_MATH(H, P, exp, exp(a)) SIM_HALF_MATH(H, P, exp2, exp2(a)) SIM_HALF_MATH(H, P, exp10, pow(10., a)) \
    SIM_HALF_MATH(H, P, log, log(a)) SIM_HALF_MATH(H, P, log2, log2(a)) SIM_HALF_MATH(H, P, log10, log10(a)) \
    SIM_HALF_MATH(H, P, sin, sin(a)) SIM_HALF_MATH(H, P, cos, cos(a)) SIM_HALF_MATH(H, P, tanh, tanh(a)) \
    SIM_HALF_MATH(H, P, ceil, ceil(a)) SIM_HALF_MATH(H, P, floor, floor(a)) SIM_HALF_MATH(H, P, trunc, trunc(a)) \
    SIM_HALF_MATH(H, P, rint, rint(a))
// clang-format on
