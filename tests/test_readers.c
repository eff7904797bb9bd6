/* The files in tests/formats are never regenerated: they stand for those that users have stored. */
#include "jit/bundle.h"
#include "jit/cache.h"
#include "jit/tuning.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

bool shares_no_context(void)
{
    return true;
}

static const char *take_last(void *last, const kiln__winner *winner)
{
    *(kiln__winner *)last = *winner;
    return NULL;
}

START_TEST(a_tuning_file_of_format_1_opens_whole)
{
    kiln__winner last = {0};
    int value = 0;
    ck_assert_int_eq(kiln__read_tuning(kiln__span_of(read_file("tests/formats/tuning-1")), "", NULL, take_last, &last),
                     0);
    ck_assert(strcmp(last.name, "my saxpy") == 0 && last.size_class == 10 &&
              kiln__winner_value(&last, "SHIFT", &value) && value == -3);
}
END_TEST

static bool opens(kiln__span file, bool is_bundle)
{
    kiln__bundle bundle = {0};
    kiln__entry entry = {0};
    const bool sound =
        is_bundle ? kiln__bundle_decode(&bundle, file, "it") == KILN_OK : !kiln__cache_decode(file, &entry);
    kiln__bundle_free(&bundle);
    kiln__entry_free(&entry);
    return sound;
}

static const char *const stored[] = {"tests/formats/entry-1", "tests/formats/bundle-1", "tests/formats/entry-2",
                                     "tests/formats/bundle-2", "tests/formats/tuning-1"};

START_TEST(any_cut_or_flipped_bit_is_noticed)
{
    const kiln__text *file = read_file(stored[_i]);
    ck_assert(opens(kiln__span_of(file), _i % 2));
    for (size_t i = 0; i < file->length; i++) {
        EXPECT(!opens((kiln__span){file->data, i}, _i % 2), "cut at %zu", i);
        file->data[i] = (char)(file->data[i] ^ 1 << i % 8);
        EXPECT(!opens(kiln__span_of(file), _i % 2), "flipped at %zu", i);
        file->data[i] = (char)(file->data[i] ^ 1 << i % 8);
    }
}
END_TEST

/* `make fuzz` goes deeper. The target aborts if a reader breaks its rules, and a sanitizer does the rest. */
START_TEST(seeded_damage_breaks_no_reader)
{
    const kiln__text *file = read_file(stored[_i]);
    uint8_t *copy = malloc(file->length);
    for (int round = 0; round < 2000; round++) {
        memcpy(copy, file->data, file->length);
        for (int k = 0; k <= round % 3; k++)
            copy[random_below((int64_t)file->length)] = (uint8_t) "019 \n|=-\xFF"[random_below(10)];
        EXPECT(LLVMFuzzerTestOneInput(copy, file->length) == 0, "round %d", round);
    }
    free(copy);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(a_tuning_file_of_format_1_opens_whole);
    ADD_TIMES(any_cut_or_flipped_bit_is_noticed, 4);
    ADD_ROWS(seeded_damage_breaks_no_reader, stored);
}
