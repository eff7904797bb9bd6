/* Weak and typed scalars, in built-in operations and in expressions. */
#include "arrays.h"
#include "workload.h"

static const kiln_dtype floats[] = {KILN_BF16, KILN_F16, KILN_F32, KILN_F64};

START_TEST(an_integer_keeps_its_value_beside_any_float)
{
    kiln_expr *expr = NULL;
    OK(kiln_expr_create(&(kiln_expr_desc){.code = "i == pos ? 1.f : a", .inputs = "a, pos", .index = "i"}, &expr));
    new_arena();
    const kiln_array a = new_vector(floats[_i], 2100, 0), out = new_vector(KILN_F64, 1, 0);
    fill_uniform(a, 0, 0);
    upload_arena();
    for (int pos = 257; pos < 2100; pos += 1792) { /* no bf16 is 257, and no f16 2049 */
        OK(kiln_apply(s, 1, &a, expr, KILN_ARRAYS(a, kiln_int(pos))));
        put(a, pos, 1);
        expect_model(a, "a position");
    }
    OK(KILN_MAP(s, out, "a + b", kiln_at(a, 0, 0), kiln_int((1 << 24) - 1)));
    EXPECT_VALUES(out, (1 << 24) - 1);
    const uint64_t before = kernels_fetched();
    OK(KILN_MAP(s, out, "a + b", kiln_at(a, 0, 0), kiln_scalar(0.1)));
    EXPECT_VALUES(out, rounded(0.1, floats[_i]));
    ck_assert_uint_eq(kernels_fetched(), before);
    kiln_expr_destroy(expr);
}
END_TEST

static const struct {
    kiln_dtype type, unrelated;
    bool is_integer;
    number value;
} compared[] = {{KILN_F32, KILN_I32, false, 0.07},        {KILN_F32, KILN_F64, true, 0x1p24 + 1},
                {KILN_F16, KILN_F32, false, 0.1},         {KILN_BF16, KILN_I64, false, 1.001},
                {KILN_U8, KILN_F16, false, 2.0001},       {KILN_I64, KILN_F32, true, 0x1p60L + 1},
                {KILN_I64, KILN_U64, true, -0x1p62L - 3}, {KILN_U64, KILN_I8, true, 0x1p64L - 2}};

/* The array has the scalar's value as near as it can, and its two neighbours. */
START_TEST(a_comparison_agrees_with_kiln_compare_whatever_else_is_passed)
{
    const number value = compared[_i].value;
    const kiln_dtype t = compared[_i].type;
    const number step = kiln__dtypes[t].kind == KIND_FLOAT ? value / 64 : 1;
    const kiln_array scalar = !compared[_i].is_integer ? kiln_scalar((double)value)
                              : value < 0              ? kiln_int((int64_t)value)
                                                       : kiln_uint((uint64_t)value);
    new_arena();
    const kiln_array a = VALUES(t, value - step, value, value + step), c = VALUES(compared[_i].unrelated, 1);
    const kiln_array each = new_matrix(KILN_BOOL, 6, 3, 0, 0), all = new_vector(KILN_I32, 3, 0);
    upload_arena();
    for (int op = 0; op < 6; op++) OK(kiln_compare(s, kiln_at(each, 0, op), a, (kiln_comparison)op, scalar));
    OK(KILN_MAP(s, all,
                "c > 0 ? (a > b) + 2 * (b > a) + 4 * (a == (b)) + 8 * (a >= +b) + 16 * (a<=b) + 32 * (b != a) : 99", a,
                scalar, c));
    download_arena();
    for (int i = 0; i < 3; i++) {
        int wanted = 0;
        for (int op = 0; op < 6; op++) wanted += (int)got(each, 3 * op + i) << op;
        EXPECT(got(all, i) == wanted, "element %d gives %Lg, and kiln_compare %d", i, got(all, i), wanted);
    }
}
END_TEST

