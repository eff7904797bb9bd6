#include "arrays.h"
#include "fuse/submit.h"
#include "ops/precompile.h"

/* The bound is that of docs/gemv.md for random signs. */
static void check_product(kiln_array y, double alpha, kiln_array a, kiln_array x, double beta, const char *what)
{
    fill_uniform(a, -1, 1);
    fill_uniform(x, -1, 1);
    if (beta == 0)
        fill_special(y);
    else
        fill_uniform(y, -1, 1);
    upload_arena();
    OK(kiln_gemv(s, y, alpha, a, x, beta));
    download_arena();

    const int64_t cols = a.shape[a.ndim - 1], rows = a.shape[a.ndim - 2];
    kiln_array whole = y;
    whole.shape[whole.ndim - 1] = cols;
    x = kiln_broadcast(x, whole.ndim, whole.shape);
    whole.shape[whole.ndim - 1] = rows;
    whole.shape[whole.ndim++] = cols;
    a = kiln_broadcast(a, whole.ndim, whole.shape);
    const number u = y.dtype == KILN_F64 ? 0x1p-53 : 0x1p-24, out_u = y.dtype == KILN_F16    ? 0x1p-11
                                                                      : y.dtype == KILN_BF16 ? 0x1p-8
                                                                                             : 0;
    for (int64_t i = 0; i < count_of(y); i++) {
        number sum = beta == 0 ? 0 : beta * get(y, i), size = fabsl(sum);
        for (int64_t k = 0; k < cols; k++) {
            const number term = alpha * get(a, i * cols + k) * get(x, i / rows * cols + k);
            sum += term;
            size += fabsl(term);
        }
        expect_close(y, i, sum, fminl(cols + 3, 8) * u * size + out_u * (fabsl(sum) + 0x1p-14), what);
    }
    expect_model(y, what);
}

static kiln_array new_operand(kiln_dtype t, int64_t rows, int64_t cols, bool col_major, int padding, int offset)
{
    return col_major ? kiln_transposed(new_matrix(t, cols, rows, rows + padding, offset))
                     : new_matrix(t, rows, cols, cols + padding, offset);
}

static void check_shape(kiln_dtype t, int64_t rows, int64_t cols, bool col_major)
{
    new_arena();
    check_product(new_vector(t, rows, 0), 1, new_operand(t, rows, cols, col_major, 0, 0), new_vector(t, cols, 0), 0,
                  "shape");
}

START_TEST(every_size_up_to_130)
{
    for (int n = 1; n <= 130; n++) {
        check_shape(KILN_F32, n, n, _i);
        check_shape(KILN_F32, n, 131 - n, _i);
    }
}
END_TEST

static const struct {
    int64_t rows, cols;
} large[] = {{512, 1028}, {515, 513}, {4, 60000}, {60000, 4}, {3, 50001},
             {50001, 3},  {1, 70000}, {70000, 1}, {32, 9000}};

START_TEST(large_and_skinny_shapes_both_ways)
{
    check_shape(KILN_F32, large[_i].rows, large[_i].cols, true);
    check_shape(KILN_F32, large[_i].rows, large[_i].cols, false);
}
END_TEST

static const kiln_dtype types[][3] = {{KILN_F32, KILN_F32, KILN_F32},
                                      {KILN_F64, KILN_F64, KILN_F64},
                                      {KILN_F16, KILN_F16, KILN_F16},
                                      {KILN_BF16, KILN_F32, KILN_F32},
                                      {KILN_F32, KILN_BF16, KILN_F16}};

START_TEST(random_shapes_strides_and_types)
{
    seed_random((uint64_t)_i + 70);
    const kiln_dtype *t = types[_i % KILN_COUNT_OF(types)];
    const int64_t most = on_gpu ? 1500 : 300, unit = _i % 2 ? 8 : 1, rows = unit * (1 + random_below(most / unit)),
                  cols = unit * (1 + random_below(most / unit));
    new_arena();
    const kiln_array a =
        new_operand(t[0], rows, cols, _i / 2 % 2, (int)(unit * random_below(3)), unit == 1 ? (int)random_below(4) : 0);
    check_product(new_scattered(t[2], 1, &rows, true), -1.5, a, new_scattered(t[1], 1, &cols, false), _i % 3 ? 0.5 : 0,
                  "random");
}
END_TEST

