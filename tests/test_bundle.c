#include "base/file.h"
#include "runtime/context.h"
#include "workload.h"

#include <unistd.h>

/* A sum of products and a matrix-vector product, of `n` ones. */
static kiln_status do_math(kiln_context *context, int64_t n)
{
    kiln_stream *stream = kiln_default_stream(context);
    float *x = NULL;
    double value = 0;
    KILN_TRY(KILN_MALLOC(stream, 2 * n + 1, &x));
    const kiln_array ones = kiln_vector(x, KILN_F32, n), y = kiln_vector(x + n, KILN_F32, n),
                     sum = kiln_vector(x + 2 * n, KILN_F32, 1);
    kiln_status status = kiln_fill(stream, ones, kiln_scalar(1));
    if (status == KILN_OK) status = kiln_gemv(stream, y, 1, kiln_broadcast(ones, KILN_SHAPE(n, n)), ones, 0);
    if (status == KILN_OK) status = KILN_MAP_REDUCE(stream, sum, KILN_SUM, KILN_ALL_AXES, "a * b", y, ones);
    if (status == KILN_OK) status = kiln_read(stream, &value, sum);
    EXPECT(status != KILN_OK || value == (double)(n * n), "the sum is %g", value);
    OK(kiln_free(stream, x));
    return status;
}

int child_main(int argc, char **argv)
{
    ctx = OPEN(.bundle = argc > 2 ? argv[2] : NULL);
    OK(square_some(ctx, 1));
    OK(run_adding(ctx, ADDING("k<float,4>"), 4));
    OK(do_math(ctx, strtol(argv[1], NULL, 10)));
    printf("%d compiled, NVRTC %s\n", (int)stats_of(ctx).misses, ctx->jit->loaded ? "loaded" : "not loaded");
    kiln_close(ctx);
    return 0;
}

static const char *arch(void)
{
    static char text[16];
    snprintf(text, sizeof text, on_gpu ? "%d" : "sim", ctx->device.capability);
    return text;
}

/* With no compiler and no cache. */
static kiln_context *open_shipped(const char *bundle)
{
    return OPEN(.bundle = bundle, .nvrtc = "none", .cache_dir = "/proc/nowhere");
}

static void pack_two(const char *path, const char *archs)
{
    write_text(scratch_path("k.cu"), ADDING_SOURCE);
    RUNS(built("kiln"), "bundle", "--output", path, "--arch", archs, "mul", "+", scratch_path("k.cu"), "--name",
         "k<float,4>");
}

START_TEST(what_a_run_used_serves_it_and_other_sizes_without_a_compiler)
{
    char setting[PATH_MAX + 32];
    snprintf(setting, sizeof setting, "KILN_BUNDLE=%s", scratch_path("run.bundle"));
    RUNS(built("kiln"), "bundle", "--output", scratch_path("run.bundle"), "--arch", arch(), "--", "self", "64");
    RUNS(setting, "KILN_NVRTC=none", "KILN_CACHE_DIR=/proc/nowhere", "self", "64");
    RUNS(setting, "KILN_NVRTC=none", "KILN_CACHE_DIR=/proc/nowhere", "self", "333");
    RUNS(setting, "KILN_CACHE_MAX_MB=0", "self", "64");
    EXPECT_OUTPUT("0 compiled, NVRTC not loaded");
}
END_TEST

START_TEST(a_bundle_loads_from_memory_and_names_what_it_lacks)
{
    pack_two(scratch_path("two.bundle"), arch());
    kiln_context *shipped = open_shipped(NULL);
    const kiln__text *file = read_file(scratch_path("two.bundle"));
    FAILS(kiln_load_bundle_data(shipped, file->data, file->length - 1), KILN_ERR_FILE, "checksum is wrong");
    FAILS(kiln_load_bundle_data(shipped, "kiln bundle 3\n", 14), KILN_ERR_FILE, "upgrade kiln");
    FAILS(kiln_load_bundle(shipped, scratch_path("k.cu")), KILN_ERR_FILE, "another kind of file");
    FAILS(square_some(shipped, 1), KILN_ERR_NO_COMPILER, "compiling is turned off");
    OK(kiln_load_bundle_data(shipped, file->data, file->length));
    memset(file->data, 0, file->length);
    OK(square_some(shipped, 1));
    OK(square_some(shipped, 3));
    OK(kiln_precompile(shipped, 1, &(kiln_spec){"mul", .dtype = KILN_F32, .layout = KILN_LAYOUT_PITCHED}));
    OK(run_adding(shipped, ADDING("k<float,4>"), 4));
    ck_assert_uint_eq(stats_of(shipped).bundle_hits, 3);
    FAILS(run_adding(shipped, ADDING("k<float,5>"), 5), KILN_ERR_NO_COMPILER, "no bundle holds k<float,5>");
    FAILS(do_math(shipped, 5), KILN_ERR_NO_COMPILER, "no bundle holds copy_f32");
    kiln_close(shipped);
}
END_TEST

