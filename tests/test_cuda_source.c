/* The kernels in tests/kernels check themselves. Where there is no GPU, NVRTC still compiles them for one. */
#include "cuda/toolkit.h"
#include "jit/compile.h"
#include "jit/ptx.h"
#include "jit/user_source.h"
#include "runtime/context.h"
#include "workload.h"

#define KERNELS "tests/kernels/"
#define BLOCK_OF(threads) .grid = {1}, .block = {threads}, .shared_bytes = 256
#define GROUPS "cooperative_groups.h"

static const struct {
    const char *path, *name;
    kiln_grid grid;
    const char *header; /* of the toolkit, whose parts are installed one by one */
    int capability;     /* the least; 0 if the simulator runs it too */
    bool exact;         /* it runs on no later one */
    const char *option;
} kernels[] = {
    {KERNELS "c_headers.cu", "check", {BLOCK_OF(64)}},
    {KERNELS "built_ins.cu", "check", {BLOCK_OF(64)}, .option = "-G"},
    {KERNELS "cpp_headers.cu", "check", {BLOCK_OF(64)}, "cuda_fp16.h"},
    {KERNELS "halves.cu", "check", {BLOCK_OF(64)}, "cuda_bf16.h"},
    {KERNELS "groups.cu", "check", {BLOCK_OF(64)}, GROUPS},
    {KERNELS "libraries.cu", "check", {BLOCK_OF(64)}, "cuda_fp16.h", 75},
    {KERNELS "random.cu", "check", {BLOCK_OF(64)}, "curand_kernel.h", 75},
    {KERNELS "across_blocks.cu", "whole_grid", {.threads = 1 << 30, .cooperative = 1}, GROUPS, 75},
    {KERNELS "across_blocks.cu", "cluster_of_4", {.threads = 1 << 30, .waves = 1, .cluster = {4}}, GROUPS, 90},
    {KERNELS "across_blocks.cu", "always_in_pairs", {.threads = 320, .block = {64}}, GROUPS, 90},
    {KERNELS "warp_group.cu", "check", {BLOCK_OF(128)}, NULL, 90, true, "-arch=sm_90a"}};

/* NVRTC and the toolkit as the `kiln` command finds them, even beside the simulator. */
static kiln__jit *real_compiler(void)
{
    kiln__jit *jit = NULL;
    OK(kiln__jit_create(&(kiln_options){0}, false, 0, 90, &jit));
    OK(kiln__jit_load_nvrtc(jit));
    return jit;
}

/* Whether the toolkit has the header, and is of NVRTC's version. */
static bool can_include(const char *header)
{
    if (!header) return true;
    kiln__jit *jit = real_compiler();
    const bool can = kiln__toolkit_major(jit->toolkit) == jit->nvrtc.major && count_files(jit->toolkit, header, NULL);
    kiln__jit_destroy(jit);
    return can;
}

static const char *needs(int row, const char *what)
{
    static char why[256];
    snprintf(why, sizeof why, "`%s` of %s needs %s", kernels[row].name, kernels[row].path, what);
    return why;
}

START_TEST(a_kernel_finds_its_own_results_right)
{
    const int capability = kernels[_i].capability;
    SKIP_UNLESS(on_gpu || !capability, needs(_i, "a GPU"));
    SKIP_UNLESS(kernels[_i].exact ? ctx->device.capability == capability : ctx->device.capability >= capability,
                needs(_i, "another GPU"));
    SKIP_UNLESS(!on_gpu || can_include(kernels[_i].header), needs(_i, "the toolkit that goes with NVRTC"));
    kiln_kernel *kernel = NULL;
    int line = 0, *failed_line = NULL;
    OK(kiln_kernel_create(ctx,
                          &(kiln_kernel_desc){kernels[_i].name, .path = kernels[_i].path,
                                              .options = (const char *const[]){kernels[_i].option, NULL}},
                          &kernel));
    OK(KILN_MALLOC(s, 1, &failed_line));
    OK(kiln_upload(s, failed_line, &line, sizeof line));
    OK(kiln_launch(s, kernel, &kernels[_i].grid, KILN_ARGS(KILN_ARG(failed_line))));
    OK(kiln_download(s, &line, failed_line, sizeof line));
    EXPECT(line == 0, "%s:%d does not hold", kernels[_i].path, line);
    OK(kiln_free(s, failed_line));
    kiln_kernel_destroy(kernel);
}
END_TEST

