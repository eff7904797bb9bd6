#include "workload.h"

static const char source[] = "__device__ int value = 1;\n"
                             "namespace filter { __constant__ float taps[3]; }\n"
                             "template <int N, int M> __global__ void set() { __shared__ volatile int big[8192]; "
                             "big[8191] = N + M; value = big[8191]; }\n"
                             "extern \"C\" __global__ void get(int *out) { __shared__ volatile int big[8192]; "
                             "big[8191] = value; *out = big[8191] + filter::taps[2]; }\n";
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
static const kiln_grid one_thread = {.grid = {1}, .block = {1}};

static kiln_module *create(kiln_context *context)
{
    kiln_module *module = NULL;
    OK(kiln_module_create(context, &(kiln_kernel_desc){.source = source},
                          NAMES("set<3, 4>", "get", "&value", "&filter::taps"), &module));
    return module;
}

static kiln_kernel *kernel_of(kiln_module *module, const char *name)
{
    kiln_kernel *kernel = NULL;
    OK(kiln_module_kernel(module, name, &kernel));
    return kernel;
}

/* Launches it and destroys it. */
static void run_set(kiln_stream *stream, kiln_kernel *set)
{
    OK(kiln_launch(stream, set, &one_thread, 0, NULL));
    kiln_kernel_destroy(set);
}

static int run_get(kiln_stream *stream, kiln_kernel *get)
{
    int host = 0, *out = NULL;
    OK(KILN_MALLOC(stream, 1, &out));
    OK(kiln_launch(stream, get, &one_thread, KILN_ARGS(KILN_ARG(out))));
    kiln_kernel_destroy(get);
    OK(kiln_download(stream, &host, out, sizeof host));
    OK(kiln_free(stream, out));
    return host;
}

START_TEST(a_modules_kernels_share_its_variables_and_no_others)
{
    kiln_module *module = create(ctx), *twin = create(ctx);
    run_set(s, kernel_of(module, "set<3,4>"));
    ck_assert_int_eq(run_get(s, kernel_of(module, "get")), 7);
    ck_assert_int_eq(run_get(s, kernel_of(twin, "get")), 1);
    kiln_module_destroy(module);
    kiln_module_destroy(twin);

    kiln_kernel *set = NULL, *get = NULL;
    const char *apart =
        "__device__ int value; __global__ void set() { value = 7; } __global__ void get(int *out) { *out = value; }";
    OK(kiln_kernel_create(ctx, &(kiln_kernel_desc){"set", apart}, &set));
    OK(kiln_kernel_create(ctx, &(kiln_kernel_desc){"get", apart}, &get));
    run_set(s, set);
    ck_assert_int_eq(run_get(s, get), 0);
}
END_TEST

START_TEST(a_variable_is_device_memory)
{
    kiln_module *module = create(ctx);
    void *taps = NULL, *value = NULL;
    size_t bytes = 0;
    int host = 0;
    OK(kiln_module_variable(module, "filter::taps", &taps, &bytes));
    OK(kiln_module_variable(module, "value", &value, NULL));
    ck_assert_uint_eq(bytes, 12);
    OK(kiln_upload(s, taps, (const float[]){0, 0, 20}, bytes));
    OK(kiln_fill(s, kiln_vector(value, KILN_I32, 1), kiln_int(300)));
    ck_assert_int_eq(run_get(s, kernel_of(module, "get")), 320);
    run_set(s, kernel_of(module, "set<3, 4>"));
    OK(kiln_download(s, &host, value, sizeof host));
    ck_assert_int_eq(host, 7);
    kiln_module_destroy(module);
}
END_TEST

START_TEST(handles_and_graphs_keep_a_module_alive_and_nothing_else_does)
{
    kiln_context *own = OPEN(.max_kernels = 1);
    kiln_stream *stream = kiln_default_stream(own);
    kiln_module_destroy(create(own));
    ck_assert_uint_eq(stats_of(own).kernels, 0);

    kiln_module *module = create(own);
    kiln_kernel *get = kernel_of(module, "get");
    kiln_graph *graph = NULL;
    kiln_kernel_info info = {0};
    OK(kiln_graph_begin(stream));
    run_set(stream, kernel_of(module, "set<3, 4>"));
    kiln_module_destroy(module);
    OK(kiln_graph_end(stream, &graph));
    OK(run_adding(own, ADDING("k<float, 1>"), 1));
    OK(kiln_get_kernel_info(get, &info));
    ck_assert(info.shared_bytes >= 32768 && info.shared_bytes < 49152 && strstr(info.source, "filter::taps"));
    OK(kiln_graph_launch(stream, graph));
    ck_assert_int_eq(run_get(stream, get), 7);
    OK(run_adding(own, ADDING("k<float, 2>"), 2));
    OK(kiln_graph_launch(stream, graph));
    OK(kiln_sync(stream));
    kiln_graph_destroy(graph);
    kiln_close(own);
}
END_TEST

