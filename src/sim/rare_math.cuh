// The functions of CUDA's math API that arithmetic.cuh leaves out. Those that the C library lacks are worked out in
// long double, so they are at least as accurate as a GPU's.

// clang-format off
SIM_MATH_1(exp10) SIM_MATH_1(logb) SIM_MATH_1(j0) SIM_MATH_1(j1) SIM_MATH_1(y0) SIM_MATH_1(y1)

// `name` for double and for float, and `name` with an f. `parameters` and `result` call their type T.
#define SIM_REAL_FUNCTION(name, parameters, ...) \
    namespace sim_double { typedef double T; inline auto name parameters { return __VA_ARGS__; } } \
    namespace sim_float { typedef float T; inline auto name##f parameters { return __VA_ARGS__; } } \
    namespace sim_float { template <class = void> auto name parameters { return __VA_ARGS__; } } \
    using sim_double::name, sim_float::name##f, sim_float::name;
    // clang-format on

    constexpr long double sim_pi = 3.14159265358979323846264338327950288L;

inline long double sim_sinpi(long double x)
{
    long double turn = __builtin_remainderl(x, 2);
    if (__builtin_fabsl(turn) > 0.5) turn = __builtin_copysignl(1, turn) - turn;
    return turn == 0 ? __builtin_copysignl(0, x) : __builtin_sinl(sim_pi * turn);
}

inline long double sim_cospi(long double x)
{
    return __builtin_sinl(sim_pi * (0.5 - __builtin_fabsl(__builtin_remainderl(x, 2))));
}

// From 50 on, where the two factors near the ends of their range, it is the asymptotic series.
inline long double sim_erfcx(long double x)
{
    if (x < 50) return __builtin_expl(x * x) * __builtin_erfcl(x);
    long double sum = 1;
    for (int k = 8; k > 0; k--) sum = 1 - sum * (2 * k - 1) / (2 * x * x);
    return sum / (x * __builtin_sqrtl(sim_pi));
}

// The x with erf(x) = y, given also 1 - |y| with no digits lost. Newton's method runs on erf in the middle, and on the
// logarithm of erfc in the tails; both are concave, so it converges from these starts.
inline long double sim_erfinv(long double y, long double tail)
{
    if (!(tail > 0)) return tail == 0 ? y * __builtin_infl() : __builtin_nanl("");
    const bool middle = tail > 0.5;
    long double x = middle ? 0 : __builtin_sqrtl(-__builtin_logl(tail));
    for (int step = 0; step < 8; step++)
        x += __builtin_sqrtl(sim_pi) / 2 *
             (middle ? (__builtin_fabsl(y) - __builtin_erfl(x)) * __builtin_expl(x * x)
                     : __builtin_logl(__builtin_erfcl(x) / tail) * sim_erfcx(x));
    return __builtin_copysignl(x, y);
}

inline long double sim_erfcinv(long double y)
{
    return sim_erfinv(1 - y, y > 1 ? 2 - y : y);
}

// The power series, of order 0 or 1. Its terms have one sign, so nothing cancels.
inline long double sim_bessel_i(int order, long double x)
{
    long double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; k < 2000 && sum + term != sum; k++) sum += term *= x * x / 4 / k / (k + order);
    return sum;
}

template <class T> long double sim_norm(int n, const T *x)
{
    long double norm = 0;
    for (int i = 0; i < n; i++) norm = __builtin_hypotl(norm, x[i]);
    return norm;
}

inline long double sim_norm(long double a, long double b, long double c, long double d)
{
    const long double x[] = {a, b, c, d};
    return sim_norm(4, x);
}

template <class T> T sim_modf(T x, T *whole)
{
    *whole = trunc(x);
    return copysign(isinf(x) ? 0 : x - *whole, x);
}

// Clang has no built-ins for these.
__attribute__((visibility("default"))) double sim_jn(int, double) asm("jn");
__attribute__((visibility("default"))) double sim_yn(int, double) asm("yn");