START_TEST(an_unrelated_scalar_changes_no_comparison_either)
{
    new_arena();
    const kiln_array a = VALUES(KILN_I64, 0x1p60L, 0x1p60L + 1), out = new_vector(KILN_F64, 2, 0),
                     count = new_vector(KILN_I64, 1, 0);
    const kiln_array id = kiln_int((INT64_C(1) << 60) + 1);
    upload_arena();
    OK(KILN_MAP(s, out, "a == b ? c : 0", a, id, kiln_scalar(0.5)));
    EXPECT_VALUES(out, 0, 0.5);
    OK(KILN_MAP_REDUCE(s, count, KILN_COUNT, KILN_ALL_AXES, "a < b && c > 0", a, id, out));
    EXPECT_VALUES(count, 0);
    OK(KILN_MAP_COMPRESS(s, kiln_slice(out, 0, 0, 1, 1), count, "a != b && c > 0", a, id, kiln_scalar(0.5)));
    put(out, 0, 0x1p60L);
    EXPECT_VALUES(count, 1);
}
END_TEST

/* Beside x, an f32 0.07f, and n, an i32 7, the scalar w = 0.07 is a double; and in each it is compared too. */
static const struct {
    const char *code;
    number wanted;
} uses[] = {{"auto t = w; t += 1; y = t + (x <= w);", 2.07},
            {"y = twice(w) + twice(x <= w ? 1 : 0);", 2.14},
            {"y = (x == w ? w : n) + min(w, 1.0) + sizeof w + (sizeof w < 9);", 9.14},
            {"y = (-x == -w) + 10 * (-(w) < x) + 100 * (1 - w < x);", 11},
            {"float t = x; y = ((x) > (w)) + 10 * (t > (w)) + 100 * (n < 9 && x * 1 > (w)) + ((x) >= (w));", 1},
            {"y = (static_cast<double>(w) < x) + 10 * (twice<decltype(w + n)>(w) < 2 * x);", 11},
            {"y = n / (w < 1 ? 2 : 3) + n / w;", 103},
            {"y = kiln::cast<int>(w) < n && fabs(w) > 0 && &w != nullptr;", 1},
            {"y = x == w; { const double w = 0.07; y += 10 * (x == w); } for (int w = 0; w < 2; w++) y += 100;", 201},
            {"const Pair p = {0.07}; y = (x == p.w) + 10 * (x == w); /* x == w */ y += '<' == 60; // w > x", 11}};

START_TEST(outside_a_comparison_a_scalar_is_a_plain_number)
{
    kiln_expr *expr = NULL;
    OK(kiln_expr_create(&(kiln_expr_desc){uses[_i].code, "x, w, n", "y",
                                          .preamble = "template <class T> __device__ T twice(T v) { return v + v; }\n"
                                                      "struct Pair { double w; };"},
                        &expr));
    new_arena();
    const kiln_array x = VALUES(KILN_F32, 0.07F), n = VALUES(KILN_I32, 7), y = new_vector(KILN_F64, 1, 0);
    upload_arena();
    OK(kiln_apply(s, 1, &y, expr, KILN_ARRAYS(x, kiln_scalar(0.07), n)));
    download_arena();
    expect_close(y, 0, uses[_i].wanted, 1e-12, uses[_i].code);
    kiln_expr_destroy(expr);
}
END_TEST

/* Each gives 1, and does not compile where w is wrapped for its comparison. */
static const char *const only_plain[] = {
    "const auto above = [w](double v) { return v > w; }; y = above(x);",
    "int count = 0; for (int w = 0; 3 > w++;) count++; y = count == 3;", "y = Box<double>{x} > w;",
    "{ constexpr int w = 2; static_assert(w > 1 && sizeof(Flag<w == 2>) == 2); } y = 1;",
    "const auto above = [w](double v) { return v > w; }; y = above(x) * (FLT_DIG == 6);"};

static double apply_beside_an_integer(kiln_context *context, const char *code)
{
    static const char preamble[] = "template <class T> struct Box { T v; };\n"
                                   "template <class T> __device__ bool operator>(Box<T> a, T b) { return a.v > b; }\n"
                                   "template <bool B> struct Flag { char bytes[1 + B]; };";
    kiln_stream *stream = kiln_default_stream(context);
    kiln_expr *expr = NULL;
    double *y = NULL, value = 0;
    OK(kiln_expr_create(&(kiln_expr_desc){code, "x, w, n", "y", .preamble = preamble}, &expr));
    OK(KILN_MALLOC(stream, 1, &y));
    OK(kiln_apply(
        stream, KILN_ARRAYS(kiln_vector(y, KILN_F64, 1)), expr,
        KILN_ARRAYS(kiln_typed(kiln_scalar(0.07), KILN_F32), kiln_scalar(0.07), kiln_typed(kiln_int(7), KILN_I32))));
    OK(kiln_download(stream, &value, y, sizeof value));
    OK(kiln_free(stream, y));
    kiln_expr_destroy(expr);
    return value;
}

