#include "runtime/context.h"
#include "workload.h"

#include <sys/wait.h>
#include <unistd.h>

/* With "fault", a kernel writes through a wild pointer. */
int child_main(int argc, char **argv)
{
    (void)argc;
    kiln_status status = kiln_open(NULL, &ctx);
    if (status == KILN_OK && strcmp(argv[1], "fault") == 0)
        status = run_adding(
            ctx, &(kiln_kernel_desc){"wild", "__global__ void wild(float *x, int n) { x[1ll << 40] = n; }"}, 0);
    else if (status == KILN_OK)
        status = square_some(ctx, 1);
    if (status != KILN_OK) printf("%s %s\n", kiln_status_name(status), kiln_last_error());
    kiln_close(ctx);
    return status != KILN_OK;
}

static const struct {
    const char *setting, *other, *words;
} environments[] = {
    {"KILN_DEVICE=gpu", "A=", "KILN_ERR_ARG kiln_open: the device (options.device or KILN_DEVICE) is \"gpu\""},
    {"KILN_CACHE_MAX_MB=1G", "A=", "KILN_CACHE_MAX_MB"},
    {"KILN_LOG=yes", "A=", "KILN_LOG"},
    {"KILN_CHECK=-1", "A=", "KILN_CHECK"},
    {"KILN_DEVICE=99", "A=", "KILN_ERR_NO_DEVICE"},
    {"KILN_DEVICE=0", "CUDA_VISIBLE_DEVICES=-1", "KILN_DEVICE=sim runs on the simulator"},
    {"KILN_NVRTC=none", "A=", "KILN_ERR_NO_COMPILER kiln_mul: compiling is turned off"},
    {"KILN_BUNDLE=/missing", "A=", "KILN_ERR_FILE kiln_open: cannot read the bundle /missing"}};

START_TEST(a_bad_environment_is_named)
{
    ck_assert_int_eq(RUN(environments[_i].setting, environments[_i].other, "self", "square"), 1);
    EXPECT_OUTPUT(environments[_i].words);
}
END_TEST

START_TEST(the_stub_driver_is_recognised)
{
    const char *stub = "/usr/local/cuda/lib64/stubs/libcuda.so";
    SKIP_UNLESS(access(stub, R_OK) == 0, "it needs the toolkit's stub");
    kiln__driver cu = {0};
    FAILS(kiln__driver_load(stub, &cu), KILN_ERR_NO_DEVICE, "libcuda.so gave error 34");
    ck_assert(strstr(kiln_last_error(), "take the stubs folder out"));
}
END_TEST

START_TEST(options_win_over_the_environment_and_are_checked)
{
    kiln_context *other = ctx;
    REFUSED(kiln_open(&(kiln_options){.reserved[3] = 1}, &other), "reserved");
    ck_assert_ptr_null(other);
    REFUSED(kiln_open(&(kiln_options){.cache_max_mb = -1}, &other), "cache_max_mb is -1");
    REFUSED(kiln_open(&(kiln_options){.transfer_threads = -2}, &other), "transfer_threads is -2");
    REFUSED(kiln_open(NULL, NULL), "`ctx`");
    REFUSED(kiln_sync(NULL), "kiln_sync: the stream is NULL");
    kiln_close(NULL);
    int count = 0;
    OK(kiln_get_device_count(&count));
    ck_assert_int_gt(count, ctx->ordinal);

    other = OPEN(.device = "sim", .cache_dir = scratch_path("mine"));
    kiln_device_info info = {0};
    OK(kiln_get_device_info(other, &info));
    OK(square_some(other, 1));
    ck_assert(info.simulated && count_files(scratch_path("mine"), ".kiln", NULL) == 1);
    kiln_close(other);
}
END_TEST

START_TEST(the_library_prints_only_when_asked)
{
    RUNS("self", "square");
    ck_assert_str_eq(output, "");
    RUNS("KILN_LOG=2", "self", "square");
    EXPECT_OUTPUT("kiln: launching mul_f32");
    kiln_context *other = OPEN(.log_callback = keep_log, .no_disk_cache = 1);
    OK(square_some(other, 1));
    EXPECT_LOGGED("compiled mul_f32");
    ck_assert(!strstr(logged, "launching"));
    kiln_close(other);
}
END_TEST

START_TEST(the_current_context_is_left_as_found)
{
    CUcontext current = ctx->cuda;
    OK(square_some(ctx, 1));
    ck_assert(ctx->cu.CtxGetCurrent(&current) == CUDA_SUCCESS && !current);

    ck_assert(ctx->cu.CtxPushCurrent(ctx->cuda) == CUDA_SUCCESS);
    kiln_context *guest = OPEN(.cuda_context = ctx->cuda);
    OK(square_some(guest, 1));
    kiln_close(guest);
    ck_assert(ctx->cu.CtxGetCurrent(&current) == CUDA_SUCCESS && current == ctx->cuda);
    ctx->cu.CtxPopCurrent(&current);
}
END_TEST

