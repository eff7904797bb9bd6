/* Scans and recurrences. Small integers add up exactly in any order, so most results are compared bit for bit. */
#include "arrays.h"

/* As the reduction of a recurrence. */
#define RECURRENCE KILN_COMBINE

static number next_value(kiln_reduction op, number last, number a, number b)
{
    if (op == RECURRENCE) return a * last + b;
    if (op == KILN_SUM || op == KILN_PROD) return op == KILN_SUM ? last + a : last * a;
    return isnan(a) || (op == KILN_MIN ? a < last : a > last) ? a : last;
}

static void scan_model(kiln_array out, kiln_reduction op, kiln_array a, kiln_array b, int axis)
{
    int64_t apart = 1;
    for (int k = axis + 1; k < out.ndim; k++) apart *= out.shape[k];
    const int64_t length = out.shape[axis];
    for (int64_t line = 0; length && line < count_of(out) / length; line++) {
        number last = 0;
        for (int64_t k = 0, i = line / apart * apart * length + line % apart; k < length; k++, i += apart) {
            const number x = get_as(a, out, i);
            last = k || op == RECURRENCE ? next_value(op, last, x, get_as(b, out, i)) : x;
            put(out, i, last);
        }
    }
}

/* A factor is nearly always 1 or -1, so that what it carries reaches far. */
static void fill_factors(kiln_array a)
{
    for (int64_t i = 0; i < count_of(a); i++) put(a, i, random_below(3) ? 1 : random_below(9000) ? -1 : 0);
}

static void check_scan(kiln_array out, kiln_reduction op, kiln_array a, kiln_array b, int axis, const char *what)
{
    for (int64_t i = 0; i < count_of(b); i++) put(b, i, random_below(7) - (b.dtype == KILN_U8 ? 0 : 3));
    if (op == KILN_PROD || op == RECURRENCE) fill_factors(a);
    if (op == KILN_MIN || op == KILN_MAX) fill_uniform(a, 1, 30000);
    if (op == KILN_SUM) a = b;
    upload_arena();
    OK(op == RECURRENCE ? kiln_recurrence(s, out, a, b, axis) : kiln_scan(s, out, op, a, axis - out.ndim));
    scan_model(out, op, a, b, axis);
    download_arena();
    for (int64_t i = 0; i < count_of(out); i++) expect_close(out, i, get(out, i), 0, what);
    expect_untouched(what);
}

/* A tile has 8,192 f32, and a group 512 tiles; down columns, a tile has 256 rows and a group 64 tiles. */
static const struct {
    const char *name;
    kiln_reduction op;
    kiln_dtype in, out;
    int axis;
    int64_t shape[3];
} dense[] = {
    {"one element", KILN_SUM, KILN_F32, KILN_F32, 2, {1, 1, 1}},
    {"below a tile", KILN_SUM, KILN_F32, KILN_F32, 2, {1, 1, 8191}},
    {"above a tile", KILN_SUM, KILN_F32, KILN_F32, 2, {1, 1, 8193}},
    {"above a group", KILN_SUM, KILN_F32, KILN_F32, 2, {1, 1, (1 << 22) + 20000}},
    {"lines of one", KILN_SUM, KILN_F32, KILN_F32, 1, {30, 1, 40}},
    {"short odd rows", KILN_SUM, KILN_F32, KILN_F32, 2, {1, 5000, 3}},
    {"rows that share a tile", KILN_SUM, KILN_F32, KILN_F32, 2, {1, 41, 1001}},
    {"rows that share tiles", KILN_SUM, KILN_F32, KILN_F32, 2, {1, 5, 20001}},
    {"short columns", KILN_SUM, KILN_F32, KILN_F32, 1, {1, 7, 1000}},
    {"columns above a group", KILN_SUM, KILN_F32, KILN_F32, 1, {1, 17000, 40}},
    {"three columns", KILN_MAX, KILN_F32, KILN_F32, 1, {2, 5000, 3}},
    {"bytes into i64", KILN_SUM, KILN_U8, KILN_I64, 2, {1, 1, 50000}},
    {"i32", KILN_SUM, KILN_I32, KILN_I32, 2, {1, 3, 20000}},
    {"halves, summed in f32", KILN_SUM, KILN_BF16, KILN_BF16, 2, {1, 2, 30000}},
    {"a product in f64", KILN_PROD, KILN_F64, KILN_F64, 1, {2, 700, 18}},
    {"a least i16", KILN_MIN, KILN_I16, KILN_I16, 2, {1, 1, 40000}},
    {"a long recurrence", RECURRENCE, KILN_F32, KILN_F32, 2, {1, 2, 70001}},
    {"a recurrence down columns", RECURRENCE, KILN_F32, KILN_F32, 1, {1, 9000, 12}},
    {"a recurrence of integers", RECURRENCE, KILN_I32, KILN_I64, 2, {1, 9, 500}},
    {"no lines", KILN_SUM, KILN_F32, KILN_F32, 2, {1, 0, 5}},
    {"empty lines", KILN_MAX, KILN_F32, KILN_F32, 2, {1, 5, 0}},
};

