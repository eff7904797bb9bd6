/* Matrix products. Small integers multiply and add up exactly in any order, so results are compared bit for bit. */
#include "arrays.h"
#include "families/matrices.h"
#include "ops/precompile.h"
#include "runtime/gemm.h"

static void fill_integers(kiln_array a)
{
    for (int64_t i = 0; i < count_of(a); i++) put(a, i, random_below(5) - 2);
}

static float *values_of(kiln_array a, kiln_array c)
{
    int64_t shape[KILN_MAX_AXES];
    for (int k = 0; k < c.ndim; k++) shape[k] = k < c.ndim - 2 ? c.shape[k] : a.shape[a.ndim - c.ndim + k];
    a = kiln_broadcast(a, c.ndim, shape);
    float *values = calloc((size_t)count_of(a) + 1, sizeof *values);
    for (int64_t i = 0; i < count_of(a); i++) values[i] = (float)get(a, i);
    return values;
}

/* With a floor, the result is at least that. */
static void multiply_model(kiln_array c, double alpha, kiln_array a, kiln_array b, double beta, double floor)
{
    const int64_t rows = c.shape[c.ndim - 2], cols = c.shape[c.ndim - 1], depth = a.shape[a.ndim - 1];
    float *of_a = values_of(a, c), *of_b = values_of(b, c);
    for (int64_t i = 0; i < count_of(c); i++) {
        const float *row = of_a + i / cols * depth, *column = of_b + i / cols / rows * depth * cols + i % cols;
        double sum = 0;
        for (int64_t k = 0; k < depth; k++) sum += row[k] * column[k * cols];
        put(c, i, fmaxl(alpha * sum + (beta != 0 ? beta * get(c, i) : 0), floor));
    }
    free(of_a), free(of_b);
}

static void expect_product(kiln_array c, const char *what)
{
    download_arena();
    for (int64_t i = 0; i < count_of(c); i++) expect_close(c, i, get(c, i), 0, what);
    expect_untouched(what);
}

static void check_matmul(kiln_array c, kiln_array a, kiln_array b, double beta, const char *what)
{
    fill_integers(a), fill_integers(b);
    if (beta != 0) fill_integers(c);
    upload_arena();
    OK(kiln_matmul(s, c, 2, a, b, beta));
    multiply_model(c, 2, a, b, beta, -INFINITY);
    expect_product(c, what);
}

static bool suits_cublas(kiln_array c, kiln_array a, kiln_array b, const kiln__device *device, kiln__gemm *gemm)
{
    kiln__program program;
    OK(kiln__build_program(&program, &(kiln__call){OP_MATMUL, NULL, 1, &c, KILN_ARRAYS(a, b), .alpha = 1}));
    return kiln__suits_cublas(&program, device, gemm);
}

/* `order` has N for a row-major matrix and T for a column-major one. */
static kiln_array new_matrices(kiln_dtype t, char order, int64_t batch, int64_t rows, int64_t cols)
{
    return order == 'N' ? new_dense(t, KILN_SHAPE(batch, rows, cols))
                        : kiln_transposed(new_dense(t, KILN_SHAPE(batch, cols, rows)));
}

static const struct {
    const char *name, *orders; /* of A, B and C */
    int64_t batch, rows, depth, cols;
    kiln_dtype a, b;
    const char *kernel; /* has this */
} shapes[] = {
    {"a batch of 3 x 3", "NNN", 20001, 3, 3, 3, KILN_F32, KILN_F32, "x3x3x3_3x3x1_s1"},
    {"a batch of 4 x 4", "NNN", 20001, 4, 4, 4, KILN_F32, KILN_F32, "x4x4x4_4x4x4_s1"},
    {"a batch of 10 x 10", "NTN", 701, 10, 10, 10, KILN_F64, KILN_F64, "x12x10x10_4x2x2_"},
    {"a batch of odd halves", "TNT", 999, 7, 33, 18, KILN_F16, KILN_F16, "f16w1"},
    {"a few of 100 x 100", "NNN", 12, 100, 24, 100, KILN_F32, KILN_F32, "matmul_"},
    {"one of 128 x 128", "NNN", 1, 128, 128, 128, KILN_F32, KILN_F32, "x128_4x4x4_s1"},
    {"one that is tiny", "NNN", 1, 2, 1, 5, KILN_F32, KILN_F32, "matmul_"},
    {"eight columns", "NNN", 1, 3300, 700, 8, KILN_F32, KILN_F32, "_s3"},
    {"sixteen columns of a transpose", "TNN", 1, 1030, 515, 16, KILN_F64, KILN_F64, "f64w2"},
    {"five rows of f32, and bf16 weights", "NTN", 1, 5, 1032, 1700, KILN_F32, KILN_BF16, "f32d4_bf16d8"},
    {"two long thin ones", "TNN", 1, 6, 90001, 3, KILN_F32, KILN_F32, "_split"},
    {"a long sum of many", "NTN", 2, 40, 2800, 36, KILN_BF16, KILN_BF16, "_split"},
    {"eight rows of halves", "NTN", 1, 8, 1040, 600, KILN_BF16, KILN_BF16, "_8x16x16_"},
    {"three columns of halves", "TNT", 1, 1000, 530, 3, KILN_F16, KILN_F16, "x16_"},
    {"a batch of wide halves", "TTN", 400, 40, 12, 56, KILN_F16, KILN_F16, "_24x32x16_"},
    {"points", "NNN", 1, 100001, 3, 3, KILN_F32, KILN_F32, "x3x3_4x3x1"},
    {"one column", "NNN", 1, 300, 200, 1, KILN_F32, KILN_F32, "gemv_"},
    {"one row", "NNN", 1, 1, 200, 300, KILN_F32, KILN_F32, "gemv_"},
};

