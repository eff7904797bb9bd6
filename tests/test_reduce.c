#include "arrays.h"
#include "program/operations.h"

static number unit_roundoff(kiln_dtype t)
{
    return t == KILN_F64 ? 0x1p-53 : t == KILN_F32 ? 0x1p-24 : t == KILN_F16 ? 0x1p-11 : t == KILN_BF16 ? 0x1p-8 : 0;
}

/* Of elements [first, first + n). `*scale` is what the error bound is relative to. */
static number reference(kiln_reduction op, kiln_array a, int64_t first, int64_t n, number *scale)
{
    number sum = 0, size = 0, squares = 0, product = 1, best = 0;
    int64_t place = 0, count = 0;
    for (int64_t i = 0; i < n; i++) {
        const number x = get(a, first + i);
        sum += x, size += fabsl(x), squares += x * x, product *= x, count += x != 0;
        const bool least = op == KILN_MIN || op == KILN_ARGMIN;
        if (i == 0 || (!isnan(best) && (isnan(x) || (least ? x < best : x > best)))) best = x, place = i;
    }
    if (op == KILN_VARIANCE) {
        *scale = 0;
        for (int64_t i = 0; i < n; i++) *scale += powl(get(a, first + i) - sum / n, 2) / n;
        return *scale;
    }
    const number results[] = {sum,   product,        sum / n, best,      best,      place,
                              place, sqrtl(squares), count,   count > 0, count == n};
    *scale = op == KILN_SUM     ? size
             : op == KILN_MEAN  ? size / n
             : op == KILN_PROD  ? n * fabsl(product)
             : op == KILN_NORM2 ? sqrtl(squares)
                                : 0;
    return results[op];
}

static void check_reduction(kiln_reduction op, kiln_array a, unsigned axes)
{
    int order[KILN_MAX_AXES] = {0}, kept = 0, placed;
    int64_t shape[KILN_MAX_AXES] = {0};
    for (int k = 0; k < a.ndim; k++)
        if (!(axes >> k & 1)) shape[kept] = a.shape[k], order[kept++] = k;
    placed = kept;
    for (int k = 0; k < a.ndim; k++)
        if (axes >> k & 1) order[placed++] = k;
    const kiln_array out = new_scattered(kiln__reduced_type(op, a.dtype), kept, shape, true),
                     rows = kiln_permute(a, a.ndim, order);
    upload_arena();
    OK(kiln_reduce(s, out, op, a, axes));
    download_arena();
    const int64_t n = count_of(a) / count_of(out);
    for (int64_t i = 0; i < count_of(out); i++) {
        number scale;
        const number wanted = reference(op, rows, i * n, n, &scale), u = unit_roundoff(out.dtype);
        const number tolerance =
            u ? 8 * fminl(u, 0x1p-24) * scale + u * fabsl(wanted) * (scale > 0) + 0x1p-24 * (u > 1e-4) : 0;
        expect_close(out, i, u ? wanted : rounded(wanted, out.dtype), tolerance, kiln__reductions[op].name);
    }
    expect_model(out, "reduce");
}

static void fill_for(kiln_reduction op, kiln_array a)
{
    const bool floats = kiln__dtypes[a.dtype].kind == KIND_FLOAT, is_signed = kiln__dtypes[a.dtype].is_signed;
    if (op == KILN_PROD)
        fill_uniform(a, floats ? 0.99 : is_signed ? -1 : 1, floats ? 1.01 : is_signed ? 0 : 2);
    else if (op >= KILN_MIN && op <= KILN_ARGMAX)
        fill_uniform(a, is_signed ? -60 : 0, 60);
    else
        fill_uniform(a, is_signed ? -3 : 0, 3);
}

static const kiln_dtype types[] = {KILN_F32, KILN_F64, KILN_F16, KILN_BF16, KILN_I8,
                                   KILN_U16, KILN_I32, KILN_U64, KILN_BOOL, KILN_BIT};

/* A GPU tries every type; the simulator f32 and two others. */
START_TEST(each_operation_along_rows_and_columns)
{
    const kiln_reduction op = (kiln_reduction)_i;
    for (int t = 0; t < KILN_COUNT_OF(types); t++) {
        if (!on_gpu && t && (t + _i) % 5 != 0) continue;
        new_arena();
        const kiln_array a = new_matrix(types[t], 37, 203, 208, 0);
        fill_for(op, a);
        check_reduction(op, a, KILN_AXIS(0));
        check_reduction(op, a, KILN_AXIS(1));
    }
}
END_TEST

