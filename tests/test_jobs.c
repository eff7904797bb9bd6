/* Whole jobs: how many kernels they take when fused, and that they give what their calls do one by one. */
#include "arrays.h"
#include "jit/cache.h"
#include "ops/precompile.h"
#include "workload.h"

#include <inttypes.h>

enum { MOST_ARRAYS = 16 };

typedef struct job job;
struct job { /* NOLINT(clang-analyzer-optin.performance.Padding): in the order of the table */
    const char *name;
    void (*run)(const job *);
    kiln_dtype t;
    int64_t rows, cols;
    int launches;
    const char *kernel; /* is in the name of the last */
    enum { PLAIN = 0, COLUMN_MAJOR = 1, IN_PLACE = 2, OFF_ALIGNMENT = 4, TINY_GPU = 8, ONE_WAVE = 16 } how;
};

/* A job runs three times. The first makes its arrays, and the others get them again in the same order. */
static enum { MAKING, ONE_BY_ONE, FUSED } turn;
static kiln_array arrays[MOST_ARRAYS];
static bool is_temporary[MOST_ARRAYS];
static int array_count;

static kiln_array next_array(kiln_dtype t, int ndim, const int64_t *shape, int offset, bool temporary)
{
    EXPECT(array_count < MOST_ARRAYS, "the job has too many arrays");
    kiln_array *a = &arrays[array_count];
    is_temporary[array_count++] = temporary;
    if (turn == FUSED && temporary) return kiln_temp(s, t, ndim, shape);
    if (turn != MAKING) return *a;
    *a = kiln_reshape(new_vector(t, count_of(kiln_view(NULL, t, ndim, shape, NULL)), offset), ndim, shape);
    fill_uniform(*a, -1, 1);
    return *a;
}

#define ARRAY(t, ...) next_array(t, KILN_SHAPE(__VA_ARGS__), 0, false)
#define TEMP(t, ...) next_array(t, KILN_SHAPE(__VA_ARGS__), 0, true)

static kiln_array matrix(const job *j)
{
    const int offset = j->how & OFF_ALIGNMENT ? 1 : 0;
    return j->how & COLUMN_MAJOR ? kiln_transposed(next_array(j->t, KILN_SHAPE(j->cols, j->rows), offset, false))
                                 : next_array(j->t, KILN_SHAPE(j->rows, j->cols), offset, false);
}

static kiln_dtype wide(const job *j)
{
    return j->t == KILN_F64 ? KILN_F64 : KILN_F32;
}

/* ---- Rows ---- */

static void softmax_of(kiln_array y, kiln_array x, kiln_array top, kiln_array sum)
{
    kiln_reduce(s, top, KILN_MAX, x, KILN_AXIS(-1));
    KILN_MAP_REDUCE(s, sum, KILN_SUM, KILN_AXIS(-1), "exp(a - b)", x, top);
    KILN_MAP(s, y, "exp(a - b) / c", x, top, sum);
}

static void softmax(const job *j)
{
    const kiln_array x = matrix(j), y = j->how & IN_PLACE ? x : matrix(j);
    const kiln_array top = TEMP(wide(j), j->rows, 1), sum = TEMP(wide(j), j->rows, 1);
    softmax_of(y, x, top, sum);
}

/* Its mean is kept. */
static void layer_norm(const job *j)
{
    const kiln_array x = matrix(j), y = matrix(j), gain = ARRAY(j->t, j->cols), bias = ARRAY(wide(j), j->cols);
    const kiln_array mean = ARRAY(wide(j), j->rows, 1), scale = TEMP(wide(j), j->rows, 1);
    const kiln_array centred = TEMP(wide(j), j->rows, j->cols);
    kiln_reduce(s, mean, KILN_MEAN, x, KILN_AXIS(1));
    kiln_sub(s, centred, x, mean);
    KILN_MAP_REDUCE(s, scale, KILN_MEAN, KILN_AXIS(1), "a * a", centred);
    KILN_MAP(s, scale, "rsqrt(a + 1e-5f)", scale);
    KILN_MAP(s, y, "a * b * c + d", centred, scale, gain, bias);
}

