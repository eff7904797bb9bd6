/* The values and types of the built-in element-wise operations. */
#include "arrays.h"

typedef enum { PLUS, SUB, MUL, DIV, FLOOR_DIV, MOD, MIN, MAX } operation;
static const struct {
    const char *name;
    kiln_status (*call)(kiln_stream *, kiln_array, kiln_array, kiln_array);
} operations[] = {
    {"add", kiln_add}, {"sub", kiln_sub}, {"mul", kiln_mul}, {"div", kiln_div}, {"floor_div", kiln_floor_div},
    {"mod", kiln_mod}, {"min", kiln_min}, {"max", kiln_max}};

static number on_integers(operation op, __int128_t a, __int128_t b, kiln_dtype t)
{
    const __int128_t quotient = b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0;
    const uint64_t product = (uint64_t)a * (uint64_t)b;
    const __int128_t results[] = {a + b,         a - b,        product, 0, quotient, b ? a - quotient * b : 0,
                                  a < b ? a : b, a > b ? a : b};
    return rounded((number)(uint64_t)results[op], t);
}

/* Each step is exact in long double, or has so many spare digits that rounding it again is harmless; f64 has not. */
static number on_floats(operation op, number a, number b, kiln_dtype t)
{
    const double x = (double)a, y = (double)b;
    if (op <= DIV) return rounded(op == PLUS ? x + y : op == SUB ? x - y : op == MUL ? x * y : x / y, t);
    if (op >= MIN) return isnan(a) || isnan(b) ? NAN : (a < b) == (op == MIN) && a != b ? a : b;
    const number rest = fmodl(a, b);
    const bool crosses = rest != 0 && (rest < 0) != (b < 0);
    if (op == MOD)
        return rest == 0 ? copysignl(0, b) : rounded(crosses ? (t == KILN_F64 ? (double)rest + y : rest + b) : rest, t);
    if (b == 0) return a / b;
    const number quotient = rintl((a - rest) / b) - crosses;
    return quotient == 0 ? copysignl(0, a / b) : rounded(quotient, t);
}

static void check_operation(operation op, kiln_array out, kiln_array a, kiln_array b, kiln_dtype compute)
{
    const bool floats = kiln__dtypes[compute].kind == KIND_FLOAT;
    const kiln_dtype wide = compute == KILN_F16 || compute == KILN_BF16 ? KILN_F32 : compute;
    upload_arena();
    OK(operations[op].call(s, out, a, b));
    download_arena();
    for (int64_t i = 0; i < count_of(out); i++) {
        const number x = rounded(get_as(a, out, i), compute), y = rounded(get_as(b, out, i), compute);
        const number wanted = rounded(
            floats ? on_floats(op, x, y, wide) : on_integers(op, (__int128_t)x, (__int128_t)y, compute), out.dtype);
        /* A quotient too large to have a units digit is rounded along the way, in NumPy too. */
        if (floats && op == FLOOR_DIV && fabsl(wanted) > 1e6 && isfinite(wanted))
            expect_close(out, i, wanted, fabsl(wanted) * (out.dtype == KILN_BF16 ? 1e-2 : 1e-6), "floor_div");
        else
            put(out, i, wanted);
    }
    expect_model(out, operations[op].name);
}

/* A GPU tries every operation on every type; the simulator every other one. */
START_TEST(each_operation_matches_plain_c)
{
    const kiln_dtype t = (kiln_dtype)_i;
    for (operation op = PLUS; op <= MAX; op++) {
        if (!on_gpu && (op + t) % 2 && t != KILN_F32) continue;
        new_arena();
        const kiln_dtype compute = op == DIV && kiln__dtypes[t].kind != KIND_FLOAT ? KILN_F64 : t;
        const kiln_array a = new_vector(t, 2053, 0), b = new_vector(t, 2053, 0);
        fill_special(a);
        fill_special(b);
        check_operation(op, new_vector(compute, 2053, 0), a, b, compute);
    }
}
END_TEST