static const struct {
    int64_t rows, cols, pitch;
    int offset;
    unsigned axes;
} shapes[] = {{1, 1, 0, 0, 3},     {1, 3, 0, 1, 3},       {1, 1025, 0, 3, 3},  {1, 300007, 0, 1, 3}, {5000, 8, 0, 0, 2},
              {5000, 3, 0, 0, 2},  {50000, 3, 0, 0, 1},   {20000, 8, 0, 0, 1}, {3, 40001, 0, 0, 2},  {2, 9001, 0, 2, 1},
              {301, 301, 0, 1, 1}, {301, 301, 305, 1, 3}, {7, 9, 0, 0, 0}};

START_TEST(long_short_and_unaligned_axes)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, shapes[_i].rows, shapes[_i].cols, shapes[_i].pitch, shapes[_i].offset);
    fill_for(KILN_SUM, a);
    check_reduction(KILN_SUM, a, shapes[_i].axes);
    if (count_of(a) > 100000) OK(kiln_set_launch_options(s, &(kiln_launch_options){.waves = 1, .block = 1024}));
    check_reduction(KILN_ARGMAX, a, shapes[_i].axes);
}
END_TEST

START_TEST(random_views_and_axes)
{
    static const kiln_reduction ops[] = {KILN_SUM, KILN_ARGMIN, KILN_MAX};
    seed_random((uint64_t)_i + 500);
    new_arena();
    int64_t shape[KILN_MAX_AXES];
    const int ndim = _i % (KILN_MAX_AXES + 1);
    for (int k = 0; k < ndim; k++) shape[k] = 1 + random_below(ndim <= 2 || k == ndim - 1 ? 70 : ndim <= 4 ? 8 : 2);
    const kiln_array a = new_scattered(_i % 2 ? KILN_I16 : KILN_F32, ndim, shape, false);
    fill_uniform(a, -9, 9);
    check_reduction(ops[random_below(3)], a, (unsigned)random_below(1 << ndim));
}
END_TEST

START_TEST(the_first_nan_or_tie_wins)
{
    static const int64_t places[] = {0, 50001, 100002};
    new_arena();
    const kiln_array a = new_vector(KILN_F32, 100003, 0), reversed = kiln_slice(a, 0, -1, KILN_END, -1);
    fill_uniform(a, 1, 1);
    check_reduction(KILN_ARGMAX, a, 1);
    check_reduction(KILN_ARGMAX, reversed, 1);
    put(a, 70001, 2);
    put(a, 70002, 2);
    put(a, 99999, 2);
    check_reduction(KILN_ARGMAX, a, 1);
    check_reduction(KILN_ARGMAX, reversed, 1);
    for (int k = KILN_COUNT_OF(places) - 1; k >= 0; k--) {
        put(a, places[k], NAN);
        for (kiln_reduction op = KILN_MIN; op <= KILN_ARGMAX; op++) check_reduction(op, a, 1);
    }
    const kiln_array lowest = VALUES(KILN_F32, -INFINITY, -INFINITY, -INFINITY);
    check_reduction(KILN_ARGMAX, kiln_slice(lowest, 0, 1, 3, 1), 1);
}
END_TEST

START_TEST(a_variance_loses_nothing_to_a_large_mean)
{
    new_arena();
    const kiln_array a = VALUES(KILN_F32, 1e6 + 1, 1e6 + 2, 1e6 + 3, INFINITY), out = new_vector(KILN_F32, 1, 0);
    check_reduction(KILN_VARIANCE, kiln_slice(a, 0, 0, 3, 1), 1);
    for (int n = 0; n < 3; n++) { /* of none, of one value, and of an infinity */
        OK(kiln_reduce(s, out, KILN_VARIANCE, kiln_slice(a, 0, n == 2 ? 3 : 0, n == 2 ? 4 : n, 1), KILN_ALL_AXES));
        EXPECT_VALUES(out, n == 1 ? 0 : NAN);
    }
    const kiln_array many = new_matrix(KILN_F32, 30001, 30, 0, 0);
    fill_uniform(many, 1e6, 1e6 + 2);
    for (unsigned axes = 1; axes < 4; axes++) check_reduction(KILN_VARIANCE, many, axes);
    put(many, 0, -1e6); /* nor to a first value that is far from the rest */
    check_reduction(KILN_VARIANCE, many, 3);
}
END_TEST

