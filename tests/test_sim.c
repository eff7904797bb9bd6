/* The simulator is strict where hardware is. These run on it whatever the device. */
#include "workload.h"

bool shares_no_context(void)
{
    return true;
}

/* Runs `body` in two blocks of 64, on 64 ints that are 0, 1, 2, ... unless they are left `fresh`. */
static kiln_status simulate(const char *body, bool fresh, int result[64])
{
    char source[1024];
    snprintf(source, sizeof source, "__global__ void k(int *x) { const int t = threadIdx.x; %s }", body);
    kiln_context *sim = OPEN(.device = "sim");
    kiln_stream *stream = kiln_default_stream(sim);
    kiln_kernel *kernel = NULL;
    int *x = NULL;
    for (int i = 0; i < 64; i++) result[i] = i;
    OK(KILN_MALLOC(stream, 64, &x));
    if (!fresh) OK(kiln_upload(stream, x, result, 64 * sizeof *x));
    OK(kiln_kernel_create(sim, &(kiln_kernel_desc){"k", source}, &kernel));
    OK(kiln_launch(stream, kernel, &(kiln_grid){.grid = {2}, .block = {64}, .shared_bytes = 256},
                   KILN_ARGS(KILN_ARG(x))));
    kiln__failure failure = {0};
    kiln__keep_failure(&failure, kiln_download(stream, result, x, 64 * sizeof *x));
    kiln__keep_failure(&failure, kiln_free(stream, x));
    kiln_kernel_destroy(kernel);
    kiln_close(sim);
    return kiln__raise(&failure);
}

static const struct {
    const char *body, *words;
} faults[] = {{"x[t + 1] = 0;", "outside any allocation"},
              {"x[0] = x[64];", "outside any allocation"},
              {"*(int4 *)(x + 1) = {};", "a misaligned access"},
              {"if (t < 32) __syncthreads(); else __syncthreads();", "different barriers"},
              {"if (t == 5) __syncthreads(); else __shfl_sync(~0u, t, 0);", "never reach"},
              {"__shfl_sync(1, t, 0);", "missing from the mask"},
              {"extern __shared__ int tile[]; tile[t + 1] = 0;", "past the dynamic shared memory"},
              {"assert(t != 9);", "assert(t != 9) failed, in thread (9, 0, 0)"}};

START_TEST(a_fault_is_reported)
{
    int x[64];
    FAILS(simulate(faults[_i].body, false, x), KILN_ERR_DRIVER, faults[_i].words);
}
END_TEST

static const struct {
    const char *value;
    int of_thread_37;
} collectives[] = {{"__shfl_sync(~0u, t, 2)", 34},      {"__shfl_up_sync(~0u, t, 2, 4)", 37},
                   {"__shfl_down_sync(~0u, t, 2)", 39}, {"__shfl_xor_sync(~0u, t, 4)", 33},
                   {"__ballot_sync(~0u, t < 35)", 7},   {"__syncthreads_count(t % 2)", 32}};

START_TEST(threads_work_together)
{
    char body[128];
    int x[64];
    snprintf(body, sizeof body, "x[t] = %s;", collectives[_i].value);
    OK(simulate(body, false, x));
    ck_assert_int_eq(x[37], collectives[_i].of_thread_37);
}
END_TEST

static const char *const touching[] = {"x[threadIdx.x] = 0;", "memset(x, 0, 4);", "volatile int copy = *x;"};

START_TEST(the_hosts_memory_is_out_of_a_kernels_reach)
{
    char source[128];
    int host[1] = {7}, *x = host;
    kiln_kernel *kernel = NULL;
    kiln_context *sim = OPEN(.device = "sim");
    kiln_stream *stream = kiln_default_stream(sim);
    snprintf(source, sizeof source, "__global__ void k(int *x) { %s }", touching[_i]);
    OK(kiln_kernel_create(sim, &(kiln_kernel_desc){"k", source}, &kernel));
    OK(kiln_launch(stream, kernel, &(kiln_grid){.grid = {1}, .block = {1}}, KILN_ARGS(KILN_ARG(x))));
    FAILS(kiln_sync(stream), KILN_ERR_DRIVER, "an array of the host");
    ck_assert_int_eq(*host, 7);
    kiln_kernel_destroy(kernel);
    kiln_close(sim);
}
END_TEST