START_TEST(a_trim_unloads_a_module_that_only_the_stream_holds)
{
    kiln_context *own = OPEN(0);
    kiln_stream *stream = kiln_default_stream(own);
    kiln_module *module = create(own);
    kiln_launch_info info;
    run_set(stream, kernel_of(module, "set<3, 4>"));
    OK(kiln_trim(stream));
    ck_assert_int_eq(run_get(stream, kernel_of(module, "get")), 7);
    kiln_module_destroy(module);
    OK(kiln_trim(stream));
    ck_assert_uint_eq(stats_of(own).kernels, 0);
    OK(kiln_get_last_launch(stream, &info));
    ck_assert_str_eq(info.kernel, "");
    kiln_close(own);
}
END_TEST

int child_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    ctx = OPEN(0);
    kiln_module *module = create(ctx);
    run_set(kiln_default_stream(ctx), kernel_of(module, "set<3, 4>"));
    const int value = run_get(kiln_default_stream(ctx), kernel_of(module, "get"));
    printf("%d, from %d compiles\n", value, (int)stats_of(ctx).misses);
    kiln_module_destroy(module);
    kiln_close(ctx);
    return 0;
}

START_TEST(a_module_is_cached_and_bundled)
{
    char arch[16], bundle[PATH_MAX + 16];
    kiln_device_info device;
    OK(kiln_get_device_info(ctx, &device));
    snprintf(arch, sizeof arch, on_gpu ? "%d" : "sim", device.capability);
    snprintf(bundle, sizeof bundle, "KILN_BUNDLE=%s", scratch_path("m.bundle"));
    RUNS(built("kiln"), "bundle", "--output", scratch_path("m.bundle"), "--arch", arch, "--", "self", "run");
    RUNS("self", "run");
    EXPECT_OUTPUT("7, from 0 compiles");
    RUNS(bundle, "KILN_NVRTC=none", "KILN_CACHE_DIR=/proc/nowhere", "self", "run");
    EXPECT_OUTPUT("7, from 0 compiles");

    write_text(scratch_path("m.cu"), source);
    RUNS(built("kiln"), "ptx", scratch_path("m.cu"), "--name", "set<1,2>", "--name", "set<3,4>", "--name", "&value");
    EXPECT_OUTPUT(".entry _Z3setILi1ELi2EEvv");
    EXPECT_OUTPUT(".entry _Z3setILi3ELi4EEvv");
}
END_TEST

START_TEST(a_mistake_is_named)
{
    const kiln_kernel_desc desc = {.source = source};
    kiln_module *module = create(ctx), *none = NULL;
    kiln_kernel *kernel = NULL;
    void *address = NULL;
    REFUSED(kiln_module_kernel(module, "set<3, 5>", &kernel), "which are set<3, 4>; get; &value");
    REFUSED(kiln_module_kernel(module, "value", &kernel), "value is a variable");
    REFUSED(kiln_module_variable(module, "get", &address, NULL), "get is a kernel");
    REFUSED(kiln_module_variable(module, "scale", &address, NULL), "add \"&scale\"");
    REFUSED(kiln_module_kernel(NULL, "get", &kernel), "`module` is NULL");
    REFUSED(kiln_module_create(ctx, &desc, NULL, &none), "`names` is NULL");
    REFUSED(kiln_module_create(ctx, &desc, NAMES(NULL), &none), "`names` is empty");
    REFUSED(kiln_module_create(ctx, &desc, NAMES("get", "get"), &none), "given twice");
    REFUSED(kiln_module_create(ctx, &desc, NAMES("get; &value"), &none), "one kernel or variable in each string");
    FAILS(kiln_module_create(ctx, &desc, NAMES("get", "&absent"), &none), KILN_ERR_COMPILE, "absent");
    FAILS(kiln_module_create(ctx, &desc, NAMES("get", "value"), &none), KILN_ERR_COMPILE, "with & in front");
    write_text(scratch_path("m.cu"), source);
    ck_assert_int_eq(RUN(built("kiln"), "ptx", scratch_path("m.cu"), "--name", "get", "--name", "value"), 1);
    EXPECT_OUTPUT("with & in front");
    ck_assert(!none && !kernel && !address);
    kiln_module_destroy(module);
    kiln_module_destroy(NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(a_modules_kernels_share_its_variables_and_no_others);
    ADD(a_variable_is_device_memory);
    ADD(handles_and_graphs_keep_a_module_alive_and_nothing_else_does);
    ADD(a_trim_unloads_a_module_that_only_the_stream_holds);
    ADD(a_module_is_cached_and_bundled);
    ADD(a_mistake_is_named);
}