START_TEST(text_that_needs_a_plain_number_gets_one_and_is_cached)
{
    for (int call = 0; call < 2; call++) {
        const uint64_t before = kernels_fetched();
        ck_assert(apply_beside_an_integer(ctx, only_plain[_i]) == 1);
        ck_assert_uint_eq(kernels_fetched() - before, call == 0);
    }
    kiln_context *later = OPEN(0);
    ck_assert(apply_beside_an_integer(later, only_plain[_i]) == 1);
    ck_assert(stats_of(later).disk_hits == 1 && stats_of(later).misses == 0);
    kiln_close(later);
}
END_TEST

int child_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    ctx = OPEN(0);
    const double value = apply_beside_an_integer(ctx, only_plain[0]);
    kiln_close(ctx);
    return value != 1;
}

START_TEST(text_that_needs_a_plain_number_is_bundled)
{
    char bundle[PATH_MAX + 16];
    kiln_device_info device;
    char archs[16];
    OK(kiln_get_device_info(ctx, &device));
    snprintf(archs, sizeof archs, on_gpu ? "%d" : "sim,90", device.capability);
    snprintf(bundle, sizeof bundle, "KILN_BUNDLE=%s", scratch_path("plain.bundle"));
    RUNS(built("kiln"), "bundle", "--output", scratch_path("plain.bundle"), "--arch", archs, "--", "self", "run");
    RUNS(bundle, "KILN_NVRTC=none", "KILN_CACHE_DIR=/proc/nowhere", "self", "run");
}
END_TEST

START_TEST(a_mistake_is_shown_in_the_users_own_text)
{
    new_arena();
    const kiln_array x = VALUES(KILN_F32, 1), n = VALUES(KILN_I32, 7);
    FAILS(KILN_MAP(s, x, "a > b && absent(c)", x, kiln_scalar(0.07), n), KILN_ERR_COMPILE, "absent");
    ck_assert(!strstr(kiln_last_error(), "kiln::compared"));
}
END_TEST

/* h is an f16 300, and c an f32 1000. As an f16, big = 1e5 is infinite, and near = 300.01 is 300. */
static const struct {
    const char *code;
    number wanted;
} beside_a_half[] = {{"float t = c; y = (h * t > big) + 10 * (big < h * t) + 100 * (t * -h < -big);", 111},
                     {"y = (powf(h, 3) > big) + 10 * (big < (h) * (h) * 2) + 100 * ((float)h < near);", 111},
                     {"y = (h == near) + 10 * (-near == -(h)) + 100 * (c > 0 && near == h ? 1 : 0);", 111},
                     {"y = 1; if (c > 0) { const float h = c * c; y = h > big; }", 1}};

START_TEST(only_a_bare_half_rounds_a_scalar_to_16_bits)
{
    kiln_expr *expr = NULL;
    OK(kiln_expr_create(&(kiln_expr_desc){beside_a_half[_i].code, "h, big, near, c", "y"}, &expr));
    new_arena();
    const kiln_array h = VALUES(KILN_F16, 300), c = VALUES(KILN_F32, 1000), y = new_vector(KILN_F64, 1, 0);
    upload_arena();
    OK(kiln_apply(s, 1, &y, expr, KILN_ARRAYS(h, kiln_scalar(1e5), kiln_scalar(300.01), c)));
    download_arena();
    expect_close(y, 0, beside_a_half[_i].wanted, 0, beside_a_half[_i].code);
    kiln_expr_destroy(expr);
}
END_TEST

