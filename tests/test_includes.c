/* An include means what it means to a C++ compiler, and what it reads is in the key. */
#include "cuda/toolkit.h"
#include "jit/diagnosis.h"
#include "runtime/context.h"
#include "workload.h"

#include <unistd.h>

#define KERNEL \
    "\n__global__ void k(float *x, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) x[i] += V; }\n"
#define IF_THERE(condition) "#if " condition "\n#include \"v.h\"\n#else\n#define V 9\n#endif"
#define STRINGS "#define QUOTE(x) #x\n#define STRING(x) QUOTE(x)\n"
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static void set_value(const char *name, int value)
{
    char text[64];
    snprintf(text, sizeof text, "#pragma once\nconstexpr int V = %d;\n", value);
    write_text(scratch_path(name), text);
}

static void write_kernel(const char *name, const char *start)
{
    char text[2 * PATH_MAX];
    snprintf(text, sizeof text, "%s%s", start, KERNEL);
    write_text(scratch_path(name), text);
}

/* Each makes the source read `file`. */
static const struct {
    const char *start, *file, *option;
} forms[] = {
    {"#define H \"v.h\"\n#include H", "a/v.h"},
    {"#include H", "a/v.h", "-DH=\"v.h\""},
    {"#ifdef NEVER\n#define H <other.h>\n#else\n#define H <lib/v.h>\n#endif\n#include H\n#include <lib/v.h>",
     "b/lib/v.h"},
    {STRINGS
     "#define NAME v\n#define IN(folder, name) STRING(../folder/name##_2.h)\n#define OF(n) IN(c, n)\n#include OF(NAME)",
     "c/v_2.h"},
    {"/* first */ # /* then */ inc\\\nlude \\\n \"v.h\" // last", "a/v.h"},
    {"const char *const text = R\"(\" /*)\";\nconst int n = 1'000;\n%:include \"v.h\"", "a/v.h"},
    {STRINGS "#define ALL(words...) STRING(words)\n#include ALL(v.h)", "a/v.h"},
    {STRINGS "#ifdef NEVER\n#define v other\n#endif\n#include STRING(v.h)", "a/v.h"},
    {"#ifdef AGAIN\n#include \"v.h\"\n#define k unused\n#else\n#define AGAIN\n#include __FILE__\n#undef k\n#endif",
     "a/v.h"},
    {"#include <lib//v.h> // last", "b/lib/v.h"},
    {"#if __has_include ( <lib//v.h> ) /* first */ && 1 < 2 // > last\n#include<lib//v.h>\n#endif", "b/lib/v.h"},
    {"#define HAS(x) __has_include(x)\n#define H \"v.h\"\n" IF_THERE("HAS(H) && !HAS(<w.h>)"), "a/v.h"}};

START_TEST(an_edited_header_is_never_served_stale)
{
    write_kernel("a/k.cu", forms[_i].start);
    const kiln_kernel_desc desc = {"k", .path = strdup(scratch_path("a/k.cu")), .options = LIST(forms[_i].option),
                                   .include_paths = LIST(strdup(scratch_path("b")))};
    for (int value = 1; value <= 2; value++) {
        set_value(forms[_i].file, value);
        OK(run_adding(ctx, &desc, value));
    }
    kiln_context *later = OPEN(0);
    OK(run_adding(later, &desc, 2));
    ck_assert(stats_of(later).disk_hits == 1 && !later->jit->loaded);
    kiln_close(later);
    RUNS(built("kiln"), "ptx", desc.path, "--name", "k", "-I", desc.include_paths[0],
         forms[_i].option ? "--option" : NULL, forms[_i].option);
    EXPECT_OUTPUT("0f40000000");
    free((void *)desc.path);
    free((void *)desc.include_paths[0]);
}
END_TEST

/* Each reads v900.h for sm_90, by its whole path or beside the source. */
static const struct {
    const char *start;
    bool is_absolute;
} by_arch[] = {{"#include NAME", false},
               {"#include NAME", true},
               {"#if __has_include(NAME)\n#include NAME\n#else\n#define V 9\n#endif", false}};

static void write_named(const char *start, bool is_absolute, const char *macro)
{
    char text[PATH_MAX + 256];
    snprintf(text, sizeof text,
             STRINGS "#define JOIN(a, b) a##b\n#define WITH(a, b) JOIN(a, b)\n#define NAME STRING(%sWITH(v, %s).h)\n%s",
             is_absolute ? scratch_path("") : "", macro, start);
    write_kernel("k.cu", text);
}

