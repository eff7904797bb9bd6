/* Logic on masks, selection, compression and gathering. */
#include "arrays.h"

static const int lengths[] = {1, 31, 32, 33, 64, 95, 40001};

static void check_logic(kiln_array out, kiln_array a, kiln_array b, bool by_words)
{
    upload_arena();
    for (int op = 0; op < 4; op++) {
        OK(op == 0   ? kiln_and(s, out, a, b)
           : op == 1 ? kiln_or(s, out, a, b)
           : op == 2 ? kiln_xor(s, out, a, b)
                     : kiln_not(s, out, a));
        for (int i = 0; i < count_of(out); i++) {
            const bool x = get_as(a, out, i) != 0, y = get_as(b, out, i) != 0, results[] = {x && y, x || y, x != y, !x};
            put(out, i, results[op]);
        }
        expect_model(out, "logic");
        EXPECT(!by_words || count_of(out) == 1 || strstr(last_launch().kernel, "bitw"), "%s does not take words",
               last_launch().kernel);
    }
}

START_TEST(logic_on_bits_takes_words)
{
    new_arena();
    const int n = lengths[_i];
    const kiln_array out = new_vector(KILN_BIT, n, 0);
    check_logic(out, new_vector(KILN_BIT, n, 0), new_vector(KILN_BIT, n, 5 + 8 * _i), true);
    check_logic(out, out, new_vector(KILN_BIT, n, 8), true);
}
END_TEST

START_TEST(logic_on_rows_and_on_bytes)
{
    new_arena();
    check_logic(new_matrix(KILN_BIT, 5, 45, 64, 0), new_matrix(KILN_BIT, 5, 45, 0, 3), new_vector(KILN_BIT, 45, 1),
                true);
    check_logic(new_vector(KILN_BOOL, 500, 1), new_vector(KILN_BOOL, 500, 1), new_vector(KILN_BIT, 500, 1), false);
    REFUSED(kiln_not(s, new_vector(KILN_BOOL, 1, 0), new_vector(KILN_U8, 1, 0)), "a is u8, but must be");
}
END_TEST

START_TEST(counting_bits_stops_at_the_last)
{
    new_arena();
    const int n = lengths[_i];
    const kiln_array bits = new_vector(KILN_BIT, n, _i), around = kiln_bits(bits.data, 0, n + 40);
    int64_t count = 0;
    for (int i = 0; i < n; i++) count += (int64_t)get(bits, i);
    upload_arena();
    ck_assert_int_eq(reduced(KILN_COUNT, bits), count);
    for (int value = 0; value < 2; value++) {
        fill_uniform(around, !value, !value);
        fill_uniform(bits, value, value);
        upload_arena();
        ck_assert(reduced(KILN_ANY, bits) == value && reduced(KILN_ALL, bits) == value);
        put(bits, n - 1, !value);
        upload_arena();
        ck_assert_int_eq(reduced(value ? KILN_ALL : KILN_ANY, bits), !value);
    }
}
END_TEST

START_TEST(select_promotes_its_choices)
{
    new_arena();
    const kiln_array mask = new_vector(KILN_BIT, 3, 6), a = VALUES(KILN_F16, 1, 2, 3),
                     b = VALUES(KILN_I16, 4000, 5001, 6), out = new_vector(KILN_F32, 3, 0);
    for (int i = 0; i < 3; i++) put(mask, i, i != 1);
    upload_arena();
    OK(kiln_select(s, out, mask, a, b));
    EXPECT_VALUES(out, 1, 5001, 3);
    OK(kiln_select(s, out, mask, kiln_scalar(0.5), kiln_int(-1)));
    EXPECT_VALUES(out, 0.5, -1, 0.5);
    REFUSED(kiln_select(s, out, b, a, a), "mask is i16");
}
END_TEST