START_TEST(batches_on_several_axes_share_a_or_x)
{
    seed_random((uint64_t)_i + 90);
    new_arena();
    const kiln_array a = new_scattered(KILN_F32, KILN_SHAPE(_i % 2 ? 1 : 2, 3, 4, 12, 20), false),
                     x = new_scattered(KILN_F32, KILN_SHAPE(3, _i % 2 ? 4 : 1, 20), false);
    check_product(new_scattered(KILN_F32, KILN_SHAPE(2, 3, 4, 12), true), 2, a, x, 1, "batch");
}
END_TEST

/* Each matrix starts four elements after the last, so that the batch takes little memory. */
static void check_compiled_size(int64_t rows, int64_t cols, bool col_major)
{
    new_arena();
    const int64_t strides[] = {4, col_major ? 1 : cols, col_major ? rows : 1};
    const kiln_array all = new_vector(KILN_F32, rows * cols + 4096, 0),
                     a = kiln_view(all.data, KILN_F32, KILN_SHAPE(1025, rows, cols), strides);
    const kiln_array x = new_matrix(KILN_F32, 1025, cols, 0, 0), y = new_matrix(KILN_F32, 1025, rows, 0, 0);
    fill_uniform(all, -1, 1);
    fill_uniform(x, -1, 1);
    upload_arena();
    OK(kiln_gemv(s, y, 1, a, x, 0));
    const char *kernel = last_launch().kernel;
    EXPECT(strstr(kernel, "_for_") || (strstr(kernel, "_box_") && rows * cols > 768), "%s has no size compiled in",
           kernel);
    download_arena();
    static double values[128 * 128 + 4096], vector[128];
    for (int i = 0; i < count_of(all); i++) values[i] = (double)get(all, i);
    for (int64_t i = 0; i < count_of(y); i++) {
        double sum = 0, size = 0;
        for (int k = 0; k < cols && i % rows == 0; k++) vector[k] = (double)get(x, i / rows * cols + k);
        const double *row = values + i / rows * strides[0] + i % rows * strides[1];
        for (int k = 0; k < cols; k++)
            sum += row[k * strides[2]] * vector[k], size += fabs(row[k * strides[2]] * vector[k]);
        expect_close(y, i, sum, 8 * 0x1p-24 * size, "compiled size");
    }
    expect_model(y, "compiled size");
}

START_TEST(matrices_that_share_x_are_stacked)
{
    for (int gap = 0; gap < 4; gap++) {
        new_arena();
        const kiln_array a = kiln_slice(new_dense(KILN_F32, KILN_SHAPE(3, 5 + gap % 2, 135)), 1, 0, 5, 1);
        const kiln_array y = kiln_slice(new_dense(KILN_F32, KILN_SHAPE(3, 5 + gap / 2)), 1, 0, 5, 1);
        check_product(y, 2, a, new_dense(KILN_F32, KILN_SHAPE(135)), 1, "a stack");
        EXPECT(strstr(last_launch().kernel, gap ? "r2" : "r1"), "it ran as %s", last_launch().kernel);
    }
}
END_TEST

/* A GPU takes every square and 200 rectangles, whose kernels are compiled together first. */
START_TEST(sizes_compiled_in_for_large_batches)
{
    static const int sampled[][2] = {{1, 1}, {3, 3}, {4, 4}, {16, 16}, {5, 36}, {33, 7}, {64, 20}, {8, 128}};
    const int count = runs_at_full_speed() ? 328 : KILN_COUNT_OF(sampled);
    kiln_spec specs[328];
    for (int i = 0; i < count; i++) {
        const int64_t rows = count < 328 ? sampled[i][0] : i < 128 ? i + 1 : 1 + random_below(128);
        const int64_t cols = count < 328 ? sampled[i][1] : i < 128 ? i + 1 : 1 + random_below(128);
        const bool transposed = i % 3 == 1;
        specs[i] = (kiln_spec){"gemv",
                               .dtype = KILN_F32,
                               .transposed = transposed,
                               .rows = transposed ? cols : rows,
                               .cols = transposed ? rows : cols,
                               .batch = 1025};
    }
    OK(kiln_precompile(ctx, count, specs));
    for (const kiln_spec *spec = specs; spec < specs + count; spec++)
        check_compiled_size(spec->transposed ? spec->cols : spec->rows, spec->transposed ? spec->rows : spec->cols,
                            !spec->transposed);
}
END_TEST