START_TEST(lines_of_any_length_are_scanned)
{
    new_arena();
    const kiln_array b = new_dense(dense[_i].in, 3, dense[_i].shape),
                     out = new_dense(dense[_i].out, 3, dense[_i].shape);
    const kiln_array a = dense[_i].op == KILN_SUM ? b : new_dense(dense[_i].in, 3, dense[_i].shape);
    check_scan(out, dense[_i].op, a, b, dense[_i].axis, dense[_i].name);
}
END_TEST

START_TEST(any_view_is_scanned)
{
    seed_random((uint64_t)_i + 1);
    const int64_t shape[] = {1 + random_below(4), 1 + random_below(_i % 2 ? 9 : 900),
                             1 + random_below(_i % 2 ? 900 : 9)};
    new_arena();
    const kiln_array a = new_scattered(KILN_F32, 3, shape, false), b = new_scattered(KILN_F32, 3, shape, false);
    check_scan(new_scattered(KILN_F32, 3, shape, true), _i % 4 ? KILN_SUM : RECURRENCE, a, b, _i % 3, "scattered");
}
END_TEST

START_TEST(a_scan_works_in_place_backwards_and_on_a_range)
{
    new_arena();
    const kiln_array a = VALUES(KILN_I32, 1, 2, 3, 4), backwards = kiln_slice(a, 0, -1, KILN_END, -1),
                     out = new_vector(KILN_I32, 4, 0);
    upload_arena();
    OK(kiln_scan(s, backwards, KILN_SUM, backwards, 0));
    EXPECT_VALUES(a, 10, 9, 7, 4);
    OK(kiln_recurrence(s, out, kiln_int(10), kiln_arange(KILN_I32, 4), 0));
    EXPECT_VALUES(out, 0, 1, 12, 123);
}
END_TEST

START_TEST(a_nan_stays_and_a_zero_outlasts_an_overflow)
{
    new_arena();
    const kiln_array a = VALUES(KILN_F32, 1, 3, 2, NAN, 9, 4), out = new_vector(KILN_F32, 6, 0);
    const kiln_array terms = new_vector(KILN_F32, 600, 0), grown = new_vector(KILN_F32, 600, 0);
    const kiln_array factors = new_vector(KILN_F32, 600, 0);
    for (int i = 0; i < 600; i++) put(terms, i, i == 598), put(factors, i, i == 300 ? 0 : 2);
    upload_arena();
    OK(kiln_scan(s, out, KILN_MAX, a, 0));
    EXPECT_VALUES(out, 1, 3, 3, NAN, NAN, NAN);
    OK(kiln_recurrence(s, grown, kiln_scalar(2), terms, 0));
    scan_model(grown, RECURRENCE, kiln_scalar(2), terms, 0);
    expect_model(grown, "2^598 times 0");
    OK(kiln_recurrence(s, grown, factors, terms, 0));
    scan_model(grown, RECURRENCE, factors, terms, 0);
    expect_model(grown, "a factor of 0 among those");
}
END_TEST

START_TEST(a_long_sum_is_not_stuck_at_2_to_the_24)
{
    const int64_t n = (1 << 24) + 8;
    const kiln_array a = new_huge(KILN_F32, n, kiln_scalar(1));
    double last;
    OK(kiln_scan(s, a, KILN_SUM, a, 0));
    OK(kiln_read(s, &last, kiln_at(a, 0, -1)));
    ck_assert_double_eq_tol(last, (double)n, 3);
    OK(kiln_free(s, a.data));
}
END_TEST

