/* Matrix-vector products, and BLAS's form of them. */
#include "base/integers.h"
#include "ops/call.h"

static kiln_status check_types(const kiln_array *y, const kiln_array *a, const kiln_array *x)
{
    const kiln_dtype types[] = {y->dtype, a->dtype, x->dtype};
    bool fit = true;
    for (int i = 0; i < KILN_COUNT_OF(types); i++)
        fit &= kiln__dtypes[types[i]].kind == KIND_FLOAT && (types[i] == KILN_F64) == (a->dtype == KILN_F64);
    if (fit) return KILN_OK;
    return KILN_BAD_ARG("y is %s, A %s and x %s; all must be f64, or each f32, f16 or bf16", kiln_dtype_name(y->dtype),
                        kiln_dtype_name(a->dtype), kiln_dtype_name(x->dtype));
}

static kiln_status check_length(const char *name, const kiln_array *v, int64_t wanted, int64_t rows, int64_t cols)
{
    const int64_t length = v->shape[v->ndim - 1];
    if (length == wanted) return KILN_OK;
    return KILN_BAD_ARG("A is %" PRId64 " x %" PRId64 ", so %s needs %" PRId64 " elements, but it has %" PRId64 "%s",
                        rows, cols, name, wanted, length,
                        length == rows + cols - wanted ? ". For A' x, pass kiln_transposed(A)" : "");
}

static kiln_status add_batch(kiln__layout *layout, const char *name, kiln_array view, int matrix_axes)
{
    view.ndim -= matrix_axes;
    return kiln__add_view(layout, name, &view, "y's");
}

/* Its operands are y, A and x, over the columns, which are reduced, the rows, and the batch. */
kiln_status kiln__build_product(kiln__program *program, const kiln__call *call)
{
    const kiln_array *y = call->out, *a = &call->in[0], *x = &call->in[1];
    KILN_TRY(check_types(y, a, x));
    if (a->ndim < 2 || x->ndim < 1 || y->ndim < 1)
        return KILN_BAD_ARG("A has %d axes, x %d and y %d; they need at least 2, 1 and 1", a->ndim, x->ndim, y->ndim);
    const int64_t rows = a->shape[a->ndim - 2], cols = a->shape[a->ndim - 1];
    KILN_TRY(check_length("x", x, cols, rows, cols));
    KILN_TRY(check_length("y", y, rows, rows, cols));
    int64_t products;
    if (__builtin_mul_overflow(kiln__element_count(y), cols, &products) || products > INT64_C(1) << 61)
        return KILN_BAD_ARG("y is %s and A has %" PRId64 " columns, which is more than 2^61 products", KILN_SHOWN(y),
                            cols);

    kiln__layout *layout = &program->layout;
    kiln_array batch = *y;
    batch.ndim--;
    kiln__begin_program(program, call, &batch, 0);
    layout->outputs = 1;
    KILN_TRY(add_batch(layout, "y's batch", *y, 1));
    KILN_TRY(add_batch(layout, "A's batch", *a, 2));
    KILN_TRY(add_batch(layout, "x's batch", *x, 1));
    kiln__arrange(layout, layout->rank + 2, (const int[]){-1, -1, 0, 1, 2, 3, 4, 5, 6});
    layout->operand[0].place = AT_RESULT;
    layout->operand[0].view.stride[1] = y->strides[y->ndim - 1];
    layout->operand[1].view.stride[1] = a->strides[a->ndim - 2];
    layout->operand[1].view.stride[0] = a->strides[a->ndim - 1];
    layout->operand[2].view.stride[0] = x->strides[x->ndim - 1];

    /* With no columns nothing is read, and the sum is 0. Adding -0 changes no value of beta y, not even a zero. */
    const bool only_scales = cols == 0 || (a->dtype == KILN_F64 ? call->alpha : (float)call->alpha) == 0;
    layout->reduced[0] = true;
    layout->extent[0] = only_scales ? 0 : cols;
    layout->extent[1] = only_scales && call->beta == 1 ? 0 : rows;
    program->alpha = !only_scales ? call->alpha : call->beta == 0 ? 0.0 : -0.0;
    program->beta = call->beta;
    kiln__step *step = kiln__add_step(program, OP_GEMV, 0, NULL);
    kiln__step_writes(step, 0, 1);
    kiln__step_reads(step, 1, 3);
    return KILN_OK;
}

