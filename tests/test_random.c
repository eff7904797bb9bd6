/* Random numbers: Philox's published vectors, simple statistics, and the same values however they are asked for. */
#include "arrays.h"

/* From the file kat_vectors of Random123. Each list has its low word first. */
static const struct {
    uint32_t counter[4], key[2], result[4];
} known[] = {
    {{0, 0, 0, 0}, {0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
    {{0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff},
     {0xffffffff, 0xffffffff},
     {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
    {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
     {0xa4093822, 0x299f31d0},
     {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
};

static void philox(uint32_t word[4], uint32_t key0, uint32_t key1)
{
    for (int round = 0; round < 10; round++, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
        const uint64_t first = (uint64_t)word[0] * 0xD2511F53, second = (uint64_t)word[2] * 0xCD9E8D57;
        const uint32_t next[] = {(uint32_t)(second >> 32) ^ word[1] ^ key0, (uint32_t)second,
                                 (uint32_t)(first >> 32) ^ word[3] ^ key1, (uint32_t)first};
        memcpy(word, next, sizeof next);
    }
}

static uint64_t joined(const uint32_t *words)
{
    return (uint64_t)words[1] << 32 | words[0];
}

/* No array reaches the published counters but the first. So they prove the model, and that proves the kernel. */
START_TEST(the_bits_are_those_of_philox)
{
    uint32_t word[4];
    memcpy(word, known[_i].counter, sizeof word);
    philox(word, known[_i].key[0], known[_i].key[1]);
    ck_assert_mem_eq(word, known[_i].result, sizeof word);

    static const kiln_dtype types[] = {KILN_U32, KILN_U8, KILN_U64};
    new_arena();
    const kiln_array out = new_vector(KILN_U32, 1000, 0),
                     other = new_vector(types[_i], 4000 / kiln__dtype_bytes(types[_i]), 0);
    kiln_array as_words = kiln_vector(other.data, KILN_U32, 1000);
    upload_arena();
    OK(kiln_random(s, out, KILN_RANDOM_BITS, joined(known[_i].key), kiln_uint(joined(known[_i].counter + 2))));
    OK(kiln_random(s, other, KILN_RANDOM_BITS, joined(known[_i].key), kiln_uint(joined(known[_i].counter + 2))));
    for (uint32_t i = 0; i < 1000; i++) {
        uint32_t block[] = {i / 4, 0, known[_i].counter[2], known[_i].counter[3]};
        philox(block, known[_i].key[0], known[_i].key[1]);
        put(out, i, block[i % 4]), put(as_words, i, block[i % 4]);
    }
    expect_model(out, "Philox");
}
END_TEST

static const kiln_dtype floats[] = {KILN_F32, KILN_F16, KILN_BF16, KILN_F64};

/* Each figure is within five of its standard errors, and of what a 16-bit type's coarse steps take from a mean. */
START_TEST(floats_have_their_distribution)
{
    enum { N = 200000 };
    const bool is_normal = _i % 2;
    new_arena();
    const kiln_array out = new_vector(floats[_i / 2], N, 0);
    upload_arena();
    OK(kiln_random(s, out, is_normal ? KILN_NORMAL : KILN_UNIFORM, 42, kiln_int(_i)));
    download_arena();
    number moment[5] = {0}, with_next = 0, last = 0;
    for (int i = 0; i < N; i++) {
        const number value = got(out, i), x = is_normal ? value : (value - 0.5L) * sqrtl(12);
        EXPECT(is_normal ? fabsl(value) < 7 : value >= 0 && value < 1, "element %d is %Lg", i, value);
        for (int k = 1; k < 5; k++) moment[k] += powl(x, k) / N;
        with_next += x * last / N, last = x;
    }
    const number error = 5 / sqrtl(N), bias = !is_normal && out.dtype == KILN_BF16 ? 0.007L : 0;
    EXPECT(fabsl(moment[1]) < error + bias && fabsl(moment[2] - 1) < 1.5L * error, "mean %Lg, variance %Lg", moment[1],
           moment[2]);
    EXPECT(fabsl(moment[3]) < 4 * error && fabsl(moment[4] - (is_normal ? 3 : 1.8L)) < 10 * error,
           "moments %Lg and %Lg", moment[3], moment[4]);
    EXPECT(fabsl(with_next) < error, "neighbours correlate by %Lg", with_next);
}
END_TEST

START_TEST(an_element_depends_only_on_its_position)
{
    enum { ROWS = 37, COLS = 20 };
    const kiln_dtype t = floats[_i / 2];
    const kiln_distribution d = _i % 2 ? KILN_NORMAL : KILN_UNIFORM;
    new_arena();
    const kiln_array plain = new_matrix(t, ROWS, COLS, 0, 0), turned = kiln_transposed(new_matrix(t, COLS, ROWS, 0, 1));
    const kiln_array fused = new_matrix(KILN_F64, ROWS, COLS, 0, 0), draw = VALUES(KILN_I32, 3);
    upload_arena();
    OK(kiln_random(s, plain, d, 7, kiln_int(3)));
    OK(kiln_random(s, turned, d, 7, draw));
    OK(kiln_fuse_begin(s));
    const kiln_array temporary = kiln_temp(s, t, KILN_SHAPE(ROWS, COLS));
    kiln_random(s, temporary, d, 7, draw);
    kiln_copy(s, fused, temporary);
    OK(kiln_fuse_end(s));
    download_arena();
    for (int i = 0; i < ROWS * COLS; i++)
        take_result(plain, i), put(turned, i, get(plain, i)), put(fused, i, get(plain, i));
    expect_untouched("transposed, and fused");
}
END_TEST

START_TEST(a_graph_advances_its_draw_and_stores_no_numbers)
{
    new_arena();
    const kiln_array draw = VALUES(KILN_U64, 5), most = new_vector(KILN_F32, 1, 0),
                     all = new_vector(KILN_F32, 10000, 0);
    kiln_graph *graph;
    upload_arena();
    const uint64_t launches = stats_of(ctx).launches;
    OK(kiln_graph_begin(s));
    OK(kiln_fuse_begin(s));
    const kiln_array numbers = kiln_temp(s, KILN_F32, KILN_SHAPE(10000));
    kiln_random(s, numbers, KILN_UNIFORM, 1, draw);
    kiln_reduce(s, most, KILN_MAX, numbers, KILN_ALL_AXES);
    OK(kiln_fuse_end(s));
    ck_assert_uint_eq(stats_of(ctx).launches - launches, 1);
    ck_assert_int_eq(last_launch().width, 4);
    OK(kiln_add(s, draw, draw, kiln_int(1)));
    OK(kiln_graph_end(s, &graph));
    for (int replay = 0; replay < 3; replay++) {
        double fused, plain;
        OK(kiln_graph_launch(s, graph));
        OK(kiln_read(s, &fused, most));
        OK(kiln_random(s, all, KILN_UNIFORM, 1, kiln_int(5 + replay)));
        OK(kiln_reduce(s, most, KILN_MAX, all, KILN_ALL_AXES));
        OK(kiln_read(s, &plain, most));
        ck_assert_double_eq(fused, plain);
    }
    kiln_graph_destroy(graph);
}
END_TEST

START_TEST(mistakes_are_refused)
{
    new_arena();
    const kiln_array reals = new_vector(KILN_F32, 4, 0), integers = new_vector(KILN_I32, 4, 0);
    upload_arena();
    REFUSED(kiln_random(s, reals, (kiln_distribution)3, 0, kiln_int(0)), "give KILN_UNIFORM");
    REFUSED(kiln_random(s, integers, KILN_NORMAL, 0, kiln_int(0)), "give floats");
    REFUSED(kiln_random(s, reals, KILN_RANDOM_BITS, 0, kiln_int(0)), "gives integers");
    REFUSED(kiln_random(s, reals, KILN_UNIFORM, 0, kiln_scalar(1)), "must be one integer");
    REFUSED(kiln_random(s, reals, KILN_UNIFORM, 0, integers), "must be one integer");
    REFUSED(kiln_random(s, integers, KILN_RANDOM_BITS, 0, kiln_at(integers, 0, 1)), "overlaps");
    expect_untouched("refusals");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(the_bits_are_those_of_philox, known);
    ADD_TIMES(floats_have_their_distribution, 2 * KILN_COUNT_OF(floats));
    ADD_TIMES(an_element_depends_only_on_its_position, on_gpu ? 2 * KILN_COUNT_OF(floats) : 3);
    ADD(a_graph_advances_its_draw_and_stores_no_numbers);
    ADD(mistakes_are_refused);
}