START_TEST(sums_keep_their_bound_and_repeat_their_bits)
{
    const int64_t n = on_gpu ? 9000001 : 100001;
    new_arena();
    const kiln_array a = new_vector(KILN_F32, n, 1), out = new_vector(KILN_F32, n, 0);
    fill_uniform(a, 0, 1);
    upload_arena();
    OK(kiln_scan(s, out, KILN_SUM, a, 0));
    download_arena();
    number sum = 0;
    for (int64_t i = 0; i < n; i++) sum += get(a, i), expect_close(out, i, sum, 64 * 0x1p-24L * sum, "a running sum");
    kiln_graph *graph;
    OK(kiln_graph_begin(s));
    OK(kiln_scan(s, out, KILN_SUM, a, 0));
    OK(kiln_graph_end(s, &graph));
    for (int replay = 0; replay < 3; replay++) {
        OK(kiln_fill(s, out, kiln_int(0)));
        OK(kiln_graph_launch(s, graph));
        expect_untouched("a replay");
    }
    kiln_graph_destroy(graph);
}
END_TEST

/* There are more tiles than the scratch memory has room for. */
START_TEST(a_scan_goes_on_from_one_launch_to_the_next)
{
    SKIP_UNLESS(runs_at_full_speed(), "it needs a GPU's speed");
    const int64_t rows = 5000001, cols = 64;
    const kiln_array a = kiln_reshape(new_huge(KILN_I32, rows * cols, kiln_int(1)), KILN_SHAPE(rows, cols));
    const uint64_t launches = stats_of(ctx).launches;
    OK(kiln_scan(s, a, KILN_SUM, a, 0));
    ck_assert_uint_gt(stats_of(ctx).launches - launches, 1);
    OK(kiln_sub(s, a, a, kiln_new_axis(kiln_arange(KILN_I32, rows), 1)));
    ck_assert(reduced(KILN_MIN, a) == 1 && reduced(KILN_MAX, a) == 1);
    OK(kiln_free(s, a.data));
}
END_TEST

START_TEST(the_maps_around_a_scan_share_its_kernel)
{
    new_arena();
    const kiln_array x = VALUES(KILN_F32, 1, -2, 3, -4), size = new_vector(KILN_F32, 4, 0),
                     mean = new_vector(KILN_F32, 4, 0);
    upload_arena();
    const uint64_t launches = stats_of(ctx).launches;
    OK(kiln_fuse_begin(s));
    const kiln_array sum = kiln_temp(s, KILN_F32, KILN_SHAPE(4));
    KILN_MAP(s, size, "fabsf(a)", x);
    kiln_scan(s, sum, KILN_SUM, size, 0);
    KILN_MAP(s, mean, "a / (b + 1)", sum, kiln_arange(KILN_I32, 4));
    OK(kiln_fuse_end(s));
    ck_assert_uint_eq(stats_of(ctx).launches - launches, 1);
    for (int i = 0; i < 4; i++) put(size, i, i + 1);
    EXPECT_VALUES(mean, 1, 1.5, 2, 2.5);
}
END_TEST

START_TEST(mistakes_are_refused)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 4, 4, 0, 0), out = new_matrix(KILN_F32, 4, 4, 0, 0);
    const kiln_array integers = new_matrix(KILN_I32, 4, 4, 0, 0), bits = new_vector(KILN_BIT, 4, 0);
    upload_arena();
    REFUSED(kiln_scan(s, out, KILN_MEAN, a, 0), "give KILN_SUM, KILN_PROD");
    REFUSED(kiln_scan(s, out, KILN_SUM, a, KILN_AXIS(1)), "no KILN_AXIS");
    REFUSED(kiln_scan(s, integers, KILN_SUM, a, 0), "cannot hold");
    REFUSED(kiln_scan(s, bits, KILN_MAX, bits, 0), "cannot write bits");
    REFUSED(kiln_scan(s, a, KILN_SUM, kiln_transposed(a), 0), "overlaps");
    REFUSED(kiln_recurrence(s, out, a, kiln_slice(a, 0, 0, 3, 1), 0), "b is 3 x 4");
    REFUSED(kiln_recurrence(s, integers, a, a, 0), "cannot hold");
    expect_untouched("refusals");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(lines_of_any_length_are_scanned, dense);
    ADD_TIMES(any_view_is_scanned, on_gpu ? 24 : 6);
    ADD(a_scan_works_in_place_backwards_and_on_a_range);
    ADD(a_nan_stays_and_a_zero_outlasts_an_overflow);
    ADD(a_long_sum_is_not_stuck_at_2_to_the_24);
    ADD(sums_keep_their_bound_and_repeat_their_bits);
    ADD(a_scan_goes_on_from_one_launch_to_the_next);
    ADD(the_maps_around_a_scan_share_its_kernel);
    ADD(mistakes_are_refused);
}