START_TEST(statements_feed_a_reduction_and_a_compression)
{
    kiln_expr *expr, *two;
    OK(kiln_expr_create(
        &(kiln_expr_desc){.code = "const float gap = a - 2.5f; if (gap > 0) v = gap * gap;", .outputs = "v"}, &expr));
    OK(kiln_expr_create(&(kiln_expr_desc){.code = "v = a; w = a;", .outputs = "v, w"}, &two));
    new_arena();
    const kiln_array a = VALUES(KILN_I32, 1, 3, 2, 4), sum = new_vector(KILN_F32, 1, 0),
                     kept = new_vector(KILN_I32, 2, 0);
    const kiln_array nonzero = new_vector(KILN_I64, 1, 0), count = new_vector(KILN_I64, 1, 0);
    upload_arena();
    OK(kiln_fuse_begin(s));
    kiln_apply_reduce(s, sum, KILN_SUM, KILN_ALL_AXES, expr, 1, &a);
    kiln_apply_reduce(s, nonzero, KILN_COUNT, KILN_ALL_AXES, expr, 1, &a);
    OK(kiln_fuse_end(s));
    OK(kiln_apply_compress(s, kept, count, expr, 1, &a));
    put(sum, 0, 2.5), put(nonzero, 0, 2), put(count, 0, 2);
    EXPECT_VALUES(kept, 3, 4);
    REFUSED(kiln_apply_reduce(s, sum, KILN_SUM, KILN_ALL_AXES, two, 1, &a),
            "names 2 outputs, but a reduction takes one value");
    kiln_expr_destroy(expr), kiln_expr_destroy(two);
}
END_TEST

START_TEST(reductions_of_nothing)
{
    new_arena();
    const kiln_array none = kiln_row_major(NULL, KILN_F32, 2, 0, 0), out = new_vector(KILN_F32, 2, 0),
                     flags = new_vector(KILN_BOOL, 2, 0);
    upload_arena();
    OK(kiln_reduce(s, out, KILN_SUM, none, KILN_AXIS(-1)));
    EXPECT_VALUES(out, 0, 0);
    OK(kiln_reduce(s, out, KILN_PROD, none, KILN_AXIS(1)));
    EXPECT_VALUES(out, 1, 1);
    OK(kiln_reduce(s, out, KILN_MEAN, none, KILN_AXIS(1)));
    EXPECT_VALUES(out, NAN, NAN);
    OK(kiln_reduce(s, flags, KILN_ANY, none, KILN_AXIS(1)));
    EXPECT_VALUES(flags, 0, 0);
    OK(kiln_reduce(s, flags, KILN_ALL, none, KILN_AXIS(1)));
    EXPECT_VALUES(flags, 1, 1);
    for (kiln_reduction op = KILN_MIN; op <= KILN_ARGMAX; op++)
        REFUSED(kiln_reduce(s, out, op, none, KILN_AXIS(1)), "nothing");
    OK(kiln_reduce(s, kiln_vector(NULL, KILN_F32, 0), KILN_MAX, none, KILN_AXIS(0)));
}
END_TEST

START_TEST(sums_and_norms_keep_their_range)
{
    new_arena();
    const kiln_array half = new_vector(KILN_F16, 1, 0), single = new_vector(KILN_F32, 1, 0),
                     twice = new_vector(KILN_F64, 1, 0);
    const kiln_array large = VALUES(KILN_F16, 40000, 40000, 40000), ones = new_vector(KILN_F16, 4096, 0),
                     infinite = VALUES(KILN_F32, 1, INFINITY, 1);
    const kiln_array norms[] = {VALUES(KILN_F32, 0x3p120, 0x4p120, 1), VALUES(KILN_F32, 0x3p-149, 0x4p-149),
                                VALUES(KILN_F64, 0x3p1020, 0x4p1020), VALUES(KILN_F64, 0x3p-1074, 0x4p-1074),
                                VALUES(KILN_F32, 0x3p-62, 0x4p-62)};
    const number lengths[] = {0x5p120, 0x5p-149, 0x5p1020, 0x5p-1074, 0x5p-62};
    fill_uniform(ones, 1, 1);
    upload_arena();
    OK(kiln_reduce(s, half, KILN_MEAN, large, KILN_ALL_AXES));
    EXPECT_VALUES(half, 40000);
    OK(kiln_reduce(s, half, KILN_SUM, ones, KILN_ALL_AXES));
    EXPECT_VALUES(half, 4096);
    OK(kiln_reduce(s, single, KILN_SUM, infinite, KILN_ALL_AXES));
    EXPECT_VALUES(single, INFINITY);
    for (int k = 0; k < KILN_COUNT_OF(norms); k++) {
        const kiln_array out = norms[k].dtype == KILN_F32 ? single : twice;
        OK(kiln_reduce(s, out, KILN_NORM2, norms[k], KILN_ALL_AXES));
        EXPECT_VALUES(out, lengths[k]);
    }
}
END_TEST