SIM_REAL_FUNCTION(sinpi, (T x), (T)sim_sinpi(x))
SIM_REAL_FUNCTION(cospi, (T x), (T)sim_cospi(x))
SIM_REAL_FUNCTION(sincospi, (T x, T *sine, T *cosine), (void)(*sine = sim_sinpi(x), *cosine = sim_cospi(x)))
SIM_REAL_FUNCTION(erfcx, (T x), (T)sim_erfcx(x))
SIM_REAL_FUNCTION(erfinv, (T x), (T)sim_erfinv(x, 1 - __builtin_fabsl(x)))
SIM_REAL_FUNCTION(erfcinv, (T x), (T)sim_erfcinv(x))
SIM_REAL_FUNCTION(normcdf, (T x), (T)(__builtin_erfcl(-x / __builtin_sqrtl(2)) / 2))
SIM_REAL_FUNCTION(normcdfinv, (T x), (T)(0 - __builtin_sqrtl(2) * sim_erfcinv(2.L * x)))
SIM_REAL_FUNCTION(cyl_bessel_i0, (T x), (T)sim_bessel_i(0, x))
SIM_REAL_FUNCTION(cyl_bessel_i1, (T x), (T)sim_bessel_i(1, x))
SIM_REAL_FUNCTION(jn, (int n, T x), (T)(n < 0 ? __builtin_nan("") : sim_jn(n, x)))
SIM_REAL_FUNCTION(yn, (int n, T x), (T)(n < 0 ? __builtin_nan("") : sim_yn(n, x)))
SIM_REAL_FUNCTION(rcbrt, (T x), (T)(1 / __builtin_cbrtl(x)))
SIM_REAL_FUNCTION(rhypot, (T a, T b), (T)(1 / sim_norm(a, b, 0, 0)))
SIM_REAL_FUNCTION(norm3d, (T a, T b, T c), (T)sim_norm(a, b, c, 0))
SIM_REAL_FUNCTION(rnorm3d, (T a, T b, T c), (T)(1 / sim_norm(a, b, c, 0)))
SIM_REAL_FUNCTION(norm4d, (T a, T b, T c, T d), (T)sim_norm(a, b, c, d))
SIM_REAL_FUNCTION(rnorm4d, (T a, T b, T c, T d), (T)(1 / sim_norm(a, b, c, d)))
SIM_REAL_FUNCTION(norm, (int n, const T *x), (T)sim_norm(n, x))
SIM_REAL_FUNCTION(rnorm, (int n, const T *x), (T)(1 / sim_norm(n, x)))
SIM_REAL_FUNCTION(frexp, (T x, int *exponent), (T)__builtin_frexp(x, exponent))
SIM_REAL_FUNCTION(modf, (T x, T *whole), sim_modf(x, whole))
SIM_REAL_FUNCTION(remquo, (T x, T y, int *quotient), (T)__builtin_remquo(x, y, quotient))
SIM_REAL_FUNCTION(scalbn, (T x, int n), (T)__builtin_scalbn(x, n))
SIM_REAL_FUNCTION(scalbln, (T x, long n), (T)__builtin_scalbln(x, n))
SIM_REAL_FUNCTION(ilogb, (T x), __builtin_ilogb(x))
SIM_REAL_FUNCTION(lrint, (T x), __builtin_lrint(x))
SIM_REAL_FUNCTION(llrint, (T x), __builtin_llrint(x))
SIM_REAL_FUNCTION(lround, (T x), __builtin_lround(x))
SIM_REAL_FUNCTION(llround, (T x), __builtin_llround(x))

inline double nan(const char *)
{
    return __builtin_nan("");
}
inline float nanf(const char *)
{
    return __builtin_nanf("");
}
#define fdividef __fdividef
#define __exp10f exp10f
#define __log2f log2f
#define __log10f log10f
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf
