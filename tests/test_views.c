/* Views, and what is known about them without running anything. */
#include "array/overlap.h"
#include "arrays.h"
#include "program/layout.h"

#include <kiln_dlpack.h>

static char memory[4096] __attribute__((aligned(16)));

static const struct {
    int64_t start, stop, step, first, length;
} slices[] = {{0, KILN_END, 1, 0, 10},
              {2, 8, 3, 2, 2},
              {-3, KILN_END, 1, 7, 3},
              {-1, KILN_END, -1, 9, 10},
              {8, 2, -2, 8, 3},
              {5, 5, 1, 0, 0},
              {-99, 99, 4, 0, 3},
              {99, -99, -4, 9, 3},
              {3, KILN_END, INT64_MAX, 3, 1},
              {3, KILN_END, INT64_MIN, 3, 1}};

START_TEST(slices_are_pythons)
{
    const kiln_array a =
        kiln_slice(kiln_vector(memory, KILN_I16, 10), -1, slices[_i].start, slices[_i].stop, slices[_i].step);
    ck_assert_int_eq(a.shape[0], slices[_i].length);
    ck_assert_ptr_eq(a.data, memory + 2 * slices[_i].first);
    ck_assert(a.shape[0] < 2 || a.strides[0] == slices[_i].step);
}
END_TEST

START_TEST(reshaping_keeps_the_order_or_is_refused)
{
    int made = 0;
    for (int trial = 0; trial < 400; trial++) {
        new_arena();
        const kiln_array a = new_scattered(trial % 2 ? KILN_I64 : KILN_BIT, KILN_SHAPE(2, 1, 6, 4), false);
        static const int64_t shapes[][4] = {{48, 1, 1, 1}, {12, 1, 2, -1}, {2, 3, 2, 4}, {1, 2, 24, 1}, {4, 3, 4, 1}};
        const kiln_array b = kiln_reshape(a, 4, shapes[trial % 5]);
        if (kiln__is_invalid(&b)) REFUSED(kiln__check_view("b", &b), "would need a copy");
        for (int i = 0; i < 48 && !kiln__is_invalid(&b); i++) EXPECT(get(a, i) == get(b, i), "element %d moved", i);
        made += !kiln__is_invalid(&b);
        ck_assert(trial % 5 != 2 || !kiln__is_invalid(&b)); /* splitting an axis never needs a copy */
    }
    ck_assert_int_lt(made, 400);
}
END_TEST

START_TEST(an_invalid_view_keeps_its_first_reason)
{
    const kiln_array m = kiln_row_major(memory, KILN_F32, 3, 4, 0);
    const struct {
        kiln_array view;
        const char *words;
    } cases[] = {
        {kiln_vector(memory, KILN_F32, -2), "axis 0 has the extent -2"},
        {kiln_vector(memory, (kiln_dtype)99, 2), "its type is 99"},
        {kiln_view(memory, KILN_F32, 9, m.shape, NULL), "it has 9 axes"},
        {kiln_view(memory, KILN_F32, 2, NULL, NULL), "was NULL"},
        {kiln_view(memory, KILN_U8, KILN_SHAPE(INT64_C(1) << 32, INT64_C(1) << 32), NULL), "overflow"},
        {kiln_view(memory, KILN_U8, KILN_SHAPE(5), &(int64_t){INT64_C(1) << 62}), "overflow"},
        {kiln_view(memory, KILN_U8, KILN_SHAPE(5), &(int64_t){INT64_MIN}), "overflow"},
        {kiln_broadcast(m, KILN_SHAPE(INT64_MAX, 3, 4)), "overflow"},
        {kiln_transposed(kiln_slice(kiln_col_major(memory, KILN_F32, 3, 4, 2), 0, 0, 1, 1)), "leading dimension is 2"},
        {kiln_bits(memory, -1, 4), "bit_offset is -1"},
        {kiln_transposed(kiln_at(m, 0, 0)), "no axis -2"},
        {kiln_at(m, 1, 4), "position 4 is outside an axis of 4"},
        {kiln_slice(m, 0, 0, 1, 0), "step was 0"},
        {kiln_reshape(m, KILN_SHAPE(5, -1)), "its 12 elements"},
        {kiln_reshape(m, KILN_SHAPE(-1, -1)), "extent -1"},
        {kiln_permute(m, KILN_LIST(int, 1, -1)), "each of its 2 once"},
        {kiln_broadcast(m, KILN_SHAPE(3, 5)), "4 cannot be broadcast to 5"},
        {kiln_broadcast(m, KILN_SHAPE(4)), "its 2 axes"},
        {kiln_transposed(kiln_scalar(1)), "a scalar"},
        {kiln_from_dlpack(NULL), "NULL"}};
    for (int i = 0; i < KILN_COUNT_OF(cases); i++) REFUSED(kiln_copy(s, m, cases[i].view), cases[i].words);
}
END_TEST

