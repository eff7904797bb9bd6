/* What each family plans for an H100, and that a plan's recipe gives it again. Nothing here is compiled. */
#include "ops/precompile.h"
#include "support.h"

bool shares_no_context(void)
{
    return true;
}

/* An operand is written as its type and its shape, as in "f32 64 64". Then "T" swaps its last two axes, "+1" moves it
 * off its alignment, and "/2" takes every second element of its rows. With no shape, it is a scalar. */
typedef struct {
    const char *why, *op;
    unsigned axes;
    const char *operands[5];
    const char *kernel;
} plan_case;

#define MILLION "1048576"

static const plan_case maps[] = {
    {"dense matrices are one long row",
     "mul",
     0,
     {"f32 999 999", "f32 999 999", "f32 999 999"},
     "mul_f32_f32_f32_w4u1r1"},
    {"one input needs two loads in flight",
     "mul",
     0,
     {"f32 " MILLION, "f32 " MILLION, "f32"},
     "mul_f32_f32_f32s_w4u2r1"},
    {"a misaligned input is shifted", "add", 0, {"f16 9999", "f16 9999 +1", "f16 9999"}, "add_f16_f16h_f16_w8u1r1"},
    {"a column is repeated", "add", 0, {"f32 64 4096", "f32 64 4096", "f32 64 1"}, "add_f32_f32_f32r_w4u2r2"},
    {"a stepped input goes by element", "copy", 0, {"i16 500", "i16 1000 /2"}, "copy_i16_i16g_w8u2r1"},
    {"a transposed input goes through tiles",
     "add",
     0,
     {"f32 512 512", "f32 512 512", "f32 512 512 T"},
     "add_f32_f32_f32t_w4u4r2"},
    {"odd rows go in boxes",
     "add",
     0,
     {"bf16 99999 50", "bf16 99999 50", "bf16 50"},
     "add_bf16b0_bf16b1_bf16b2_box_r2"},
    {"but not a few of them", "add", 0, {"bf16 999 50", "bf16 999 50", "bf16 50"}, "add_bf16_bf16_bf16h_w4u4r2"},
    {"nor short rows of whole packs",
     "add",
     0,
     {"f32 " MILLION " 8", "f32 " MILLION " 8", "f32 8"},
     "add_f32_f32_f32_w4u2r2"},
    {"a transpose with a short side goes in boxes",
     "copy",
     0,
     {"f16 3 " MILLION, "f16 " MILLION " 3 T"},
     "copy_u16b0_u16b1_box_r2"},
    {"one with whole squares does not",
     "add",
     0,
     {"f16 2048 2048", "f16 2048 2048", "f16 2048 2048 T"},
     "add_f16_f16_f16t_w8u2r2"},
    {"what outgrows the L2 is read once",
     "add",
     0,
     {"f32 3 9000000", "f32 3 9000000", "f32 9000000"},
     "add_f32b0_f32b1_f32b2_box_r2"},
    {"a broadcast f32 leaves bf16 its width",
     "mul",
     0,
     {"bf16 64 4096", "bf16 64 4096", "f32 4096"},
     "mul_bf16_bf16_f32_w8u2r2"},
    {"whole rows are taken in wide pieces",
     "take",
     0,
     {"bf16 999 768", "bf16 50257 768", "i32 999"},
     "take_u64_i32r_u64l_i64s_w2u2r2"},
    {"logic on bits takes words", "and", 0, {"bit 4096", "bit 4096", "bit 4096"}, "and_bitw_bitw_bitw_w1u4r1"}};