START_TEST(a_name_made_from_the_architecture_is_in_the_key)
{
    write_named(by_arch[_i].start, by_arch[_i].is_absolute, "__CUDA_ARCH__");
    for (int run = 0; run < 3; run++) {
        set_value("v900.h", run ? 2 : 1);
        RUNS("KILN_LOG=1", built("kiln"), "ptx", scratch_path("k.cu"), "--name", "k");
        EXPECT_OUTPUT(run ? "0f40000000" : "0f3F800000");
    }
    EXPECT_OUTPUT("read k from");
}
END_TEST

START_TEST(a_name_that_only_the_compiler_can_make_is_read_afresh)
{
    write_named(by_arch[_i].start, by_arch[_i].is_absolute, _i ? "__cplusplus" : "CHAR_BIT");
    write_text(scratch_path("main.cu"), "#include <limits.h>\n#include \"k.cu\"");
    write_text(scratch_path(_i ? "v201703L.h" : "v8.h"), "#include \"kiln.cuh\"\n#include <v.h>");
    const kiln_kernel_desc desc = {"k", .path = strdup(scratch_path("main.cu")),
                                   .include_paths = LIST(strdup(scratch_path("b")))};
    char arch[16];
    snprintf(arch, sizeof arch, on_gpu ? "%d" : "sim", ctx->device.capability);
    for (int value = 1; value <= 2; value++) {
        set_value("b/v.h", value);
        OK(run_adding(ctx, &desc, value));
        RUNS(built("kiln"), "ptx", desc.path, "--name", "k", "-I", desc.include_paths[0]);
        EXPECT_OUTPUT(value == 1 ? "0f3F800000" : "0f40000000");
    }
    RUNS(built("kiln"), "bundle", "--output", scratch_path("k.bundle"), "--arch", arch, desc.path, "--name", "k", "-I",
         desc.include_paths[0]);
    kiln_context *bare = OPEN(.bundle = scratch_path("k.bundle"), .nvrtc = "none");
    kiln_context *able = OPEN(.bundle = scratch_path("k.bundle"));
    OK(run_adding(bare, &desc, 2));
    set_value("b/v.h", 3);
    OK(run_adding(able, &desc, 3));
    kiln_close(bare);
    kiln_close(able);
    free((void *)desc.path);
    free((void *)desc.include_paths[0]);
}
END_TEST

static const char *const beyond_the_scan[] = {
    "#define T(x) x x x x x x x x\n#if 0\n#include T(T(T(T(T(T(T(T(T(a)))))))))\n#endif\n#include \"v.h\"",
    "#define THIRD(a, b, c, ...) c\n#define PICK(a, ...) THIRD(a, ##__VA_ARGS__, \"w.h\", \"v.h\", 0)\n#include "
    "PICK(0)"};

START_TEST(macros_that_the_scan_cannot_expand_are_left_to_the_compiler)
{
    write_kernel("k.cu", beyond_the_scan[_i]);
    set_value("v.h", 1);
    const kiln_kernel_desc desc = {"k", .path = scratch_path("k.cu")};
    const uint64_t before = stats_of(ctx).misses;
    OK(run_adding(ctx, &desc, 1));
    OK(run_adding(ctx, &desc, 1));
    ck_assert_uint_eq(stats_of(ctx).misses, before + 2);
}
END_TEST

START_TEST(has_include_sees_every_place)
{
    write_kernel("a/k.cu", IF_THERE("__has_include(\"v.h\") && __has_include(<stdint.h>)"));
    kiln_kernel_desc desc = {"k", .path = scratch_path("a/k.cu"), .include_paths = LIST(scratch_path("b"))};
    OK(run_adding(ctx, &desc, 9));
    set_value("b/v.h", 1);
    OK(run_adding(ctx, &desc, 1));
    set_value("a/v.h", 2);
    OK(run_adding(ctx, &desc, 2));
    desc.headers = (const kiln_header[]){{"v.h", "#define V 3"}, {0}};
    OK(run_adding(ctx, &desc, 3));
}
END_TEST

START_TEST(the_working_folder_comes_last_and_is_in_the_key)
{
    char before[PATH_MAX];
    set_value("v.h", 1);
    set_value("b/v.h", 3);
    kiln_kernel_desc desc = {"k", "#include \"v.h\"" KERNEL};
    ck_assert(getcwd(before, sizeof before) && chdir(scratch_path("")) == 0);
    const kiln_status first = run_adding(ctx, &desc, 1);
    set_value("v.h", 2);
    const kiln_status edited = run_adding(ctx, &desc, 2);
    const kiln_status next = run_adding(ctx, &(kiln_kernel_desc){"k", "#include_next \"v.h\"" KERNEL}, 2);
    desc.include_paths = LIST("b");
    const kiln_status in_folder = run_adding(ctx, &desc, 3);
    ck_assert(chdir(before) == 0 && first == KILN_OK && edited == KILN_OK && next == KILN_OK && in_folder == KILN_OK);
}
END_TEST