static kiln_array random_small_view(void)
{
    static const kiln_dtype types[] = {KILN_U8, KILN_I16, KILN_F32};
    const int64_t shape[] = {1 + random_below(4), 1 + random_below(4)},
                  strides[] = {random_below(25) - 12, random_below(9) - 4};
    return kiln_view(memory + 2048 + 4 * random_below(12), types[random_below(3)], 2, shape, strides);
}

static bool mark_bytes(kiln_array a, char mark, char seen)
{
    bool met = false;
    const int bytes = kiln_dtype_bits(a.dtype) / 8;
    for (int64_t i = 0; i < count_of(a) * bytes; i++) {
        char *at = (char *)a.data +
                   (i / bytes / a.shape[1] * a.strides[0] + i / bytes % a.shape[1] * a.strides[1]) * bytes + i % bytes;
        met |= *at == seen;
        *at = mark;
    }
    return met;
}

START_TEST(overlap_is_exact_for_small_views)
{
    int apart = 0;
    for (int trial = 0; trial < 20000; trial++) {
        const kiln_array a = random_small_view(), b = random_small_view();
        memset(memory, 0, sizeof memory);
        const bool repeats = mark_bytes(a, 1, 1), shares = mark_bytes(b, 2, 1);
        EXPECT(!repeats || kiln__check_output("a", &a) != KILN_OK, "trial %d: a repeated element was missed", trial);
        EXPECT((kiln__check_apart("a", &a, "b", &b, false) != KILN_OK) == shares, "trial %d", trial);
        apart += !shares;
    }
    ck_assert(apart > 2000 && apart < 18000);
}
END_TEST

START_TEST(division_by_multiplication_is_exact)
{
    for (int trial = 0; trial < 100000; trial++) {
        const int64_t size[] = {(int64_t)(random_bits() >> (3 + random_below(61))) + 1, 1};
        const uint64_t index = random_bits() >> (1 + random_below(62)),
                       near = index / (uint64_t)size[0] * (uint64_t)size[0];
        kiln__axes_args axes;
        kiln__set_axes(&axes, 2, size, 0);
        for (uint64_t n = near - (near > 0); n <= near; n++)
            EXPECT((uint64_t)((__uint128_t)(2 * n) * axes.axis[0].magic >> 64) >> axes.axis[0].shift ==
                       n / (uint64_t)size[0],
                   "trial %d", trial);
    }
}
END_TEST

START_TEST(scalars_round_once_to_16_bits)
{
    for (int trial = 0; trial < 200000; trial++) {
        const kiln_dtype t = trial % 2 ? KILN_F16 : KILN_BF16;
        const double value = ldexp((double)(random_below(1 << 14) - (1 << 13)),
                                   (int)(t == KILN_F16 ? random_below(50) - 42 : random_below(280) - 155));
        EXPECT(kiln__float_value(kiln__float_bits(value, t), t) == rounded(value, t), "%a as %s", value,
               kiln_dtype_name(t));
    }
}
END_TEST