static const plan_case reductions[] = {
    {"one long sum is split, and streams",
     "reduce_sum",
     1,
     {"f32 1", "f32 67108864"},
     "reduce_sum_f32_f32o_w4u4r1k1b512_split"},
    {"many rows need no split",
     "reduce_sum",
     2,
     {"f32 " MILLION, "f32 " MILLION " 8"},
     "reduce_sum_f32_f32_w4u2r1k1b512"},
    {"columns are packs of results",
     "reduce_sum",
     1,
     {"f32 8192", "f32 8192 8192"},
     "reduce_sum_columns_f32_f32_w4u4r1k1b512_split"},
    {"blocks that would half fill the GPU are cut",
     "reduce_sum",
     1,
     {"f32 19200", "f32 1023 19200"},
     "reduce_sum_columns_f32_f32_w4u4r1k1b512_split"},
    {"whole sums down columns would have short runs",
     "reduce_norm2",
     1,
     {"f64 46000", "f64 300 46000"},
     "reduce_norm2_f64g_f64b0_box_r1k1_blocks"},
    {"a thread adds up a short odd row",
     "reduce_sum",
     2,
     {"f16 " MILLION, "f16 " MILLION " 5"},
     "reduce_sum_f16g_f16b0_box_r1k1_thread"},
    {"a warp adds up a longer one",
     "reduce_sum",
     2,
     {"f16 9999", "f16 9999 1023"},
     "reduce_sum_f16g_f16b0_box_r1k1_warp"},
    {"a long odd row is packs again",
     "reduce_sum",
     2,
     {"f16 9999", "f16 9999 50257"},
     "reduce_sum_f16_f16_w8u4r1k1b512"},
    {"blocks share long odd columns",
     "reduce_sum",
     1,
     {"bf16 50", "bf16 " MILLION " 50"},
     "reduce_sum_bf16g_bf16b0_box_r1k1_blocks"},
    {"large states go down columns in boxes",
     "reduce_argmax",
     1,
     {"i64 8192", "f32 8192 8192"},
     "reduce_argmax_i64g_i64i_f32b0_box_r1k1_blocks"},
    {"bits are counted in words", "reduce_count", 1, {"i64 1", "bit 4096"}, "reduce_count_i64_bitw_w1u4r1k1b512"}};

static const plan_case compressions[] = {
    {"a tile is large",
     "compress",
     0,
     {"f32 9", "i64 1", "f32 " MILLION, "bit " MILLION},
     "compress_f32x_i64x_f32_bit_w4u4r1"},
    {"what is kept must fit a pack",
     "compress",
     0,
     {"i64 9", "i64 1", "i8 9999", "bool 9999"},
     "compress_i64x_i64x_i8_bool_w2u8r1"},
    {"axes keep their order", "nonzero", 0, {"i32 9", "i64 1", "u8 64 64 T"}, "compress_i32x_i64x_i64i_u8g_w1u4r2"}};

static const plan_case products[] = {{"small fits in a block's depth",
                                      "gemv",
                                      0,
                                      {"f32 128", "f32 128 128 T", "f32 128"},
                                      "gemv_f32_f32_f32_4x1_n1u4r1"},
                                     {"a matrix product reads C only for a beta",
                                      "matmul",
                                      0,
                                      {"f32 128 128", "f32 128 128", "f32 128 128"},
                                      "matmul_f32w4_f32d4_f32w4_1x8x16x128_4x4x4_s1r4b256_adds"},
                                     {"wide must split",
                                      "gemv",
                                      0,
                                      {"f32 32", "f32 " MILLION " 32 T", "f32 " MILLION},
                                      "gemv_f32_f32_f32_4x1_n1u8r1_l2_split"},
                                     {"few long rows must split",
                                      "gemv",
                                      0,
                                      {"f32 32", "f32 32 " MILLION, "f32 " MILLION},
                                      "gemv_f32_f32_f32_1x4_n1u8r1_l2_split"},
                                     {"tall has enough rows",
                                      "gemv",
                                      0,
                                      {"f32 " MILLION, "f32 32 " MILLION " T", "f32 32"},
                                      "gemv_f32_f32_f32_4x1_n1u8r1_l2"},
                                     {"what fits in the L2 needs no help",
                                      "gemv",
                                      0,
                                      {"f32 1024", "f32 1024 1024", "f32 1024"},
                                      "gemv_f32_f32_f32_1x4_n1u4r1"},
                                     {"a large batch has its size compiled in",
                                      "gemv",
                                      0,
                                      {"f32 9999 4", "f32 9999 4 4 T", "f32 9999 4"},
                                      "gemv_f32_f32_f32_4x1_n1u4r2_for_4x4"},
                                     {"a thin last tile is no loss in small work",
                                      "gemv",
                                      0,
                                      {"f32 100", "f32 20000 100 T", "f32 20000"},
                                      "gemv_f32_f32_f32_4x1_n1u8r1_split"},
                                     {"but it is in large",
                                      "gemv",
                                      0,
                                      {"f32 100", "f32 " MILLION " 100 T", "f32 " MILLION},
                                      "gemv_f32g_f32b0_f32b1_box_r1k1_blocks"},
                                     {"few 16-bit rows take one round",
                                      "gemv",
                                      0,
                                      {"f32 576", "bf16 576 1536", "f32 1536"},
                                      "gemv_f32_bf16_f32_1x8_n1u2r1_by128"},
                                     {"each SM takes its share of long rows",
                                      "matmul",
                                      0,
                                      {"f32 5000 4", "f32 5000 4096", "f32 4096 4"},
                                      "matmul_f32w4_f32d4_f32w4_1x40x4x128_4x4x4_s3r4b256_adds"},
                                     {"odd 16-bit rows go in boxes",
                                      "gemv",
                                      0,
                                      {"bf16 999 50", "bf16 999 50 50", "bf16 999 50"},
                                      "gemv_bf16g_bf16b0_bf16b1_box_r1k2_thread"}};

