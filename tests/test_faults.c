/* The linker sends this program's calls of malloc and its kin, kiln's among them, through the wrappers below. */
#include "runtime/kernel.h"
#include "workload.h"

#include <dlfcn.h>
#include <stdatomic.h>

static atomic_long blocks, allocations, countdown;

static bool fails_now(void)
{
    allocations++;
    return countdown > 0 && --countdown == 0;
}

static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void *__real_malloc(size_t bytes), *__real_calloc(size_t n, size_t size), *__real_realloc(void *block, size_t bytes);
char *__real_strdup(const char *text);
void __real_free(void *block);

void *__wrap_malloc(size_t bytes)
{
    return fails_now() ? NULL : counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t n, size_t size)
{
    return fails_now() ? NULL : counted(__real_calloc(n, size));
}

void *__wrap_realloc(void *block, size_t bytes)
{
    return fails_now() ? NULL : block ? __real_realloc(block, bytes) : counted(__real_realloc(NULL, bytes));
}

char *__wrap_strdup(const char *text)
{
    return fails_now() ? NULL : counted(__real_strdup(text));
}

void __wrap_free(void *block)
{
    blocks -= block != NULL;
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int failures;

/* Only one thing fails in a run, so a second try must work: the context is still usable. */
#define STEP(call) (void)(succeeds(call) || (OK(call), true))

static bool succeeds(kiln_status status)
{
    unsetenv("KILN_SIM_FAIL"); /* or a second kiln_open would read it again */
    if (status == KILN_OK) return true;
    EXPECT(strncmp(kiln_last_error(), "kiln_", 5) == 0 && strlen(kiln_last_error()) > 25, "a poor message: %s",
           kiln_last_error());
    failures++;
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static kiln_status record(kiln_stream *stream, kiln_array sum, const kiln_expr *expr, kiln_array x, kiln_graph **graph)
{
    KILN_TRY(kiln_graph_begin(stream));
    STEP(kiln_apply_reduce(stream, sum, KILN_SUM, KILN_ALL_AXES, expr, KILN_ARRAYS(x)));
    if (succeeds(kiln_graph_end(stream, graph))) return KILN_OK;
    kiln_graph_end(stream, NULL); /* in case the first could not even make the context current */
    return record(stream, sum, expr, x, graph);
}

/* With a header that macros name, and a variable. */
static kiln_status use_module(kiln_context *sim)
{
    const kiln_kernel_desc desc = {.source = "#define H(name) #name\n#include H(k.h)\n__device__ int v;",
                                   .headers = (const kiln_header[]){{"k.h", ADDING_SOURCE}, {0}}};
    kiln_module *module = NULL;
    KILN_TRY(kiln_module_create(sim, &desc, (const char *const[]){"k<float, 3>", "&v", NULL}, &module));
    kiln_module_destroy(module);
    return KILN_OK;
}

static void typical_run(void)
{
    enum { N = 9000 };
    static char large[4 << 20];
    kiln_context *sim = NULL;
    kiln_stream *stream = NULL;
    kiln_timer *timer = NULL;
    kiln_expr *expr = NULL;
    kiln_graph *graph = NULL;
    float *x = NULL;
    double value = 0;
    STEP(kiln_open(&(kiln_options){.device = "sim", .bundle = "tests/formats/bundle-1", .transfer_threads = 2}, &sim));
    STEP(kiln_stream_create(sim, &stream));
    STEP(kiln_timer_create(sim, &timer));
    STEP(kiln_expr_create(&(kiln_expr_desc){"x + 1", "x"}, &expr));
    STEP(kiln_malloc(stream, sizeof large, (void **)&x));
    STEP(kiln_timer_start(stream, timer));
    STEP(kiln_upload(stream, x, large, sizeof large));
    STEP(record(stream, kiln_vector(x + N, KILN_F32, 1), expr, kiln_vector(x, KILN_F32, N), &graph));
    STEP(kiln_graph_launch(stream, graph));
    STEP(kiln_stream_wait(kiln_default_stream(sim), stream));
    STEP(kiln_timer_stop(stream, timer));
    STEP(kiln_timer_ms(timer, &value));
    STEP(kiln_read(stream, &value, kiln_vector(x + N, KILN_F32, 1)));
    EXPECT(value == N, "the sum is %g", value);
    STEP(run_adding(sim, ADDING("k<float, 3>"), 3));
    if (!succeeds(kiln_free(stream, x))) kiln_free(stream, x); /* the first may have freed it all the same */
    kiln_graph_destroy(graph);
    kiln_expr_destroy(expr);
    kiln_timer_destroy(timer);
    kiln_stream_destroy(stream);
    kiln_close(sim);
}

static void compiling_run(void)
{
    kiln_context *sim = NULL;
    STEP(kiln_open(&(kiln_options){.device = "sim", .no_disk_cache = 1}, &sim));
    STEP(run_adding(sim, ADDING("k<float, 3>"), 3));
    kiln_close(sim);
}

static void module_run(void)
{
    kiln_context *sim = NULL;
    STEP(kiln_open(&(kiln_options){.device = "sim"}, &sim));
    STEP(use_module(sim));
    kiln_close(sim);
}

/* One temporary is stored for a later kernel, and one outlives a wait. */
static kiln_status run_bracket(kiln_stream *stream, kiln_array x, double *last)
{
    kiln_fuse_begin(stream);
    const kiln_array t = kiln_temp(stream, x.dtype, x.ndim, x.shape);
    kiln_fill(stream, x, kiln_int(2));
    KILN_MAP(stream, t, "a + 1", x);
    kiln_sync(stream);
    const kiln_array u = kiln_temp(stream, x.dtype, x.ndim, x.shape);
    kiln_mul(stream, u, t, x);
    kiln_copy(stream, x, kiln_slice(u, 0, -1, KILN_END, -1));
    KILN_TRY(kiln_fuse_end(stream));
    return kiln_read(stream, last, kiln_at(x, 0, -1));
}

static void fused_run(void)
{
    kiln_context *sim = NULL;
    float *x = NULL;
    double last = 0;
    STEP(kiln_open(&(kiln_options){.device = "sim"}, &sim));
    kiln_stream *stream = kiln_default_stream(sim);
    STEP(KILN_MALLOC(stream, 9, &x));
    STEP(run_bracket(stream, kiln_vector(x, KILN_F32, 9), &last));
    EXPECT(last == 6, "it is %g", last);
    STEP(kiln_fuse_begin(stream));
    if (succeeds(kiln_fill(stream, kiln_temp(stream, KILN_F32, KILN_SHAPE(9)), kiln_int(1))))
        succeeds(kiln_sync(stream));
    if (!succeeds(kiln_free(stream, x))) kiln_free(stream, x);
    kiln_close(sim); /* inside the bracket */
}

/* A'(A x) needs memory for its partial sums. */
static kiln_status run_products(kiln_stream *stream, kiln_array A, kiln_array y, double *last)
{
    kiln_fuse_begin(stream);
    const kiln_array t = kiln_temp(stream, KILN_F32, KILN_SHAPE(16));
    kiln_gemv(stream, t, 1, A, kiln_at(A, 0, 0), 0);
    kiln_gemv(stream, y, 1, kiln_transposed(A), t, 0);
    KILN_TRY(kiln_fuse_end(stream));
    return kiln_read(stream, last, kiln_at(y, 0, -1));
}

static void columns_run(void)
{
    kiln_context *sim = NULL;
    float *x = NULL;
    double last = 0;
    STEP(kiln_open(&(kiln_options){.device = "sim"}, &sim));
    sim->device.sm_count = 1, sim->device.l2_bytes = 64; /* so that this matrix is large */
    kiln_stream *stream = kiln_default_stream(sim);
    STEP(KILN_MALLOC(stream, 68, &x));
    const kiln_array A = kiln_row_major(x, KILN_F32, 16, 4, 0);
    STEP(kiln_fill(stream, A, kiln_int(1)));
    STEP(run_products(stream, A, kiln_vector(x + 64, KILN_F32, 4), &last));
    kiln_launch_info launch = {0};
    STEP(kiln_get_last_launch(stream, &launch));
    EXPECT(last == 64 && strstr(launch.kernel, "gemv_gemv"), "it is %g, by %s", last, launch.kernel);
    if (!succeeds(kiln_free(stream, x))) kiln_free(stream, x);
    kiln_close(sim);
}

static void (*const runs[])(void) = {typical_run, module_run, fused_run, columns_run, compiling_run};

static void *from_simulator(const char *name)
{
    return dlsym(dlopen(built("libkiln-sim.so"), RTLD_NOW), name);
}

static long live_objects(void)
{
    return ((long (*)(void))from_simulator("kiln_sim_live_objects"))();
}

START_TEST(each_driver_call_fails_in_turn)
{
    runs[_i]();
    const long blocks_before = blocks, objects_before = live_objects();
    int call = 0;
    failures = 0;
    for (bool pending = false; !pending;) {
        char number[16];
        snprintf(number, sizeof number, "%d", ++call);
        setenv("KILN_SIM_FAIL", number, 1);
        runs[_i]();
        pending = ((bool (*)(void))from_simulator("kiln_sim_failure_pending"))();
        EXPECT(blocks == blocks_before && live_objects() == objects_before, "call %d leaks: %s", call,
               kiln_last_error());
    }
    EXPECT(failures > (_i ? 40 : 100), "%d failures in %d calls", failures, call);
}
END_TEST

START_TEST(each_host_allocation_fails_in_turn)
{
    void (*const run)(void) = runs[_i];
    run();
    const long blocks_before = blocks, objects_before = live_objects();
    failures = 0;
    for (long nth = 1; countdown == 0; nth++) {
        countdown = nth;
        run();
        EXPECT(blocks == blocks_before && live_objects() == objects_before, "allocation %ld leaks: %s", nth,
               kiln_last_error());
    }
    countdown = 0;
    ck_assert_int_gt(failures, 20);
}
END_TEST

/* The driver takes device memory in pieces of 2 MiB, for itself too. */
static long device_use(void)
{
    size_t free_bytes = 0, total_bytes = 0;
    OK(kiln_trim(s));
    OK(kiln_get_memory_info(ctx, &free_bytes, &total_bytes));
    return on_gpu ? (long)(total_bytes - free_bytes) >> 20 : live_objects();
}

START_TEST(a_million_warm_calls_allocate_nothing)
{
    float *x = NULL;
    double value = 0;
    OK(KILN_MALLOC(s, 1, &x));
    const kiln_array v = kiln_vector(x, KILN_F32, 1);
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.width = 1, .block = 32}));
    OK(kiln_add(s, v, v, kiln_scalar(1)));
    OK(kiln_fill(s, v, kiln_scalar(0)));
    const long device_before = device_use(), allocations_before = allocations;
    for (int i = 0; i < 1000000; i++) OK(kiln_add(s, v, v, kiln_scalar(1)));
    EXPECT(allocations == allocations_before, "%ld allocations", allocations - allocations_before);
    OK(kiln_read(s, &value, v));
    ck_assert(value == 1000000 && device_use() <= device_before + (on_gpu ? 8 : 0));
    OK(kiln_free(s, x));
}
END_TEST

