/* kiln_new, the converting transfers, ranges, and arrays as text. */
#include "arrays.h"

static const char *text_of(kiln_array a)
{
    static char text[512];
    OK(kiln_format(s, text, sizeof text, a));
    return text;
}

START_TEST(a_new_array_is_dense_and_its_bits_can_be_written)
{
    const kiln_array a = kiln_new(s, KILN_F64, KILN_SHAPE(2, 3)), bits = kiln_new(s, KILN_BIT, KILN_SHAPE(2, 3));
    ck_assert(a.strides[0] == 3 && a.strides[1] == 1 && kiln_size(a) == 6);
    OK(kiln_upload_array(s, a, (const double[]){1, -2, 3, -4, 5.25, 6}, KILN_F64, 6));
    OK(kiln_compare(s, bits, a, KILN_GT, kiln_int(0)));
    ck_assert_str_eq(text_of(bits), "[[ true false  true]\n [false  true  true]]");
    OK(kiln_free(s, a.data));
    OK(kiln_free(s, bits.data));
    ck_assert(kiln_size(kiln_new(s, KILN_F32, KILN_SHAPE(4, 0))) == 0 && kiln_size(kiln_int(3)) == 1);
}
END_TEST

START_TEST(a_failed_new_array_fails_the_call_that_gets_it)
{
    const kiln_array huge = kiln_new(s, KILN_F32, KILN_SHAPE(1 << 20, 1 << 20));
    ck_assert(!huge.data && kiln_size(huge) == -1);
    FAILS(kiln_fill(s, kiln_transposed(huge), kiln_int(0)), KILN_ERR_NOMEM,
          "could not allocate its 4398046511104 bytes");
    OK(kiln_free(s, huge.data));
    REFUSED(kiln_fill(s, kiln_new(s, KILN_F32, KILN_SHAPE(2, -1)), kiln_int(0)), "the extent -1");
    REFUSED(kiln_fill(s, kiln_new(NULL, KILN_F32, KILN_SHAPE(2)), kiln_int(0)), "NULL stream");
}
END_TEST

START_TEST(transfers_convert_and_follow_the_view)
{
    new_arena();
    const kiln_array all = new_matrix(KILN_F16, 3, 2, 5, 1), turned = kiln_transposed(all);
    int8_t narrow[6];
    upload_arena();
    OK(kiln_upload_array(s, turned, (const double[]){1.5, -2.75, 300, 4, 2049, NAN}, KILN_F64, 6));
    EXPECT_VALUES(all, 1.5, 4, -2.75, 2048, 300, NAN);
    OK(kiln_download_array(s, narrow, KILN_I8, 6, turned));
    ck_assert_mem_eq(narrow, ((const int8_t[]){1, -2, 127, 4, 127, 0}), sizeof narrow);
}
END_TEST

START_TEST(the_hosts_bits_have_no_gaps_between_rows)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_U8, 3, 4, 0, 0);
    uint8_t bits[] = {0xA5, 0x0C, 0x77};
    upload_arena();
    OK(kiln_upload_array(s, a, bits, KILN_BIT, 12));
    EXPECT_VALUES(a, 1, 0, 1, 0, 0, 1, 0, 1, 0, 0, 1, 1);
    OK(kiln_download_array(s, bits, KILN_BIT, 12, kiln_slice(a, 0, -1, KILN_END, -1)));
    ck_assert_mem_eq(bits, "\xAC\x05\x77", 3);
}
END_TEST

START_TEST(transfers_take_temporaries)
{
    float host[] = {1, 2, 3};
    OK(kiln_fuse_begin(s));
    const kiln_array t = kiln_temp(s, KILN_F32, KILN_SHAPE(3));
    kiln_upload_array(s, t, host, KILN_F32, 3);
    kiln_mul(s, t, t, t);
    kiln_download_array(s, host, KILN_F32, 3, t);
    ck_assert_str_eq(text_of(t), "[1 4 9]");
    OK(kiln_fuse_end(s));
    ck_assert(host[0] == 1 && host[1] == 4 && host[2] == 9);
}
END_TEST

START_TEST(mistaken_transfers_are_refused)
{
    float host[4] = {0};
    kiln_graph *graph;
    new_arena();
    const kiln_array a = new_vector(KILN_F64, 4, 0);
    upload_arena();
    REFUSED(kiln_upload_array(s, a, host, KILN_F32, 3), "kiln_upload_array: `n` is 3, but out is 4");
    REFUSED(kiln_upload_array(s, a, NULL, KILN_F32, 4), "`host` is NULL");
    REFUSED(kiln_upload_array(NULL, a, host, KILN_F32, 4), "the stream is NULL");
    REFUSED(kiln_download_array(s, host, (kiln_dtype)0, 4, a), "no kiln_dtype");
    REFUSED(kiln_upload_array(s, kiln_broadcast(kiln_at(a, 0, 0), KILN_SHAPE(4)), host, KILN_F32, 4), "broadcast");
    REFUSED(kiln_upload_array(s, kiln_arange(KILN_I32, 4), host, KILN_I32, 4), "is a range");
    OK(kiln_graph_begin(s));
    FAILS(kiln_download_array(s, host, KILN_F32, 4, a), KILN_ERR_STATE, "captured");
    OK(kiln_graph_end(s, &graph));
    kiln_graph_destroy(graph);
    expect_untouched("refusals");
}
END_TEST