START_TEST(each_kind_of_product_is_right)
{
    const char *order = shapes[_i].orders;
    const int64_t batch = shapes[_i].batch, rows = shapes[_i].rows, depth = shapes[_i].depth, cols = shapes[_i].cols;
    new_arena();
    const kiln_array c = new_matrices(shapes[_i].a, order[2], batch, rows, cols),
                     a = new_matrices(shapes[_i].a, order[0], batch, rows, depth),
                     b = new_matrices(shapes[_i].b, order[1], batch, depth, cols);
    EXPECT(!suits_cublas(c, a, b, &ctx->device, &(kiln__gemm){0}), "%s would go to cuBLAS", shapes[_i].name);
    check_matmul(c, a, b, _i % 2 ? 0 : -3, shapes[_i].name);
    EXPECT(strstr(last_launch().kernel, shapes[_i].kernel), "%s: %s", shapes[_i].name, last_launch().kernel);
}
END_TEST

START_TEST(any_views_are_multiplied)
{
    seed_random((uint64_t)_i + 1);
    static const kiln_dtype types[][2] = {
        {KILN_F32, KILN_F32}, {KILN_F32, KILN_F32}, {KILN_F16, KILN_F32}, {KILN_F64, KILN_F64}, {KILN_BF16, KILN_BF16}};
    const kiln_dtype t = types[_i % 5][1];
    const int64_t outer = 1 + random_below(3), batch = 1 + random_below(_i % 2 ? 300 : 4), most = _i % 2 ? 20 : 150;
    const int64_t rows = 1 + random_below(most), depth = 1 + random_below(2 * most), cols = 1 + random_below(most);
    new_arena();
    const kiln_array a = new_scattered(types[_i % 5][0], KILN_SHAPE(outer, batch, rows, depth), false);
    const kiln_array b = new_scattered(t, KILN_SHAPE(_i % 3 ? batch : 1, depth, cols), false);
    check_matmul(new_scattered(t, KILN_SHAPE(outer, batch, rows, cols), true), a, b, 1, "scattered");
}
END_TEST

START_TEST(a_matrix_times_its_transpose_is_read_once)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 70001, 8, 0, 0);
    check_matmul(new_matrix(KILN_F32, 8, 8, 0, 0), kiln_transposed(a), a, 0, "A' A");
    ck_assert_ptr_nonnull(strstr(last_launch().kernel, "_gram_split"));
}
END_TEST

START_TEST(few_long_blocks_cannot_crowd_onto_an_sm)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_BF16, 8, 1024, 0, 0), b = new_matrix(KILN_BF16, 1024, 4096, 0, 0);
    check_matmul(new_matrix(KILN_F32, 8, 4096, 0, 0), a, b, 0, "eight rows");
    const kiln_launch_info info = last_launch();
    ck_assert_int_eq(info.blocks_per_sm, (info.grid - 1) / ctx->device.sm_count + 1);
}
END_TEST

