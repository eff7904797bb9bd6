#include "runtime/context.h"
#include "tune/compare_timings.h"
#include "workload.h"

#include <unistd.h>

/* It adds 1, after ROUNDS rounds of wasted work. With 0 rounds it is fast but wrong, and with -1 it does not compile.
 */
static const kiln_kernel_desc wasteful = {"k<ROUNDS>", "template <int N> __global__ void k(float *x, int n) {\n"
                                                       "    static_assert(N >= 0);\n"
                                                       "    const int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                                                       "    volatile float waste = 0;\n"
                                                       "    for (int r = 0; r < N; r++) waste = waste + 1;\n"
                                                       "    if (i < n) x[i] += N > 0 && waste > 0;\n}\n"};

typedef struct {
    int done, total;
} progress;

static kiln_status run(void *user, kiln_stream *stream, kiln_kernel *kernel, const int *values)
{
    (void)user, (void)values;
    const float *x = NULL;
    const int n = 0;
    return kiln_launch(stream, kernel, &(kiln_grid){.threads = 32}, KILN_ARGS(KILN_ARG(x), KILN_ARG(n)));
}

static int verify(void *user, kiln_stream *stream, kiln_kernel *kernel, const int *values)
{
    (void)user, (void)values;
    const int n = 1;
    float *x = NULL, host = 0;
    OK(KILN_MALLOC(stream, n, &x));
    OK(kiln_upload(stream, x, &host, sizeof host));
    OK(kiln_launch(stream, kernel, &(kiln_grid){.threads = n}, KILN_ARGS(KILN_ARG(x), KILN_ARG(n))));
    OK(kiln_download(stream, &host, x, sizeof host));
    OK(kiln_free(stream, x));
    return host == 1;
}

static void note_progress(void *user, int done, int total)
{
    *(progress *)user = (progress){done, total};
}

static const kiln_tune_param rounds = {"ROUNDS", 4, (const int[]){20000, 0, -1, 1}};
static const kiln_tune_desc example = {"my kernel", 1000, &wasteful, 1, &rounds, run, verify};

static int remembered(kiln_tune_desc desc, int64_t size)
{
    kiln_context *fresh = OPEN(.tuning_file = scratch_path("tuning.txt"), .log_callback = keep_log);
    kiln_kernel *kernel = NULL;
    int value = -2;
    desc.size = size;
    OK(kiln_kernel_create_tuned(fresh, &desc, &kernel, &value));
    OK(launch_adding(kiln_default_stream(fresh), kernel, 1));
    kiln_kernel_destroy(kernel);
    kiln_close(fresh);
    return value;
}

static kiln_status tune(const kiln_tune_desc *desc, kiln_tune_result *result)
{
    kiln_context *fresh = OPEN(.tuning_file = scratch_path("tuning.txt"));
    const kiln_status status = kiln_tune(kiln_default_stream(fresh), desc, result);
    kiln_close(fresh);
    return status;
}

START_TEST(the_fastest_right_candidate_is_remembered_for_its_size_class)
{
    progress seen = {0};
    kiln_tune_result result = {0};
    kiln_tune_desc desc = example;
    desc.progress = note_progress;
    desc.user = &seen;
    ck_assert(remembered(desc, 1000) == 20000 && access(scratch_path("tuning.txt"), F_OK) != 0);
    OK(tune(&desc, &result));
    ck_assert(result.candidates == 4 && result.dropped == 2 && seen.done == seen.total && seen.total > 0);
    /* On a busy machine the noise may hide the gain, and then the default stays. */
    ck_assert(result.values[0] == 1 ? result.best_us < result.default_us : result.values[0] == 20000);
    desc.params = &(kiln_tune_param){"ROUNDS", KILN_LIST(int, 0, 1)};
    OK(tune(&desc, &result));
    ck_assert(result.values[0] == 1 && remembered(example, 256) == 1 && remembered(example, 1024) == 20000);
    desc.params = &(kiln_tune_param){"ROUNDS", KILN_LIST(int, 20000, 0)};
    ck_assert_int_eq(remembered(desc, 1000), 20000); /* the winner is no longer on offer */
}
END_TEST

START_TEST(a_gain_must_exceed_the_noise)
{
    const double steady[] = {100, 100, 100, 100, 100, 100, 100, 100, 100},
                 noisy[] = {80, 85, 88, 92, 95, 98, 102, 105, 110};
    ck_assert(kiln__beats((const double[]){95, 95, 95, 95, 95, 96, 96, 96, 200}, steady));
    ck_assert(!kiln__beats((const double[]){99, 99, 99, 99, 99, 99, 99, 99, 99}, steady));
    ck_assert(!kiln__beats(noisy, steady));
}
END_TEST

START_TEST(a_bad_space_is_refused)
{
    kiln_tune_result result;
    kiln_tune_desc desc = example;
    desc.params = &(kiln_tune_param){"ROUNDS", KILN_LIST(int, 0)};
    REFUSED(tune(&desc, &result), "none of the 1 candidates passed");
    desc.params = &(kiln_tune_param){"ROUNDS", KILN_LIST(int, -1)};
    FAILS(tune(&desc, &result), KILN_ERR_COMPILE, "static assert");
    desc.params = &(kiln_tune_param){"ROUNDS", 5000, rounds.values};
    REFUSED(tune(&desc, &result), "more than 4096");
    desc.name = "a | b";
    REFUSED(tune(&desc, &result), "desc.name is \"a | b\"");
    ck_assert(access(scratch_path("tuning.txt"), F_OK) != 0);
}
END_TEST