typedef struct {
    void *data;
    int32_t device[2], ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

START_TEST(dlpack_goes_both_ways)
{
    dl_tensor tensor = {0};
    for (kiln_dtype t = KILN_F32; t <= KILN_BOOL; t++) {
        kiln_array a = kiln_col_major(memory, t, 3, 4, 5);
        OK(kiln_to_dlpack(ctx, &tensor, &a));
        const kiln_array back = kiln_from_dlpack(&tensor);
        ck_assert_mem_eq(&back, &a, offsetof(kiln_array, private_));
    }
    ck_assert(tensor.code == 6 && tensor.bits == 8 && tensor.lanes == 1 && tensor.device[0] == 2 && tensor.ndim == 2);
    tensor.shape = (int64_t[]){3, 4};
    tensor.strides = NULL;
    tensor.byte_offset = 16;
    kiln_array a = kiln_from_dlpack(&tensor);
    ck_assert(a.data == memory + 16 && a.strides[0] == 4);
    tensor.code = 5;
    REFUSED(kiln_copy(s, a, kiln_from_dlpack(&tensor)), "code 5 with 8 bits");
    tensor.device[0] = 1;
    REFUSED(kiln_copy(s, a, kiln_from_dlpack(&tensor)), "move the tensor to the GPU");
    a = kiln_bits(memory, 0, 8);
    REFUSED(kiln_to_dlpack(ctx, &tensor, &a), "bits");
}
END_TEST

START_TEST(dlpack_says_where_the_memory_is)
{
    dl_tensor tensor = {0};
    float *device = NULL, *pinned = NULL;
    OK(KILN_MALLOC(s, 6, &device));
    kiln_array a = kiln_vector(device, KILN_F32, 6);
    OK(kiln_to_dlpack(ctx, &tensor, &a));
    OK(kiln_fill(s, kiln_from_dlpack(&tensor), kiln_scalar(7)));
    tensor.device[1]++;
    kiln_array foreign = kiln_from_dlpack(&tensor);
    REFUSED(kiln_copy(s, a, foreign), "but the context is on GPU");
    REFUSED(kiln_fill(s, kiln_reshape(foreign, KILN_SHAPE(2, 3)), kiln_scalar(1)), "out is a tensor of GPU");
    REFUSED(kiln_to_dlpack(ctx, &tensor, &foreign), "a is a tensor of GPU");

    OK(kiln_malloc_pinned(ctx, 6 * sizeof *pinned, (void **)&pinned));
    kiln_array on_host = kiln_vector(pinned, KILN_F32, 6);
    OK(kiln_to_dlpack(ctx, &tensor, &on_host));
    ck_assert(tensor.device[0] == 3 && tensor.device[1] == 0); /* kDLCUDAHost */
    OK(kiln_copy(s, kiln_from_dlpack(&tensor), a));
    OK(kiln_sync(s));
    ck_assert(pinned[5] == 7);
    OK(kiln_free_pinned(ctx, pinned));
    OK(kiln_free(s, device));
}
END_TEST

/* Programs are compiled against these. */
START_TEST(public_structs_keep_their_sizes)
{
    const size_t sizes[] = {sizeof(kiln_array),          sizeof(kiln_options),     sizeof(kiln_device_info),
                            sizeof(kiln_expr_desc),      sizeof(kiln_header),      sizeof(kiln_kernel_desc),
                            sizeof(kiln_kernel_info),    sizeof(kiln_grid),        sizeof(kiln_arg),
                            sizeof(kiln_tune_param),     sizeof(kiln_tune_desc),   sizeof(kiln_tune_result),
                            sizeof(kiln_launch_options), sizeof(kiln_launch_info), sizeof(kiln_spec),
                            sizeof(kiln_stats)};
    const size_t released[] = {192, 192, 264, 128, 32, 128, 128, 96, 24, 40, 128, 128, 64, 128, 144, 128};
    for (int i = 0; i < KILN_COUNT_OF(sizes); i++)
        EXPECT(sizes[i] == released[i], "struct %d has %zu bytes", i, sizes[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(slices_are_pythons, slices);
    ADD(reshaping_keeps_the_order_or_is_refused);
    ADD(an_invalid_view_keeps_its_first_reason);
    ADD(overlap_is_exact_for_small_views);
    ADD(division_by_multiplication_is_exact);
    ADD(scalars_round_once_to_16_bits);
    ADD(dlpack_goes_both_ways);
    ADD(dlpack_says_where_the_memory_is);
    ADD(public_structs_keep_their_sizes);
}
