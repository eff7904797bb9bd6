#include "workload.h"

bool shares_no_context(void)
{
    return true;
}

static const struct {
    const char *words[7];
    int code;
    const char *shown;
} lines[] = {{{"--version"}, 0, "kiln " KILN_VERSION},
             {{"--help"}, 0, "bundle"},
             {{"ptx", "--help"}, 0, "--stats"},
             {{"info"}, 0, "compiler  NVRTC"},
             {{"ptx", "map", "--expr", "sqrtf(a) + b"}, 0, "sqrt.rn.f32"},
             {{"ptx", "mul", "--source"}, 0, "__global__"},
             {{0}, 2, "usage"},
             {{"frobnicate"}, 2, "there is no command \"frobnicate\""},
             {{"ptx", "mul", "--fast"}, 2, "there is no option --fast"},
             {{"ptx", "mul", "--dtype", "float"}, 2, "there is no type \"float\""},
             {{"ptx", "mul", "--vec", "3"}, 2, "width is 3"},
             {{"ptx", "mul", "--arch"}, 2, "--arch needs a value"},
             {{"ptx", "mul", "--arch", "hopper"}, 2, "not of the form sm_90"},
             {{"ptx", "compare", "--op", "add"}, 2, "give gt, lt"},
             {{"ptx", "missing.cu", "--name", "k"}, 1, "cannot read missing.cu"},
             {{"ptx", "map", "--expr", "a + typo", "--inputs", "1"}, 1, "expression(1): error: identifier \"typo\""},
             {{"cache", "purge"}, 2, "give list"},
             {{"tune", "everything"}, 2, "cannot be tuned"},
             {{"bundle", "mul"}, 2, "give --output"},
             {{"bundle", "--list", "Makefile"}, 1, "another kind of file"}};

START_TEST(a_command_line_gives_its_answer_and_code)
{
    const char *const *w = lines[_i].words;
    ck_assert_int_eq(RUN(built("kiln"), w[0], w[1], w[2], w[3], w[4], w[5]), lines[_i].code);
    EXPECT_OUTPUT(lines[_i].shown);
}
END_TEST

START_TEST(info_says_what_to_do_about_what_is_missing)
{
    ck_assert_int_eq(RUN("KILN_DEVICE=0", "CUDA_VISIBLE_DEVICES=-1", "KILN_NVRTC=/missing", built("kiln"), "info"), 1);
    EXPECT_OUTPUT("KILN_DEVICE=sim runs on the simulator");
    EXPECT_OUTPUT("set KILN_NVRTC");
}
END_TEST

START_TEST(a_users_file_is_compiled_without_a_gpu)
{
    write_text(scratch_path("it's; a file.cu"), ADDING_SOURCE);
    RUNS("KILN_DEVICE=99", built("kiln"), "ptx", scratch_path("it's; a file.cu"), "--name", "k<float,4>", "-D",
         "EXTRA=4");
    EXPECT_OUTPUT("0f41000000");
    RUNS(built("kiln"), "ptx", scratch_path("it's; a file.cu"), "--name", "k<double,1>", "--stats");
    EXPECT_OUTPUT("registers");
    EXPECT_OUTPUT("of 8 bytes");
}
END_TEST

START_TEST(the_cache_is_listed_shown_verified_and_cleared)
{
    char cache[PATH_MAX + 32], entry[PATH_MAX];
    snprintf(cache, sizeof cache, "KILN_CACHE_DIR=%s", scratch_path("cache"));
    RUNS(cache, built("kiln"), "ptx", "mul");
    RUNS(cache, built("kiln"), "cache", "list");
    EXPECT_OUTPUT("sm_90      mul_f32_f32_f32_w4u1r1\n1 entries");
    RUNS(cache, built("kiln"), "cache", "show", "mul_f32_f32_f32_w4u1r1");
    EXPECT_OUTPUT(".entry mul_f32");
    RUNS(cache, built("kiln"), "cache", "verify");
    count_files(scratch_path("cache"), ".kiln", entry);
    write_text(entry, "");
    ck_assert_int_eq(RUN(cache, built("kiln"), "cache", "verify"), 1);
    EXPECT_OUTPUT("damaged: it is empty");
    write_text(scratch_path("cache/tuning.txt"), "kiln tuning 1\n");
    RUNS(cache, built("kiln"), "cache", "clear");
    ck_assert(count_files(scratch_path("cache"), "", entry) == 1 && strstr(entry, "tuning.txt"));
}
END_TEST

START_TEST(the_simulator_fails_the_call_that_is_named)
{
    RUN("KILN_DEVICE=sim", "KILN_SIM_FAIL=1", "KILN_SIM_FAIL_CODE=2",
        _i ? "KILN_SIM_FAIL_CALL=cuMemGetInfo" : "KILN_SIM_FAIL_CALL=MemGetInfo", built("kiln"), "info");
    EXPECT_OUTPUT("cuMemGetInfo failed with CUDA_ERROR_OUT_OF_MEMORY");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TIMES(the_simulator_fails_the_call_that_is_named, 2);
    ADD_ROWS(a_command_line_gives_its_answer_and_code, lines);
    ADD(info_says_what_to_do_about_what_is_missing);
    ADD(a_users_file_is_compiled_without_a_gpu);
    ADD(the_cache_is_listed_shown_verified_and_cleared);
}
