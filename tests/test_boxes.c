/* Maps, reductions and products that go in boxes. The context is told of a tiny GPU, so that small arrays do. */
#include "arrays.h"
#include "runtime/context.h"

static void start(void)
{
    ctx->device.l2_bytes = 64 << 10;
    ctx->device.sm_count = 3;
    new_arena();
}

static bool went_in_boxes(void)
{
    return strstr(last_launch().kernel, "_box_");
}

#define EXPECT_KERNEL(part) EXPECT(strstr(last_launch().kernel, part), "%s has no %s", last_launch().kernel, part)

/* Dense, and `offset` elements past an aligned address. */
static kiln_array new_moved(kiln_dtype t, int ndim, const int64_t *shape, int offset)
{
    int64_t n = 1;
    for (int k = 0; k < ndim; k++) n *= shape[k];
    return kiln_reshape(new_vector(t, n, offset), ndim, shape);
}

static const struct {
    const char *what;
    int64_t out[3], a[3], b[3];
    kiln_dtype t;
    bool transposes_a;
} maps[] = {{"rows of 50", {1, 1201, 50}, {1, 1201, 50}, {1, 1, 50}, KILN_BF16},
            {"an image and its means", {131, 257, 3}, {131, 257, 3}, {1, 1, 3}, KILN_U8},
            {"a column", {1, 3001, 5}, {1, 3001, 5}, {1, 3001, 1}, KILN_I32},
            {"an outer difference", {41, 23, 77}, {41, 1, 77}, {1, 23, 1}, KILN_F16},
            {"a transpose to short rows", {1, 7001, 7}, {1, 7, 7001}, {1, 7001, 7}, KILN_I16, true},
            {"a transpose from short rows", {2, 16, 1003}, {2, 1003, 16}, {1, 1, 1}, KILN_F32, true},
            {"a transpose of bytes", {1, 321, 256}, {1, 256, 321}, {1, 1, 256}, KILN_U8, true}};

START_TEST(a_map_of_an_awkward_shape)
{
    for (int offset = 0; offset < 4; offset++) {
        start();
        const kiln_array a = new_moved(maps[_i].t, 3, maps[_i].a, offset * 5),
                         out = new_moved(maps[_i].t, 3, maps[_i].out, offset);
        check_sub(out, maps[_i].transposes_a ? kiln_transposed(a) : a, new_moved(maps[_i].t, 3, maps[_i].b, offset / 2),
                  maps[_i].what);
        EXPECT(went_in_boxes() && last_launch().grid > 1, "%s ran as %s", maps[_i].what, last_launch().kernel);
    }
}
END_TEST

START_TEST(a_map_in_place_with_pitches_and_one_wave)
{
    start();
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.waves = 1}));
    const kiln_array a = new_matrix(KILN_I16, 9001, 101, 103, 1);
    check_sub(a, a, new_vector(KILN_I16, 101, 0), "in place");
    EXPECT_KERNEL("_box_");
    ck_assert_int_le(last_launch().grid, 3L * last_launch().blocks_per_sm);
}
END_TEST

START_TEST(an_expression_has_its_index_scalars_and_two_outputs)
{
    start();
    const kiln_array out[] = {new_dense(KILN_I32, KILN_SHAPE(2001, 13)), new_dense(KILN_F16, KILN_SHAPE(2001, 13))};
    const kiln_array in[] = {kiln_transposed(new_dense(KILN_U8, KILN_SHAPE(13, 2001))), kiln_int(7)};
    kiln_expr *expr = NULL;
    OK(kiln_expr_create(
        &(kiln_expr_desc){.code = "p = i + a; q = a * b;", .inputs = "a, b", .outputs = "p, q", .index = "i"}, &expr));
    upload_arena();
    OK(kiln_apply(s, 2, out, expr, 2, in));
    EXPECT_KERNEL("_box_");
    for (int64_t i = 0; i < count_of(out[0]); i++) put(out[0], i, i + get(in[0], i)), put(out[1], i, 7 * get(in[0], i));
    expect_model(out[0], "two outputs");
    kiln_expr_destroy(expr);
}
END_TEST

/* The interior of a 3-D array, moved by so many steps of one axis. */
static kiln_array neighbour(kiln_array a, int axis, int64_t steps)
{
    for (int k = 0; k < 3; k++) a = kiln_slice(a, k, 1 + (k == axis) * steps, a.shape[k] - 1 + (k == axis) * steps, 1);
    return a;
}

