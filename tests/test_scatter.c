/* kiln_put and kiln_scatter. The values are small integers, which add up exactly in any order. */
#include "arrays.h"

/* As the reduction of a put. */
#define PUT KILN_COMBINE

/* Of a matrix `out` along `axis`, by a vector of indices. */
static void scatter_model(kiln_array out, kiln_reduction op, int axis, kiln_array indices, kiln_array values)
{
    if (axis == 1) out = kiln_transposed(out), values = kiln_transposed(values);
    const int64_t length = out.shape[0], width = out.shape[1];
    for (int64_t i = 0; i < count_of(values); i++) {
        const number given = get(indices, i / width), index = given + (op == PUT && given < 0 ? length : 0);
        if (index < 0 || index >= length) continue;
        const int64_t at = (int64_t)index * width + i % width;
        const number old = get(out, at), value = get(values, i);
        const bool wins = op == PUT || isnan(value) || (op == KILN_MIN ? value < old : value > old);
        put(out, at, op == KILN_SUM ? old + value : wins ? value : old);
    }
}

static kiln_status run(kiln_array out, kiln_reduction op, int axis, kiln_array indices, kiln_array values)
{
    return op == PUT ? kiln_put(s, out, axis, indices, values) : kiln_scatter(s, out, op, axis, indices, values);
}

/* The values of a put follow from their indices, so that it does not matter which of several stays. */
static void check_scatter(kiln_array out, kiln_reduction op, int axis, kiln_array indices, kiln_array values,
                          const char *what)
{
    const int64_t length = out.shape[axis], width = out.shape[!axis];
    const kiln_array rows = axis ? kiln_transposed(values) : values;
    for (int64_t i = 0; i < count_of(out); i++) put(out, i, random_below(50));
    fill_uniform(indices, kiln__dtypes[indices.dtype].is_signed ? -(double)length - 2 : 0, (double)length + 2);
    for (int64_t i = 0; i < count_of(rows); i++)
        put(rows, i,
            op == PUT ? ((int64_t)get(indices, i / width) + 9 * length) % length % 50 + i % width % 7
                      : random_below(op == KILN_SUM ? 4 : 99));
    upload_arena();
    OK(run(out, op, axis, indices, values));
    scatter_model(out, op, axis, indices, values);
    expect_model(out, what);
}

static const struct {
    const char *name;
    kiln_reduction op;
    kiln_dtype t, of_indices;
    int axis;
    int64_t length, width, n;
    const char *kernel; /* has this, which says where the target is kept */
} cases[] = {
    {"a few bins, a copy for each thread", KILN_SUM, KILN_F32, KILN_I32, 0, 6, 1, 30001, "_f32n_"},
    {"many bins, in shared memory", KILN_SUM, KILN_F32, KILN_I32, 0, 300, 1, 200003, "_f32m_"},
    {"more bins than values", KILN_SUM, KILN_F32, KILN_I32, 0, 30000, 1, 20000, "_f32l_"},
    {"rows of f64", KILN_SUM, KILN_F64, KILN_U8, 0, 16, 12, 12000, "_f64m_"},
    {"columns of i64", KILN_SUM, KILN_I64, KILN_I16, 1, 500, 9, 700, "_i64l_"},
    {"the least f32", KILN_MIN, KILN_F32, KILN_I64, 0, 100, 1, 60000, "_f32m_"},
    {"the greatest i32", KILN_MAX, KILN_I32, KILN_I64, 0, 900, 3, 300, "_i32l_"},
    {"the greatest u64", KILN_MAX, KILN_U64, KILN_U32, 0, 5, 1, 5000, "_u64n_"},
    {"rows of halves", PUT, KILN_BF16, KILN_I32, 0, 50, 64, 70, "_bf16l_"},
    {"columns of bytes", PUT, KILN_U8, KILN_I8, 1, 40, 33, 60, "_u8l_"},
};