static const struct {
    operation op;
    kiln_dtype a, b, out, compute;
} mixed[] = {{MUL, KILN_F16, KILN_F32, KILN_F32, KILN_F32},   {PLUS, KILN_BF16, KILN_F16, KILN_F32, KILN_F32},
             {SUB, KILN_U8, KILN_I8, KILN_I16, KILN_I16},     {PLUS, KILN_U64, KILN_I64, KILN_F64, KILN_F64},
             {MUL, KILN_I32, KILN_F32, KILN_F32, KILN_F64},   {PLUS, KILN_I8, KILN_F16, KILN_F16, KILN_F16},
             {MUL, KILN_I32, KILN_I32, KILN_I64, KILN_I64},   {DIV, KILN_F64, KILN_F64, KILN_F16, KILN_F64},
             {MAX, KILN_I64, KILN_I64, KILN_U8, KILN_I64},    {MUL, KILN_I64, KILN_I64, KILN_U64, KILN_I64},
             {PLUS, KILN_BOOL, KILN_BIT, KILN_I32, KILN_I32}, {PLUS, KILN_BOOL, KILN_BOOL, KILN_BOOL, KILN_BOOL},
             {MUL, KILN_BIT, KILN_F32, KILN_F32, KILN_F32},   {MUL, KILN_F32, KILN_F32, KILN_F64, KILN_F64}};

START_TEST(mixed_types_promote)
{
    new_arena();
    const kiln_array a = new_vector(mixed[_i].a, 1001, 0), b = new_vector(mixed[_i].b, 1001, 0);
    fill_special(a);
    fill_special(b);
    check_operation(mixed[_i].op, new_vector(mixed[_i].out, 1001, 0), a, b, mixed[_i].compute);
}
END_TEST

START_TEST(known_values)
{
    new_arena();
    const kiln_array big = VALUES(KILN_I32, 100000), wide = new_vector(KILN_I64, 1, 0),
                     out = new_vector(KILN_I32, 4, 0);
    const kiln_array a = VALUES(KILN_I32, 7, -7, INT_MIN, -7), b = VALUES(KILN_I32, 0, 0, -1, 2);
    upload_arena();
    OK(kiln_mul(s, wide, big, big));
    EXPECT_VALUES(wide, 10000000000);
    OK(kiln_floor_div(s, out, a, b));
    EXPECT_VALUES(out, 0, 0, INT_MIN, -4);
    OK(kiln_mod(s, out, a, b));
    EXPECT_VALUES(out, 0, 0, 0, 1);
}
END_TEST

START_TEST(scalars_are_weak_and_exact)
{
    new_arena();
    const kiln_array one = VALUES(KILN_F64, 1), f64 = new_vector(KILN_F64, 1, 0), bytes = VALUES(KILN_U8, 250, 3);
    const kiln_array halves = new_vector(KILN_F16, 100, 0), pair = new_vector(KILN_F64, 2, 0);
    upload_arena();
    OK(kiln_mul(s, f64, one, kiln_scalar(1 + 0x1p-52)));
    EXPECT_VALUES(f64, 1 + 0x1p-52);
    const uint64_t before = kernels_fetched();
    OK(kiln_mul(s, f64, one, kiln_scalar(1e-300)));
    EXPECT_VALUES(f64, 1e-300);
    ck_assert_uint_eq(kernels_fetched(), before);

    OK(kiln_sub(s, pair, kiln_scalar(0.5), bytes));
    EXPECT_VALUES(pair, -249.5, -2.5);
    OK(kiln_add(s, bytes, bytes, kiln_int(10)));
    EXPECT_VALUES(bytes, 4, 13);
    REFUSED(kiln_add(s, bytes, bytes, kiln_int(256)), "b is 256, which does not fit the u8");
    REFUSED(kiln_add(s, bytes, kiln_int(-1), bytes), "a is -1, which does not fit");
    REFUSED(kiln_add(s, bytes, bytes, kiln_scalar(1)), "the result is f64");
    check_operation(MUL, halves, halves, kiln_scalar(0.1), KILN_F16);
}
END_TEST

static bool holds(kiln_comparison op, number a, number b)
{
    const bool results[] = {a > b, a < b, a == b, a >= b, a <= b, a != b};
    return results[op];
}