static const struct {
    kiln_dtype t;
    int64_t shape[3];
    const char *kernel;
} stencils[] = {{KILN_F32, {9, 20, 256}, "map_f32g_f32b0_f32b0_f32b0_f32b0_f32b0_box"},
                {KILN_F32, {7, 13, 331}, "map_f32g_f32b0_f32b0_f32b0_f32b0_f32b0_box"},
                {KILN_I64, {31, 33, 9}, "map_i64g_i64b0_i64b0_i64b0_i64b0_i64b0_box"},
                {KILN_I16, {17, 19, 101}, "map_i16g_i16b0_i16b0_i16b0_i16b0_i16b0_box"}};

START_TEST(shifted_views_share_a_stage)
{
    start();
    const kiln_array a = new_moved(stencils[_i].t, 3, stencils[_i].shape, _i),
                     out = neighbour(new_dense(stencils[_i].t, 3, stencils[_i].shape), 0, 0);
    const kiln_array in[] = {neighbour(a, 0, -1), neighbour(a, 1, 1), neighbour(a, 2, -1), neighbour(a, 0, 1),
                             neighbour(a, 2, 1)};
    for (int64_t i = 0; i < count_of(a); i++) put(a, i, random_below(100));
    upload_arena();
    OK(kiln_map(s, out, "a + 2 * b + 3 * c - d - 5 * e", 5, in));
    EXPECT_KERNEL(stencils[_i].kernel);
    for (int64_t i = 0; i < count_of(out); i++)
        put(out, i, get(in[0], i) + 2 * get(in[1], i) + 3 * get(in[2], i) - get(in[3], i) - 5 * get(in[4], i));
    expect_model(out, "a stencil");
}
END_TEST

/* A read outside the allocation is for memcheck and ASan to see. The halo's corners here lie past both of its ends. */
START_TEST(a_halo_stops_at_the_ends_of_its_array)
{
    enum { ROWS = 99, COLS = 51, N = ROWS * COLS - 2 };
    start();
    const kiln_array whole = new_huge(KILN_I16, N, kiln_int(3)),
                     out = new_dense(KILN_I16, KILN_SHAPE(ROWS - 1, COLS - 2));
    kiln_array in[3];
    const int starts[] = {0, COLS - 1, COLS};
    for (int k = 0; k < 3; k++)
        in[k] = kiln_view((int16_t *)whole.data + starts[k], KILN_I16, 2, out.shape, (const int64_t[]){COLS, 1});
    upload_arena();
    OK(kiln_map(s, out, "a + b + c", 3, in));
    EXPECT_KERNEL("i16b0_i16b0_i16b0_box");
    for (int64_t i = 0; i < count_of(out); i++) put(out, i, 9);
    expect_model(out, "the ends");
    OK(kiln_free(s, whole.data));
}
END_TEST

/* Element `i` of the sum for result `result`, in a 3-D array. */
static number value_of(kiln_array a, unsigned axes, int64_t result, int64_t i)
{
    int64_t place = 0, stride = 1;
    for (int k = 2; k >= 0; k--) {
        int64_t *rest = axes >> k & 1 ? &i : &result;
        place += *rest % a.shape[k] * stride;
        *rest /= a.shape[k];
        stride *= a.shape[k];
    }
    return get(a, place);
}

static void check_reduction(kiln_reduction op, kiln_array a, unsigned axes, const char *what)
{
    int64_t shape[3];
    for (int k = 0; k < 3; k++) shape[k] = axes >> k & 1 ? 1 : a.shape[k];
    const kiln_array out = new_scattered(op == KILN_ARGMAX ? KILN_I32
                                         : op == KILN_MIN  ? a.dtype
                                                           : KILN_F32,
                                         3, shape, true);
    upload_arena();
    OK(kiln_reduce(s, out, op, a, axes));
    download_arena();
    for (int64_t result = 0, n = count_of(a) / count_of(out); result < count_of(out); result++) {
        number sum = 0, size = 0, least = INFINITY, most = -INFINITY, first = 0;
        for (int64_t i = 0; i < n; i++) {
            const number x = value_of(a, axes, result, i);
            sum += op == KILN_NORM2 ? x * x : x;
            size += fabsl(x);
            if (!isnan(least) && !(x >= least)) least = x;
            if (!isnan(most) && !(x <= most)) most = x, first = i;
        }
        if (op == KILN_SUM) expect_close(out, result, sum, size * 0x1p-20L, what);
        if (op == KILN_NORM2) expect_close(out, result, sqrtl(sum), sqrtl(sum) * 0x1p-20L, what);
        if (op == KILN_MIN || op == KILN_ARGMAX) expect_close(out, result, op == KILN_MIN ? least : first, 0, what);
    }
    expect_model(out, what);
}