static kiln_dtype operand_type(const char *text)
{
    kiln_dtype t = KILN_BIT;
    while (strncmp(text, kiln_dtype_name(t), strcspn(text, " ")) != 0) t--;
    return t;
}

static kiln_array operand(const char *text, int place)
{
    const kiln_dtype t = operand_type(text);
    int64_t shape[KILN_MAX_AXES];
    int ndim = 0;
    for (char *at = strchrnul(text, ' '); at[0] == ' ' && at[1] >= '0' && at[1] <= '9';)
        shape[ndim++] = strtoll(at, &at, 10);
    if (ndim == 0) return kiln_scalar(1);
    const uintptr_t address =
        ((uintptr_t)(place + 1) << 40) + (strstr(text, "+1") ? (uintptr_t)kiln__dtype_bytes(t) : 0);
    const kiln_array a = kiln_view((const void *)address, t, ndim, shape, NULL);
    return strstr(text, " T") ? kiln_transposed(a) : strstr(text, "/2") ? kiln_slice(a, -1, 0, KILN_END, 2) : a;
}

static void expect_plan(const plan_case *wanted)
{
    kiln_array views[KILN_COUNT_OF(wanted->operands)];
    kiln__call call = {.out = views, .axes = wanted->axes, .alpha = 1, .beta = 1};
    ck_assert(kiln__find_operation(wanted->op, &call.op, &call.reduction));
    call.outputs = kiln__ops[call.op].work == WORK_COMPRESS ? 2 : 1;
    call.inputs = kiln__ops[call.op].inputs;
    call.in = views + call.outputs;
    for (int i = 0; i < call.outputs + call.inputs; i++) views[i] = operand(wanted->operands[i], i);

    kiln__entry entry = {0}, again = {0};
    kiln__recipe recipe = {0};
    OK(kiln__describe_call(&call, &(kiln__planner){KILN_REFERENCE_DEVICE}, &entry));
    EXPECT(strcmp(kiln__part_text(&entry, PART_NAME), wanted->kernel) == 0, "%s: %s, not %s", wanted->why,
           kiln__part_text(&entry, PART_NAME), wanted->kernel);
    OK(kiln__read_recipe(&entry, &recipe));
    OK(kiln__describe_call(&recipe.call, &recipe.planner, &again));
    for (int part = 0; part < PART_FIRST_OUTPUT; part++)
        ck_assert_str_eq(kiln__part_text(&entry, part), kiln__part_text(&again, part));
    kiln__recipe_free(&recipe);
    kiln__entry_free(&entry);
    kiln__entry_free(&again);
}

START_TEST(a_map_reads_each_operand_as_widely_as_it_can)
{
    expect_plan(&maps[_i]);
}
END_TEST

START_TEST(a_reduction_splits_only_when_it_must)
{
    expect_plan(&reductions[_i]);
}
END_TEST

START_TEST(a_compression_keeps_row_major_order)
{
    expect_plan(&compressions[_i]);
}
END_TEST

START_TEST(a_product_splits_and_retains_only_when_it_gains)
{
    expect_plan(&products[_i]);
}
END_TEST

