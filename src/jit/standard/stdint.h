// The types are those of libcu++ and of kiln.cuh, so that all three can be included together.
#pragma once
#pragma nv_diag_suppress 47 // libcu++ has the same macros, spelled otherwise

using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned int;
using int64_t = long long;
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;
using intmax_t = int64_t;
using uintmax_t = uint64_t;
#define KILN_AT_LEAST(bits)                                        \
    typedef int##bits##_t int_least##bits##_t, int_fast##bits##_t; \
    typedef uint##bits##_t uint_least##bits##_t, uint_fast##bits##_t
KILN_AT_LEAST(8);
KILN_AT_LEAST(16);
KILN_AT_LEAST(32);
KILN_AT_LEAST(64);
#undef KILN_AT_LEAST

#define INT8_MAX 127
#define INT8_MIN (-128)
#define UINT8_MAX 255
#define INT16_MAX 32767
#define INT16_MIN (-32768)
#define UINT16_MAX 65535
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 4294967295u
#define INT64_MAX 9223372036854775807ll
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 18446744073709551615ull
#define INTPTR_MAX INT64_MAX
#define INTPTR_MIN INT64_MIN
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MAX INT64_MAX
#define INTMAX_MIN INT64_MIN
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MAX 9223372036854775807l
#define PTRDIFF_MIN (-PTRDIFF_MAX - 1)
#define SIZE_MAX 18446744073709551615ul

#define INT8_C(value) value
#define INT16_C(value) value
#define INT32_C(value) value
#define INT64_C(value) value##ll
#define INTMAX_C(value) value##ll
#define UINT8_C(value) value
#define UINT16_C(value) value
#define UINT32_C(value) value##u
#define UINT64_C(value) value##ull
#define UINTMAX_C(value) value##ull