START_TEST(a_range_is_an_input_like_any_other)
{
    const kiln_array grid = kiln_reshape(kiln_arange(KILN_I16, 12), KILN_SHAPE(3, 4));
    const kiln_array odd_backwards = kiln_slice(kiln_arange(KILN_U8, 256), 0, -1, 247, -2);
    new_arena();
    const kiln_array out = new_vector(KILN_I64, 4, 0), indices = VALUES(KILN_I32, 2, -1, 4, 0),
                     count = new_vector(KILN_I64, 1, 0);
    upload_arena();
    OK(kiln_add(s, out, kiln_at(grid, 0, 1), odd_backwards));
    EXPECT_VALUES(out, 259, 258, 257, 256);
    OK(kiln_reduce(s, out, KILN_SUM, grid, KILN_AXIS(0)));
    EXPECT_VALUES(out, 12, 15, 18, 21);
    OK(kiln_reduce(s, out, KILN_ARGMIN, kiln_slice(grid, 0, -1, KILN_END, -1), KILN_AXIS(0)));
    EXPECT_VALUES(out, 2, 2, 2, 2);
    OK(kiln_take(s, out, odd_backwards, 0, indices));
    EXPECT_VALUES(out, 251, 249, 0, 255);
    OK(kiln_take(s, out, indices, 0, kiln_slice(kiln_arange(KILN_I32, 5), 0, 1, 5, 1)));
    EXPECT_VALUES(out, -1, 4, 0, 0);
    OK(KILN_MAP_COMPRESS(s, out, count, "a % 3 == 1", kiln_transposed(grid)));
    put(count, 0, 4);
    EXPECT_VALUES(out, 4, 1, 10, 7);
    REFUSED(kiln_fill(s, grid, kiln_int(0)), "out is a range");
    REFUSED(kiln_copy(s, out, kiln_arange(KILN_F32, 4)), "no integer");
    REFUSED(kiln_copy(s, out, kiln_arange(KILN_U8, 257)), "257 elements");
}
END_TEST

START_TEST(a_new_axis_goes_anywhere)
{
    const kiln_array a = kiln_reshape(kiln_arange(KILN_I32, 6), KILN_SHAPE(2, 3));
    ck_assert_str_eq(text_of(kiln_new_axis(a, 0)), "[[[0 1 2]\n  [3 4 5]]]");
    ck_assert_str_eq(text_of(kiln_new_axis(a, -2)), "[[[0 1 2]]\n\n [[3 4 5]]]");
    ck_assert_int_eq(kiln_new_axis(a, 2).shape[2], 1);
    ck_assert_int_eq(kiln_size(kiln_new_axis(a, 3)), -1);
    ck_assert_int_eq(kiln_size(kiln_new_axis(kiln_broadcast(a, KILN_SHAPE(1, 1, 1, 1, 1, 1, 2, 3)), 0)), -1);
}
END_TEST

START_TEST(text_is_shortened_as_by_numpy)
{
    char text[8] = "spoilt";
    new_arena();
    const kiln_array floats = VALUES(KILN_F32, 0.1L, -1200, 1 / 3.L, 1e20L, NAN, -INFINITY);
    upload_arena();
    ck_assert_str_eq(text_of(floats), "[       0.1      -1200 0.33333334      1e+20        nan       -inf]");
    ck_assert_str_eq(text_of(kiln_arange(KILN_I32, 1001)), "[   0    1    2 ...  998  999 1000]");
    ck_assert_str_eq(text_of(kiln_new_axis(kiln_arange(KILN_I32, 1001), 1)),
                     "[[   0]\n [   1]\n [   2]\n ...\n [ 998]\n [ 999]\n [1000]]");
    ck_assert_str_eq(text_of(kiln_uint(UINT64_MAX)), "18446744073709551615");
    ck_assert_str_eq(text_of(kiln_arange(KILN_I32, 0)), "[]");
    REFUSED(kiln_format(s, text, sizeof text, kiln_arange(KILN_I32, 4)), "the text needs 10");
    REFUSED(kiln_format(s, text, sizeof text, kiln_arange(KILN_I32, 1000)), "at least 2000");
    ck_assert_str_eq(text, "");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(a_new_array_is_dense_and_its_bits_can_be_written);
    ADD(a_failed_new_array_fails_the_call_that_gets_it);
    ADD(transfers_convert_and_follow_the_view);
    ADD(the_hosts_bits_have_no_gaps_between_rows);
    ADD(transfers_take_temporaries);
    ADD(mistaken_transfers_are_refused);
    ADD(a_range_is_an_input_like_any_other);
    ADD(a_new_axis_goes_anywhere);
    ADD(text_is_shortened_as_by_numpy);
}