static const struct {
    int64_t rows;
    const char *type;
} changing[] = {{64, "f32"},  {1000, "f32"},  {4096, "f32"},   {65536, "f32"},
                {64, "bf16"}, {1000, "bf16"}, {65536, "bf16"}, {1000, "u8"}};

/* A sum and a max along either axis, and a map that broadcasts along it. */
START_TEST(rows_of_every_length_meet_few_kernels)
{
    const int axis = _i % 2;
    const int64_t rows = changing[_i / 2].rows;
    const kiln_dtype t = operand_type(changing[_i / 2].type);
    kiln__hash seen[4096 * 3];
    int count = 0;
    for (int i = 0; i < KILN_COUNT_OF(seen); i++) {
        const int64_t length = i / 3 + 1;
        const kiln_array whole = kiln_view((void *)(1L << 40), t, KILN_SHAPE(rows, length), NULL);
        const kiln_array line = kiln_view((void *)(2L << 40), t, KILN_SHAPE(axis ? rows : 1, axis ? 1 : length), NULL);
        const kiln_array in[] = {whole, line};
        kiln__call call = {OP_REDUCE,         NULL, 1, &line, 1, in, .reduction = i % 3 ? KILN_SUM : KILN_MAX,
                           .axes = 1U << axis};
        if (i % 3 == 2) call = (kiln__call){OP_ADD, NULL, 1, &whole, 2, in};
        kiln__plan plan;
        OK(kiln__plan_call(&plan, &call, &(kiln__planner){KILN_REFERENCE_DEVICE}));
        int at = 0;
        seen[count] = kiln__plan_key(&plan).hash;
        while (memcmp(&seen[at], &seen[count], sizeof *seen) != 0) at++;
        count += at == count;
    }
    ck_assert_int_le(count, 48);
}
END_TEST

/* Plans of format 1, as release 0.1 wrote them, and the kernels that stand for them now. */
static const struct {
    const char *kind, *numbers, *kernel;
} stored[] = {{"pass", "0 8 0 1 0 4 1 8 1 0 1 3 49 49 49", "mul_f32_f32_f32_w4u1r1"},
              {"pass", "0 6 0 3 0 8 1 8 2 0 1 3 51 67 51", "add_f16_f16h_f16_w8u1r2"},
              {"pass", "0 18 0 0 0 4 2 8 1 0 1 2 49 1", "copy_f32_f32s_w4u2r1"},
              {"pass", "0 0 0 8 0 1 1 8 8 0 1 3 126 89 8", "gt_bit_u8g_i64s_w1u1r8"},
              {"pass", "1 18 0 0 0 4 4 16 1 1 1 2 81 145", "reduce_sum_f32_f32o_w4u4r1k1b512_split"},
              {"pass", "2 18 0 0 0 4 4 16 1 1 1 2 81 49", "reduce_sum_columns_f32_f32_w4u4r1k1b512_split"},
              {"pass", "3 24 0 0 8 2 8 8 1 0 0 2 24 61", "compress_i64x_i64x_i64i_bool_w2u8r1"},
              {"gemv", "1 1 1 4 1 1 4 0 0 2 1 4 0 0 1", "gemv_f32_f32_f32_4x1_n1u4r2_for_4x4"}};

START_TEST(a_stored_plan_becomes_a_call_like_its_own)
{
    kiln__entry old = {0}, entry = {0};
    kiln__recipe recipe = {0};
    kiln__add_string_section(&old.part[PART_RECIPE], stored[_i].kind, stored[_i].numbers);
    OK(kiln__read_recipe(&old, &recipe));
    OK(kiln__describe_call(&recipe.call, &recipe.planner, &entry));
    ck_assert_str_eq(kiln__part_text(&entry, PART_NAME), stored[_i].kernel);
    kiln__entry_free(&old);
    kiln__entry_free(&entry);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(a_map_reads_each_operand_as_widely_as_it_can, maps);
    ADD_ROWS(a_reduction_splits_only_when_it_must, reductions);
    ADD_ROWS(a_compression_keeps_row_major_order, compressions);
    ADD_ROWS(a_product_splits_and_retains_only_when_it_gains, products);
    ADD_TIMES(rows_of_every_length_meet_few_kernels, 2 * KILN_COUNT_OF(changing));
    ADD_ROWS(a_stored_plan_becomes_a_call_like_its_own, stored);
}