START_TEST(ptx_for_an_older_gpu_runs_without_dependent_launch)
{
    SKIP_UNLESS(on_gpu && ctx->device.capability >= 80, "it needs a GPU from sm_80 on");
    pack_two(scratch_path("two.bundle"), "75");
    kiln_context *shipped = open_shipped(scratch_path("two.bundle"));
    kiln_launch_info info = {0};
    OK(square_some(shipped, 1));
    OK(kiln_get_last_launch(kiln_default_stream(shipped), &info));
    ck_assert(!info.dependent_launch);
    kiln_close(shipped);
}
END_TEST

static void make_old(kiln__entry *entry)
{
    kiln__add_string_section(&entry->part[PART_SOURCE], "retired.cuh", ""); /* as if the templates had changed since */
}

static void make_too_new(kiln__entry *entry)
{
    kiln__text_free(&entry->part[PART_COMPILER]);
    kiln__text_format(&entry->part[PART_COMPILER], "NVRTC 99.0");
}

static void rewrite(const char *path, void (*change)(kiln__entry *entry))
{
    kiln__bundle bundle = {0};
    kiln__text file = {0};
    OK(kiln__bundle_read(&bundle, path));
    for (int i = 0; i < bundle.count; i++) change(&bundle.entries[i]);
    kiln__bundle_encode(&bundle, &file);
    write_file(path, file.data, file.length);
    kiln__text_free(&file);
    kiln__bundle_free(&bundle);
}

START_TEST(an_older_kilns_bundle_opens_and_is_migrated)
{
    pack_two(scratch_path("old.bundle"), arch());
    rewrite(scratch_path("old.bundle"), make_old);
    ck_assert(remove(scratch_path("k.cu")) == 0);
    kiln_context *shipped = open_shipped(scratch_path("old.bundle"));
    OK(run_adding(shipped, ADDING("k<float,4>"), 4));
    FAILS(square_some(shipped, 1), KILN_ERR_NO_COMPILER, "run `kiln bundle --update`");
    kiln_close(shipped);

    shipped = OPEN(.bundle = scratch_path("old.bundle"), .no_disk_cache = 1);
    OK(square_some(shipped, 1));
    ck_assert_uint_eq(stats_of(shipped).misses, 1);
    kiln_close(shipped);

    RUNS(built("kiln"), "bundle", "--update", scratch_path("old.bundle"));
    shipped = open_shipped(scratch_path("old.bundle"));
    OK(square_some(shipped, 1));
    OK(run_adding(shipped, ADDING("k<float,4>"), 4));
    kiln_close(shipped);
}
END_TEST

START_TEST(a_bundle_too_new_for_the_driver_gives_way_to_the_compiler)
{
    pack_two(scratch_path("new.bundle"), arch());
    rewrite(scratch_path("new.bundle"), make_too_new);
    kiln_context *shipped = open_shipped(scratch_path("new.bundle"));
    FAILS(square_some(shipped, 1), KILN_ERR_NO_COMPILER, "make the bundle with NVRTC 12");
    kiln_close(shipped);
    shipped = OPEN(.bundle = scratch_path("new.bundle"));
    OK(square_some(shipped, 1));
    ck_assert_uint_eq(stats_of(shipped).bundle_hits, 0);
    kiln_close(shipped);
}
END_TEST

START_TEST(kernels_that_came_from_a_bundle_are_packed_again)
{
    pack_two(scratch_path("two.bundle"), arch());
    RUNS(built("kiln"), "bundle", "--output", scratch_path("all.bundle"), "--arch", arch(), "--", "self", "64",
         scratch_path("two.bundle"));
    RUNS("KILN_NVRTC=none", "self", "64", scratch_path("all.bundle"));
}
END_TEST

static const char configured[] = "#include \"amount.h\"\n__global__ void k(float *x, int n)\n"
                                 "{ int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) x[i] += AMOUNT; }\n";

/* 0 removes the header. */
static void set_amount(int amount)
{
    char text[32];
    snprintf(text, sizeof text, "#define AMOUNT %d\n", amount);
    if (amount)
        write_text(scratch_path("amount.h"), text);
    else
        ck_assert(remove(scratch_path("amount.h")) == 0);
}