static const struct {
    kiln_dtype t;
    unsigned axes;
    int64_t shape[3];
    const char *kernel;
} sums[] = {{KILN_F16, 4, {1, 6001, 7}, "r1k1_thread"}, {KILN_F16, 1, {15, 1, 3001}, "r1k1_thread"},
            {KILN_F32, 4, {1, 151, 301}, "r1k1_warp"},  {KILN_F32, 2, {401, 30, 3}, "r1k2_thread"},
            {KILN_F32, 5, {3, 3001, 3}, "r2k1_thread"}, {KILN_BF16, 2, {1, 9001, 50}, "r1k1_blocks"},
            {KILN_U8, 2, {2, 701, 333}, "r1k2_blocks"}, {KILN_I16, 5, {3001, 9, 11}, "r2k1_blocks"},
            {KILN_F32, 5, {2001, 9, 4}, "r2k1_blocks"}};

START_TEST(a_reduction_of_an_awkward_shape)
{
    static const kiln_reduction ops[] = {KILN_SUM, KILN_NORM2, KILN_MIN, KILN_ARGMAX};
    for (int k = 0; k < KILN_COUNT_OF(ops); k++) {
        start();
        const kiln_array a = new_moved(sums[_i].t, 3, sums[_i].shape, k);
        /* Few values make ties, and a NaN must win. */
        for (int64_t i = 0; i < count_of(a); i++) put(a, i, random_below(ops[k] == KILN_SUM ? 200 : 9));
        if (k >= 2 && kiln__dtypes[a.dtype].kind == KIND_FLOAT)
            put(a, count_of(a) / 2, NAN), put(a, count_of(a) - 1, NAN);
        check_reduction(ops[k], a, sums[_i].axes, sums[_i].kernel);
        EXPECT_KERNEL(sums[_i].kernel);
    }
}
END_TEST

/* Each block's part is just under half of the first one's last place, so all are lost if they are added in turn. */
START_TEST(many_parts_of_a_sum_keep_its_error_bound)
{
    enum { ROWS = 205229, COLS = 65, BOX = 384, END = 202752 };
    start();
    ctx->device.sm_count = 132;
    const kiln_array all = new_huge(KILN_BF16, (int64_t)ROWS * COLS, kiln_int(0)),
                     a = kiln_reshape(all, KILN_SHAPE(ROWS, COLS));
    const kiln_array out = new_vector(KILN_F32, COLS, 0);
    OK(kiln_fill(s, kiln_slice(all, 0, 0, (int64_t)END * COLS, 1), kiln_scalar(0x1.54p-34)));
    OK(kiln_fill(s, kiln_slice(all, 0, 0, (int64_t)BOX * COLS, 1), kiln_scalar(0x1.fcp-28)));
    OK(kiln_fill(s, kiln_at(a, 0, 0), kiln_scalar(1)));
    upload_arena();
    OK(kiln_reduce(s, out, KILN_SUM, a, KILN_AXIS(0)));
    EXPECT_KERNEL("_blocks");
    download_arena();
    expect_close(out, 0, 1 + (BOX - 1) * 0x1.fcp-28L + (END - BOX) * 0x1.54p-34L, 128 * 0x1p-24L, "many parts");
    OK(kiln_free(s, all.data));
}
END_TEST

/* What lies between two arrays may be no memory at all, and where they lie must not change a sum's bits. */
START_TEST(neighbouring_arrays_are_not_shifted_views)
{
    start();
    const kiln_array both = new_dense(KILN_F32, KILN_SHAPE(2, 2, 301, 50));
    upload_arena();
    OK(KILN_MAP_REDUCE(s, new_dense(KILN_F32, KILN_SHAPE(2, 50)), KILN_SUM, KILN_AXIS(1), "a * b", kiln_at(both, 0, 0),
                       kiln_at(both, 0, 1)));
    EXPECT_KERNEL("f32b0_f32b1_box");
}
END_TEST

START_TEST(a_norm_keeps_its_range_and_blocks_take_tiles_in_turn)
{
    start();
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.waves = 1}));
    const kiln_array a = new_dense(KILN_F32, KILN_SHAPE(1, _i ? 301 : 21, _i ? 2501 : 20001));
    for (int64_t i = 0; i < count_of(a); i++) put(a, i, (number[]){1e30L, 1e-30L, 1}[i % a.shape[2] % 3] * (1 + i % 5));
    check_reduction(KILN_NORM2, a, 2, "large and small");
    EXPECT_KERNEL(_i ? "_blocks" : "_thread");
}
END_TEST