static const struct {
    kiln_dtype a, b, out;
    kiln_comparison op;
} comparisons[] = {{KILN_F32, KILN_F32, KILN_BOOL, KILN_GT},   {KILN_F32, KILN_F32, KILN_BIT, KILN_LT},
                   {KILN_F32, KILN_F32, KILN_BOOL, KILN_EQ},   {KILN_F32, KILN_F32, KILN_BIT, KILN_GE},
                   {KILN_F32, KILN_F32, KILN_BOOL, KILN_LE},   {KILN_F32, KILN_F32, KILN_BIT, KILN_NE},
                   {KILN_F16, KILN_BF16, KILN_BIT, KILN_LE},   {KILN_F64, KILN_F64, KILN_BIT, KILN_GT},
                   {KILN_I8, KILN_U8, KILN_BIT, KILN_LT},      {KILN_I64, KILN_U64, KILN_BOOL, KILN_LT},
                   {KILN_U64, KILN_I32, KILN_BOOL, KILN_EQ},   {KILN_U32, KILN_I32, KILN_BOOL, KILN_GE},
                   {KILN_BOOL, KILN_BOOL, KILN_BOOL, KILN_EQ}, {KILN_BIT, KILN_BOOL, KILN_BIT, KILN_GT}};

START_TEST(comparisons_are_exact)
{
    static const int sizes[] = {1, 31, 32, 33, 1023, 4099};
    for (int k = 0; k < KILN_COUNT_OF(sizes); k++) {
        new_arena();
        const kiln_array a = new_vector(comparisons[_i].a, sizes[k], 0), b = new_vector(comparisons[_i].b, sizes[k], 0);
        const kiln_array out = new_vector(comparisons[_i].out, sizes[k], 0);
        fill_special(a);
        fill_special(b);
        upload_arena();
        OK(kiln_compare(s, out, a, comparisons[_i].op, b));
        for (int i = 0; i < sizes[k]; i++) put(out, i, holds(comparisons[_i].op, get(a, i), get(b, i)));
        expect_model(out, "compare");
    }
}
END_TEST

START_TEST(comparisons_with_scalars_out_of_range)
{
    new_arena();
    const kiln_array bytes = VALUES(KILN_U8, 1, 2), longs = VALUES(KILN_I64, -1, INT64_MAX),
                     ulongs = VALUES(KILN_U64, 1, UINT64_MAX);
    const kiln_array tenth = VALUES(KILN_F32, 0.1F, 0.2F), out = new_vector(KILN_BOOL, 2, 0);
    upload_arena();
    OK(kiln_compare(s, out, bytes, KILN_LE, kiln_int(-19)));
    EXPECT_VALUES(out, 0, 0);
    OK(kiln_compare(s, out, longs, KILN_LT, ulongs));
    EXPECT_VALUES(out, 1, 1);
    OK(kiln_compare(s, out, ulongs, KILN_EQ, kiln_int(-1)));
    EXPECT_VALUES(out, 0, 0);
    OK(kiln_compare(s, out, kiln_uint(UINT64_C(1) << 63), KILN_GT, longs));
    EXPECT_VALUES(out, 1, 1);
    OK(kiln_compare(s, out, tenth, KILN_GT, kiln_scalar(0.1)));
    EXPECT_VALUES(out, 0, 1);
    OK(KILN_MAP(s, out, "a > b", tenth, kiln_scalar(0.1)));
    EXPECT_VALUES(out, 0, 1);
}
END_TEST

static number saturated(number value, kiln_dtype t)
{
    const kiln__dtype_facts *facts = &kiln__dtypes[t];
    const number most = ldexpl(1, facts->bits - facts->is_signed) - 1;
    return isnan(value) ? 0 : fminl(fmaxl(truncl(value), facts->is_signed ? -most - 1 : 0), most);
}

/* A GPU tries every pair; the simulator one in seven. */
START_TEST(casts_round_once_and_saturate)
{
    const kiln_dtype from = (kiln_dtype)_i;
    for (kiln_dtype to = KILN_F32; to <= KILN_BIT; to++) {
        if (!on_gpu && (to + 3 * from) % 7 != 2 && !(from == KILN_F64 && to == KILN_F16)) continue;
        new_arena();
        const kiln_array a = new_vector(from, 1500, 0), out = new_vector(to, 1500, 0);
        fill_special(a);
        /* Just past the middle of two 16-bit floats, by less than a float can hold. */
        put(a, 0, kiln__dtypes[from].kind == KIND_FLOAT ? 1 + 0x1p-11L + 0x1p-40L : 0x1p62L + 0x1p54L + 1);
        upload_arena();
        OK(kiln_cast(s, out, a));
        const bool saturates = kiln__dtypes[from].kind == KIND_FLOAT && kiln__dtypes[to].kind == KIND_INTEGER;
        for (int i = 0; i < 1500; i++) put(out, i, saturates ? saturated(get(a, i), to) : get(a, i));
        expect_model(out, "cast");
    }
}
END_TEST