START_TEST(nvrtc_compiles_it_without_a_gpu)
{
    SKIP_UNLESS(can_include(kernels[_i].header), needs(_i, "the toolkit that goes with NVRTC"));
    const char *option = kernels[_i].option;
    RUNS(built("kiln"), "ptx", kernels[_i].path, "--name", kernels[_i].name, "--stats", option ? "--option" : NULL,
         option);
    EXPECT_OUTPUT(kernels[_i].exact ? "sm_90a, by NVRTC" : "sm_90, by NVRTC");
}
END_TEST

START_TEST(the_c_headers_need_no_toolkit)
{
    kiln__jit *jit = real_compiler();
    kiln__entry entry = {0};
    OK(kiln__describe_user_source(&(kiln_kernel_desc){.path = KERNELS "c_headers.cu"},
                                  (const char *const[]){"check", NULL}, "", &entry));
    OK(kiln__compile(&jit->nvrtc, "", 90, &entry));
    ck_assert(entry.part[PART_CUBIN].length > 0);
    kiln__entry_free(&entry);
    kiln__jit_destroy(jit);
}
END_TEST

START_TEST(the_users_macros_do_not_reach_into_the_standard_headers)
{
    static const char *const words[] = {"Real", "Number", "Left",  "Right", "wide",   "size", "least",
                                        "x",    "y",      "i",     "at",    "to",     "from", "bytes",
                                        "one",  "other",  "order", "text",  "length", "most"};
    kiln__text source = {0};
    for (int i = 0; i < KILN_COUNT_OF(words); i++) kiln__text_format(&source, "#define %s float\n", words[i]);
    kiln__text_format(&source, "#include <cmath>\n#include <cstdint>\n#include <cstdlib>\n#include <cstring>\n"
                               "__global__ void k(Real *p, int n) { p[n] = 1; }");
    kiln_kernel *kernel = NULL;
    OK(kiln_kernel_create(ctx, &(kiln_kernel_desc){"k", source.data}, &kernel));
    kiln_kernel_destroy(kernel);
    write_text(scratch_path("k.cu"), source.data);
    RUNS(built("kiln"), "ptx", scratch_path("k.cu"), "--name", "k");
    EXPECT_OUTPUT("1065353216"); /* the bits of 1.f */
    kiln__text_free(&source);
}
END_TEST

START_TEST(the_wait_of_one_kernel_does_not_count_for_another)
{
    static const char wait[] = "griddepcontrol.wait";
    write_text(scratch_path("k.cu"),
               "#include \"kiln.cuh\"\n"
               "extern \"C\" __global__ void k(int *x) { *x = 1; }\n"
               "extern \"C\" __global__ void k2(int *x) { kiln::wait_for_previous_kernel(); *x = 2; }\n"
               "extern \"C\" __global__ void k3(int *x) { *x = 3; }\n");
    RUNS(built("kiln"), "ptx", scratch_path("k.cu"), "--name", "k2");
    ck_assert(kiln__kernel_may_run(output, "k2", wait));
    ck_assert(!kiln__kernel_may_run(output, "k", wait) && !kiln__kernel_may_run(output, "k3", wait));
    RUNS(built("kiln"), "ptx", scratch_path("k.cu"), "--name", "k2", "--option", "-G"); /* which does not inline it */
    ck_assert(kiln__kernel_may_run(output, "k2", wait));
}
END_TEST

START_TEST(cubs_host_code_is_refused_with_its_remedy)
{
    SKIP_UNLESS(can_include("cuda_fp16.h"), "it needs the toolkit that goes with NVRTC");
    write_text(scratch_path("k.cu"), "#include <cub/device/device_reduce.cuh>\n__global__ void k() {}");
    ck_assert_int_eq(RUN(built("kiln"), "ptx", scratch_path("k.cu"), "--name", "k"), 1);
    EXPECT_OUTPUT("Include only what you use of cub/block");
}
END_TEST

START_TEST(a_special_target_is_for_the_gpus_that_it_suits)
{
    const char *path = KERNELS "warp_group.cu";
    RUNS(built("kiln"), "ptx", path, "--name", "check", "--arch", "sm_90a");
    EXPECT_OUTPUT("wgmma.mma_async");
    ck_assert_int_eq(RUN(built("kiln"), "ptx", path, "--name", "check"), 1);

    write_text(scratch_path("k.cu"), ADDING_SOURCE);
    RUNS(built("kiln"), "bundle", "--output", scratch_path("k.bundle"), "--arch", "80,90", scratch_path("k.cu"),
         "--name", "k<float,1>", "--option", "--gpu-architecture=compute_90a");
    kiln__bundle bundle = {0};
    OK(kiln__bundle_read(&bundle, scratch_path("k.bundle")));
    ck_assert_str_eq(kiln__part_text(kiln__bundle_find(&bundle, bundle.entries, 90, 0).entry, PART_TARGET), "sm_90a");
    ck_assert_str_eq(kiln__part_text(kiln__bundle_find(&bundle, bundle.entries, 100, 0).entry, PART_TARGET), "sm_80");
    kiln__bundle_free(&bundle);
    REFUSED(run_adding(ctx, &(kiln_kernel_desc){"k", "", .options = (const char *const[]){"-arch=sm_90", NULL}}, 0),
            "such as -arch=sm_90a");
}
END_TEST