/* A row has two axes, and the gain changes along one of them and along a kept one. */
static void group_norm(const job *j)
{
    const kiln_array x = ARRAY(j->t, j->rows, 2, 3, j->cols), gain = ARRAY(j->t, 2, 3, 1);
    const kiln_array norm = TEMP(j->t, j->rows, 2, 1, 1), place = ARRAY(KILN_I32, j->rows, 2);
    kiln_reduce(s, norm, KILN_NORM2, x, KILN_AXIS(2) | KILN_AXIS(3));
    KILN_MAP(s, x, "a / b * c", x, norm, gain);
    kiln_reduce(s, place, KILN_ARGMAX, x, KILN_AXIS(2) | KILN_AXIS(3));
}

/* `rr` is read at each element, and then written. */
static void conjugate_gradients(const job *j)
{
    const kiln_array A = matrix(j), x = ARRAY(j->t, j->rows), r = ARRAY(j->t, j->rows), p = ARRAY(j->t, j->rows);
    const kiln_array rr = ARRAY(j->t, 1), Ap = TEMP(j->t, j->rows), pAp = TEMP(j->t, 1), next_rr = TEMP(j->t, 1);
    kiln_gemv(s, Ap, 1, A, p, 0);
    KILN_MAP_REDUCE(s, pAp, KILN_SUM, KILN_ALL_AXES, "a * b", p, Ap);
    KILN_MAP(s, x, "a + c / d * b", x, p, rr, pAp);
    KILN_MAP(s, r, "a - c / d * b", r, Ap, rr, pAp);
    KILN_MAP_REDUCE(s, next_rr, KILN_SUM, KILN_ALL_AXES, "a * a", r);
    KILN_MAP(s, p, "a + c / d * b", r, p, next_rr, rr);
    kiln_copy(s, rr, next_rr);
}

static void n_body(const job *j)
{
    const kiln_array at = ARRAY(j->t, 3, j->rows), mass = ARRAY(j->t, j->rows), pull = ARRAY(j->t, 3, j->rows);
    const kiln_array weight = TEMP(j->t, j->rows, j->rows);
    kiln_array other[3], own[3];
    for (int k = 0; k < 3; k++) other[k] = kiln_at(at, 0, k), own[k] = kiln_reshape(other[k], KILN_SHAPE(-1, 1));
    KILN_MAP(s, weight, "g / (1 + (a - d) * (a - d) + (b - e) * (b - e) + (c - f) * (c - f))", other[0], other[1],
             other[2], own[0], own[1], own[2], mass);
    for (int k = 0; k < 3; k++)
        KILN_MAP_REDUCE(s, kiln_at(pull, 0, k), KILN_SUM, KILN_AXIS(1), "(a - b) * c", other[k], own[k], weight);
}

/* ---- Short axes ---- */

static void nearest_centre(const job *j)
{
    const kiln_array points = matrix(j), centres = ARRAY(j->t, 11, j->cols), label = ARRAY(KILN_I32, j->rows);
    const kiln_array distance = TEMP(wide(j), j->rows, 11), least = ARRAY(wide(j), j->rows);
    KILN_MAP_REDUCE(s, distance, KILN_SUM, KILN_AXIS(2), "(a - b) * (a - b)",
                    kiln_reshape(points, KILN_SHAPE(j->rows, 1, j->cols)), centres);
    kiln_reduce(s, label, KILN_ARGMIN, distance, KILN_AXIS(1));
    kiln_reduce(s, least, KILN_MIN, distance, KILN_AXIS(1));
}

/* Two short reductions, a map of them that is kept, and one long sum. */
static void total_length(const job *j)
{
    const kiln_array points = matrix(j), along = ARRAY(j->t, j->cols), length = ARRAY(j->t, j->rows);
    const kiln_array total = ARRAY(j->t, 1), shadow = TEMP(j->t, j->rows);
    kiln_reduce(s, length, KILN_NORM2, points, KILN_AXIS(1));
    kiln_gemv(s, shadow, 2, points, along, 0);
    kiln_add(s, length, length, shadow);
    kiln_reduce(s, total, KILN_MEAN, length, KILN_ALL_AXES);
}

/* ---- Products ---- */

static void dense_layer(const job *j)
{
    const kiln_array A = matrix(j), x = ARRAY(wide(j), j->cols), y = ARRAY(wide(j), j->rows),
                     bias = ARRAY(j->t, j->rows);
    kiln_gemv(s, y, 2, A, x, -1);
    KILN_MAP(s, y, "fmax(a + b, 0 * a)", y, bias);
}

