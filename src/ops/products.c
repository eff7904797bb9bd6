/* Products of a matrix with vectors or with a matrix, and BLAS's form of the first. */
#include "base/integers.h"
#include "ops/call.h"

static kiln_status check_types(const kiln__call *call)
{
    const kiln_array *y = call->out, *a = &call->in[0], *x = &call->in[1];
    const kiln_dtype types[] = {y->dtype, a->dtype, x->dtype};
    bool fit = true;
    for (int i = 0; i < KILN_COUNT_OF(types); i++)
        fit &= kiln__dtypes[types[i]].kind == KIND_FLOAT && (types[i] == KILN_F64) == (a->dtype == KILN_F64);
    if (fit) return KILN_OK;
    return KILN_BAD_ARG("%s is %s, A %s and %s %s; all must be f64, or each f32, f16 or bf16",
                        kiln__output_name(call, 0), kiln_dtype_name(y->dtype), kiln_dtype_name(a->dtype),
                        kiln__input_name(call, 1), kiln_dtype_name(x->dtype));
}

static kiln_status check_length(const char *name, const kiln_array *v, int64_t wanted, int64_t rows, int64_t cols)
{
    const int64_t length = v->shape[v->ndim - 1];
    if (length == wanted) return KILN_OK;
    return KILN_BAD_ARG("A is %" PRId64 " x %" PRId64 ", so %s needs %" PRId64 " elements, but it has %" PRId64 "%s",
                        rows, cols, name, wanted, length,
                        length == rows + cols - wanted ? ". For A' x, pass kiln_transposed(A)" : "");
}

static kiln_status add_batch(kiln__layout *layout, const char *name, kiln_array view, int matrix_axes,
                             const char *whose)
{
    view.ndim -= matrix_axes;
    return kiln__add_view(layout, name, &view, whose);
}

/* Of the axis that is so many from the end, where the last is 1. */
static int64_t extent(const kiln_array *a, int back)
{
    return a->shape[a->ndim - back];
}

static int64_t stride(const kiln_array *a, int back)
{
    return a->strides[a->ndim - back];
}

static kiln_status lay_out_gemv(kiln__program *program, const kiln__call *call)
{
    const kiln_array *y = call->out, *a = &call->in[0], *x = &call->in[1];
    if (a->ndim < 2 || x->ndim < 1 || y->ndim < 1)
        return KILN_BAD_ARG("A has %d axes, x %d and y %d; they need at least 2, 1 and 1", a->ndim, x->ndim, y->ndim);
    const int64_t rows = extent(a, 2), cols = extent(a, 1);
    KILN_TRY(check_length("x", x, cols, rows, cols));
    KILN_TRY(check_length("y", y, rows, rows, cols));

    kiln__layout *layout = &program->layout;
    kiln_array batch = *y;
    batch.ndim--;
    kiln__begin_program(program, call, &batch, 0);
    KILN_TRY(add_batch(layout, "y's batch", *y, 1, "y's"));
    KILN_TRY(add_batch(layout, "A's batch", *a, 2, "y's"));
    KILN_TRY(add_batch(layout, "x's batch", *x, 1, "y's"));
    kiln__arrange(layout, layout->rank + 2, (const int[]){-1, -1, 0, 1, 2, 3, 4, 5, 6});
    layout->extent[1] = rows;
    layout->operand[GEMV_Y].view.stride[1] = stride(y, 1);
    layout->operand[GEMV_A].view.stride[1] = stride(a, 2);
    layout->operand[GEMV_A].view.stride[0] = stride(a, 1);
    layout->operand[GEMV_X].view.stride[0] = stride(x, 1);
    return KILN_OK;
}