/* `form` is 0 for kiln_compress, 1 for kiln_nonzero and 2 for a predicate. */
static void check_compress(int form, kiln_array out, kiln_array a, kiln_array mask)
{
    const kiln_array count = new_vector(KILN_I64, 1, 0);
    upload_arena();
    OK(form == 0   ? kiln_compress(s, out, count, a, mask)
       : form == 1 ? kiln_nonzero(s, out, count, kiln_broadcast(mask, a.ndim, a.shape))
                   : KILN_MAP_COMPRESS(s, out, count, "b && a > c", a, mask, kiln_int(10)));
    int64_t kept = 0;
    for (int64_t i = 0, n = count_of(a); i < n; i++) {
        if (get_as(mask, a, i) == 0 || (form == 2 && !(get(a, i) > 10))) continue;
        if (kept < count_of(out)) put(out, kept, form == 1 ? i : get(a, i));
        kept++;
    }
    put(count, 0, kept);
    expect_model(out, "compress");
}

START_TEST(compression_keeps_order_across_tiles)
{
    static const int sizes[] = {0, 1, 33, 8191, 8192, 8193, 300001};
    for (int k = 0; k < KILN_COUNT_OF(sizes); k++) {
        new_arena();
        const int n = sizes[k] * (on_gpu && k == 6 ? 10 : 1);
        const kiln_array a = new_vector(_i == 2 ? KILN_I8 : KILN_F32, n, 0),
                         mask = new_vector(_i ? KILN_BIT : KILN_BOOL, n, _i);
        fill_uniform(a, -100, 100);
        fill_uniform(mask, 0, 2);
        check_compress(_i, new_vector(_i == 1 ? KILN_I64 : a.dtype, n, 0), a, mask);
    }
}
END_TEST

START_TEST(compression_of_views_and_into_too_little)
{
    seed_random((uint64_t)_i + 40);
    new_arena();
    const kiln_array a = new_scattered(KILN_I16, KILN_SHAPE(5, 30, 70), false),
                     mask = new_scattered(KILN_BIT, KILN_SHAPE(30, 70), false);
    check_compress(_i % 3, kiln_slice(new_vector(KILN_I32, _i % 2 ? 22000 : 1000, 0), 0, -1, KILN_END, -2), a, mask);
}
END_TEST

START_TEST(thirty_three_bits_of_two_full_words)
{
    new_arena();
    const kiln_array mask = kiln_bits(VALUES(KILN_U32, 0xFFFFFFFF, 0xFFFFFFFF).data, 0, 33),
                     a = new_vector(KILN_I32, 33, 0);
    check_compress(0, new_vector(KILN_I32, 64, 0), a, mask);
    ck_assert_int_eq(reduced(KILN_COUNT, mask), 33);

    const kiln_array count = new_vector(KILN_I64, 1, 0), out = new_vector(KILN_I32, 33, 0);
    REFUSED(kiln_compress(s, a, count, a, mask), "out overlaps a");
    REFUSED(kiln_compress(s, out, kiln_at(a, 0, 0), out, mask), "one KILN_I64");
    REFUSED(kiln_compress(s, out, count, a, a), "mask is i32");
    REFUSED(kiln_compress(s, kiln_reshape(out, KILN_SHAPE(3, 11)), count, a, mask), "must be a vector");
    REFUSED(kiln_nonzero(s, new_vector(KILN_I8, 5, 0), count, new_vector(KILN_F32, 200, 0)),
            "cannot hold every position");
}
END_TEST