static void batch_of_layers(const job *j)
{
    const kiln_array A = ARRAY(j->t, 3, 5, j->rows, j->cols), x = ARRAY(j->t, 5, j->cols),
                     bias = ARRAY(j->t, 3, 1, j->rows);
    const kiln_array y = ARRAY(j->t, 3, 5, j->rows), product = TEMP(j->t, 3, 5, j->rows);
    kiln_gemv(s, product, 1, A, x, 0);
    kiln_add(s, y, product, bias);
}

static void norm_and_product(const job *j)
{
    const kiln_array A = matrix(j), h = ARRAY(wide(j), j->cols), gain = ARRAY(j->t, j->cols),
                     y = ARRAY(wide(j), j->rows);
    const kiln_array squares = TEMP(wide(j), 1), x = TEMP(wide(j), j->cols);
    KILN_MAP_REDUCE(s, squares, KILN_MEAN, KILN_ALL_AXES, "a * a", h);
    KILN_MAP(s, x, "a * rsqrt(b + 1e-5f) * c", h, squares, gain);
    kiln_gemv(s, j->how & IN_PLACE ? h : y, 1, A, x, 1);
}

/* Two products of one x, which is made unless it is IN_PLACE. Off alignment, only the second matrix is. */
static void gated_layer(const job *j)
{
    const kiln_array gate = j->how & OFF_ALIGNMENT ? ARRAY(j->t, j->rows, j->cols) : matrix(j), up = matrix(j);
    const kiln_array h = ARRAY(wide(j), j->cols), y = ARRAY(wide(j), j->rows), g = TEMP(wide(j), j->rows);
    const kiln_array x = j->how & IN_PLACE ? h : TEMP(wide(j), j->cols);
    if (!(j->how & IN_PLACE)) kiln_mul(s, x, h, h);
    kiln_gemv(s, g, 0.5, gate, x, 0);
    kiln_gemv(s, y, 2, up, x, -1);
    KILN_MAP(s, y, "a / (1 + fabs(a)) * b", g, y);
}

/* Each of two tokens meets a matrix of each of three experts. */
static void norms_and_products(const job *j)
{
    const kiln_array A = ARRAY(j->t, 3, 1, j->rows, j->cols), h = ARRAY(wide(j), 2, j->cols);
    const kiln_array y = ARRAY(wide(j), 3, 2, j->rows), norm = TEMP(wide(j), 2, 1), x = TEMP(wide(j), 2, j->cols);
    kiln_reduce(s, norm, KILN_NORM2, h, KILN_AXIS(1));
    kiln_div(s, x, h, norm);
    kiln_gemv(s, y, 1, A, x, 1);
}

/* Each of two x meets many small matrices, which should not get a block each. */
static void many_small_products(const job *j)
{
    const kiln_array A = ARRAY(j->t, 2, j->rows, j->cols, j->cols), h = ARRAY(j->t, 2, 1, j->cols);
    const kiln_array y = ARRAY(j->t, 2, j->rows, j->cols), x = TEMP(j->t, 2, 1, j->cols);
    kiln_add(s, x, h, h);
    kiln_gemv(s, y, 1, j->how & COLUMN_MAJOR ? kiln_transposed(A) : A, x, 0);
}

static void atax(const job *j)
{
    const kiln_array A = matrix(j), x = ARRAY(wide(j), j->cols), y = j->how & IN_PLACE ? x : ARRAY(wide(j), j->cols);
    const kiln_array Ax = TEMP(wide(j), j->rows);
    kiln_gemv(s, Ax, 1, A, x, 0);
    kiln_gemv(s, y, 1, kiln_transposed(A), Ax, 0);
}

/* With a map of each product. */
static void bicg(const job *j)
{
    const kiln_array A = matrix(j), p = ARRAY(j->t, j->cols), r = ARRAY(j->t, j->rows);
    const kiln_array Ap = ARRAY(j->t, j->rows), Ar = ARRAY(j->t, j->cols);
    kiln_gemv(s, Ap, 1, A, p, 0);
    kiln_add(s, Ap, Ap, kiln_int(1));
    kiln_gemv(s, Ar, 2, kiln_transposed(A), r, 3);
    kiln_mul(s, Ar, Ar, p);
}

