#include "runtime/context.h"
#include "workload.h"

static kiln_kernel *create(const char *name, const char *source)
{
    kiln_kernel *kernel = NULL;
    OK(kiln_kernel_create(ctx, &(kiln_kernel_desc){name, source}, &kernel));
    return kernel;
}

START_TEST(a_kernel_comes_from_a_string_or_a_file)
{
    OK(run_adding(ctx, ADDING("k<float, 3>"), 3));
    write_text(scratch_path("my kernels/k.cuh"), ADDING_SOURCE);
    write_text(scratch_path("my kernels/main.cu"), "namespace mine {\n  #  include \"k.cuh\" // beside it\n}\n");
    OK(run_adding(ctx,
                  &(kiln_kernel_desc){"mine::k<float, EXTRA>", .path = scratch_path("my kernels/main.cu"),
                                      .defines = (const char *const[]){"EXTRA=2", NULL}},
                  4));
    OK(run_adding(ctx,
                  &(kiln_kernel_desc){"plain", "extern \"C\" __global__ void plain(float *x, int n) {\n"
                                               "int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) x[i]++; }"},
                  1));
}
END_TEST

static const char *const untidy[] = {"#define ONE \\\r\n 1\r\n#include \"k.h\"\r\n",
                                     "\xEF\xBB\xBF#define ONE \\\n 1\n#include \"k.h\"\n",
                                     "#define ONE \\\n 1\n#include \"k.h\"", "#define ONE \\\r 1\r#include \"k.h\"\r"};

START_TEST(untidy_source_is_the_same_kernel)
{
    kiln_kernel *clean = NULL, *other = NULL;
    kiln_kernel_desc desc = {"k<float, ONE>", "#define ONE \\\n 1\n#include \"k.h\"\n",
                             .headers = (const kiln_header[]){{"k.h", ADDING_SOURCE}, {0}}};
    OK(kiln_kernel_create(ctx, &desc, &clean));
    desc.source = untidy[_i];
    OK(kiln_kernel_create(ctx, &desc, &other));
    ck_assert_ptr_eq(clean, other);
    write_text(scratch_path("k.cu"), untidy[_i]);
    OK(run_adding(ctx, &(kiln_kernel_desc){desc.name, .path = scratch_path("k.cu"), .headers = desc.headers}, 1));
    kiln_kernel_destroy(clean);
    kiln_kernel_destroy(other);
}
END_TEST

START_TEST(kilns_header_has_packs_halves_and_reductions)
{
    kiln_kernel *kernel =
        create("sum", "#include \"kiln.cuh\"\n"
                      "__global__ void sum(float *out, const kiln::f16 *x) {\n"
                      "    const auto pack = kiln::Pack<kiln::f16, 8>::load(x + 8 * threadIdx.x);\n"
                      "    float mine = 0;\n"
                      "    for (int i = 0; i < 8; i++) mine += kiln::widen(pack[i]);\n"
                      "    const float of_warp = kiln::warp_sum(mine), of_block = kiln::block_sum(mine);\n"
                      "    if (threadIdx.x == 70) out[0] = of_warp, out[1] = "
                      "kiln::widen(kiln::narrow<kiln::bf16>(of_block + 1));\n}\n");
    float *out = NULL, host[2] = {0};
    uint16_t *x = NULL;
    OK(KILN_MALLOC(s, 2, &out));
    OK(KILN_MALLOC(s, 1024, &x));
    OK(kiln_fill(s, kiln_vector(x, KILN_F16, 1024), kiln_scalar(1.5)));
    OK(kiln_launch(s, kernel, &(kiln_grid){.grid = {1}, .block = {128}}, KILN_ARGS(KILN_ARG(out), KILN_ARG(x))));
    OK(kiln_download(s, host, out, sizeof host));
    ck_assert(host[0] == 384 && host[1] == 1536);
    OK(kiln_free(s, out));
    OK(kiln_free(s, x));
    kiln_kernel_destroy(kernel);
}
END_TEST

START_TEST(common_macros_break_no_header)
{
    const char *const defines[] = {"T=float", "N=2",  "WIDTH=3",          "A", "B", "BYTES", "BLOCK",
                                   "UNROLL",  "TILE", "ADD(x, y)=x += y", NULL};
    OK(run_adding(ctx,
                  &(kiln_kernel_desc){"k<WIDTH>",
                                      "#include \"kiln.cuh\"\ntemplate <int BY> __global__ void k(T *x, int n)\n"
                                      "{ int i = blockIdx.x * blockDim.x + threadIdx.x; T sum = kiln::warp_sum<N>(A); "
                                      "if (i < n) ADD(x[i], BY + sum); }",
                                      .defines = defines},
                  5));
}
END_TEST

