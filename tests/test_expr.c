/* Expressions, plain and prepared. */
#include "arrays.h"

static kiln_expr *prepare(kiln_expr_desc desc)
{
    kiln_expr *expr = NULL;
    OK(kiln_expr_create(&desc, &expr));
    return expr;
}

START_TEST(an_expression_fuses_mixed_operands)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 5, 301, 0, 0), b = new_vector(KILN_F16, 301, 1),
                     c = new_matrix(KILN_I8, 5, 1, 0, 0);
    const kiln_array out = new_matrix(KILN_F32, 5, 301, 304, 0);
    fill_uniform(a, -2, 2);
    fill_uniform(b, -2, 2);
    upload_arena();
    OK(KILN_MAP(s, out, "a > b ? a*b + c : expf(a) * (float)M_PI + d // a comment", a, b, c, kiln_scalar(0.5)));
    download_arena();
    for (int i = 0; i < count_of(out); i++) {
        const number x = get(a, i), y = get_as(b, out, i),
                     wanted = x > y ? x * y + get_as(c, out, i) : expl(x) * M_PI + 0.5;
        expect_close(out, i, wanted, 1e-6 * (4 + fabsl(wanted)), "fused");
    }
    expect_model(out, "fused");

    const uint64_t before = kernels_fetched();
    OK(KILN_MAP(s, out, "a > b ? a*b + c : expf(a) * (float)M_PI + d // a comment", a, b, c, kiln_int(-7)));
    ck_assert_uint_eq(kernels_fetched(), before);
}
END_TEST

START_TEST(operands_have_their_c_types)
{
    new_arena();
    const kiln_array out = new_vector(KILN_I32, 1, 0), half = VALUES(KILN_F16, 1), bytes = VALUES(KILN_U8, 200),
                     mask = VALUES(KILN_BIT, 1);
    upload_arena();
    OK(KILN_MAP(s, out, "sizeof a + 10 * sizeof b + 100 * sizeof c + 1000 * sizeof d", half, bytes, mask,
                kiln_scalar(1)));
    EXPECT_VALUES(out, 4114);
    OK(KILN_MAP(s, out, "a + b + sizeof c", bytes, bytes, kiln_int(1)));
    EXPECT_VALUES(out, 401);
    OK(kiln_map(s, out, "kiln::cast<int32_t>(INFINITY) - (FLT_MAX > 1 && NAN != NAN)", 0, NULL));
    EXPECT_VALUES(out, INT32_MAX - 1);
    REFUSED(KILN_MAP(s, out, "a + b", bytes, kiln_int(300)), "in[1] is 300");
}
END_TEST

START_TEST(bits_are_read_from_any_offset_and_written)
{
    for (int offset = 0; offset < 19; offset += 3) {
        new_arena();
        const kiln_array mask = new_vector(KILN_BIT, 333, offset), a = new_vector(KILN_I8, 333, 0),
                         out = new_vector(KILN_BIT, 333, 0);
        upload_arena();
        OK(KILN_MAP(s, out, "a != (b > 0)", mask, a));
        for (int i = 0; i < 333; i++) put(out, i, get(mask, i) != (get(a, i) > 0));
        expect_model(out, "bits");
    }
}
END_TEST

START_TEST(a_prepared_expression_has_names_outputs_an_index_and_a_preamble)
{
    char code[] = "low = min(x, y); high = twice(max(x, y)); odd = i % 2";
    kiln_expr *expr =
        prepare((kiln_expr_desc){.code = code,
                                 .inputs = "x, y",
                                 .outputs = "low,high odd",
                                 .index = "i",
                                 .preamble = "template <class T> __device__ T twice(T v) { return 2 * v; }"});
    code[0] = '?'; /* it was copied */
    new_arena();
    const kiln_array x = kiln_slice(new_matrix(KILN_I32, 3, 99, 0, 0), 0, -1, KILN_END, -1),
                     y = new_matrix(KILN_I32, 3, 99, 0, 1);
    const kiln_array odd = new_matrix(KILN_BIT, 3, 99, 128, 0);
    fill_uniform(x, -1000, 1000);
    fill_uniform(y, -1000, 1000);
    upload_arena();
    OK(kiln_apply(s, KILN_ARRAYS(y, x, odd), expr, KILN_ARRAYS(x, y))); /* both in place, and crossed */
    for (int i = 0; i < 297; i++) {
        const number low = fminl(get(x, i), get(y, i)), high = fmaxl(get(x, i), get(y, i));
        put(y, i, low);
        put(x, i, 2 * high);
        put(odd, i, i % 2);
    }
    expect_model(odd, "three outputs");
    REFUSED(kiln_apply(s, KILN_ARRAYS(x, y), expr, KILN_ARRAYS(x, y)), "has 3 outputs");
    REFUSED(kiln_apply(s, KILN_ARRAYS(x, y, odd), expr, KILN_ARRAYS(x)), "names 2 inputs");
    REFUSED(kiln_apply(s, KILN_ARRAYS(x, x, odd), expr, KILN_ARRAYS(x, y)), "out[1] overlaps out[0]");
    REFUSED(kiln_apply(s, KILN_ARRAYS(x, kiln_at(y, 0, 0), odd), expr, KILN_ARRAYS(x, y)), "one shape");
    kiln_expr_destroy(expr);
}
END_TEST

START_TEST(the_index_is_row_major_whatever_the_layout)
{
    kiln_expr *expr = prepare((kiln_expr_desc){.code = "k", .index = "k"});
    for (int trial = 0; trial < 4; trial++) {
        new_arena();
        const kiln_array out = new_scattered(KILN_I32, KILN_SHAPE(3, 37, 41), true);
        upload_arena();
        OK(kiln_apply(s, 1, &out, expr, 0, NULL));
        for (int i = 0; i < count_of(out); i++) put(out, i, i);
        expect_model(out, "index");
    }
    kiln_expr_destroy(expr);
}
END_TEST

