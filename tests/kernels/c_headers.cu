// Each file here has a kernel `check`, for one block of 64 threads unless it says otherwise.
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "expect.cuh"
#include "kiln.cuh"

using namespace std;

struct Padded {
    int8_t small;
    std::uint64_t large;
};
static_assert(offsetof(Padded, large) == 8 && sizeof(uintptr_t) == sizeof(void *) && sizeof(uint_least16_t) == 2);
static_assert(INT_MIN == -2147483647 - 1 && UINT64_C(1) << 63 == (uint64_t)INT64_MAX + 1 && SIZE_MAX + 1 == 0);
static_assert(INFINITY > DBL_MAX && 1 + FLT_EPSILON > 1 && FLT_MANT_DIG == 24 && ULLONG_MAX + 1 == 0);
#if UINT32_MAX != 0xffffffff || CHAR_BIT != 8
#error the limits work in the preprocessor too
#endif

__global__ void check(int *failed_line)
{
    const float four = blockDim.x / 16;
    EXPECT(sqrt(four) == 2 && std::round(std::pow(four, 2.f)) == 16 && sizeof(std::exp(four)) == 4 &&
           std::abs(-four) == 4);
    EXPECT(isnan(NAN * four) && std::isinf(four * INFINITY) && !signbit(NAN) && fabs(atan(1.) * four - M_PI) < 1e-14);
    EXPECT(fpclassify(FLT_MIN / four) == FP_SUBNORMAL && std::isnormal(four) && isunordered(four, NAN));
    EXPECT(std::sqrt(blockDim.x) == 8 && sizeof(sqrt(4)) == 8 && std::fmax(four, 4.5) == 4.5 && floor(7 / 2) == 3);
    int exponent;
    EXPECT(ldexp(1, 3) == 8 && scalbn(1, 3) == 8 && scalbln(1, 3) == 8 && frexp(8, &exponent) == 0.5 && ilogb(8) == 3);
    EXPECT(lround(3) + llround(3) + lrint(3) + llrint(3) == 12 && fma(2, four, 1.) == 9 &&
           remquo(5, 2, &exponent) == 1);
    EXPECT(sizeof(ldexp(four, 3L)) == 4 && sizeof(ldexp(1, 3)) == 8 && sizeof(fma(four, four, four)) == 4);
    EXPECT(!isnan(1) && !isinf(1) && isfinite(1) && signbit(-1));
    char text[8];
    strcpy(text, "kiln");
    std::memmove(text + 1, text, 5);
    EXPECT(strlen(text) == 5 && strcmp(text, "kkiln") == 0 && memcmp(text, "kl", 2) < 0 &&
           strncmp(text, "kkx", 2) == 0);
    uint *own = (uint *)malloc(sizeof *own);
    *own = threadIdx.x;
    __syncthreads();
    EXPECT(*own == threadIdx.x);
    std::free(own);
    assert(four == 4);
    if (four != 4) std::printf("%f\n", four);
}