static void gemver(const job *j)
{
    const kiln_array A = matrix(j), u = ARRAY(j->t, j->rows, 1), v = ARRAY(j->t, j->cols), y = ARRAY(j->t, j->rows);
    const kiln_array x = ARRAY(j->t, j->cols), w = ARRAY(j->t, j->rows);
    KILN_MAP(s, A, "a + b * c", A, u, v);
    kiln_gemv(s, x, 0.5, kiln_transposed(A), y, 1);
    kiln_add(s, x, x, v);
    kiln_gemv(s, w, 2, A, x, 1);
}

static void softmax_and_its_columns(const job *j)
{
    const kiln_array x = matrix(j), top = TEMP(j->t, j->rows, 1), sum = TEMP(j->t, j->rows, 1);
    const kiln_array mean = ARRAY(j->t, j->cols), place = ARRAY(KILN_I64, j->cols);
    kiln_reduce(s, top, KILN_MAX, x, KILN_AXIS(1));
    kiln_reduce(s, place, KILN_ARGMIN, x, KILN_AXIS(0));
    KILN_MAP_REDUCE(s, sum, KILN_SUM, KILN_AXIS(1), "exp(a - b)", x, top);
    KILN_MAP(s, x, "exp(a - b) / c", x, top, sum);
    kiln_reduce(s, mean, KILN_MEAN, x, KILN_AXIS(0));
}

/* The tiny GPU has the shared memory to join one of the norms. */
static void norms_of_columns(const job *j)
{
    const kiln_array A = matrix(j), sums = ARRAY(j->t, j->rows), norms = ARRAY(j->t, 2, j->cols);
    kiln_reduce(s, sums, KILN_SUM, A, KILN_AXIS(1));
    kiln_reduce(s, kiln_at(norms, 0, 0), KILN_NORM2, A, KILN_AXIS(0));
    KILN_MAP_REDUCE(s, kiln_at(norms, 0, 1), KILN_NORM2, KILN_AXIS(0), "a + 1", A);
}

/* Six heads, of which three share each cache. `rows` is its length. */
static void attention(const job *j)
{
    const kiln_array K = ARRAY(j->t, 2, 1, j->rows, j->cols), V = ARRAY(j->t, 2, 1, j->rows, j->cols);
    const kiln_array q = ARRAY(wide(j), 2, 3, j->cols), out = ARRAY(wide(j), 2, 3, j->cols),
                     scaled = j->how & IN_PLACE ? q : TEMP(wide(j), 2, 3, j->cols);
    const kiln_array score = TEMP(wide(j), 2, 3, j->rows), top = TEMP(wide(j), 2, 3, 1), sum = TEMP(wide(j), 2, 3, 1);
    kiln_div(s, scaled, q, kiln_int(8));
    kiln_gemv(s, score, 1, K, scaled, 0);
    softmax_of(score, score, top, sum);
    kiln_gemv(s, out, 1, kiln_transposed(V), score, 0);
}