START_TEST(vectors_that_share_a_matrix_are_a_matrix_product)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 90, 70, 0, 0), x = new_matrix(KILN_F32, 16, 70, 0, 0),
                     y = new_matrix(KILN_F32, 16, 90, 0, 0);
    fill_integers(a), fill_integers(x);
    upload_arena();
    OK(kiln_gemv(s, y, 1, a, x, 0));
    ck_assert_ptr_nonnull(strstr(last_launch().kernel, "matmul_"));
    multiply_model(y, 1, x, kiln_transposed(a), 0, -INFINITY);
    expect_product(y, "16 vectors");
}
END_TEST

START_TEST(a_bias_and_an_activation_are_its_epilogue)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 9, 70, 0, 0), b = new_matrix(KILN_BF16, 70, 50, 0, 0);
    const kiln_array bias = new_vector(KILN_F32, 50, 0), c = new_matrix(KILN_F32, 9, 50, 0, 0);
    fill_integers(a), fill_integers(b), fill_integers(bias);
    upload_arena();
    const uint64_t launches = stats_of(ctx).launches;
    OK(kiln_fuse_begin(s));
    const kiln_array product = kiln_temp(s, KILN_F32, KILN_SHAPE(9, 50));
    kiln_matmul(s, product, 1, a, b, 0);
    KILN_MAP(s, c, "fmaxf(a + b, 0)", product, bias);
    OK(kiln_fuse_end(s));
    ck_assert_uint_eq(stats_of(ctx).launches - launches, 1);
    for (int64_t i = 0; i < count_of(c); i++) put(c, i, get_as(bias, c, i));
    multiply_model(c, 1, a, b, 1, 0);
    expect_product(c, "fused");
}
END_TEST

START_TEST(the_corners_are_those_of_gemv)
{
    new_arena();
    const kiln_array values = VALUES(KILN_F32, 1, 2, 3, 4), c = kiln_reshape(values, KILN_SHAPE(2, 2));
    const kiln_array spoilt = VALUES(KILN_F32, NAN, NAN, NAN, NAN), nans = kiln_reshape(spoilt, KILN_SHAPE(2, 2));
    upload_arena();
    OK(kiln_matmul(s, c, 1, kiln_slice(nans, 1, 0, 0, 1), kiln_slice(nans, 0, 0, 0, 1), 2));
    EXPECT_VALUES(values, 2, 4, 6, 8);
    OK(kiln_matmul(s, c, 0, nans, nans, 0.5));
    EXPECT_VALUES(values, 1, 2, 3, 4);
    OK(kiln_matmul(s, kiln_slice(c, 0, 0, 0, 1), 1, kiln_slice(nans, 0, 0, 0, 1), nans, 0));
    OK(kiln_matmul(s, nans, 1, c, c, 0));
    EXPECT_VALUES(spoilt, 7, 10, 15, 22);
}
END_TEST

START_TEST(mistakes_are_refused)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 2, 3, 0, 0), c = new_matrix(KILN_F32, 2, 2, 0, 0),
                     doubles = new_matrix(KILN_F64, 3, 2, 0, 0);
    upload_arena();
    REFUSED(kiln_matmul(s, c, 1, c, kiln_slice(a, 1, 0, 2, 1), 0), "C overlaps A");
    REFUSED(kiln_matmul(s, c, 1, a, a, 0), "pass kiln_transposed(B)");
    REFUSED(kiln_matmul(s, c, 1, kiln_transposed(a), a, 0), "must be 3 x 3");
    REFUSED(kiln_matmul(s, c, 1, a, doubles, 0), "C is f32, A f32 and B f64");
    REFUSED(kiln_matmul(s, c, 1, a, kiln_at(a, 0, 0), 0), "use kiln_gemv");
    REFUSED(kiln_matmul(s, c, 1, kiln_broadcast(a, KILN_SHAPE(5, 2, 3)), kiln_transposed(a), 0), "A's batch");
    expect_untouched("refusals");
}
END_TEST

/* ---- Products that arithmetic bounds ---- */

static const char *const orders[] = {"NNN", "NTN", "TNN", "TTT", "NNT"};
enum { BATCH = 2, ROWS = 264, DEPTH = 136, COLS = 392 };

static number gemm_element(const kiln__gemm_matrix *m, int matrix, int row, int col)
{
    const kiln_array all =
        kiln_view(m->data, m->dtype, KILN_SHAPE(BATCH, COLS, COLS), (const int64_t[]){m->batch_stride, m->ld, 1});
    return get(all, ((int64_t)matrix * COLS + (m->transposed ? row : col)) * COLS + (m->transposed ? col : row));
}