START_TEST(a_batch_of_65537)
{
    new_arena();
    check_product(new_matrix(KILN_F32, 65537, 2, 0, 0), 1, new_dense(KILN_F32, KILN_SHAPE(65537, 2, 3)),
                  new_matrix(KILN_F32, 65537, 3, 0, 0), 0, "65537");
}
END_TEST

START_TEST(overrides_keep_results_right)
{
    static const kiln_launch_options options[] = {
        {.width = 1}, {.width = 2, .block = 96}, {.block = 32, .waves = 1}, {.block = 1024, .waves = 1}};
    OK(kiln_set_launch_options(s, &options[_i]));
    check_shape(KILN_F32, 20000, 12, _i % 2);
    check_shape(KILN_F32, 12, 20000, _i % 2);
    ck_assert(!options[_i].waves || last_launch().waves <= options[_i].waves);
}
END_TEST

START_TEST(changing_sizes_meet_few_kernels)
{
    kiln_context *fresh = NULL;
    OK(kiln_open(NULL, &fresh));
    kiln_stream *dry = kiln_default_stream(fresh);
    OK(kiln_set_launch_options(dry, &(kiln_launch_options){.dry_run = 1}));
    for (int n = 1; n <= 500; n++)
        OK(kiln_sgemv(dry, 'N', n, n, 1, (const float *)0x1000000, n, (const float *)256, 1, 0, (float *)0x10000, 1));
    ck_assert_uint_le(stats_of(fresh).kernels, 6);
    kiln_close(fresh);
}
END_TEST

START_TEST(the_corners_of_blas)
{
    new_arena();
    const kiln_array a = VALUES(KILN_F32, 1, 3, 2, 4), ones = VALUES(KILN_F32, 1, 1),
                     y = VALUES(KILN_F32, NAN, INFINITY);
    const kiln_array nans = VALUES(KILN_F32, NAN, NAN, NAN, NAN), x = VALUES(KILN_F32, 10, 1),
                     five = VALUES(KILN_F32, 1, 2, -0.0, 4, 5);
    const kiln_array doubles = VALUES(KILN_F64, 1, 3, 2, 4, 1, 1, 0, 0);
    double *d = doubles.data;
    upload_arena();
    OK(kiln_sgemv(s, 'N', 2, 2, 1, a.data, 2, ones.data, 1, 0, y.data, 1));
    EXPECT_VALUES(y, 3, 7);
    OK(kiln_sgemv(s, 'n', 2, 2, 0, nans.data, 2, nans.data, 1, 2, y.data, 1));
    EXPECT_VALUES(y, 6, 14);
    OK(kiln_sgemv(s, 'N', 2, 2, 1, a.data, 2, x.data, -1, 0, y.data, 1));
    EXPECT_VALUES(y, 21, 43);
    for (const char *trans = "tTcC"; *trans; trans++) {
        OK(kiln_sgemv(s, *trans, 2, 2, 1, a.data, 2, ones.data, 1, 0, y.data, -1));
        EXPECT_VALUES(y, 6, 4);
    }
    OK(kiln_sgemv(s, 'T', 2, 2, 0, NULL, 2, NULL, 1, 0, y.data, 1));
    EXPECT_VALUES(y, 0, 0);
    OK(kiln_dgemv(s, 'N', 2, 2, 1, d, 2, d + 4, 1, 0, d + 6, 1));
    EXPECT_VALUES(doubles, 1, 3, 2, 4, 1, 1, 3, 7);
    OK(kiln_sgemv(s, 'N', 5, 0, 1, NULL, 5, NULL, 1, 3, five.data, 1));
    expect_untouched("no columns");
    OK(kiln_gemv(s, five, 1, kiln_col_major(NULL, KILN_F32, 5, 0, 0), kiln_vector(NULL, KILN_F32, 0), 3));
    EXPECT_VALUES(five, 3, 6, -0.0, 12, 15);
}
END_TEST

