/* Small integer arithmetic. */
#pragma once

#include <stdint.h>

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t abs64(int64_t a)
{
    return a < 0 ? -a : a;
}

/* For a >= 0 and b > 0. */
static inline int64_t ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t multiple)
{
    return ceil_div(a, multiple) * multiple;
}

/* The least k with 2^k >= a. */
static inline int ceil_log2(int64_t a)
{
    return a <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)a - 1);
}

static inline int64_t gcd(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b, b = rest;
    }
    return a;
}

/* The greatest power of two that is at most a, or 1. */
static inline int64_t floor_pow2(int64_t a)
{
    return a <= 1 ? 1 : (int64_t)1 << (63 - __builtin_clzll((uint64_t)a));
}

static inline int64_t ceil_pow2(int64_t a)
{
    return (int64_t)1 << ceil_log2(a);
}