/* A sequential sum of equal values is the worst case for rounding. */
START_TEST(a_long_sum_does_not_drift_and_repeats_its_bits)
{
    const int64_t n = runs_at_full_speed() ? INT64_C(1) << 33 : 1 << 21;
    new_arena();
    const kiln_array tenth = kiln_broadcast(VALUES(KILN_F32, 0.1F), 1, &n), out = new_vector(KILN_F32, 1, 0),
                     a = new_vector(KILN_F32, 200000, 0);
    fill_uniform(a, -1, 1);
    upload_arena();
    double sum = 0, again = 0;
    OK(kiln_reduce(s, out, KILN_SUM, tenth, KILN_ALL_AXES));
    OK(kiln_read(s, &sum, out));
    ck_assert_double_eq_tol(sum, 0.1F * (double)n, 16 * 0x1p-24 * 0.1 * (double)n);
    for (int i = 0; i < (runs_at_full_speed() ? 300 : 3); i++) {
        OK(kiln_reduce(s, out, KILN_SUM, a, KILN_ALL_AXES));
        OK(kiln_read(s, &again, out));
        ck_assert(i == 0 || sum == again);
        sum = again;
    }
}
END_TEST

START_TEST(expressions_fuse_into_reductions)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 3, 5000, 0, 0), b = new_vector(KILN_F32, 5000, 1);
    const kiln_array floats = new_matrix(KILN_F64, 3, 1, 0, 0), ints = new_vector(KILN_I64, 3, 0);
    fill_uniform(a, -1, 1);
    fill_uniform(b, -1, 1);
    upload_arena();
    number dot[3] = {0}, count[3] = {0}, gap[3] = {0}, place[3] = {0}, mixed[3] = {0};
    for (int i = 0; i < 15000; i++) {
        const float x = (float)get(a, i), y = (float)get(b, i % 5000);
        dot[i / 5000] += x * y;
        count[i / 5000] += x > y;
        mixed[i / 5000] = (int64_t)mixed[i / 5000] ^ (x > 0 ? i : 0);
        if (fabsf(x - y) > gap[i / 5000]) gap[i / 5000] = fabsf(x - y), place[i / 5000] = i % 5000;
    }
    OK(KILN_MAP_REDUCE(s, floats, KILN_SUM, KILN_AXIS(1), "a * b", a, b));
    download_arena();
    for (int r = 0; r < 3; r++) expect_close(floats, r, dot[r], 1e-10, "dot");
    OK(KILN_MAP_REDUCE(s, ints, KILN_COUNT, KILN_AXIS(1), "a > b", a, b));
    expect_values(ints, 3, count, "count");
    OK(KILN_MAP_REDUCE(s, floats, KILN_MAX, KILN_AXIS(1), "fabsf(a - b)", a, b));
    expect_values(floats, 3, gap, "gap");
    OK(KILN_MAP_REDUCE(s, ints, KILN_ARGMAX, KILN_AXIS(1), "fabsf(a - b)", a, b));
    expect_values(ints, 3, place, "place");

    kiln_expr *expr = NULL;
    OK(kiln_expr_create(
        &(kiln_expr_desc){.code = "x > 0 ? i : 0", .inputs = "x", .index = "i", .combine = "a ^ b", .identity = "0"},
        &expr));
    OK(kiln_apply_reduce(s, ints, KILN_COMBINE, KILN_AXIS(1), expr, 1, &a));
    expect_values(ints, 3, mixed, "combine");
    kiln_expr_destroy(expr);
    FAILS(KILN_MAP_REDUCE(s, ints, KILN_SUM, KILN_AXIS(1), "a * b", a, b), KILN_ERR_COMPILE, "out must hold floats");
}
END_TEST

START_TEST(results_broadcast_and_read_back)
{
    new_arena();
    const kiln_array a = kiln_reshape(VALUES(KILN_F32, 1, 3, 10, 20), KILN_SHAPE(2, 2)),
                     means = new_matrix(KILN_F32, 2, 1, 0, 0);
    const kiln_array small = VALUES(KILN_I8, -5), large = VALUES(KILN_U64, UINT64_MAX),
                     half = VALUES(KILN_F16, -0x1p-24), bits = VALUES(KILN_BIT, 0, 1);
    upload_arena();
    OK(kiln_reduce(s, means, KILN_MEAN, a, KILN_AXIS(-1)));
    EXPECT_VALUES(means, 2, 15);
    OK(kiln_sub(s, a, a, means));
    EXPECT_VALUES(a, -1, 1, -5, 5);
    double value = 0;
    int64_t whole = 0;
    OK(kiln_read(s, &value, half));
    OK(kiln_read_int(s, &whole, small));
    ck_assert(value == -0x1p-24 && whole == -5);
    OK(kiln_read(s, &value, large));
    OK(kiln_read_int(s, &whole, kiln_at(bits, 0, 1)));
    ck_assert(value == 0x1p64 && whole == 1);
    REFUSED(kiln_read_int(s, &whole, large), "too large");
    REFUSED(kiln_read_int(s, &whole, half), "use kiln_read");
    REFUSED(kiln_read(s, &value, a), "one element");
}
END_TEST