START_TEST(a_name_that_climbs_out_of_the_toolkit_is_in_the_key)
{
    char toolkit[PATH_MAX], start[PATH_MAX];
    SKIP_UNLESS(kiln__find_toolkit_headers("", toolkit), "it needs the toolkit's headers");
    snprintf(start, sizeof start, "#include <../../../../../../../../../../../..%s>", scratch_path("v.h"));
    write_kernel("k.cu", start);
    for (int value = 1; value <= 2; value++) {
        set_value("v.h", value);
        RUNS(built("kiln"), "ptx", scratch_path("k.cu"), "--name", "k");
        EXPECT_OUTPUT(value == 1 ? "0f3F800000" : "0f40000000");
    }
}
END_TEST

START_TEST(folders_work_in_memory_behind_links_and_with_include_next)
{
    const kiln_header headers[] = {
        {"lib/a.h", "#include \"b.h\""}, {"lib/b.h", "#include \"../c.h\""}, {"c.h", "#include <link.h>"}, {0}};
    write_text(scratch_path("elsewhere/real.h"), "#include \"v.h\"");
    write_text(scratch_path("first/v.h"), "#include <w.h>");
    write_text(scratch_path("first/w.h"), "#include_next <w.h>");
    set_value("second/w.h", 4);
    ck_assert(symlink("../elsewhere/real.h", scratch_path("first/link.h")) == 0);
    OK(run_adding(ctx,
                  &(kiln_kernel_desc){"k", "#include \"lib/a.h\"" KERNEL, .headers = headers,
                                      .include_paths = LIST(scratch_path("first"), scratch_path("second"))},
                  4));
}
END_TEST

START_TEST(what_cannot_be_keyed_is_refused_with_its_remedy)
{
    write_text(scratch_path("lib/a.h"), "#include H\n");
    write_text(scratch_path("lib/v.h"), "");
    set_value("v.h", 1);
    write_kernel("k.cu", "#define H \"v.h\"\n#include \"lib/a.h\"\n#include H");
    FAILS(run_adding(ctx, &(kiln_kernel_desc){"k", .path = scratch_path("k.cu")}, 1), KILN_ERR_COMPILE, "write it out");
    write_kernel("k.cu", "#define H \"v.h\"\n#include H\n#if __has_include(<v.h>)\n#endif");
    REFUSED(run_adding(ctx, &(kiln_kernel_desc){"k", .path = scratch_path("k.cu")}, 1), "write it out");
}
END_TEST

static const char *const saved_headers[] = {"#define V \\\r\n 1\r\n", "\xEF\xBB\xBF#define V 1",
                                            "// caf\xE9 \xFF\n#define V 1 /* \xB5s */\n"};

START_TEST(a_file_is_read_however_and_wherever_it_was_saved)
{
    write_text(scratch_path("mes données/é t é.h"), saved_headers[_i]);
    write_kernel("mes données/noyau \"1\".cu", "\xEF\xBB\xBF// \xE9t\xE9\r\n#include \"é t é.h\"\r\n");
    OK(run_adding(ctx, &(kiln_kernel_desc){"k", .path = scratch_path("mes données/noyau \"1\".cu")}, 1));
    RUNS(built("kiln"), "ptx", scratch_path("mes données/noyau \"1\".cu"), "--name", "k");
    EXPECT_OUTPUT("0f3F800000");
}
END_TEST

START_TEST(an_upgrade_of_the_toolkit_changes_the_key)
{
    write_text(scratch_path("include/cuda_fp16.h"), "");
    const kiln__hash before = kiln__hash_surroundings(scratch_path("include"));
    ck_assert(kiln__hash_surroundings(scratch_path("include")).low == before.low);
    write_text(scratch_path("include/cuda_fp16.h"), "// 13.1");
    ck_assert(kiln__hash_surroundings(scratch_path("include")).low != before.low);
}
END_TEST

START_TEST(headers_from_another_cuda_are_blamed_for_their_own_errors)
{
    char toolkit[PATH_MAX], log[PATH_MAX + 32];
    write_text(scratch_path("include/cuda.h"), "#define CUDA_VERSION 13010\n");
    snprintf(toolkit, sizeof toolkit, "%s", scratch_path("include"));
    snprintf(log, sizeof log, "%s/cuda_fp8.hpp(9): error", toolkit);
    ck_assert(strstr(kiln__advice(log, toolkit, 12), "different versions of CUDA"));
    ck_assert_str_eq(kiln__advice(log, toolkit, 13), "");
    ck_assert_str_eq(kiln__advice("k.cu(9): error", toolkit, 12), "");
}
END_TEST

/* ---- Bundles ---- */