START_TEST(each_kind_of_target_is_right)
{
    const int axis = cases[_i].axis;
    const int64_t length = cases[_i].length, width = cases[_i].width, n = cases[_i].n;
    new_arena();
    const kiln_array out =
        new_matrix(cases[_i].t, axis ? width : length, axis ? length : width, (axis ? length : width) + 1, 1);
    check_scatter(out, cases[_i].op, axis, new_vector(cases[_i].of_indices, n, 0),
                  new_matrix(cases[_i].t, axis ? width : n, axis ? n : width, 0, 0), cases[_i].name);
    EXPECT(strstr(last_launch().kernel, cases[_i].kernel), "%s: %s", cases[_i].name, last_launch().kernel);
}
END_TEST

START_TEST(any_view_is_a_target)
{
    seed_random((uint64_t)_i + 1);
    const int axis = _i % 2;
    int64_t shape[] = {2 + random_below(5), 2 + random_below(5)}, n = 20000;
    new_arena();
    const kiln_array out = new_scattered(KILN_F32, 2, shape, true);
    shape[axis] = n;
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.block = _i % 5 == 4 ? 96 : 0}));
    check_scatter(out, _i % 3 ? KILN_SUM : PUT, axis, new_scattered(KILN_I32, 1, &n, true),
                  new_scattered(KILN_F32, 2, shape, true), "scattered");
}
END_TEST

START_TEST(all_may_meet_in_one_element)
{
    new_arena();
    const kiln_array out = VALUES(KILN_F32, 0, 0, 0), index = VALUES(KILN_I32, 1);
    upload_arena();
    OK(kiln_scatter(s, out, KILN_SUM, 0, kiln_broadcast(index, KILN_SHAPE(1 << 20)), kiln_int(1)));
    EXPECT_VALUES(out, 0, 1048576, 0);
}
END_TEST

START_TEST(indices_outside_are_skipped)
{
    new_arena();
    const kiln_array out = VALUES(KILN_I32, 1, 2, 3), indices = VALUES(KILN_I64, -1, 3, INT64_MIN, INT64_MAX, -4);
    upload_arena();
    OK(kiln_scatter(s, out, KILN_SUM, 0, indices, kiln_int(7)));
    OK(kiln_scatter(s, out, KILN_SUM, 0, kiln_slice(indices, 0, 0, 0, 1), kiln_int(7)));
    OK(kiln_put(s, kiln_slice(out, 0, 0, 0, 1), 0, indices, kiln_int(7)));
    expect_untouched("no index is inside");
    OK(kiln_put(s, out, 0, indices, kiln_int(7)));
    OK(kiln_put(s, out, -1, kiln_int(-3), kiln_int(9)));
    EXPECT_VALUES(out, 9, 2, 7);
    OK(kiln_take(s, kiln_at(indices, 0, 0), out, 0, kiln_int(-1)));
    EXPECT_VALUES(kiln_at(indices, 0, 0), 7);
}
END_TEST

START_TEST(a_nan_wins_on_either_side)
{
    new_arena();
    const kiln_array out = VALUES(KILN_F32, -NAN, 1, 1), values = VALUES(KILN_F32, 5, NAN, 5, 5);
    const kiln_array indices = VALUES(KILN_I32, 0, 1, 1, 2);
    upload_arena();
    OK(kiln_scatter(s, out, KILN_MAX, 0, indices, values));
    EXPECT_VALUES(out, NAN, NAN, 5);
}
END_TEST