static const char *const beyond_it[][2] = {
    {"#include <cub/block/block_scan.cuh>", "cannot run CUB"},
    {"__global__ void k(int *x) { asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(*x)); }", "cannot run inline PTX"},
    {"__global__ void k(float *x) { asm(\"ex2.approx.f32 %0, %0;\" : \"+f\"(*x)); }", "cannot run inline PTX"},
    {"__global__ void k(int *x) { *x = __isGlobal(x); }", "cannot run __isGlobal"},
    {"__global__ void k(int **x) { *x = new int[3]; }", "cannot run new and delete"},
    {"__global__ void k(int *x) { delete x; }", "cannot run new and delete"},
    {"struct A { virtual int f() { return 1; } virtual ~A() {} };\n__global__ void k(int *x) { *x = A().f(); }",
     "cannot run virtual functions"},
    {"#include <cuda/atomic>", "The simulator has few of the toolkit's headers"},
    {"__global__ void k(cudaTextureObject_t t) {}", "cannot run textures"}};

START_TEST(what_it_cannot_run_is_named)
{
    kiln_context *sim = OPEN(.device = "sim");
    FAILS(run_adding(sim, &(kiln_kernel_desc){"k", beyond_it[_i][0]}, 0), KILN_ERR_COMPILE, beyond_it[_i][1]);
    kiln_close(sim);
}
END_TEST

START_TEST(new_memory_is_poisoned)
{
    int x[64];
    OK(simulate("__shared__ int tile[64]; if (t == 0) x[0] = tile[5];", true, x));
    ck_assert(x[0] != 0 && x[0] == x[63]);
}
END_TEST

START_TEST(a_seed_picks_the_schedule)
{
    int x[3][64];
    for (int i = 0; i < 3; i++) {
        setenv("KILN_SIM_SEED", i ? "7" : "8", 1);
        OK(simulate("x[t] = x[(t + 1) % 64];", false, x[i]));
    }
    unsetenv("KILN_SIM_SEED");
    ck_assert(memcmp(x[0], x[1], sizeof *x) != 0 && memcmp(x[1], x[2], sizeof *x) == 0);
}
END_TEST

static const char *const bad_settings[][2] = {{"KILN_SIM_MEMORY_MB", "1G"},
                                              {"KILN_SIM_MEMORY_MB", "17592186044416"},
                                              {"KILN_SIM_SEED", "abc"},
                                              {"KILN_SIM_SEED", "-1"},
                                              {"KILN_SIM_SEED", "18446744073709551616"},
                                              {"KILN_SIM_NO_POOLS", "yes"},
                                              {"KILN_SIM_FAIL", "3rd"},
                                              {"KILN_SIM_FAIL_CODE", "1000"},
                                              {"KILN_SIM_FAIL_CALL", "cudaMalloc"}};

START_TEST(a_bad_setting_is_named)
{
    char words[128];
    kiln_context *sim = NULL;
    snprintf(words, sizeof words, "%s is \"%s\"", bad_settings[_i][0], bad_settings[_i][1]);
    setenv(bad_settings[_i][0], bad_settings[_i][1], 1);
    const kiln_status status = kiln_open(&(kiln_options){.device = "sim"}, &sim);
    unsetenv(bad_settings[_i][0]);
    REFUSED(status, words);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(a_fault_is_reported, faults);
    ADD_ROWS(threads_work_together, collectives);
    ADD_ROWS(the_hosts_memory_is_out_of_a_kernels_reach, touching);
    ADD_ROWS(what_it_cannot_run_is_named, beyond_it);
    ADD(new_memory_is_poisoned);
    ADD(a_seed_picks_the_schedule);
    ADD_ROWS(a_bad_setting_is_named, bad_settings);
}