static kiln_status run_configured(int header, int amount)
{
    set_amount(header);
    kiln_context *shipped = open_shipped(scratch_path("k.bundle"));
    const kiln_status status = run_adding(shipped, &(kiln_kernel_desc){"k", .path = scratch_path("k.cu")}, amount);
    kiln_close(shipped);
    return status;
}

START_TEST(a_kernel_with_other_headers_is_another_kernel)
{
    write_text(scratch_path("k.cu"), configured);
    set_amount(1);
    RUNS(built("kiln"), "bundle", "--output", scratch_path("k.bundle"), "--arch", arch(), scratch_path("k.cu"),
         "--name", "k");
    OK(run_configured(0, 1));
    FAILS(run_configured(2, 2), KILN_ERR_NO_COMPILER, "from other headers");
    RUNS(built("kiln"), "bundle", "--update", scratch_path("k.bundle"), scratch_path("k.cu"), "--name", "k");
    OK(run_configured(1, 1));
    OK(run_configured(2, 2));
    FAILS(run_configured(0, 2), KILN_ERR_NO_COMPILER, "several sets of headers");
}
END_TEST

/* These are never regenerated: they stand for those that users have stored. */
static const char *const stored[] = {"tests/formats/bundle-1", "tests/formats/bundle-2"};

START_TEST(a_stored_bundle_of_each_format_still_serves)
{
    const kiln_kernel_desc own = {"one", "extern \"C\" __global__ void one(float *x, int n)\n"
                                         "{ int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) x[i]++; }\n"};
    kiln_context *shipped = open_shipped(stored[_i]);
    if (on_gpu) OK(run_adding(shipped, &own, 1));
    kiln_close(shipped);
    RUNS(built("kiln"), "bundle", "--update", stored[_i], "--arch", arch(), "--output", scratch_path("new.bundle"));
    shipped = open_shipped(scratch_path("new.bundle"));
    OK(run_adding(shipped, &own, 1));
    OK(square_some(shipped, 1));
    OK(do_math(shipped, 64));
    kiln_close(shipped);
}
END_TEST

START_TEST(packing_needs_no_gpu_and_a_failure_keeps_the_old_file)
{
    const char *path = strdup(scratch_path("fill.bundle"));
    RUNS("KILN_DEVICE=99", built("kiln"), "bundle", "--output", path, "--arch", "sm_80,90", "fill");
    ck_assert_int_eq(RUN(built("kiln"), "bundle", "--output", path, "--arch", "90", "map", "--expr", "a +"), 1);
    ck_assert_int_eq(RUN(built("kiln"), "bundle", "--output", path, "--arch", "90", "--", "false"), 1);
    RUNS(built("kiln"), "bundle", "--list", path);
    EXPECT_OUTPUT("sm_80      built-in copy_f32");
    EXPECT_OUTPUT("sm_90      built-in copy_f32g");
    ck_assert_int_eq(count_files(scratch_path(""), "", NULL), 1);
    free((void *)path);
}
END_TEST

START_TEST(a_file_of_20_gb_is_refused_unread)
{
    const char *path = scratch_path("huge.kiln");
    write_text(path, "kiln bundle 1\n");
    SKIP_UNLESS(truncate(path, 20L << 30) == 0, "it needs sparse files");
    kiln__text text = {0};
    ck_assert(!kiln__read_file(&text, path, 1 << 20) && text.length == 0);
    FAILS(kiln_load_bundle(ctx, path), KILN_ERR_FILE, "larger than the limit of 2048 MiB");
    ck_assert_int_eq(RUN(built("kiln"), "bundle", "--list", path), 1);
    EXPECT_OUTPUT("larger than the limit of 2048 MiB");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(what_a_run_used_serves_it_and_other_sizes_without_a_compiler);
    ADD(a_bundle_loads_from_memory_and_names_what_it_lacks);
    ADD(ptx_for_an_older_gpu_runs_without_dependent_launch);
    ADD(an_older_kilns_bundle_opens_and_is_migrated);
    ADD(a_bundle_too_new_for_the_driver_gives_way_to_the_compiler);
    ADD(kernels_that_came_from_a_bundle_are_packed_again);
    ADD(a_kernel_with_other_headers_is_another_kernel);
    ADD_ROWS(a_stored_bundle_of_each_format_still_serves, stored);
    ADD(packing_needs_no_gpu_and_a_failure_keeps_the_old_file);
    ADD(a_file_of_20_gb_is_refused_unread);
}