static void pack(void)
{
    char arch[16];
    snprintf(arch, sizeof arch, on_gpu ? "%d" : "sim", ctx->device.capability);
    RUNS(built("kiln"), "bundle", "--output", scratch_path("k.bundle"), "--arch", arch, scratch_path("k.cu"), "--name",
         "k");
}

static kiln_status run_shipped(int amount)
{
    kiln_context *shipped = OPEN(.bundle = scratch_path("k.bundle"), .nvrtc = "none", .cache_dir = "/proc/nowhere");
    const kiln_status status = run_adding(shipped, &(kiln_kernel_desc){"k", .path = scratch_path("k.cu")}, amount);
    kiln_close(shipped);
    return status;
}

/* Puts the source as release 0.1 gathered it: with bare names, and the toolkit's headers numbered among the user's. */
static void make_format_1(void)
{
    kiln__bundle bundle = {0};
    kiln__text file = {0};
    OK(kiln__bundle_read(&bundle, scratch_path("k.bundle")));
    kiln__text *source = &bundle.entries->part[PART_SOURCE];
    kiln__text_free(source);
    kiln__add_string_section(source, "kernel.cu", "#line 1 \"k.cu\"\n");
    kiln__add_string_section(source, "header-1.h", "#line 1 \"first.h\"\n#if 0\n#include \"header-3.h\"\n#endif\n");
    kiln__add_string_section(source, "header-2.h", "#line 1 \"second.h\"\n#define H \"v.h\"\n#include H\n");
    kiln__add_string_section(source, "header-3.h", "#line 1 \"cuda_fp16.h\"\n");
    kiln__bundle_encode(&bundle, &file);
    write_file(scratch_path("k.bundle"), file.data, file.length);
    kiln__text_free(&file);
    kiln__bundle_free(&bundle);
}

START_TEST(a_bundle_serves_only_while_the_headers_that_are_here_are_unchanged)
{
    write_kernel("k.cu", "#include \"first.h\"\n#include \"second.h\"");
    write_text(scratch_path("first.h"), "#if 0\n#include <cuda_fp16.h>\n#endif\n");
    write_text(scratch_path("second.h"), "#define H \"v.h\"\n#include H\n");
    set_value("v.h", 1);
    pack();
    if (_i) make_format_1();
    OK(run_shipped(1));
    ck_assert(remove(scratch_path("first.h")) == 0);
    OK(run_shipped(1));
    write_text(scratch_path("second.h"), "#define V 2\n");
    FAILS(run_shipped(2), KILN_ERR_NO_COMPILER, "from other headers");
    ck_assert(remove(scratch_path("second.h")) == 0);
    set_value("v.h", 3); /* which nothing here includes now */
    OK(run_shipped(1));
}
END_TEST

int child_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    ctx = OPEN(.device = "sim");
    OK(run_adding(ctx,
                  &(kiln_kernel_desc){"k", "#ifdef __CUDA_ARCH__\n#include <cuda_fp16.h>\n#define V __half2float(1)\n"
                                           "#else\n#define V 1\n#endif" KERNEL},
                  1));
    kiln_close(ctx);
    return 0;
}

START_TEST(a_run_on_the_simulator_is_bundled_with_the_toolkits_headers)
{
    char toolkit[PATH_MAX];
    SKIP_UNLESS(kiln__find_toolkit_headers("", toolkit), "it needs the toolkit's headers");
    RUNS(built("kiln"), "bundle", "--output", scratch_path("k.bundle"), "--arch", "90", "--", "self", "run");
    ck_assert(strstr(read_file(scratch_path("k.bundle"))->data, "cvt.f32.f16"));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(an_edited_header_is_never_served_stale, forms);
    ADD_ROWS(a_name_made_from_the_architecture_is_in_the_key, by_arch);
    ADD_ROWS(a_name_that_only_the_compiler_can_make_is_read_afresh, by_arch);
    ADD_ROWS(macros_that_the_scan_cannot_expand_are_left_to_the_compiler, beyond_the_scan);
    ADD(has_include_sees_every_place);
    ADD(the_working_folder_comes_last_and_is_in_the_key);
    ADD(a_name_that_climbs_out_of_the_toolkit_is_in_the_key);
    ADD(folders_work_in_memory_behind_links_and_with_include_next);
    ADD(what_cannot_be_keyed_is_refused_with_its_remedy);
    ADD_ROWS(a_file_is_read_however_and_wherever_it_was_saved, saved_headers);
    ADD(an_upgrade_of_the_toolkit_changes_the_key);
    ADD(headers_from_another_cuda_are_blamed_for_their_own_errors);
    ADD_TIMES(a_bundle_serves_only_while_the_headers_that_are_here_are_unchanged, 2);
    ADD(a_run_on_the_simulator_is_bundled_with_the_toolkits_headers);
}