#define ADDS(amount)                                                                                                   \
    "\n__global__ void k(float *x, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) x[i] += " amount \
    "; }\n"

/* Each adds 1. */
static const char *const sources[] = {
    "#include \"kiln.cuh\"\nfloat least(float a) { return fminf(a, INFINITY); }" ADDS("least(1)"),
    "#include \"kiln.cuh\"\ntypedef unsigned long uint32_t;\nconstexpr float INFINITY = 8;" ADDS(
        "INFINITY / sizeof(uint32_t)"),
    "#include \"kiln.cuh\"\n#ifndef INFINITY\n#define INFINITY 1\n#endif" ADDS("INFINITY"),
    ADDS("sizeof(ldexp(1, 3)) / 8"),
    ADDS("sizeof(lround(3)) / 8"),
    ADDS("(float)(sqrt(1) * fmax(0.5f, 1.0))"),
    "#ifndef __CUDACC_RTC__\n#include <iostream>\nint main() { std::cout << 1; }\n#endif" ADDS("1")};

START_TEST(names_that_nvcc_has_are_there_unless_the_source_has_its_own)
{
    OK(run_adding(ctx, &(kiln_kernel_desc){"k", sources[_i]}, 1));
    write_text(scratch_path("k.cu"), sources[_i]);
    RUNS(built("kiln"), "ptx", scratch_path("k.cu"), "--name", "k");
    EXPECT_OUTPUT("0f3F800000");
}
END_TEST

static const char *const with_host_code[] = {"#include <iostream>" ADDS("1"),
                                             "#include <stdlib.h>\nvoid give_up() { exit(1); }" ADDS("1"),
                                             ADDS("1") "void run(float *x) { cudaMalloc(&x, 4); k<<<1, 1>>>(x, 1); }"};

START_TEST(host_code_is_told_how_to_guard_itself)
{
    FAILS(run_adding(ctx, &(kiln_kernel_desc){"k", with_host_code[_i]}, 1), KILN_ERR_COMPILE, "#ifndef __CUDACC_RTC__");
    write_text(scratch_path("k.cu"), with_host_code[_i]);
    ck_assert_int_eq(RUN(built("kiln"), "ptx", scratch_path("k.cu"), "--name", "k"), 1);
    EXPECT_OUTPUT("#ifndef __CUDACC_RTC__");
}
END_TEST

START_TEST(a_preamble_has_the_standard_headers_too)
{
    kiln_expr *expr = NULL;
    float *x = NULL;
    double value = 0;
    OK(kiln_expr_create(
        &(kiln_expr_desc){.code = "width(a)",
                          .inputs = "a",
                          .preamble = "#include <cstdint>\n#include <math.h>\n"
                                      "float width(float a) { return fminf(INFINITY, a * sizeof(std::intptr_t)); }"},
        &expr));
    OK(KILN_MALLOC(s, 1, &x));
    OK(kiln_apply(s, KILN_ARRAYS(kiln_vector(x, KILN_F32, 1)), expr,
                  KILN_ARRAYS(kiln_typed(kiln_scalar(2), KILN_F32))));
    OK(kiln_read(s, &value, kiln_vector(x, KILN_F32, 1)));
    ck_assert(value == 16);
    OK(kiln_free(s, x));
    kiln_expr_destroy(expr);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(a_kernel_finds_its_own_results_right, kernels);
    ADD_ROWS(nvrtc_compiles_it_without_a_gpu, kernels);
    ADD(the_c_headers_need_no_toolkit);
    ADD(the_users_macros_do_not_reach_into_the_standard_headers);
    ADD(the_wait_of_one_kernel_does_not_count_for_another);
    ADD(cubs_host_code_is_refused_with_its_remedy);
    ADD(a_special_target_is_for_the_gpus_that_it_suits);
    ADD_ROWS(names_that_nvcc_has_are_there_unless_the_source_has_its_own, sources);
    ADD_ROWS(host_code_is_told_how_to_guard_itself, with_host_code);
    ADD(a_preamble_has_the_standard_headers_too);
}