START_TEST(compression_past_two_billion)
{
    SKIP_UNLESS(runs_at_full_speed(), "it needs a GPU at full speed");
    const int64_t n = (INT64_C(1) << 31) + 5;
    const kiln_array a = new_huge(KILN_U8, n, kiln_int(1)), out = new_huge(KILN_U8, n, kiln_int(0)),
                     count = new_huge(KILN_I64, 1, kiln_int(0));
    for (int width = 0; width < 2; width++) { /* one element at a time, it takes several launches */
        OK(kiln_fill(s, out, kiln_int(0)));
        OK(kiln_set_launch_options(s, &(kiln_launch_options){.width = width}));
        OK(kiln_compress(s, out, count, a, kiln_vector(a.data, KILN_BOOL, n)));
        ck_assert_int_eq(reduced(KILN_MAX, count), 2147483653);
        ck_assert_int_eq(reduced(KILN_SUM, out), n);
    }
    OK(kiln_free(s, a.data));
    OK(kiln_free(s, out.data));
    OK(kiln_free(s, count.data));
}
END_TEST

START_TEST(take_gathers_along_each_axis_and_stays_inside)
{
    static const kiln_dtype sources[] = {KILN_F32, KILN_BIT, KILN_I64}, index_types[] = {KILN_I64, KILN_I8, KILN_U64};
    const int axis = _i;
    new_arena();
    const kiln_array a = new_scattered(sources[_i], KILN_SHAPE(6, 6, 6), false),
                     indices = new_matrix(index_types[_i], 4, 10, 0, 0);
    int64_t shape[] = {6, 6, 6, 6}, inner = 1;
    shape[axis] = 4;
    shape[axis + 1] = 10;
    for (int k = axis; k < 2; k++) inner *= 6;
    const kiln_array out = new_dense(_i == 1 ? KILN_BOOL : a.dtype, 4, shape);
    fill_special(indices);
    upload_arena();
    OK(kiln_take(s, out, a, axis - 3 * (_i % 2), indices));
    for (int i = 0; i < count_of(out); i++) {
        const number given = get(indices, i / inner % 40), at = given < 0 ? given + 6 : given;
        put(out, i, at >= 0 && at < 6 ? get(a, (i / inner / 40 * 6 + (int64_t)at) * inner + i % inner) : 0);
    }
    expect_model(out, "take");
    REFUSED(kiln_take(s, out, a, 3, indices), "`axis` is 3");
    REFUSED(kiln_take(s, out, a, (axis + 1) % 3, indices), "but these indices");
    REFUSED(kiln_take(s, out, a, axis, new_vector(KILN_F32, 4, 0)), "must be integers");
}
END_TEST

/* The last pack down each column is not whole. */
START_TEST(take_shares_its_indices_among_narrow_rows)
{
    const kiln_dtype t = _i ? KILN_BF16 : KILN_U8;
    new_arena();
    const kiln_array a = _i ? new_scattered(t, KILN_SHAPE(3, 21, 10), false) : new_dense(t, KILN_SHAPE(3, 21, 10));
    const kiln_array indices = VALUES(KILN_I32, 9, 0, -1, 10, 4, -11, 4), out = new_dense(t, KILN_SHAPE(3, 21, 7));
    upload_arena();
    OK(kiln_take(s, out, a, 2, indices));
    for (int i = 0; i < count_of(out); i++) {
        const int given = (int)get(indices, i % 7), at = given < 0 ? given + 10 : given;
        put(out, i, at >= 0 && at < 10 ? get(a, i / 7 * 10 + at) : 0);
    }
    expect_model(out, "take");
    EXPECT(strstr(last_launch().kernel, "_columns"), "it ran %s", last_launch().kernel);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(logic_on_bits_takes_words, lengths);
    ADD(logic_on_rows_and_on_bytes);
    ADD_ROWS(counting_bits_stops_at_the_last, lengths);
    ADD(select_promotes_its_choices);
    ADD_TIMES(compression_keeps_order_across_tiles, 3);
    ADD_TIMES(compression_of_views_and_into_too_little, 6);
    ADD(thirty_three_bits_of_two_full_words);
    ADD(compression_past_two_billion);
    ADD_TIMES(take_shares_its_indices_among_narrow_rows, 2);
    ADD_TIMES(take_gathers_along_each_axis_and_stays_inside, 3);
}
