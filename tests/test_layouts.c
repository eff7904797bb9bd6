/* Element-wise calls over sizes, alignments, pitches and arbitrary views, and the launches that they get. */
#include "arrays.h"

#include <unistd.h>

static void check_greater(kiln_array out, kiln_array a, kiln_array b, const char *what)
{
    upload_arena();
    OK(kiln_compare(s, out, a, KILN_GT, b));
    for (int64_t i = 0, n = count_of(out); i < n; i++) put(out, i, get_as(a, out, i) > get_as(b, out, i));
    expect_model(out, what);
}

static const kiln_dtype one_of_each_size[] = {KILN_U8, KILN_I16, KILN_F32, KILN_I64};

START_TEST(sizes_around_each_edge_at_each_offset)
{
    const kiln_dtype t = one_of_each_size[_i];
    const int width = 128 / kiln_dtype_bits(t), edges[] = {1, 2, 3, 32, 64, 256, 512};
    for (int e = 0; e < KILN_COUNT_OF(edges); e++)
        for (int n = edges[e] * width - 1; n <= edges[e] * width + 1; n++)
            for (int moved = 0; moved < 10; moved++) {
                int offset[3] = {0};
                if (moved) offset[(moved - 1) / 3] = (moved - 1) % 3 + 1;
                new_arena();
                check_sub(new_vector(t, n, offset[0]), new_vector(t, n, offset[1]), new_vector(t, n, offset[2]),
                          "offsets");
                ck_assert_int_eq(last_launch().width, width);
            }
}
END_TEST

static const struct {
    int64_t rows, cols, pitch[3];
    int offset[3], width;
} pitched[] = {{5, 255, {256, 256, 256}, {0, 0, 0}, 8}, {5, 255, {257, 257, 257}, {1, 1, 1}, 8},
               {5, 255, {256, 257, 259}, {0, 5, 2}, 8}, {9, 16, {24, 24, 24}, {0, 0, 0}, 8},
               {9, 12, {20, 20, 20}, {0, 0, 0}, 4},     {70000, 3, {4, 5, 4}, {0, 0, 0}, 1}};

START_TEST(pitched_matrices)
{
    new_arena();
    kiln_array m[3];
    for (int k = 0; k < 3; k++)
        m[k] = new_matrix(KILN_F16, pitched[_i].rows, pitched[_i].cols, pitched[_i].pitch[k], pitched[_i].offset[k]);
    check_sub(m[0], m[1], m[2], "pitched");
    ck_assert_int_eq(last_launch().width, pitched[_i].width);
}
END_TEST

START_TEST(broadcast_rows_and_columns_stay_wide)
{
    new_arena();
    const kiln_array out = new_matrix(KILN_F32, 7, 100, 0, 0), row = new_vector(KILN_F32, 100, 0),
                     column = new_matrix(KILN_F32, 7, 1, 0, 0);
    check_sub(out, row, column, "row - column");
    ck_assert_int_eq(last_launch().width, 4);
}
END_TEST

START_TEST(axes_merge_in_any_order_and_direction)
{
    new_arena();
    kiln_array v[3];
    for (int k = 0; k < 3; k++)
        v[k] = kiln_slice(kiln_permute(new_dense(KILN_F32, KILN_SHAPE(3, 1, 5, 7)), KILN_LIST(int, 3, 0, 1, 2)), 0, -1,
                          KILN_END, -1);
    check_sub(v[0], v[1], v[2], "permuted alike");
    ck_assert_str_eq(last_launch().kernel, "sub_f32_f32_f32_w4u1r1");
}
END_TEST

START_TEST(transposed_operands_go_through_tiles)
{
    const kiln_dtype t = one_of_each_size[_i];
    static const int64_t shapes[][3] = {{64, 64, 0}, {16, 144, 0}, {129, 80, 0}, {65, 63, 1}, {130, 191, 0}};
    for (int k = 0; k < KILN_COUNT_OF(shapes); k++) {
        const int64_t rows = shapes[k][0], cols = shapes[k][1];
        new_arena();
        check_sub(new_matrix(t, rows, cols, 0, 0), new_matrix(t, rows, cols, 0, 0),
                  kiln_transposed(new_matrix(t, cols, rows, 0, (int)shapes[k][2])), "transposed");
        EXPECT(strstr(last_launch().kernel, "t_w"), "%s has no tiles", last_launch().kernel);
    }
}
END_TEST

