/* As much of cuBLAS as large matrix products need. kiln is built without its header. */
#pragma once

#include "base/error.h"

#include <cuda.h>
#include <stdbool.h>

/* A batch of column-major matrices. */
typedef struct {
    void *data;
    kiln_dtype dtype;
    bool transposed;
    int ld;
    int64_t batch_stride;
} kiln__gemm_matrix;

/* c = alpha a b + beta c, where a is m x k and b is k x n. */
typedef struct {
    int m, n, k, batch;
    double alpha, beta;
    kiln__gemm_matrix a, b, c;
} kiln__gemm;

typedef struct kiln__cublas kiln__cublas;

/* Loads the library, and makes a handle in the current context. It fails with KILN_ERR_FILE if there is none that this
 * driver can run. */
kiln_status kiln__cublas_open(int driver_version, kiln__cublas **cublas);
/* It takes NULL. */
void kiln__cublas_close(kiln__cublas *cublas);
/* For one thread at a time. The workspace is in use until the stream has passed the product. */
kiln_status kiln__cublas_queue(const kiln__cublas *cublas, CUstream stream, CUdeviceptr workspace,
                               size_t workspace_bytes, const kiln__gemm *gemm);