typedef struct {
    int64_t batch, rows, cols;
    bool is_transposed, shares_x;
} product;

/* Small integers add up exactly in any order. With no beta, y is not read; with one, storing twice would show. */
static void check_product(product p, int beta)
{
    start();
    const kiln_array A = p.is_transposed ? kiln_transposed(new_dense(KILN_BF16, KILN_SHAPE(p.batch, p.cols, p.rows)))
                                         : new_dense(KILN_BF16, KILN_SHAPE(p.batch, p.rows, p.cols));
    const kiln_array x = new_dense(KILN_F32, KILN_SHAPE(p.shares_x ? 1 : p.batch, p.cols));
    const kiln_array y = new_dense(KILN_F32, KILN_SHAPE(p.batch, p.rows));
    for (int64_t i = 0; i < count_of(A); i++) put(A, i, random_below(9) - 4);
    for (int64_t i = 0; i < count_of(x); i++) put(x, i, random_below(9) - 4);
    for (int64_t i = 0; i < count_of(y); i++) put(y, i, beta ? (number)(i % 7) : NAN);
    upload_arena();
    OK(kiln_gemv(s, y, 2, A, x, -beta));
    for (int64_t i = 0; i < count_of(y); i++) {
        number sum = 0;
        for (int64_t j = 0; j < p.cols; j++)
            sum += get(A, i * p.cols + j) * get(x, (i / p.rows * p.cols + j) % count_of(x));
        put(y, i, 2 * sum - (beta ? get(y, i) : 0));
    }
    expect_model(y, "a product");
}

static const product products[] = {{37, 50, 50},       {1, 9001, 3},        {5, 100, 501, false, true},
                                   {19, 171, 5, true}, {2, 7, 20001, true}, {1, 72, 3001, true}};

START_TEST(a_product_of_an_awkward_shape)
{
    for (int beta = 0; beta < 2; beta++) {
        check_product(products[_i], beta);
        EXPECT_KERNEL("_box_");
    }
}
END_TEST

START_TEST(seeded_products)
{
    int in_boxes = 0;
    for (int round = 0; round < 60; round++) {
        int64_t side[3];
        for (int k = 0; k < 3; k++) side[k] = 2 + random_below(4 << random_below(6));
        side[random_below(3)] *= 20000 / (side[0] * side[1] * side[2]) + 1;
        check_product((product){side[0], side[1], side[2], round % 2, round % 3 == 0}, 1);
        in_boxes += went_in_boxes();
    }
    ck_assert_int_ge(in_boxes, 30);
}
END_TEST

START_TEST(seeded_views_in_any_order)
{
    static const int64_t sides[] = {2, 3, 5, 8, 12, 17, 50};
    int in_boxes = 0;
    for (int round = 0; round < 60; round++) {
        int64_t shape[3];
        for (int k = 0; k < 3; k++) shape[k] = sides[random_below(KILN_COUNT_OF(sides))];
        const int longest = (int)random_below(3);
        shape[longest] *= 9000 / (shape[0] * shape[1] * shape[2]) + 1;
        start();
        const kiln_array a = new_scattered(KILN_I16, 3, shape, false);
        if (_i)
            check_reduction(KILN_SUM, a, 1 + (unsigned)random_below(6), "seeded");
        else
            check_sub(new_moved(KILN_I16, 3, shape, round), a, new_scattered(KILN_I16, 3, shape, false), "seeded");
        in_boxes += went_in_boxes();
    }
    ck_assert_int_ge(in_boxes, 10);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(a_map_of_an_awkward_shape, maps);
    ADD(a_map_in_place_with_pitches_and_one_wave);
    ADD(an_expression_has_its_index_scalars_and_two_outputs);
    ADD_ROWS(shifted_views_share_a_stage, stencils);
    ADD(a_halo_stops_at_the_ends_of_its_array);
    ADD_ROWS(a_reduction_of_an_awkward_shape, sums);
    ADD(many_parts_of_a_sum_keep_its_error_bound);
    ADD(neighbouring_arrays_are_not_shifted_views);
    ADD_TIMES(a_norm_keeps_its_range_and_blocks_take_tiles_in_turn, 2);
    ADD_ROWS(a_product_of_an_awkward_shape, products);
    ADD(seeded_products);
    ADD_TIMES(seeded_views_in_any_order, 2);
}