START_TEST(a_typed_scalar_promotes_as_an_array_does)
{
    new_arena();
    const kiln_array one = VALUES(KILN_BF16, 1), bytes = VALUES(KILN_U8, 200), out = new_vector(KILN_F32, 1, 0),
                     ints = new_vector(KILN_I32, 1, 0), mask = new_vector(KILN_BOOL, 1, 0);
    upload_arena();
    OK(kiln_mul(s, out, one, kiln_scalar(1.001)));
    EXPECT_VALUES(out, 1);
    OK(kiln_mul(s, out, one, kiln_typed(kiln_scalar(1.001), KILN_F32)));
    EXPECT_VALUES(out, 1.001F);
    OK(kiln_add(s, ints, bytes, kiln_typed(kiln_int(-300), KILN_I16)));
    EXPECT_VALUES(ints, -100);
    OK(KILN_MAP(s, ints, "sizeof b + 10 * (b % 10) + 100 * sizeof c", one,
                kiln_typed(kiln_int((INT64_C(1) << 40) + 1), KILN_I64), kiln_typed(kiln_scalar(1), KILN_F16)));
    EXPECT_VALUES(ints, 478);
    OK(kiln_compare(s, mask, kiln_typed(kiln_int(-1), KILN_I8), KILN_LT, kiln_typed(kiln_uint(UINT64_MAX), KILN_U64)));
    EXPECT_VALUES(mask, 1);
    OK(kiln_select(s, ints, kiln_typed(kiln_int(0), KILN_BOOL), bytes, kiln_typed(kiln_scalar(-7), KILN_I8)));
    EXPECT_VALUES(ints, -7);
    OK(kiln_fill(s, out, kiln_typed(kiln_scalar(0.1), KILN_F16)));
    EXPECT_VALUES(out, rounded(0.1, KILN_F16));
    REFUSED(kiln_add(s, ints, ints, kiln_typed(kiln_int(1), KILN_F32)), "the result is f64");
    REFUSED(kiln_fill(s, bytes, kiln_typed(kiln_int(-1), KILN_I16)), "value is -1");
}
END_TEST

START_TEST(a_typed_scalar_is_read_back_or_refused)
{
    double value = 0;
    int64_t integer = 0;
    OK(kiln_read(s, &value, kiln_typed(kiln_typed(kiln_scalar(0.1), KILN_BF16), KILN_F64)));
    ck_assert(value == rounded(0.1, KILN_BF16));
    OK(kiln_read_int(s, &integer, kiln_typed(kiln_int(-128), KILN_I8)));
    ck_assert_int_eq(integer, -128);
    const kiln_array misfits[] = {kiln_typed(kiln_int(128), KILN_I8),     kiln_typed(kiln_int(-1), KILN_U64),
                                  kiln_typed(kiln_int(2), KILN_BOOL),     kiln_typed(kiln_scalar(2.5), KILN_I32),
                                  kiln_typed(kiln_scalar(NAN), KILN_I32), kiln_typed(kiln_scalar(0x1p63), KILN_I64)};
    for (int i = 0; i < KILN_COUNT_OF(misfits); i++)
        REFUSED(kiln_read(s, &value, misfits[i]), "a value that is not one of its");
    REFUSED(kiln_read(s, &value, kiln_typed(kiln_vector(&value, KILN_F64, 1), KILN_F32)), "kiln_typed takes a scalar");
    REFUSED(kiln_read(s, &value, kiln_typed(kiln_int(1), (kiln_dtype)15)), "no kiln_dtype");
    REFUSED(kiln_read(s, &value, kiln_transposed(kiln_typed(kiln_int(1), KILN_I8))), "a scalar has no axes");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(an_integer_keeps_its_value_beside_any_float, floats);
    ADD_ROWS(a_comparison_agrees_with_kiln_compare_whatever_else_is_passed, compared);
    ADD(an_unrelated_scalar_changes_no_comparison_either);
    ADD_ROWS(outside_a_comparison_a_scalar_is_a_plain_number, uses);
    ADD_ROWS(text_that_needs_a_plain_number_gets_one_and_is_cached, only_plain);
    ADD(text_that_needs_a_plain_number_is_bundled);
    ADD(a_mistake_is_shown_in_the_users_own_text);
    ADD_ROWS(only_a_bare_half_rounds_a_scalar_to_16_bits, beside_a_half);
    ADD(a_typed_scalar_promotes_as_an_array_does);
    ADD(a_typed_scalar_is_read_back_or_refused);
}