START_TEST(computed_bins_and_siblings_share_a_kernel)
{
    enum { N = 40000, BINS = 10 };
    new_arena();
    const kiln_array x = new_vector(KILN_F32, N, 0), both = new_matrix(KILN_F32, BINS, 2, 0, 0);
    for (int i = 0; i < N; i++) put(x, i, random_below(120) - 10);
    for (int i = 0; i < 2 * BINS; i++) put(both, i, 0);
    upload_arena();
    const uint64_t launches = stats_of(ctx).launches;
    OK(kiln_fuse_begin(s));
    const kiln_array bin = kiln_temp(s, KILN_I32, KILN_SHAPE(N));
    KILN_MAP(s, bin, "(int)floorf(a / 10)", x);
    kiln_scatter(s, kiln_at(both, 1, 0), KILN_SUM, 0, bin, kiln_int(1));
    kiln_scatter(s, kiln_at(both, 1, 1), KILN_SUM, 0, bin, x);
    OK(kiln_fuse_end(s));
    ck_assert_uint_eq(stats_of(ctx).launches - launches, 1);
    for (int i = 0; i < N; i++) {
        const int64_t at = 2 * (int64_t)floorl(get(x, i) / 10);
        if (at >= 0 && at < count_of(both))
            put(both, at, get(both, at) + 1), put(both, at + 1, get(both, at + 1) + get(x, i));
    }
    expect_model(both, "counts and sums");
}
END_TEST

START_TEST(a_product_stores_its_results_through_a_put)
{
    new_arena();
    const kiln_array A = kiln_reshape(VALUES(KILN_F32, 1, 2, 3, 4), KILN_SHAPE(2, 2)), x = VALUES(KILN_F32, 1, 10);
    const kiln_array cache = VALUES(KILN_F16, 0, 0, 0, 0, 0, 0), row = kiln_at(VALUES(KILN_I32, 1), 0, 0);
    upload_arena();
    const uint64_t launches = stats_of(ctx).launches;
    OK(kiln_fuse_begin(s));
    const kiln_array y = kiln_temp(s, KILN_F32, KILN_SHAPE(2));
    kiln_gemv(s, y, 1, A, x, 0);
    kiln_put(s, kiln_reshape(cache, KILN_SHAPE(3, 2)), 0, row, y);
    OK(kiln_fuse_end(s));
    ck_assert_uint_eq(stats_of(ctx).launches - launches, 1);
    EXPECT_VALUES(cache, 0, 0, 21, 43, 0, 0);
}
END_TEST

START_TEST(mistakes_are_refused)
{
    new_arena();
    const kiln_array out = new_vector(KILN_I32, 4, 0), indices = new_vector(KILN_I32, 3, 0),
                     floats = new_vector(KILN_F32, 3, 0);
    const kiln_array halves = new_vector(KILN_F16, 4, 0), bits = new_vector(KILN_BIT, 4, 0);
    upload_arena();
    REFUSED(kiln_scatter(s, out, KILN_PROD, 0, indices, indices), "give KILN_SUM, KILN_MIN or KILN_MAX");
    REFUSED(kiln_scatter(s, halves, KILN_SUM, 0, indices, floats), "32 or 64 bits");
    REFUSED(kiln_put(s, bits, 0, indices, kiln_int(1)), "cannot write bits");
    REFUSED(kiln_put(s, out, 0, floats, indices), "must be integers");
    REFUSED(kiln_put(s, out, 0, indices, floats), "cannot hold");
    REFUSED(kiln_put(s, out, 0, indices, kiln_scalar(0.5)), "float scalar");
    REFUSED(kiln_put(s, out, 1, indices, indices), "out has 1 axes");
    REFUSED(kiln_put(s, halves, 0, indices, out), "values is 4, but the shape that the indices give is 3");
    REFUSED(kiln_put(s, out, 0, out, kiln_int(1)), "overlaps indices");
    expect_untouched("refusals");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(each_kind_of_target_is_right, cases);
    ADD_TIMES(any_view_is_a_target, on_gpu ? 18 : 6);
    ADD(all_may_meet_in_one_element);
    ADD(indices_outside_are_skipped);
    ADD(a_nan_wins_on_either_side);
    ADD(computed_bins_and_siblings_share_a_kernel);
    ADD(a_product_stores_its_results_through_a_put);
    ADD(mistakes_are_refused);
}