static kiln_status gemv(kiln_stream *s, const kiln_array *y, double alpha, const kiln_array *a, const kiln_array *x,
                        double beta)
{
    static const char *const names[] = {"y", "A", "x"};
    const kiln__call call = {OP_GEMV, NULL, 1, y, KILN_ARRAYS(*a, *x), names, .alpha = alpha, .beta = beta};
    return kiln__run_call(s, &call, kiln__build_product);
}

typedef struct {
    kiln_dtype type;
    char trans;
    int64_t m, n;
    double alpha;
    const void *a;
    int64_t lda;
    const void *x;
    int64_t incx;
    double beta;
    void *y;
    int64_t incy;
} blas_call;

/* With a negative increment, BLAS is given the lowest address, which is the last element's. */
static kiln_array blas_vector(const void *data, kiln_dtype t, int64_t n, int64_t increment)
{
    const int64_t stride = increment < 0 && increment != INT64_MIN ? -increment : increment;
    const kiln_array v = kiln_view(data, t, 1, &n, &stride);
    return increment < 0 ? kiln_slice(v, 0, -1, KILN_END, -1) : v;
}

static kiln_status blas_gemv(kiln_stream *s, const blas_call *c)
{
    const char trans = (char)(c->trans | 0x20);
    if (trans != 'n' && trans != 't' && trans != 'c')
        return KILN_BAD_ARG("`trans` is '%c' (%d); give 'N', 'T' or 'C'",
                            c->trans >= ' ' && c->trans <= '~' ? c->trans : '?', c->trans);
    if (c->m < 0 || c->n < 0)
        return KILN_BAD_ARG("`%s` is %" PRId64 "; it cannot be negative", c->m < 0 ? "m" : "n", c->m < 0 ? c->m : c->n);
    if (c->lda < max64(c->m, 1))
        return KILN_BAD_ARG("`lda` is %" PRId64 ", but must be at least 1 and at least m, which is %" PRId64, c->lda,
                            c->m);
    if (c->incx == 0 || c->incy == 0)
        return KILN_BAD_ARG("`%s` is 0; give the distance between elements, usually 1", c->incx ? "incy" : "incx");
    if (c->m == 0 || c->n == 0 || (c->alpha == 0 && c->beta == 1)) return KILN_OK;

    const int64_t n = c->alpha == 0 ? 0 : trans == 'n' ? c->n : c->m; /* A and x may be NULL if they are not read */
    const kiln_array a =
        trans == 'n' ? kiln_col_major(c->a, c->type, c->m, n, c->lda) : kiln_row_major(c->a, c->type, c->n, n, c->lda);
    const kiln_array x = blas_vector(c->x, c->type, n, c->incx),
                     y = blas_vector(c->y, c->type, trans == 'n' ? c->m : c->n, c->incy);
    return gemv(s, &y, c->alpha, &a, &x, c->beta);
}

kiln_status kiln_gemv(kiln_stream *s, kiln_array y, double alpha, kiln_array A, kiln_array x, double beta)
{
    return KILN_OPERATION(s, gemv(s, &y, alpha, &A, &x, beta));
}

kiln_status kiln_sgemv(kiln_stream *s, char trans, int64_t m, int64_t n, float alpha, const float *A, int64_t lda,
                       const float *x, int64_t incx, float beta, float *y, int64_t incy)
{
    return KILN_OPERATION(s, blas_gemv(s, &(blas_call){KILN_F32, trans, m, n, alpha, A, lda, x, incx, beta, y, incy}));
}

kiln_status kiln_dgemv(kiln_stream *s, char trans, int64_t m, int64_t n, double alpha, const double *A, int64_t lda,
                       const double *x, int64_t incx, double beta, double *y, int64_t incy)
{
    return KILN_OPERATION(s, blas_gemv(s, &(blas_call){KILN_F64, trans, m, n, alpha, A, lda, x, incx, beta, y, incy}));
}