START_TEST(the_toolkits_headers_are_found)
{
    SKIP_UNLESS(!on_gpu || *ctx->jit->toolkit, "it needs the toolkit");
    OK(run_adding(
        ctx,
        &(kiln_kernel_desc){
            "k", "#include <cuda_fp16.h>\n#include <cuda/std/cstdint>\n"
                 "__global__ void k(float *x, cuda::std::int32_t n) { int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                 "if (i < n) x[i] = __hadd(__float2half(x[i]), __float2half(2)); }"},
        2));
}
END_TEST

START_TEST(the_grid_comes_from_occupancy_or_from_the_caller)
{
    kiln_kernel *kernel = create("k<float, 3>", ADDING_SOURCE);
    kiln_kernel_info info = {0};
    OK(kiln_get_kernel_info(kernel, &info));
    ck_assert(strstr(info.source, "x[i] += N") && info.block == 256 && info.occupancy == 1);
    ck_assert(!on_gpu || (info.registers > 0 && strstr(info.ptx, ".entry") && strstr(info.log, "registers")));

    const float *x = NULL;
    const int n = 0;
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.dry_run = 1}));
    OK(kiln_launch(s, kernel, &(kiln_grid){.threads = (INT64_C(1) << 32) + 1}, KILN_ARGS(KILN_ARG(x), KILN_ARG(n))));
    ck_assert_int_eq(last_launch().grid, (1 << 24) + 1);
    OK(kiln_launch(s, kernel, &(kiln_grid){.threads = INT64_MAX, .waves = 2}, KILN_ARGS(KILN_ARG(x), KILN_ARG(n))));
    ck_assert(last_launch().waves == 2);
    OK(kiln_launch(s, kernel, &(kiln_grid){.grid = {2, 3, 4}, .block = {5, 6}}, KILN_ARGS(KILN_ARG(x), KILN_ARG(n))));
    ck_assert(last_launch().grid == 24 && last_launch().block == 30);
    OK(kiln_launch(s, kernel, &(kiln_grid){.threads = 0}, KILN_ARGS(KILN_ARG(x), KILN_ARG(n))));
    ck_assert_int_eq(last_launch().grid, 0);
    kiln_kernel_destroy(kernel);
}
END_TEST

START_TEST(shared_memory_goes_up_to_the_devices_limit)
{
    kiln_kernel *kernel = create("far", "__global__ void far(float *x, int n) { extern __shared__ float tile[];\n"
                                        "tile[n + threadIdx.x] = threadIdx.x; __syncthreads(); *x = tile[n + 31]; }");
    const int n = ctx->device.shared_bytes / 4 - 32;
    float *x = NULL, host = 0;
    OK(KILN_MALLOC(s, 1, &x));
    kiln_grid grid = {.grid = {1}, .block = {32}, .shared_bytes = (size_t)ctx->device.shared_bytes};
    OK(kiln_launch(s, kernel, &grid, KILN_ARGS(KILN_ARG(x), KILN_ARG(n))));
    OK(kiln_download(s, &host, x, sizeof host));
    ck_assert(host == 31 && grid.shared_bytes > 48 << 10);

    char limit[64];
    snprintf(limit, sizeof limit, "a block of this device has at most %d", ctx->device.shared_bytes);
    grid.shared_bytes = sizeof(float) * 256 * 5376; /* 256 whole rows of large_gemv's matrix */
    REFUSED(kiln_launch(s, kernel, &grid, KILN_ARGS(KILN_ARG(x), KILN_ARG(n))), limit);
    OK(kiln_free(s, x));
    kiln_kernel_destroy(kernel);
}
END_TEST

static const struct {
    kiln_grid grid;
    const char *words;
} bad_grids[] = {{{.grid = {1, 65536}, .block = {1}}, "grid[1] is 65536, and the limit is 65535"},
                 {{.grid = {1}, .block = {64, 32}}, "the block has 2048 threads"},
                 {{.grid = {1}}, "block[0] must be too"},
                 {{.threads = -1}, "threads is -1"},
                 {{.threads = 5, .grid = {1}}, "give threads or a grid"},
                 {{.threads = INT64_MAX}, "set waves"},
                 {{.grid = {1 << 20}, .block = {64}, .cooperative = 1}, "runs all its blocks at once"}};