START_TEST(fill_takes_the_outputs_type)
{
    new_arena();
    const kiln_array halves = new_vector(KILN_BF16, 3, 1), ulongs = new_vector(KILN_U64, 2, 1),
                     bits = new_vector(KILN_BIT, 3, 0);
    upload_arena();
    OK(kiln_fill(s, halves, kiln_scalar(0.3)));
    EXPECT_VALUES(halves, 0.3, 0.3, 0.3);
    OK(kiln_fill(s, ulongs, kiln_uint(UINT64_MAX)));
    EXPECT_VALUES(ulongs, UINT64_MAX, UINT64_MAX);
    OK(kiln_fill(s, bits, kiln_int(1)));
    EXPECT_VALUES(bits, 1, 1, 1);
    REFUSED(kiln_fill(s, ulongs, kiln_scalar(0.5)), "use kiln_int");
    REFUSED(kiln_fill(s, bits, kiln_int(2)), "does not fit");
    REFUSED(kiln_fill(s, ulongs, ulongs), "use kiln_copy");
}
END_TEST

START_TEST(mistakes_are_named_and_write_nothing)
{
    new_arena();
    const kiln_array a = new_matrix(KILN_F32, 4, 4, 0, 0), b = new_matrix(KILN_F32, 4, 3, 0, 0),
                     v = new_vector(KILN_F32, 9, 0);
    const kiln_array ints = new_matrix(KILN_I32, 4, 4, 0, 0), mask = new_matrix(KILN_BOOL, 4, 4, 0, 0);
    upload_arena();
    REFUSED(kiln_add(s, a, a, b), "kiln_add: b is 4 x 3, but out is 4 x 4");
    REFUSED(kiln_add(s, ints, a, a), "the result is f32");
    REFUSED(kiln_div(s, ints, ints, ints), "the result is f64");
    REFUSED(kiln_copy(s, ints, a), "kiln_cast");
    REFUSED(kiln_sub(s, mask, mask, mask), "kiln_xor");
    REFUSED(kiln_compare(s, a, a, KILN_GT, a), "KILN_BOOL or KILN_BIT");
    REFUSED(kiln_compare(s, mask, a, (kiln_comparison)9, a), "`op` is 9");
    REFUSED(kiln_compare(s, new_matrix(KILN_BIT, 4, 4, 0, 0), a, KILN_GT, a), "32-bit word");
    upload_arena();
    REFUSED(kiln_add(s, a, a, kiln_transposed(a)), "out overlaps b");
    REFUSED(kiln_copy(s, kiln_slice(v, 0, 1, 9, 1), kiln_slice(v, 0, 0, 8, 1)), "out overlaps a");
    REFUSED(kiln_copy(s, kiln_broadcast(kiln_at(a, 0, 0), KILN_SHAPE(4, 4)), ints), "two elements in one place");
    REFUSED(kiln_add(s, kiln_scalar(1), a, a), "out is a scalar");
    REFUSED(kiln_add(s, a, kiln_vector(NULL, KILN_F32, 4), a), "data is NULL");
    REFUSED(kiln_add(s, a, kiln_vector((char *)v.data + 2, KILN_F32, 4), a), "not a multiple of the 4 bytes");
    REFUSED(kiln_add(s, a, (kiln_array){0}, a), "no kiln_dtype");
    REFUSED(kiln_add(NULL, a, a, a), "the stream is NULL");
    ck_assert_str_eq(last_launch().kernel, "");
    OK(kiln_add(s, kiln_vector(NULL, KILN_F32, 0), kiln_vector(NULL, KILN_F32, 0), kiln_scalar(1)));
    expect_untouched("refusals");
}
END_TEST

void add_tests(TCase *tests)
{
    add_share(tests, each_operation_matches_plain_c, KILN_F32, KILN_BOOL);
    ADD_ROWS(mixed_types_promote, mixed);
    ADD(known_values);
    ADD(scalars_are_weak_and_exact);
    ADD_ROWS(comparisons_are_exact, comparisons);
    ADD(comparisons_with_scalars_out_of_range);
    add_share(tests, casts_round_once_and_saturate, KILN_F32, KILN_BIT + 1);
    ADD(fill_takes_the_outputs_type);
    ADD(mistakes_are_named_and_write_nothing);
}