START_TEST(mistakes_are_named_and_write_nothing)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 3, 300, 0, 0), three = new_vector(KILN_F32, 3, 0),
                     bytes = new_vector(KILN_U8, 3, 0);
    upload_arena();
    REFUSED(kiln_reduce(s, three, KILN_SUM, a, KILN_AXIS(0)), "gives 300");
    REFUSED(kiln_reduce(s, three, KILN_SUM, a, KILN_AXIS(2)), "has axis 2");
    REFUSED(kiln_reduce(s, three, KILN_SUM, a, KILN_AXIS(-3)), "has axis -3");
    REFUSED(kiln_reduce(s, bytes, KILN_SUM, a, KILN_AXIS(1)), "the result is f32");
    REFUSED(kiln_reduce(s, bytes, KILN_ARGMAX, a, KILN_AXIS(1)), "may reach 299");
    REFUSED(kiln_reduce(s, kiln_at(a, 1, 0), KILN_SUM, a, KILN_AXIS(1)), "out overlaps a");
    REFUSED(kiln_reduce(s, three, KILN_COMBINE, a, KILN_AXIS(1)), "prepared expression");
    REFUSED(kiln_reduce(s, three, (kiln_reduction)50, a, KILN_AXIS(1)), "`op` is 50");
    REFUSED(kiln_reduce(s, three, KILN_SUM, kiln_scalar(1), KILN_ALL_AXES), "no shape");
    REFUSED(KILN_MAP_REDUCE(s, three, KILN_SUM, KILN_AXIS(1), "a * b", a, three),
            "in[1] is 3, which does not broadcast");
    expect_untouched("refusals");
}
END_TEST

START_TEST(positions_and_spans_past_two_billion)
{
    SKIP_UNLESS(runs_at_full_speed(), "it needs a GPU at full speed");
    const int64_t n = (INT64_C(1) << 31) + 8, stride = (INT64_C(1) << 30) + 8;
    const kiln_array a = new_huge(KILN_U8, n + 16, kiln_int(0));
    OK(kiln_fill(s, kiln_at(a, 0, n - 1), kiln_int(1)));
    ck_assert_int_eq(reduced(KILN_ARGMAX, kiln_slice(a, 0, 0, n, 1)), 2147483655);
    OK(kiln_free(s, a.data));
    const kiln_array b = new_huge(KILN_U8, 2 * stride + 1, kiln_int(9)),
                     three = kiln_view(b.data, KILN_U8, KILN_SHAPE(3), &stride);
    for (int i = 0; i < 3; i++) OK(kiln_fill(s, kiln_at(three, 0, i), kiln_int(i + 1)));
    ck_assert_int_eq(reduced(KILN_SUM, three), 6);
    OK(kiln_free(s, b.data));
}
END_TEST

START_TEST(an_axis_passed_as_a_number_is_pointed_out)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 3, 5, 0, 0), of_rows = new_vector(KILN_F32, 3, 0);
    REFUSED(kiln_reduce(s, of_rows, KILN_SUM, a, 1),
            "gives 5. `axes` is a set and not a position: for axis k, pass KILN_AXIS(k)");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(an_axis_passed_as_a_number_is_pointed_out);
    add_share(tests, each_operation_along_rows_and_columns, KILN_SUM, KILN_ALL + 1);
    add_share(tests, each_operation_along_rows_and_columns, KILN_VARIANCE, KILN_VARIANCE + 1);
    ADD(a_variance_loses_nothing_to_a_large_mean);
    ADD(statements_feed_a_reduction_and_a_compression);
    ADD_ROWS(long_short_and_unaligned_axes, shapes);
    ADD_TIMES(random_views_and_axes, on_gpu ? 72 : 27);
    ADD(the_first_nan_or_tie_wins);
    ADD(reductions_of_nothing);
    ADD(sums_and_norms_keep_their_range);
    ADD(a_long_sum_does_not_drift_and_repeats_its_bits);
    ADD(expressions_fuse_into_reductions);
    ADD(results_broadcast_and_read_back);
    ADD(mistakes_are_named_and_write_nothing);
    ADD(positions_and_spans_past_two_billion);
}