#define JOB(name) #name, name
static const job jobs[] = {
    {JOB(softmax), KILN_F32, 70, 1, 1, "_rows1_"},
    {JOB(softmax), KILN_F32, 1, 1, 1, "_rows1_"},
    {JOB(softmax), KILN_F32, 301, 33, 1, "_w1u"},
    {JOB(softmax), KILN_F32, 301, 8, 1, "_w4u1", IN_PLACE | ONE_WAVE},
    {JOB(softmax), KILN_F64, 37, 1100, 1, "_w2u", TINY_GPU | ONE_WAVE},
    {JOB(softmax), KILN_F32, 9, 1024, 1, "_w1u", OFF_ALIGNMENT},
    {JOB(softmax), KILN_BF16, 3, 32768, 1, "_w8u4", IN_PLACE | TINY_GPU},
    {JOB(softmax), KILN_F16, 2, 40004, 1, "_long_", IN_PLACE | TINY_GPU},
    {JOB(softmax), KILN_F32, 1, 1 << 20, 3, "map_"},
    {JOB(softmax), KILN_F32, 333, 100, 1, "_f32g_", COLUMN_MAJOR},
    {JOB(softmax), KILN_F32, 5, 1000, 1, "_f32g_", COLUMN_MAJOR},
    {JOB(softmax), KILN_F32, 300, 300, 3, "map_", COLUMN_MAJOR | TINY_GPU},
    {JOB(softmax), KILN_F32, 300, 300, 1, "_then_map", COLUMN_MAJOR},
    {JOB(layer_norm), KILN_BF16, 21, 4096, 1, "_w8u", TINY_GPU},
    {JOB(layer_norm), KILN_F32, 1, 50, 1, "_w2u"},
    {JOB(group_norm), KILN_F32, 7, 60, 1, "r2k2"},
    {JOB(conjugate_gradients), KILN_F64, 300, 300, 2, "_rows1_"},
    {JOB(n_body), KILN_F32, 301, 0, 1, "_rows4_", TINY_GPU},
    {JOB(n_body), KILN_F64, 402, 0, 1, "_rows2_"},
    {JOB(n_body), KILN_F32, 50, 0, 1, "fused_map_"},
    {JOB(nearest_centre), KILN_F32, 1001, 16, 1, "_f32v_f32v_"},
    {JOB(nearest_centre), KILN_F64, 333, 3, 1, "_f64u_f64u_", COLUMN_MAJOR | TINY_GPU},
    {JOB(nearest_centre), KILN_F16, 3, 8, 1, "_f16v_f16v_"},
    {JOB(total_length), KILN_F32, 5001, 3, 1, "_f32u_"},
    {JOB(dense_layer), KILN_BF16, 77, 256, 1, "gemv_map_f32_bf16_f32_1x8"},
    {JOB(dense_layer), KILN_F32, 200, 90, 1, "_4x1", COLUMN_MAJOR},
    {JOB(dense_layer), KILN_F32, 2048, 16, 1, "_n4u", TINY_GPU},
    {JOB(dense_layer), KILN_F64, 3, 70001, 1, "_split"},
    {JOB(dense_layer), KILN_F32, 1, 9, 1, "gemv_map"},
    {JOB(dense_layer), KILN_F32, 9, 1, 1, "gemv_map"},
    {JOB(dense_layer), KILN_F16, 999, 50, 1, "_box_", TINY_GPU},
    {JOB(batch_of_layers), KILN_F32, 6, 40, 1, "gemv_add"},
    {JOB(batch_of_layers), KILN_F32, 1, 1, 1, "gemv_add"},
    {JOB(norm_and_product), KILN_BF16, 300, 576, 1, "_then_gemv"},
    {JOB(norm_and_product), KILN_F64, 45, 33, 1, "_then_gemv", COLUMN_MAJOR | OFF_ALIGNMENT},
    {JOB(norm_and_product), KILN_F32, 64, 64, 2, "gemv_", IN_PLACE},
    {JOB(gated_layer), KILN_BF16, 77, 576, 1, "mul_then_gemv_gemv_map_f32_bf16_f32_1x8_n1u2r1_by64"},
    {JOB(gated_layer), KILN_F16, 30, 200, 1, "mul_then_gemv_gemv_map_f32_f16_f32_1x8_n1u2r1_l2", TINY_GPU},
    {JOB(gated_layer), KILN_F32, 50, 64, 1, "gemv_gemv_map_f32_f32_f32_1x1", OFF_ALIGNMENT},
    {JOB(gated_layer), KILN_F64, 3, 70000, 1, "_split", IN_PLACE},
    {JOB(gated_layer), KILN_F16, 999, 50, 1, "_box_", IN_PLACE | TINY_GPU},
    {JOB(gated_layer), KILN_F32, 200, 90, 1, "gemv_gemv_map_columns", IN_PLACE | COLUMN_MAJOR},
    {JOB(norms_and_products), KILN_BF16, 37, 520, 1, "_then_gemv_f32_bf16_f32_1x8_n1u2r3_by64"},
    {JOB(norms_and_products), KILN_F32, 3900, 68, 1, "_then_gemv", ONE_WAVE},
    {JOB(norms_and_products), KILN_F64, 5, 7, 1, "_then_gemv"},
    {JOB(many_small_products), KILN_F32, 3000, 4, 1, "add_then_gemv"},
    {JOB(many_small_products), KILN_F32, 3000, 4, 2, "gemv_", COLUMN_MAJOR},
    {JOB(atax), KILN_F32, 130, 2048, 1, "gemv_gemv_rows", TINY_GPU},
    {JOB(atax), KILN_BF16, 3001, 24, 1, "gemv_gemv_rows", TINY_GPU | IN_PLACE},
    {JOB(atax), KILN_F64, 99, 1101, 1, "gemv_gemv_rows", TINY_GPU | ONE_WAVE},
    {JOB(atax), KILN_F32, 200, 100, 2, "gemv_"},
    {JOB(bicg), KILN_F32, 500, 256, 1, "gemv_add_gemv_mul_rows", TINY_GPU},
    {JOB(bicg), KILN_F32, 300, 201, 1, "gemv_add_gemv_mul_rows", TINY_GPU | COLUMN_MAJOR},
    {JOB(gemver), KILN_F32, 200, 120, 2, "gemv_"},
    {JOB(gemver), KILN_F64, 150, 150, 2, "gemv_", COLUMN_MAJOR},
    {JOB(softmax_and_its_columns), KILN_F32, 700, 10, 1, "_rows1_", TINY_GPU},
    {JOB(norms_of_columns), KILN_F32, 40, 2047, 2, "norm2", TINY_GPU},
    {JOB(attention), KILN_BF16, 100, 64, 1, "div_then_gemv_then_reduce_max", IN_PLACE},
    {JOB(attention), KILN_BF16, 100, 64, 2, "map_then_gemv_f32_bf16_f32_8x1"},
    {JOB(attention), KILN_F32, 500, 12, 1, "_then_gemv"},
    {JOB(attention), KILN_F32, 500, 64, 2, "map_then_gemv"},
    {JOB(attention), KILN_F32, 500, 64, 4, "matmul_", TINY_GPU},
    {JOB(attention), KILN_F64, 37, 8, 1, "_then_gemv"},
};