START_TEST(closing_one_context_leaves_another_at_work)
{
    kiln_context *other = OPEN(0);
    float *x = NULL;
    double value = 0;
    OK(KILN_MALLOC(s, 5000, &x));
    const kiln_array v = kiln_vector(x, KILN_F32, 5000);
    OK(square_some(other, 1));
    OK(kiln_fill(s, v, kiln_scalar(2)));
    for (int i = 0; i < 3; i++) OK(kiln_mul(s, v, v, v));
    kiln_close(other);
    OK(kiln_mul(s, v, v, v));
    OK(kiln_read(s, &value, kiln_at(v, 0, -1)));
    ck_assert(value == 65536);
    OK(kiln_free(s, x));
}
END_TEST

START_TEST(a_forked_child_gets_an_error)
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        const bool refused = square_some(ctx, 1) == KILN_ERR_STATE && strstr(kiln_last_error(), "only after forking");
        kiln_close(ctx);
        _exit(refused ? 0 : 1);
    }
    int status = 1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
    OK(square_some(ctx, 1));
}
END_TEST

START_TEST(one_stream_waits_for_another)
{
    kiln_stream *made = NULL, *wrapped = NULL;
    const int64_t n = on_gpu ? 1 << 24 : 1000;
    float *x = NULL;
    double value = 0;
    OK(kiln_stream_create(ctx, &made));
    OK(kiln_stream_wrap(ctx, kiln_stream_handle(made), &wrapped));
    OK(KILN_MALLOC(wrapped, n, &x));
    const kiln_array v = kiln_vector(x, KILN_F32, n);
    OK(kiln_fill(wrapped, v, kiln_scalar(0)));
    for (int i = 0; i < 50; i++) OK(kiln_add(wrapped, v, v, kiln_scalar(1)));
    OK(kiln_stream_wait(s, made));
    OK(kiln_read(s, &value, kiln_at(v, 0, 0)));
    ck_assert(value == 50);
    kiln_stream_destroy(wrapped);
    OK(kiln_free(made, x)); /* the CUstream is still there */
    kiln_stream_destroy(made);
}
END_TEST

START_TEST(a_timer_must_be_started_and_stopped)
{
    kiln_timer *timer = NULL;
    double ms = -1;
    OK(kiln_timer_create(ctx, &timer));
    REFUSED(kiln_timer_stop(s, timer), "not started");
    OK(kiln_timer_start(s, timer));
    REFUSED(kiln_timer_ms(timer, &ms), "not stopped");
    OK(square_some(ctx, 1));
    OK(kiln_timer_stop(s, timer));
    OK(kiln_timer_ms(timer, &ms));
    ck_assert(ms > 0);
    kiln_timer_destroy(timer);
}
END_TEST

START_TEST(checking_names_a_view_that_is_not_all_on_the_device)
{
    kiln_context *checked = OPEN(.check = 1);
    kiln_stream *c = kiln_default_stream(checked);
    float host[8] = {0}, *x = NULL;
    OK(KILN_MALLOC(c, 1024, &x));
    const kiln_array v = kiln_vector(x, KILN_F32, 8), whole = kiln_vector(x, KILN_F32, 1024);
    OK(kiln_fill(c, whole, kiln_scalar(1)));
    REFUSED(kiln_mul(c, v, v, kiln_vector(host, KILN_F32, 8)), "kiln_mul: b reaches 0x");
    REFUSED(kiln_fill(c, kiln_vector(x, KILN_F32, 1025), kiln_scalar(1)),
            "out runs 4 bytes past the end of its allocation");
    REFUSED(kiln_upload(c, x + 1020, host, sizeof host), "`device` runs 16 bytes past");
    OK(kiln_free(c, x));
    kiln_close(checked);
}
END_TEST

START_TEST(checking_blames_a_fault_on_its_own_call)
{
    SKIP_UNLESS(!getenv("TEST_WRAPPER"), "a sanitizer would report the fault");
    ck_assert_int_eq(RUN("KILN_CHECK=1", "self", "fault"), 1);
    EXPECT_OUTPUT("KILN_ERR_DRIVER kiln_launch: wild:");
    EXPECT_OUTPUT("the process must be restarted");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(a_bad_environment_is_named, environments);
    ADD(options_win_over_the_environment_and_are_checked);
    ADD(the_library_prints_only_when_asked);
    ADD(the_current_context_is_left_as_found);
    ADD(closing_one_context_leaves_another_at_work);
    ADD(a_forked_child_gets_an_error);
    ADD(one_stream_waits_for_another);
    ADD(a_timer_must_be_started_and_stopped);
    ADD(checking_names_a_view_that_is_not_all_on_the_device);
    ADD(checking_blames_a_fault_on_its_own_call);
    ADD(the_stub_driver_is_recognised);
}