/* What cuBLAS would be asked for gives C, by the definition of GEMM. */
START_TEST(cublas_gets_the_same_product)
{
    new_arena();
    const kiln_array a = new_matrices(KILN_F32, orders[_i][0], BATCH, ROWS, DEPTH),
                     b = new_matrices(KILN_F32, orders[_i][1], BATCH, DEPTH, COLS);
    const kiln_array c = new_matrices(KILN_F32, orders[_i][2], BATCH, ROWS, COLS);
    kiln__gemm gemm;
    fill_integers(a), fill_integers(b);
    multiply_model(c, 1, a, b, 0, -INFINITY);
    ck_assert(suits_cublas(c, a, b, &KILN_REFERENCE_DEVICE, &gemm));
    ck_assert(gemm.batch == BATCH && gemm.k == DEPTH && gemm.m * gemm.n == ROWS * COLS);
    for (int trial = 0; trial < 200; trial++) {
        const int matrix = (int)random_below(BATCH), row = (int)random_below(gemm.m), col = (int)random_below(gemm.n);
        number sum = 0;
        for (int k = 0; k < gemm.k; k++)
            sum += gemm_element(&gemm.a, matrix, row, k) * gemm_element(&gemm.b, matrix, k, col);
        ck_assert_ldouble_eq(gemm_element(&gemm.c, matrix, row, col), sum);
    }
}
END_TEST

/* Its first use is under capture. One element has more digits than TF32 would keep. */
START_TEST(cublas_runs_in_a_graph_and_keeps_all_of_f32)
{
    static const kiln_dtype types[] = {KILN_F32, KILN_F64, KILN_BF16, KILN_F16, KILN_F32};
    SKIP_UNLESS(on_gpu, "the simulator has no cuBLAS");
    const kiln_dtype t = types[_i];
    new_arena();
    const kiln_array a = new_matrices(t, orders[_i][0], BATCH, ROWS, DEPTH),
                     b = new_matrices(t, orders[_i][1], BATCH, DEPTH, COLS);
    const kiln_array c = new_matrices(t == KILN_F16 ? KILN_F32 : t, orders[_i][2], BATCH, ROWS, COLS);
    fill_integers(a), fill_integers(b), fill_integers(c);
    if (t == KILN_F32) put(a, 0, 1 + 0x1p-13L);
    upload_arena();
    kiln_graph *graph;
    OK(kiln_graph_begin(s));
    OK(kiln_matmul(s, c, 2, a, b, -1));
    const bool used_cublas = strcmp(last_launch().kernel, "cublas") == 0;
    OK(kiln_graph_end(s, &graph));
    OK(kiln_graph_launch(s, graph));
    kiln_graph_destroy(graph);
    multiply_model(c, 2, a, b, -1, -INFINITY);
    expect_product(c, orders[_i]);
    SKIP_UNLESS(kiln__has_cublas(ctx), "there is no cuBLAS");
    ck_assert(used_cublas);
}
END_TEST

START_TEST(without_cublas_kiln_has_a_kernel_for_them)
{
    kiln_context *other;
    kiln_launch_info info;
    const int64_t side = 1537;
    OK(kiln_open(&(kiln_options){.no_cublas = 1}, &other));
    kiln_stream *stream = kiln_default_stream(other);
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, side, 40, 0, 0), b = new_matrix(KILN_F32, 40, side, 0, 0),
                     c = new_matrix(KILN_F32, side, side, 0, 0);
    fill_integers(a), fill_integers(b);
    upload_arena();
    OK(kiln_matmul(stream, c, 1, a, b, 0));
    OK(kiln_get_last_launch(stream, &info));
    EXPECT(strstr(info.kernel, "_8x8x"), "%s", info.kernel);
    kiln_close(other);
    multiply_model(c, 1, a, b, 0, -INFINITY);
    expect_product(c, "without cuBLAS");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(cublas_runs_in_a_graph_and_keeps_all_of_f32, orders);
    ADD_ROWS(each_kind_of_product_is_right, shapes);
    ADD_TIMES(any_views_are_multiplied, on_gpu ? 30 : 10);
    ADD(a_matrix_times_its_transpose_is_read_once);
    ADD(few_long_blocks_cannot_crowd_onto_an_sm);
    ADD(vectors_that_share_a_matrix_are_a_matrix_product);
    ADD(a_bias_and_an_activation_are_its_epilogue);
    ADD(the_corners_are_those_of_gemv);
    ADD(mistakes_are_refused);
    ADD_ROWS(cublas_gets_the_same_product, orders);
    ADD(without_cublas_kiln_has_a_kernel_for_them);
}
