/* Element types, and NumPy's rules for combining them. */
#pragma once

#include <kiln.h>
#include <stdbool.h>

typedef enum { KIND_MASK, KIND_INTEGER, KIND_FLOAT } kiln__kind;

typedef struct {
    const char *name;
    const char *kernel_name; /* in kernels_src/types.cuh */
    int bits;
    kiln__kind kind;
    bool is_signed;
} kiln__dtype_facts;

extern const kiln__dtype_facts kiln__dtypes[KILN_BIT + 1];

static inline bool kiln__is_dtype(kiln_dtype t)
{
    return t >= KILN_F32 && t <= KILN_BIT;
}

/* A bit counts as the byte that it becomes in a register. */
static inline int kiln__dtype_bytes(kiln_dtype t)
{
    return (kiln__dtypes[t].bits + 7) / 8;
}

/* The smallest type that holds both. KILN_BIT counts as KILN_BOOL. */
kiln_dtype kiln__promote(kiln_dtype a, kiln_dtype b);
/* `value` in the float type `t`, rounded once to nearest even, as that type's bits. */
uint64_t kiln__float_bits(double value, kiln_dtype t);
/* The way back, which is exact. */
double kiln__float_value(uint64_t bits, kiln_dtype t);