START_TEST(a_bad_launch_is_refused)
{
    kiln_kernel *kernel = create("k<float, 3>", ADDING_SOURCE);
    const float *x = NULL;
    const int n = 1;
    const int64_t wide = 1;
    for (int i = 0; i < KILN_COUNT_OF(bad_grids); i++)
        REFUSED(kiln_launch(s, kernel, &bad_grids[i].grid, KILN_ARGS(KILN_ARG(x), KILN_ARG(n))), bad_grids[i].words);
    if (ctx->cu.FuncGetParamInfo) {
        REFUSED(kiln_launch(s, kernel, &(kiln_grid){.threads = 1}, KILN_ARGS(KILN_ARG(x))),
                "takes 2 arguments, but 1 were given");
        REFUSED(kiln_launch(s, kernel, &(kiln_grid){.threads = 1}, KILN_ARGS(KILN_ARG(x), KILN_ARG(wide))),
                "args[1] has 8 bytes");
    }
    kiln_context *other = OPEN(0);
    REFUSED(launch_adding(kiln_default_stream(other), kernel, 3), "another context's");
    kiln_close(other);
    kiln_kernel_destroy(kernel);
}
END_TEST

START_TEST(a_cooperative_grid_fits_and_a_cluster_divides_its_grid)
{
    kiln_kernel *kernel = create("k<float, 3>", ADDING_SOURCE);
    const float *x = NULL;
    const int n = 0;
#define LAUNCH(...) kiln_launch(s, kernel, &(kiln_grid){__VA_ARGS__}, KILN_ARGS(KILN_ARG(x), KILN_ARG(n)))
    OK(LAUNCH(.threads = INT64_MAX, .cooperative = 1));
    ck_assert(last_launch().waves == 1);
    OK(LAUNCH(.threads = INT64_MAX, .grid = {0, 5}, .cooperative = 1));
    ck_assert(last_launch().waves > 0.9 && last_launch().waves <= 1);
    if (ctx->device.capability >= 90) {
        OK(LAUNCH(.threads = 5L * 64, .block = {64}, .cluster = {4}));
        ck_assert_int_eq(last_launch().grid, 8);
        OK(LAUNCH(.threads = INT64_MAX, .waves = 1, .cluster = {on_gpu ? 4 : 7}));
        ck_assert(last_launch().grid % (on_gpu ? 4 : 7) == 0 && last_launch().waves <= 1);
        REFUSED(LAUNCH(.grid = {4, 3}, .block = {64}, .cluster = {2, 2}), "not a multiple of the cluster's 2");
        REFUSED(LAUNCH(.threads = 1, .cluster = {64}), "cannot hold a cluster of 64 blocks");
    } else {
        REFUSED(LAUNCH(.threads = 1, .cluster = {2}), "clusters need sm_90");
    }
    OK(kiln_sync(s));
    kiln_kernel_destroy(kernel);
}
END_TEST

START_TEST(a_dependent_launch_is_asked_for_and_needs_the_wait)
{
    SKIP_UNLESS(ctx->device.capability >= 90 && ctx->cu.version >= 12030, "it needs sm_90 and a driver for CUDA 12.3");
    kiln_kernel *kernel = create("k<float, 3>", ADDING_SOURCE);
    const int n = runs_at_full_speed() ? 1 << 20 : 100;
    float *x = NULL;
    double total = 0;
    OK(KILN_MALLOC(s, n + 1, &x));
    REFUSED(LAUNCH(.threads = n, .dependent = 1), "does not wait");
    kiln_kernel_destroy(kernel);
    kernel = create("k", "#include \"kiln.cuh\"\n__global__ void k(float *x, int n) {\n"
                         "kiln::let_next_kernel_start(); kiln::wait_for_previous_kernel();\n"
                         "int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) x[i] += 1; }");
    OK(kiln_fill(s, kiln_vector(x, KILN_F32, n), kiln_scalar(0)));
    for (int i = 0; i < 8; i++) {
        OK(LAUNCH(.threads = n, .dependent = i > 0));
        ck_assert_int_eq(last_launch().dependent_launch, i > 0);
    }
    OK(kiln_reduce(s, kiln_vector(x + n, KILN_F32, 1), KILN_SUM, kiln_vector(x, KILN_F32, n), KILN_ALL_AXES));
    OK(kiln_read(s, &total, kiln_vector(x + n, KILN_F32, 1)));
    ck_assert(total == 8 * n);
    OK(kiln_free(s, x));
    kiln_kernel_destroy(kernel);
}
END_TEST