START_TEST(mistakes_are_named_and_write_nothing)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 4, 2, 0, 0), x = new_vector(KILN_F32, 2, 0),
                     y = new_vector(KILN_F32, 4, 0), d = new_vector(KILN_F64, 2, 0);
    upload_arena();
    REFUSED(kiln_gemv(s, x, 1, a, y, 0),
            "A is 4 x 2, so x needs 2 elements, but it has 4. For A' x, pass kiln_transposed(A)");
    REFUSED(kiln_gemv(s, y, 1, a, d, 0), "all must be f64");
    REFUSED(kiln_gemv(s, y, 1, x, x, 0), "A has 1 axes");
    REFUSED(kiln_gemv(s, y, 1, kiln_broadcast(a, KILN_SHAPE(3, 4, 2)), x, 0), "A's batch is 3");
    REFUSED(kiln_sgemv(s, 'N', 2, 2, 1, a.data, 2, x.data, 1, 0, x.data, 1), "y overlaps x");
    REFUSED(kiln_sgemv(s, 'N', 4, 2, 1, a.data, 3, x.data, 1, 0, y.data, 1), "`lda` is 3");
    REFUSED(kiln_sgemv(s, 'N', 4, 2, 1, a.data, 4, x.data, 0, 0, y.data, 1), "`incx` is 0");
    REFUSED(kiln_sgemv(s, 'N', 4, 2, 1, a.data, 4, x.data, 1, 0, y.data, 0), "`incy` is 0");
    REFUSED(kiln_sgemv(s, 'X', 4, 2, 1, a.data, 4, x.data, 1, 0, y.data, 1), "`trans` is 'X'");
    REFUSED(kiln_sgemv(s, 'N', 4, -2, 1, a.data, 4, x.data, 1, 0, y.data, 1), "`n` is -2");
    expect_untouched("refusals");
}
END_TEST

START_TEST(split_sums_repeat_their_bits)
{
    new_arena();
    const kiln_array a = new_operand(KILN_F32, 8, 30000, _i, 0, 0), x = new_vector(KILN_F32, 30000, 0),
                     y = new_vector(KILN_F32, 8, 0);
    check_product(y, 1, a, x, 0, "split");
    for (int i = 0; i < (runs_at_full_speed() ? 300 : 2); i++) {
        OK(kiln_gemv(s, y, 1, a, x, 0));
        expect_model(y, "again");
    }
}
END_TEST

START_TEST(keeping_part_in_the_l2_changes_no_bit)
{
    new_arena();
    const kiln_array a = new_operand(KILN_F32, 256, 512, _i, 0, 0), x = new_vector(KILN_F32, 512, 0),
                     y = new_vector(KILN_F32, 256, 0);
    check_product(y, 1, a, x, 0, "plain");
    kiln__program program;
    const kiln__call call = {OP_GEMV, NULL, 1, &y, KILN_ARRAYS(a, x), .alpha = 1};
    OK(kiln__build_program(&program, &call));
    kiln__plan plan;
    const kiln__planner planner = kiln__planner_of(s);
    kiln__plan_program(&plan, &program, &planner);
    plan.variant.gemv.retains = true;
    plan.args.gemv.scalars.retained = 0.3F;
    const kiln__key key = kiln__plan_key(&plan);
    OK(kiln_fill(s, y, kiln_scalar(NAN)));
    OK(KILN_ON_STREAM(s, kiln__use_kernel(s, &key)));
    OK(KILN_ON_STREAM(s, plan.family->launch(s, &plan)));
    expect_model(y, "retaining");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TIMES(every_size_up_to_130, 2);
    ADD_ROWS(large_and_skinny_shapes_both_ways, large);
    ADD_TIMES(random_shapes_strides_and_types, on_gpu ? 40 : 20);
    ADD_TIMES(batches_on_several_axes_share_a_or_x, 6);
    ADD(sizes_compiled_in_for_large_batches);
    ADD(matrices_that_share_x_are_stacked);
    ADD(a_batch_of_65537);
    ADD_TIMES(overrides_keep_results_right, 4);
    ADD(changing_sizes_meet_few_kernels);
    ADD(the_corners_of_blas);
    ADD(mistakes_are_named_and_write_nothing);
    ADD_TIMES(split_sums_repeat_their_bits, 2);
    ADD_TIMES(keeping_part_in_the_l2_changes_no_bit, 2);
}
