// The intrinsics of CUDA's math API that arithmetic.cuh leaves out. The file that includes this one defines sim_rn,
// sim_rz, sim_ru and sim_rd as the host's rounding modes.

#define SIM_FUNCTION(Result, name, parameters, ...) \
    inline Result name parameters                   \
    {                                               \
        return __VA_ARGS__;                         \
    }

// ---- Directed rounding ----

extern "C" __attribute__((visibility("default"))) int fesetround(int), fegetround();

struct sim_rounding { // holds until the end of the expression that makes it
    const int before = fegetround();
    explicit sim_rounding(int mode) { fesetround(mode); }
    ~sim_rounding() { fesetround(before); }
};

// It saturates. NaN gives 0 from float to 32 bits, and otherwise only the top bit.
template <class To, class From> To sim_to_integer(From x)
{
    const To top_bit = (To)1 << (8 * sizeof(To) - 1), least = top_bit < 0 ? top_bit : 0, most = ~least;
    if (x != x) return sizeof(To) == 4 && sizeof(From) == 4 ? 0 : top_bit;
    const long double whole = nearbyint(x);
    return whole <= least ? least : whole >= most ? most : (To)whole;
}

// clang-format off
#define SIM_ROUNDED(mode, Result, name, parameters, ...) \
    SIM_FUNCTION(Result, name##_##mode, parameters, sim_rounding(sim_##mode), (Result)(__VA_ARGS__))
#define SIM_DIRECTED(...) SIM_ROUNDED(rz, __VA_ARGS__) SIM_ROUNDED(ru, __VA_ARGS__) SIM_ROUNDED(rd, __VA_ARGS__)
#define SIM_ALL_MODES(...) SIM_ROUNDED(rn, __VA_ARGS__) SIM_DIRECTED(__VA_ARGS__)

#define SIM_ARITHMETIC(T, prefix, fused) \
    SIM_DIRECTED(T, prefix##add, (T a, T b), a + b) \
    SIM_DIRECTED(T, prefix##sub, (T a, T b), a - b) \
    SIM_DIRECTED(T, prefix##mul, (T a, T b), a * b) \
    SIM_DIRECTED(T, prefix##div, (T a, T b), a / b) \
    SIM_DIRECTED(T, fused, (T a, T b, T c), fma(a, b, c)) \
    SIM_ALL_MODES(T, prefix##rcp, (T a), 1 / a) \
    SIM_ALL_MODES(T, prefix##sqrt, (T a), sqrt(a))
SIM_ARITHMETIC(float, __f, __fmaf)
SIM_ARITHMETIC(double, __d, __fma)
SIM_ALL_MODES(float, __fmaf_ieee, (float a, float b, float c), fmaf(a, b, c))
SIM_FUNCTION(float, __frsqrt_rn, (float a), 1 / sqrt((double)a))

#define SIM_CONVERSIONS(name, T) \
    SIM_ALL_MODES(T, __float2##name, (float x), sim_to_integer<T>(x)) \
    SIM_ALL_MODES(T, __double2##name, (double x), sim_to_integer<T>(x)) \
    SIM_ALL_MODES(float, __##name##2float, (T x), x) \
    SIM_ALL_MODES(double, __##name##2double, (T x), x)
SIM_CONVERSIONS(int, int)
SIM_CONVERSIONS(uint, unsigned)
SIM_CONVERSIONS(ll, long long)
SIM_CONVERSIONS(ull, unsigned long long)
SIM_ALL_MODES(float, __double2float, (double x), x)
// clang-format on

// ---- Integers ----

inline unsigned long long sim_join(unsigned low, unsigned high)
{
    return low | (unsigned long long)high << 32;
}

template <class T> T sim_reverse(T x)
{
    T reversed = 0;
    for (unsigned i = 0; i < 8 * sizeof x; i++) reversed = reversed << 1 | (x >> i & 1);
    return reversed;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors)
{
    unsigned result = 0;
    for (int i = 0; i < 4; i++) result |= (sim_join(low, high) >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
    return result;
}

// The position of the |offset|-th set bit from `base` on, upward or downward.
inline unsigned __fns(unsigned mask, unsigned base, int offset)
{
    if (offset == 0) return mask >> base & 1 ? base : ~0u;
    for (int left = abs(offset); base<32; base += offset> 0 ? 1 : -1)
        if (mask >> base & 1 && --left == 0) return base;
    return ~0u;
}

SIM_FUNCTION(int, __double2hiint, (double x), sim_bits<long long>(x) >> 32)
SIM_FUNCTION(int, __double2loint, (double x), sim_bits<long long>(x))
SIM_FUNCTION(double, __hiloint2double, (int high, int low), sim_bits<double>(sim_join(low, high)))
SIM_FUNCTION(unsigned, __brev, (unsigned x), sim_reverse(x))
SIM_FUNCTION(unsigned long long, __brevll, (unsigned long long x), sim_reverse(x))
SIM_FUNCTION(unsigned short, __nv_bswap16, (unsigned short x), __builtin_bswap16(x))
SIM_FUNCTION(unsigned, __nv_bswap32, (unsigned x), __builtin_bswap32(x))
SIM_FUNCTION(unsigned long long, __nv_bswap64, (unsigned long long x), __builtin_bswap64(x))
SIM_FUNCTION(int, __hadd, (int a, int b), ((long long)a + b) >> 1)
SIM_FUNCTION(int, __rhadd, (int a, int b), ((long long)a + b + 1) >> 1)
SIM_FUNCTION(unsigned, __uhadd, (unsigned a, unsigned b), ((long long)a + b) >> 1)
SIM_FUNCTION(unsigned, __urhadd, (unsigned a, unsigned b), ((long long)a + b + 1) >> 1)
SIM_FUNCTION(int, __mul24, (int a, int b), (a << 8 >> 8) * (b << 8 >> 8))
SIM_FUNCTION(unsigned, __umul24, (unsigned a, unsigned b), (a << 8 >> 8) * (b << 8 >> 8))
SIM_FUNCTION(int, __mulhi, (int a, int b), ((long long)a * b) >> 32)
SIM_FUNCTION(long long, __mul64hi, (long long a, long long b), ((__int128_t)a * b) >> 64)
SIM_FUNCTION(unsigned, __sad, (int a, int b, unsigned c), abs((long long)a - b) + c)
SIM_FUNCTION(unsigned, __usad, (unsigned a, unsigned b, unsigned c), abs((long long)a - b) + c)
SIM_FUNCTION(unsigned, __funnelshift_l, (unsigned a, unsigned b, unsigned by), sim_join(a, b) << by % 32 >> 32)
SIM_FUNCTION(unsigned, __funnelshift_lc, (unsigned a, unsigned b, unsigned by), sim_join(a, b) << min(by, 32) >> 32)
SIM_FUNCTION(unsigned, __funnelshift_rc, (unsigned a, unsigned b, unsigned by), sim_join(a, b) >> min(by, 32))
SIM_FUNCTION(long, labs, (long a), abs(a))
SIM_FUNCTION(long long, llabs, (long long a), abs(a))
SIM_FUNCTION(unsigned, umin, (unsigned a, unsigned b), min(a, b))
SIM_FUNCTION(unsigned, umax, (unsigned a, unsigned b), max(a, b))
SIM_FUNCTION(long long, llmin, (long long a, long long b), min(a, b))
SIM_FUNCTION(long long, llmax, (long long a, long long b), max(a, b))
SIM_FUNCTION(unsigned long long, ullmin, (unsigned long long a, unsigned long long b), min(a, b))
SIM_FUNCTION(unsigned long long, ullmax, (unsigned long long a, unsigned long long b), max(a, b))

// ---- Several integers in a word. A name's s or u, and its 2 or 4, give the type T of each ----

template <class T> int sim_part(unsigned word, int i)
{
    return (T)(word >> 8 * sizeof(T) * i);
}

template <class T> int sim_saturate(int x)
{
    const int values = 1 << 8 * sizeof(T), least = (T)-1 < 0 ? -values / 2 : 0;
    return min(max(x, least), least + values - 1);
}

// The results for each part, packed again; or with `sums`, added up.
template <class T, class F> unsigned sim_each(unsigned a, unsigned b, unsigned c, bool sums, F f)
{
    const int bits = 8 * sizeof(T);
    unsigned word = 0;
    for (int i = 0; i < 32 / bits; i++) {
        const unsigned result = f(sim_part<T>(a, i), sim_part<T>(b, i), sim_part<T>(c, i));
        word += sums ? result : (result & ((1u << bits) - 1)) << bits * i;
    }
    return word;
}

// clang-format off
#define SIM_PACKED(Part, name, sums, ...) \
    inline unsigned name(unsigned x, unsigned y = 0, unsigned z = 0) \
    { \
        typedef Part T; \
        return sim_each<T>(x, y, z, sums, [](int a, int b, int c) { return __VA_ARGS__; }); \
    }
#define SIM_SIGNED(name, ...) SIM_PACKED(short, name##2, __VA_ARGS__) SIM_PACKED(signed char, name##4, __VA_ARGS__)
#define SIM_UNSIGNED(name, ...) SIM_PACKED(unsigned short, name##2, __VA_ARGS__) SIM_PACKED(unsigned char, name##4, __VA_ARGS__)
#define SIM_EITHER(name, ...) SIM_SIGNED(name##s, __VA_ARGS__) SIM_UNSIGNED(name##u, __VA_ARGS__)
#define SIM_COMPARE(SIGNS, name, op) SIGNS(__vcmp##name, false, -(a op b)) SIGNS(__vset##name, false, a op b)
SIM_SIGNED(__vabs, false, abs(a))         SIM_SIGNED(__vabsss, false, sim_saturate<T>(abs(a)))
SIM_SIGNED(__vneg, false, -a)             SIM_SIGNED(__vnegss, false, sim_saturate<T>(-a))
SIM_SIGNED(__vadd, false, a + b)          SIM_SIGNED(__vsub, false, a - b)
SIM_SIGNED(__vaddss, false, sim_saturate<T>(a + b))   SIM_UNSIGNED(__vaddus, false, sim_saturate<T>(a + b))
SIM_SIGNED(__vsubss, false, sim_saturate<T>(a - b))   SIM_UNSIGNED(__vsubus, false, sim_saturate<T>(a - b))
SIM_EITHER(__vavg, false, (a + b + (a + b >= 0)) >> 1) SIM_UNSIGNED(__vhaddu, false, (a + b) >> 1)
SIM_EITHER(__vabsdiff, false, abs(a - b)) SIM_EITHER(__vsad, true, abs(a - b))
SIM_EITHER(__vmin, false, min(a, b))      SIM_EITHER(__vmax, false, max(a, b))
SIM_COMPARE(SIM_SIGNED, eq, ==)           SIM_COMPARE(SIM_SIGNED, ne, !=)
SIM_COMPARE(SIM_EITHER, lt, <)            SIM_COMPARE(SIM_EITHER, le, <=)
SIM_COMPARE(SIM_EITHER, gt, >)            SIM_COMPARE(SIM_EITHER, ge, >=)

// Those for dynamic programming. With _relu, nothing is below 0.
#define SIM_WITH_RELU(name, ...) \
    SIM_PACKED(short, name##_s16x2_relu, false, max(__VA_ARGS__, 0)) \
    inline int name##_s32_relu(int a, int b, int c = 0) { typedef int T; return max(__VA_ARGS__, 0); }
#define SIM_OF_THREE(name, ...) \
    SIM_WITH_RELU(name, __VA_ARGS__) \
    SIM_PACKED(short, name##_s16x2, false, __VA_ARGS__) SIM_PACKED(unsigned short, name##_u16x2, false, __VA_ARGS__) \
    inline int name##_s32(int a, int b, int c) { typedef int T; return __VA_ARGS__; } \
    inline unsigned name##_u32(unsigned a, unsigned b, unsigned c) { typedef unsigned T; return __VA_ARGS__; }
#define SIM_SAYING_WHICH(pick, sign, T, packed) \
    SIM_FUNCTION(T, __vib##pick##_##sign##32, (T a, T b, bool *is_a), *is_a = pick(a, b) == a, pick(a, b)) \
    inline unsigned __vib##pick##_##sign##16x2(unsigned a, unsigned b, bool *high_is_a, bool *low_is_a) \
    { \
        const unsigned picked = packed(a, b); \
        *high_is_a = !((picked ^ a) >> 16), *low_is_a = !((picked ^ a) << 16); \
        return picked; \
    }
#define SIM_PICKING(pick) \
    SIM_WITH_RELU(__vi##pick, pick(a, b)) \
    SIM_OF_THREE(__vi##pick##3, pick(pick(a, b), c)) SIM_OF_THREE(__viadd##pick, pick((T)(a + b), c)) \
    SIM_SAYING_WHICH(pick, s, int, __v##pick##s2) SIM_SAYING_WHICH(pick, u, unsigned, __v##pick##u2)
SIM_PICKING(min)
SIM_PICKING(max)

// Dot products of a's parts with b's bytes from `first` on, added to c.
template <class A, class B> unsigned sim_dot(unsigned a, unsigned b, int first, unsigned c)
{
    for (int i = 0; i < 4 / sizeof(A); i++) c += sim_part<A>(a, i) * sim_part<B>(b, first + i);
    return c;
}
#define SIM_DOT(name, first, T, A, B, VectorA, VectorB) \
    SIM_FUNCTION(T, name, (T a, T b, T c), sim_dot<A, B>(a, b, first, c)) \
    SIM_FUNCTION(T, name, (VectorA a, VectorB b, T c), name(sim_bits<T>(a), sim_bits<T>(b), c))
#define SIM_DOTS(name, first, Part, Vector) \
    SIM_DOT(name, first, int, signed Part, signed char, Vector, char4) \
    SIM_DOT(name, first, unsigned, unsigned Part, unsigned char, u##Vector, uchar4)
SIM_DOTS(__dp4a, 0, char, char4)
SIM_DOTS(__dp2a_lo, 0, short, short2)
SIM_DOTS(__dp2a_hi, 2, short, short2)
// clang-format on
