/* A product of matrices, apart from who computes it; and whether that should be cuBLAS. */
#pragma once

#include "cuda/cublas.h"
#include "families/product.h"

typedef struct {
    /* Axis 0 is C's columns, along which it lies closest, axis 1 its rows, and the rest, at least one, the batch. The
     * operands are C, B and A, so that 1 + k is the factor that changes along axis k. */
    kiln__layout layout;
    int64_t depth; /* the length of each sum. A factor's `line_stride` goes along it */
} kiln__matrices;

/* Whether the program is a product in which both factors have several lines, and each meets all of the other's. */
bool kiln__multiplies_matrices(const kiln__program *program);
/* For such a program. `positions` is as for kiln__take_product. */
void kiln__find_matrices(kiln__matrices *found, const kiln__program *program, bool positions);
/* Whether the program is just such a product, which arithmetic bounds and cuBLAS can take. `*gemm` then says how. */
bool kiln__suits_cublas(const kiln__program *program, const kiln__device *device, kiln__gemm *gemm);