static kiln_status check_matrices(const kiln_array *c, const kiln_array *a, const kiln_array *b)
{
    if (a->ndim < 2 || b->ndim < 2 || c->ndim < 2)
        return KILN_BAD_ARG(
            "A has %d axes, B %d and C %d; each needs at least 2. For a vector, use kiln_gemv or kiln_new_axis",
            a->ndim, b->ndim, c->ndim);
    if (extent(a, 1) != extent(b, 2))
        return KILN_BAD_ARG("A is %s, so B needs %" PRId64 " rows, but it is %s%s", KILN_SHOWN(a), extent(a, 1),
                            KILN_SHOWN(b), extent(a, 1) == extent(b, 1) ? ". For A B', pass kiln_transposed(B)" : "");
    if (extent(c, 2) == extent(a, 2) && extent(c, 1) == extent(b, 1)) return KILN_OK;
    return KILN_BAD_ARG("A is %s and B %s, so C's matrices must be %" PRId64 " x %" PRId64 ", but it is %s",
                        KILN_SHOWN(a), KILN_SHOWN(b), extent(a, 2), extent(b, 1), KILN_SHOWN(c));
}

/* Each row of C is B' times a row of A. If B has one column, C is just A times that. */
static kiln_status lay_out_matmul(kiln__program *program, const kiln__call *call)
{
    const kiln_array *c = call->out, *a = &call->in[0], *b = &call->in[1];
    KILN_TRY(check_matrices(c, a, b));
    kiln__layout *layout = &program->layout;
    kiln_array batch = *c;
    batch.ndim -= 2;
    kiln__begin_program(program, call, &batch, 0);
    KILN_TRY(add_batch(layout, "C's batch", *c, 2, "C's"));
    KILN_TRY(add_batch(layout, "B's batch", *b, 2, "C's"));
    KILN_TRY(add_batch(layout, "A's batch", *a, 2, "C's"));
    kiln__arrange(layout, layout->rank + 3, (const int[]){-1, -1, -1, 0, 1, 2, 3, 4, 5});
    kiln__operand *of = layout->operand;
    layout->extent[1] = extent(c, 1), layout->extent[2] = extent(c, 2);
    of[0].view.stride[1] = stride(c, 1), of[0].view.stride[2] = stride(c, 2);
    of[1].view.stride[0] = stride(b, 2), of[1].view.stride[1] = stride(b, 1);
    of[2].view.stride[0] = stride(a, 1), of[2].view.stride[2] = stride(a, 2);
    program->swaps_inputs = extent(c, 1) != 1;
    if (program->swaps_inputs) return KILN_OK;
    const kiln__operand vector = of[1];
    of[1] = of[2], of[2] = vector;
    kiln__arrange(layout, layout->rank - 1, (const int[]){0, 2, 3, 4, 5, 6, 7, 8});
    return KILN_OK;
}

/* Its operands are y, A and x of y = A x, over A's columns, which are reduced, its rows, and the batch. */
kiln_status kiln__build_product(kiln__program *program, const kiln__call *call)
{
    const kiln_array *a = call->in;
    KILN_TRY(check_types(call));
    KILN_TRY((call->op == OP_GEMV ? lay_out_gemv : lay_out_matmul)(program, call));
    const int64_t cols = extent(a, 1);
    int64_t products;
    if (__builtin_mul_overflow(kiln__element_count(call->out), cols, &products) || products > INT64_C(1) << 61)
        return KILN_BAD_ARG("%s is %s and A has %" PRId64 " columns, which is more than 2^61 products",
                            kiln__output_name(call, 0), KILN_SHOWN(call->out), cols);
    kiln__layout *layout = &program->layout;
    layout->outputs = 1;
    layout->operand[GEMV_Y].place = AT_RESULT;

    /* With no columns nothing is read, and the sum is 0. Adding -0 changes no value of beta y, not even a zero. */
    const bool only_scales = cols == 0 || (a->dtype == KILN_F64 ? call->alpha : (float)call->alpha) == 0;
    layout->reduced[0] = true;
    layout->extent[0] = only_scales ? 0 : cols;
    if (only_scales && call->beta == 1) layout->extent[1] = 0;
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

kiln_status kiln_matmul(kiln_stream *s, kiln_array C, double alpha, kiln_array A, kiln_array B, double beta)
{
    static const char *const names[] = {"C", "A", "B"};
    const kiln__call call = {OP_MATMUL, NULL, 1, &C, KILN_ARRAYS(A, B), names, .alpha = alpha, .beta = beta};
    return KILN_OPERATION(s, kiln__run_call(s, &call, kiln__build_product));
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