static int run_turn(const job *j)
{
    const uint64_t before = stats_of(ctx).launches;
    array_count = 0;
    upload_arena();
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.waves = j->how & ONE_WAVE ? 1 : 0}));
    if (turn == FUSED) OK(kiln_fuse_begin(s));
    j->run(j);
    if (turn == FUSED) OK(kiln_fuse_end(s));
    download_arena();
    return (int)(stats_of(ctx).launches - before);
}

/* Its calls go into a bracket that has failed, and so do nothing. */
static void make_arrays(const job *j)
{
    new_arena();
    turn = MAKING, array_count = 0;
    OK(kiln_fuse_begin(s));
    REFUSED(kiln_fill(s, kiln_int(0), kiln_int(0)), "out is a scalar");
    j->run(j);
    REFUSED(kiln_fuse_end(s), "out is a scalar");
}

/* Relative to the array's largest value. */
static number tolerance_of(kiln_dtype t)
{
    return t == KILN_F64 ? 1e-11L : t == KILN_F32 ? 2e-5L : t == KILN_F16 ? 0x1p-9L : t == KILN_BF16 ? 0x1p-7L : 0;
}

static void compare_turns(const job *j, const char *what)
{
    number *wanted[MOST_ARRAYS] = {0}, largest[MOST_ARRAYS] = {0};
    turn = ONE_BY_ONE;
    const int one_by_one = run_turn(j), count = array_count;
    for (int a = 0; a < count; a++) {
        wanted[a] = calloc((size_t)count_of(arrays[a]), sizeof(number));
        ck_assert_ptr_nonnull(wanted[a]);
        for (int64_t i = 0; i < count_of(arrays[a]); i++) {
            wanted[a][i] = got(arrays[a], i);
            largest[a] = fmaxl(largest[a], fabsl(wanted[a][i]));
        }
    }
    turn = FUSED;
    const int launches = run_turn(j);
    EXPECT(launches == j->launches && launches <= one_by_one && strstr(last_launch().kernel, j->kernel),
           "%s: %d launches, ending in %s", what, launches, last_launch().kernel);
    for (int a = 0; a < count; a++) {
        for (int64_t i = 0; i < count_of(arrays[a]) && !is_temporary[a]; i++)
            expect_close(arrays[a], i, wanted[a][i], tolerance_of(arrays[a].dtype) * largest[a], what);
        free(wanted[a]);
    }
    expect_untouched(what);
}