START_TEST(operands_up_to_the_limit)
{
    new_arena();
    kiln_array in[KILN_MAX_OPERANDS];
    for (int k = 0; k < KILN_MAX_OPERANDS; k++) in[k] = new_vector(KILN_U32, 200, k % 2);
    const kiln_array out = new_vector(KILN_U32, 200, 0);
    upload_arena();
    const char *sum = "a+b+c+d+e+f+g+h+i+j+k+l+m+n+o+p+q+r+s+t+u+v+w";
    OK(kiln_map(s, out, sum, KILN_MAX_OPERANDS - 1, in));
    for (int i = 0; i < 200; i++) {
        number total = 0;
        for (int k = 0; k < KILN_MAX_OPERANDS - 1; k++) total += get(in[k], i);
        put(out, i, total);
    }
    expect_model(out, "23 inputs");
    REFUSED(kiln_map(s, out, sum, KILN_MAX_OPERANDS, in), "the limit here is 23");
}
END_TEST

/* Each gives 2 a + 1, by way of a name that kiln's own source uses too. */
static const struct {
    const char *preamble, *code, *outputs;
} clashing[] = {
    {"__device__ void apply(float &y, float a, float b) { y = a + b + 1; }", "apply(y, a, a);", "y"},
    {"constexpr float value = 2;", "value * a + 1"},
    {"__device__ float value(float x) { return 2 * x; } struct Steps { int x1 = 1; };", "value(a) + Steps().x1"},
    {"__device__ float map(float x) { return 2 * x; } constexpr int X1 = 1, assign = 0;", "map(a) + X1 + assign"},
    {"#define Input 2\n# define f32 1\n#define ACCESS_ALIGNED ACCESS_REPEATED\n#define x1 x0", "Input * a + f32"}};

START_TEST(no_name_of_kilns_hides_one_of_the_users)
{
    kiln_expr *expr = prepare(
        (kiln_expr_desc){clashing[_i].code, .outputs = clashing[_i].outputs, .preamble = clashing[_i].preamble});
    new_arena();
    const kiln_array a = VALUES(KILN_F32, 1, 2, 3);
    upload_arena();
    OK(kiln_apply(s, 1, &a, expr, 1, &a));
    EXPECT_VALUES(a, 3, 5, 7);
    kiln_expr_destroy(expr);
}
END_TEST

START_TEST(a_combine_may_call_the_users_combine_and_identity)
{
    kiln_expr *expr = prepare((kiln_expr_desc){.code = "kiln::cast<int>(a)",
                                               .combine = "(T)combine(a, b)",
                                               .identity = "identity<T>()",
                                               .preamble = "__device__ int combine(int x, int y) { return x * y; }\n"
                                                           "template <class U> __device__ U identity() { return 1; }"});
    new_arena();
    const kiln_array a = VALUES(KILN_F32, 2.5, 3, 7), out = new_vector(KILN_I32, 1, 0);
    upload_arena();
    OK(kiln_apply_reduce(s, out, KILN_COMBINE, KILN_ALL_AXES, expr, 1, &a));
    EXPECT_VALUES(out, 42);
    kiln_expr_destroy(expr);
}
END_TEST

START_TEST(a_mistake_points_into_the_users_text)
{
    new_arena();
    const kiln_array a = new_vector(KILN_F32, 4, 0), ints = new_vector(KILN_I32, 4, 0);
    upload_arena();
    FAILS(KILN_MAP(s, a, "a +\n oops", a), KILN_ERR_COMPILE, on_gpu ? "expression(2): error" : "expression:2:");
    ck_assert(strstr(kiln_last_error(), "oops"));
    FAILS(KILN_MAP(s, ints, "a * 2", a), KILN_ERR_COMPILE, "the expression gives a float");
    kiln_expr *expr = prepare((kiln_expr_desc){.code = "a", .preamble = "\n\nnonsense here;"});
    FAILS(kiln_apply(s, 1, &a, expr, 1, &a), KILN_ERR_COMPILE, on_gpu ? "preamble(3): error" : "preamble:3:");
    kiln_expr_destroy(expr);
    REFUSED(KILN_MAP(s, a, " ", a), "empty");
    REFUSED(kiln_map(s, a, "a", 1, NULL), "`in` is NULL");
    REFUSED(kiln_apply(s, 1, &a, NULL, 1, &a), "`expr` is NULL");
    expect_untouched("mistakes");

    REFUSED(kiln_expr_create(&(kiln_expr_desc){.code = "x", .inputs = "x, 2y"}, &expr), "desc.inputs is \"x, 2y\"");
    REFUSED(kiln_expr_create(&(kiln_expr_desc){.code = "x", .inputs = "x", .index = "x"}, &expr), "x is given twice");
    REFUSED(kiln_expr_create(&(kiln_expr_desc){.code = "a", .combine = "a + b"}, &expr), "together");
    ck_assert_ptr_null(expr);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(an_expression_fuses_mixed_operands);
    ADD(operands_have_their_c_types);
    ADD(bits_are_read_from_any_offset_and_written);
    ADD(a_prepared_expression_has_names_outputs_an_index_and_a_preamble);
    ADD(the_index_is_row_major_whatever_the_layout);
    ADD(operands_up_to_the_limit);
    ADD_ROWS(no_name_of_kilns_hides_one_of_the_users, clashing);
    ADD(a_combine_may_call_the_users_combine_and_identity);
    ADD(a_mistake_points_into_the_users_text);
}