START_TEST(a_thousand_contexts_leave_nothing_behind)
{
    long blocks_before = 0, device_before = 0;
    for (int i = 0; i <= 1000; i++) {
        kiln_context *brief = OPEN(0);
        OK(square_some(brief, 1));
        kiln_close(brief);
        if (i == 0) blocks_before = blocks, device_before = device_use();
    }
    EXPECT(blocks == blocks_before, "%ld blocks more", blocks - blocks_before);
    ck_assert_int_le(device_use(), device_before + (on_gpu ? 8 : 0));
}
END_TEST

static size_t free_after_trim(void)
{
    size_t free_bytes = 0, total_bytes = 0;
    OK(kiln_trim(s));
    OK(kiln_get_memory_info(ctx, &free_bytes, &total_bytes));
    return free_bytes;
}

START_TEST(trimming_gives_back_what_a_graph_freed)
{
    const size_t bytes = on_gpu ? 1 << 30 : 8 << 20, before = free_after_trim();
    kiln_graph *graph = NULL;
    void *temporary = NULL;
    OK(kiln_graph_begin(s));
    OK(kiln_malloc(s, bytes, &temporary));
    OK(kiln_fill(s, kiln_vector(temporary, KILN_F32, 1), kiln_scalar(0)));
    OK(kiln_free(s, temporary));
    OK(kiln_graph_end(s, &graph));
    OK(kiln_graph_launch(s, graph));
    kiln_graph_destroy(graph);
    ck_assert_uint_ge(free_after_trim() + bytes / 8, before);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(a_million_warm_calls_allocate_nothing);
    ADD(a_thousand_contexts_leave_nothing_behind);
    ADD(trimming_gives_back_what_a_graph_freed);

    ADD_TIMES(each_driver_call_fails_in_turn, 4);
    ADD_ROWS(each_host_allocation_fails_in_turn, runs);
}