START_TEST(a_bad_description_is_refused)
{
    write_text(scratch_path("typo.cu"), "__global__ void k(T *x)\n{\n    *x = oops;\n}\n");
    FAILS(run_adding(ctx,
                     &(kiln_kernel_desc){"k", .path = scratch_path("typo.cu"),
                                         .defines = (const char *const[]){"T=float", NULL}},
                     0),
          KILN_ERR_COMPILE, on_gpu ? "typo.cu(3)" : "typo.cu:3");
    FAILS(run_adding(ctx, ADDING("absent<float>"), 0), KILN_ERR_COMPILE, "absent");
    FAILS(run_adding(ctx, &(kiln_kernel_desc){"k", "#include \"lost.h\""}, 0), KILN_ERR_COMPILE, "lost.h");
    FAILS(run_adding(ctx, &(kiln_kernel_desc){"k", .path = "/missing.cu"}, 0), KILN_ERR_FILE,
          "cannot read /missing.cu");
    write_file(scratch_path("wide.cu"), "\xFF\xFE/\0/\0", 6);
    FAILS(run_adding(ctx, &(kiln_kernel_desc){"k", .path = scratch_path("wide.cu")}, 0), KILN_ERR_FILE, "not UTF-16");
    REFUSED(run_adding(ctx, &(kiln_kernel_desc){"k"}, 0), "set one of");
    REFUSED(run_adding(ctx, &(kiln_kernel_desc){.source = ""}, 0), "desc.name");
    REFUSED(run_adding(ctx, &(kiln_kernel_desc){"k", "", .options = (const char *const[]){"-I/usr/include", NULL}}, 0),
            "use include_paths");
    REFUSED(run_adding(ctx, &(kiln_kernel_desc){"k", .path = "/dev/zero"}, 0), "limit of 16 MiB");
    char *huge = memset(calloc(KILN_MAX_SOURCE_BYTES + 2, 1), ' ', KILN_MAX_SOURCE_BYTES + 1);
    REFUSED(run_adding(ctx, &(kiln_kernel_desc){"k", huge}, 0), "limit of 16 MiB");
    free(huge);
}
END_TEST

/* The first is still queued, behind much work, when the later ones push it out. */
START_TEST(loaded_kernels_are_bounded_and_queued_ones_still_run)
{
    kiln_context *small = OPEN(.max_kernels = 1);
    kiln_stream *stream = kiln_default_stream(small);
    const int n = runs_at_full_speed() ? 1 << 24 : 100, repeats = runs_at_full_speed() ? 300 : 2;
    float *x = NULL;
    double value = 0;
    OK(KILN_MALLOC(stream, n, &x));
    OK(kiln_fill(stream, kiln_vector(x, KILN_F32, n), kiln_scalar(0)));
    for (int i = 0; i < 8; i++) {
        const char *const names[] = {"k<float, 1>", "k<float, 2>", "k<float, 3>", "k<float,4>"};
        kiln_kernel *kernel = NULL;
        OK(kiln_kernel_create(small, ADDING(names[i % 4]), &kernel));
        for (int k = 0; k < repeats; k++)
            OK(kiln_launch(stream, kernel, &(kiln_grid){.threads = n}, KILN_ARGS(KILN_ARG(x), KILN_ARG(n))));
        kiln_kernel_destroy(kernel);
        ck_assert_uint_le(stats_of(small).kernels, 2);
    }
    OK(kiln_read(stream, &value, kiln_vector(x + n - 1, KILN_F32, 1)));
    ck_assert(value == 20 * repeats);
    OK(kiln_free(stream, x));
    kiln_close(small);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(a_kernel_comes_from_a_string_or_a_file);
    ADD_ROWS(untidy_source_is_the_same_kernel, untidy);
    ADD(kilns_header_has_packs_halves_and_reductions);
    ADD(common_macros_break_no_header);
    ADD(the_toolkits_headers_are_found);
    ADD(the_grid_comes_from_occupancy_or_from_the_caller);
    ADD(shared_memory_goes_up_to_the_devices_limit);
    ADD(a_bad_launch_is_refused);
    ADD(a_cooperative_grid_fits_and_a_cluster_divides_its_grid);
    ADD(a_dependent_launch_is_asked_for_and_needs_the_wait);
    ADD(a_bad_description_is_refused);
    ADD(loaded_kernels_are_bounded_and_queued_ones_still_run);
}