START_TEST(tiles_serve_batches_bits_and_few_waves)
{
    new_arena();
    const kiln_array a = kiln_permute(new_dense(KILN_F32, KILN_SHAPE(70, 3, 40)), KILN_LIST(int, 2, 1, 0));
    const kiln_array b = kiln_permute(new_dense(KILN_F16, KILN_SHAPE(3, 70, 40)), KILN_LIST(int, 2, 0, 1));
    check_greater(kiln_slice(new_dense(KILN_BIT, KILN_SHAPE(40, 3, 96)), 2, 0, 70, 1), a, b, "tiles to bits");

    new_arena();
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.waves = 1}));
    const kiln_array stack = new_dense(KILN_U8, KILN_SHAPE(1200, 16, 16));
    check_sub(new_dense(KILN_U8, KILN_SHAPE(1200, 16, 16)), stack, kiln_transposed(stack), "one wave of tiles");
    ck_assert_int_lt(last_launch().grid, 1200);
}
END_TEST

START_TEST(random_views)
{
    seed_random((uint64_t)_i + 100);
    new_arena();
    int64_t shape[KILN_MAX_AXES];
    const int ndim = _i % (KILN_MAX_AXES + 1);
    for (int k = 0; k < ndim; k++) shape[k] = 1 + random_below(ndim <= 2 || k == ndim - 1 ? 90 : ndim <= 4 ? 8 : 2);
    const kiln_dtype t = one_of_each_size[random_below(4)];
    const int dropped = (int)random_below(ndim + 1) / 2;
    const kiln_array a = new_scattered(t, ndim, shape, false),
                     b = new_scattered(t, ndim - dropped, shape + dropped, false);
    if (_i % 2)
        check_sub(new_scattered(t, ndim, shape, true), a, b, "random views");
    else
        check_greater(new_scattered(_i % 4 ? KILN_BIT : KILN_BOOL, ndim, shape, true), a, b, "random views");
}
END_TEST

START_TEST(an_output_may_be_an_input_or_lie_beside_one)
{
    new_arena();
    const kiln_array m = new_matrix(KILN_F32, 9, 70, 71, 1), other = new_matrix(KILN_F32, 9, 70, 0, 0);
    check_sub(m, m, other, "in place");
    check_sub(kiln_slice(m, 1, 0, 35, 1), kiln_slice(m, 1, 35, 70, 1), kiln_slice(m, 1, 35, 70, 1), "two blocks");
    check_sub(kiln_slice(m, 1, 0, 70, 2), kiln_slice(m, 1, 1, 70, 2), kiln_slice(other, 1, 0, 35, 1),
              "even and odd columns");
}
END_TEST

/* The simulator's allocations lie between unreadable pages; compute-sanitizer sees the same on a GPU. */
START_TEST(nothing_outside_a_view_is_read)
{
    const int64_t bytes = sysconf(_SC_PAGESIZE), n = bytes / 2;
    const kiln_array a = new_huge(KILN_I16, n, kiln_int(3)), out = new_huge(KILN_I16, n, kiln_int(0));
    for (int moved = 1; moved < 8; moved++) {
        const kiln_array front = kiln_slice(a, 0, 0, -moved, 1), back = kiln_slice(a, 0, moved, n, 1);
        OK(kiln_add(s, kiln_slice(out, 0, moved / 2, moved / 2 - moved, 1), front, back));
        ck_assert_int_eq(reduced(KILN_SUM, kiln_slice(out, 0, moved / 2, moved / 2 - moved, 1)), 6 * (n - moved));
        ck_assert_int_eq(reduced(KILN_COUNT, kiln_bits(a.data, 8 * bytes - 32 - moved, 32 + moved)), 4);
    }
    OK(kiln_free(s, a.data));
    OK(kiln_free(s, out.data));
}
END_TEST

static const kiln_launch_options overrides[] = {
    {.width = 1}, {.width = 2, .block = 96}, {.block = 1024}, {.width = 1, .block = 32, .waves = 1}};