/* Each has the device's name for its %s. */
static const struct {
    const char *text, *complaint;
    int value;
} files[] = {
    {"kiln tuning 1\n%s | my kernel | 4^4 | ROUNDS=1\n", NULL, 1},
    {"\xEF\xBB\xBFkiln tuning 1\r\n\r\n# note\r\n\t%s|my kernel|4^4|ROUNDS=1 ", NULL, 1},
    {"kiln tuning 1\nanother %s | my kernel | 4^4 | ROUNDS=1\n", NULL, 20000},
    {"kiln tuning 1\nnonsense\n%s | my kernel | 4^4 | ROUNDS=1\n", "line 2 of", 1},
    {"kiln tuning 1\n%s | my kernel | 4^4 | ROUNDS=1x\n", "not NAME=INTEGER", 20000},
    {"kiln tuning 1\n%s | kiln.map | 4^4 | block=100\n", "not a power of two", 20000},
    {"kiln tuning 1 # format\n%s | my kernel | 4^4 | ROUNDS=1 # fast | ROUNDS=2\n", NULL, 1},
    {"kiln tuning 1\n%s | my kernel | 4^4 | ROUNDS=1 | 2\n", "more than four fields", 20000},
    {"kiln tuning 1\n%s | my kernel | 4^4 | ROUND=1\n", "ROUNDS is missing", 20000},
    {"kiln tuning 1\n%s | my kernel | 4^4 | ROUNDS=77\n", "ROUNDS has a value that the program does not", 20000},
    {"kiln tuning 1\n%s | my kernel | 4^4 | ROUNDS=1 WIDTH=4\n", "WIDTH is not a parameter", 1},
    {"kiln tuning 2\n%s | my kernel | 4^4 | ROUNDS=1\n", "a later kiln's format", 20000}};

static void write_tuning(const char *format)
{
    char text[512];
    snprintf(text, sizeof text, format, ctx->tuning.device);
    write_text(scratch_path("tuning.txt"), text);
}

START_TEST(a_damaged_line_is_reported_and_skipped)
{
    write_tuning(files[_i].text);
    ck_assert_int_eq(remembered(example, 1000), files[_i].value);
    if (files[_i].complaint)
        EXPECT_LOGGED(files[_i].complaint);
    else
        ck_assert(!strstr(logged, "tuning.txt"));
}
END_TEST

START_TEST(storing_keeps_other_lines_and_spares_a_later_format)
{
    kiln_tune_result result;
    kiln_tune_desc desc = example;
    desc.params = &(kiln_tune_param){"ROUNDS", KILN_LIST(int, 1)};
    write_tuning("kiln tuning 1\n# mine\nbroken\n%s | my kernel | 4^4 | ROUNDS=7\nother | x | 4^1 | A=1");
    OK(tune(&desc, &result));
    const char *text = read_file(scratch_path("tuning.txt"))->data;
    ck_assert(strstr(text, "# mine\nbroken\nother | x | 4^1 | A=1\n") && strstr(text, "ROUNDS=1\n") &&
              !strstr(text, "ROUNDS=7"));
    write_tuning("kiln tuning 2\n%s");
    FAILS(tune(&desc, &result), KILN_ERR_FILE, "a later kiln's format");
}
END_TEST

START_TEST(built_in_operations_follow_the_file)
{
    write_tuning("kiln tuning 1\n%s | kiln.map | 4^5 | block=512 unroll=4\n");
    kiln_context *fresh = OPEN(.tuning_file = scratch_path("tuning.txt"));
    kiln_launch_info info = {0};
    OK(square_some(fresh, 1));
    OK(kiln_get_last_launch(kiln_default_stream(fresh), &info));
    EXPECT(info.block == 512 && strstr(info.kernel, "u4"), "%s in blocks of %d", info.kernel, info.block);
    kiln_close(fresh);
}
END_TEST

START_TEST(the_command_tunes_and_stores)
{
    char setting[PATH_MAX + 32];
    snprintf(setting, sizeof setting, "KILN_TUNING_FILE=%s", scratch_path("tuning.txt"));
    RUNS(setting, built("kiln"), "tune", "map", "--max-mb", "0");
    EXPECT_OUTPUT("before us");
    ck_assert(strstr(read_file(scratch_path("tuning.txt"))->data, " | kiln.map | 4^8 | block="));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(the_fastest_right_candidate_is_remembered_for_its_size_class);
    ADD(a_gain_must_exceed_the_noise);
    ADD(a_bad_space_is_refused);
    ADD_ROWS(a_damaged_line_is_reported_and_skipped, files);
    ADD(storing_keeps_other_lines_and_spares_a_later_format);
    ADD(built_in_operations_follow_the_file);
    ADD(the_command_tunes_and_stores);
}