/* A bundle rebuilds a kernel from its recipe. */
static void expect_the_recipe_to_give_it(const char *what)
{
    const kiln__text *file = read_file(last_launch().cache_file);
    kiln__entry stored = {0}, rebuilt = {0};
    kiln__recipe recipe = {0};
    ck_assert_ptr_null(kiln__cache_decode(kiln__span_of(file), &stored));
    OK(kiln__read_recipe(&stored, &recipe));
    OK(kiln__describe_call(&recipe.call, &recipe.planner, &rebuilt));
    EXPECT(strcmp(kiln__part_text(&stored, PART_SOURCE), kiln__part_text(&rebuilt, PART_SOURCE)) == 0,
           "%s: the recipe gives %s", what, kiln__part_text(&rebuilt, PART_NAME));
    kiln__recipe_free(&recipe);
    kiln__entry_free(&stored);
    kiln__entry_free(&rebuilt);
}

static void pretend_device(const job *j)
{
    ctx->device.l2_bytes = j->how & TINY_GPU ? 16 << 10 : KILN_REFERENCE_DEVICE.l2_bytes;
    ctx->device.sm_count = j->how & TINY_GPU ? 2 : KILN_REFERENCE_DEVICE.sm_count;
    ctx->device.shared_bytes = j->how & TINY_GPU ? 64 << 10 : KILN_REFERENCE_DEVICE.shared_bytes;
}

START_TEST(a_job_takes_few_kernels_and_gives_the_same)
{
    const job *j = &jobs[_i];
    const kiln__device device = ctx->device;
    char what[80];
    snprintf(what, sizeof what, "%s of %" PRId64 " x %" PRId64, j->name, j->rows, j->cols);
    pretend_device(j);
    make_arrays(j);
    compare_turns(j, what);
    expect_the_recipe_to_give_it(what);
    ctx->device = device;
    OK(kiln_set_launch_options(s, NULL));
}
END_TEST

START_TEST(a_softmax_treats_infinities_and_nan_as_it_does_unfused)
{
    static const job j = {JOB(softmax), KILN_F32, 4, 33, 1, "_rows"};
    make_arrays(&j);
    put(arrays[0], 5, -INFINITY);
    for (int i = 33; i < 66; i++) put(arrays[0], i, -INFINITY);
    put(arrays[0], 70, NAN);
    put(arrays[0], 100, 3e38L);
    compare_turns(&j, "special values");
    ck_assert(got(arrays[1], 5) == 0 && isnan(got(arrays[1], 40)) && isnan(got(arrays[1], 66)) &&
              got(arrays[1], 100) == 1);
}
END_TEST

START_TEST(softmaxes_of_every_length_meet_few_kernels)
{
    kiln_context *context = OPEN(0);
    kiln_stream *const shared = s;
    s = kiln_default_stream(context);
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.dry_run = 1}));
    for (int64_t length = 1; length <= 4096; length++) {
        OK(kiln_fuse_begin(s));
        const kiln_array top = kiln_temp(s, KILN_F32, KILN_SHAPE(64, 1)),
                         sum = kiln_temp(s, KILN_F32, KILN_SHAPE(64, 1));
        softmax_of(kiln_row_major((void *)(1L << 40), KILN_F32, 64, length, 0),
                   kiln_row_major((void *)(2L << 40), KILN_F32, 64, length, 0), top, sum);
        OK(kiln_fuse_end(s));
    }
    const kiln_stats stats = stats_of(context);
    s = shared;
    kiln_close(context);
    ck_assert_uint_gt(stats.misses + stats.disk_hits, 1);
    ck_assert_uint_le(stats.misses + stats.disk_hits, 32);
}
END_TEST

/* Runs the first case of each job that is named, for tests/test_ptx.sh. */
int child_main(int argc, char **argv)
{
    ctx = OPEN(0);
    s = kiln_default_stream(ctx);
    for (int i = 1; i < argc; i++) {
        const job *j = jobs;
        while (j + 1 < jobs + KILN_COUNT_OF(jobs) && strcmp(j->name, argv[i]) != 0) j++;
        pretend_device(j);
        make_arrays(j);
        turn = FUSED;
        run_turn(j);
    }
    kiln_close(ctx);
    return 0;
}

void add_tests(TCase *tests)
{
    ADD_ROWS(a_job_takes_few_kernels_and_gives_the_same, jobs);
    ADD(softmaxes_of_every_length_meet_few_kernels);
    ADD(a_softmax_treats_infinities_and_nan_as_it_does_unfused);
}
