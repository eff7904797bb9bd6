#include "cuda/cublas.h"

#include "cuda/library.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The values of cublas_api.h and library_types.h. */
enum {
    NO_MEMORY = 3,
    NO_REDUCED_PRECISION = 16,
    COMPUTE_F32 = 68,
    COMPUTE_EXACT_F32 = 69,
    COMPUTE_F64 = 70,
    ANY_ALGORITHM = -1
};
static const int cuda_types[] = {[KILN_F32] = 0, [KILN_F64] = 1, [KILN_F16] = 2, [KILN_BF16] = 14};

struct kiln__cublas {
    void *handle;
    int (*Create_v2)(void **handle);
    int (*Destroy_v2)(void *handle);
    int (*SetMathMode)(void *handle, int mode);
    int (*SetStream_v2)(void *handle, CUstream stream);
    int (*SetWorkspace_v2)(void *handle, void *workspace, size_t bytes);
    int (*GemmStridedBatchedEx)(void *handle, int a_transposed, int b_transposed, int m, int n, int k,
                                const void *alpha, const void *a, int a_type, int lda, long long a_stride,
                                const void *b, int b_type, int ldb, long long b_stride, const void *beta, void *c,
                                int c_type, int ldc, long long c_stride, int batch, int compute_type, int algorithm);
};

static kiln_status status_of(const char *name, int result)
{
    if (result == 0) return KILN_OK;
    return KILN_FAIL(result == NO_MEMORY ? KILN_ERR_NOMEM : KILN_ERR_DRIVER,
                     "cublas%s failed with status %d; KILN_CUBLAS=0 makes kiln do without cuBLAS", name, result);
}
#define CALL(cublas, name, ...) status_of(#name, (cublas)->name(__VA_ARGS__))

static kiln_status load(int driver_version, kiln__cublas *cublas)
{
    char path[PATH_MAX];
    if (!(driver_version >= 13000 && kiln__find_library("libcublas.so.13", path)) &&
        !kiln__find_library("libcublas.so.12", path))
        return KILN_FAIL(KILN_ERR_FILE, "found no libcublas.so.12 or .13 that this driver runs");
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return KILN_FAIL(KILN_ERR_FILE, "cannot load cuBLAS (%s)", dlerror());
#define X(name)                                \
    {                                          \
        "cublas" #name, (void **)&cublas->name \
    }
    const struct {
        const char *symbol;
        void **slot;
    } calls[] = {X(Create_v2),    X(Destroy_v2),      X(SetMathMode),
                 X(SetStream_v2), X(SetWorkspace_v2), X(GemmStridedBatchedEx)};
#undef X
    for (int i = 0; i < KILN_COUNT_OF(calls); i++) {
        *calls[i].slot = dlsym(library, calls[i].symbol);
        if (!*calls[i].slot) return KILN_FAIL(KILN_ERR_FILE, "%s has no %s", path, calls[i].symbol);
    }
    KILN_TRY(CALL(cublas, Create_v2, &cublas->handle));
    return CALL(cublas, SetMathMode, cublas->handle, NO_REDUCED_PRECISION);
}

kiln_status kiln__cublas_open(int driver_version, kiln__cublas **cublas)
{
    kiln__cublas *made = calloc(1, sizeof *made);
    const kiln_status status = made ? load(driver_version, made) : KILN_NO_HOST_MEMORY();
    *cublas = status == KILN_OK ? made : NULL;
    if (status != KILN_OK) kiln__cublas_close(made);
    return status;
}

void kiln__cublas_close(kiln__cublas *cublas)
{
    if (cublas && cublas->handle) cublas->Destroy_v2(cublas->handle);
    free(cublas);
}

kiln_status kiln__cublas_queue(const kiln__cublas *cublas, CUstream stream, CUdeviceptr workspace,
                               size_t workspace_bytes, const kiln__gemm *gemm)
{
    const kiln__gemm_matrix *a = &gemm->a, *b = &gemm->b, *c = &gemm->c;
    const float alpha = (float)gemm->alpha, beta = (float)gemm->beta;
    const bool is_f64 = a->dtype == KILN_F64;
    /* For f32, only the exact type rules out TF32 whatever the environment says. */
    const int compute_type = is_f64 ? COMPUTE_F64 : a->dtype == KILN_F32 ? COMPUTE_EXACT_F32 : COMPUTE_F32;
    KILN_TRY(CALL(cublas, SetStream_v2, cublas->handle, stream));
    KILN_TRY(CALL(cublas, SetWorkspace_v2, cublas->handle, (void *)(uintptr_t)workspace, workspace_bytes));
    return CALL(cublas, GemmStridedBatchedEx, cublas->handle, a->transposed, b->transposed, gemm->m, gemm->n, gemm->k,
                is_f64 ? (const void *)&gemm->alpha : &alpha, a->data, cuda_types[a->dtype], a->ld, a->batch_stride,
                b->data, cuda_types[b->dtype], b->ld, b->batch_stride, is_f64 ? (const void *)&gemm->beta : &beta,
                c->data, cuda_types[c->dtype], c->ld, c->batch_stride, gemm->batch, compute_type, ANY_ALGORITHM);
}