START_TEST(launches_follow_overrides)
{
    const kiln_launch_options *wanted = &overrides[_i];
    const int64_t n = 150001;
    new_arena();
    OK(kiln_set_launch_options(s, wanted));
    check_greater(new_vector(KILN_BIT, n, 0), new_vector(KILN_I32, n, 0), new_vector(KILN_I32, n, 1), "overrides");
    const kiln_launch_info info = last_launch();
    ck_assert_int_eq(info.width, wanted->width ? wanted->width : 4);
    ck_assert(!wanted->block || info.block == wanted->block);
    ck_assert(wanted->waves ? info.waves <= 1 : info.grid * info.block * info.width >= n);
    ck_assert(info.occupancy > 0 && info.occupancy <= 1 && info.blocks_per_sm > 0);
}
END_TEST

START_TEST(a_dry_run_plans_any_size)
{
    REFUSED(kiln_set_launch_options(s, &(kiln_launch_options){.block = 100}), "block is 100");
    REFUSED(kiln_set_launch_options(s, &(kiln_launch_options){.width = 3}), "width is 3");
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.dry_run = 1}));
    for (int power = 0; power <= 48; power += 16) {
        const int64_t n = INT64_C(1) << power;
        const kiln_array v = kiln_vector((const void *)256, KILN_F32, n);
        OK(kiln_mul(s, v, v, v));
        const kiln_launch_info info = last_launch();
        const int64_t grid = n == 1 ? 1 : n >> 48 ? INT32_MAX : n / 4 / info.block;
        ck_assert_int_eq(info.grid, grid);
        ck_assert(n != 1 << 16 || info.block < 256);
    }
}
END_TEST

START_TEST(nearly_four_billion_bytes)
{
    SKIP_UNLESS(runs_at_full_speed(), "it needs a GPU at full speed");
    const int64_t n = (INT64_C(1) << 32) - 127;
    const kiln_array a = new_huge(KILN_U8, n + 1000, kiln_int(1)), part = kiln_slice(a, 0, 0, n, 1);
    OK(kiln_add(s, part, part, kiln_int(2)));
    ck_assert_int_eq(reduced(KILN_SUM, a), 3 * n + 1000);
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.width = 1, .waves = 2}));
    OK(kiln_add(s, a, a, a));
    ck_assert_int_eq(reduced(KILN_SUM, a), 6 * n + 2000);
    OK(kiln_free(s, a.data));
}
END_TEST

/* Each kernel may start while the last is running, and must not read before that one's writes. */
START_TEST(chains_of_dependent_launches)
{
    const int64_t n = _i ? 1 << 23 : 5000, rounds = runs_at_full_speed() ? 500 : 5;
    SKIP_UNLESS(on_gpu || !_i, "it needs a GPU");
    const kiln_array x = new_huge(KILN_I32, n, kiln_int(0)), y = new_huge(KILN_I32, n, kiln_int(0));
    for (int i = 0; i < rounds; i++) {
        OK(kiln_add(s, y, kiln_slice(x, 0, -1, KILN_END, -1), kiln_int(1)));
        OK(kiln_add(s, x, y, kiln_int(1)));
    }
    ck_assert_int_eq(reduced(KILN_MIN, x), 2 * rounds);
    ck_assert_int_eq(reduced(KILN_MAX, x), 2 * rounds);
    OK(kiln_free(s, x.data));
    OK(kiln_free(s, y.data));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(sizes_around_each_edge_at_each_offset, one_of_each_size);
    ADD_ROWS(pitched_matrices, pitched);
    ADD(broadcast_rows_and_columns_stay_wide);
    ADD(axes_merge_in_any_order_and_direction);
    ADD_ROWS(transposed_operands_go_through_tiles, one_of_each_size);
    ADD(tiles_serve_batches_bits_and_few_waves);
    ADD_TIMES(random_views, on_gpu ? 108 : 36);
    ADD(an_output_may_be_an_input_or_lie_beside_one);
    ADD(nothing_outside_a_view_is_read);
    ADD_ROWS(launches_follow_overrides, overrides);
    ADD(a_dry_run_plans_any_size);
    ADD(nearly_four_billion_bytes);
    ADD_TIMES(chains_of_dependent_launches, 2);
}
