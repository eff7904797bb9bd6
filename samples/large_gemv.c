/* Where the time of a large matrix-vector product goes, and when the GPU is worth the trip.
 * usage: large_gemv [--steps N], the products for each upload besides 1. Default 50. */
#include "sample.h"

#include <dlfcn.h>
#include <string.h>

static const char source[] =
    "template <bool SHARED> __global__ void by_rows(float *y, const float *A, const float *x, long long n) {\n"
    "    extern __shared__ float staged[];\n"
    "    for (int k = threadIdx.x; SHARED && k < n; k += blockDim.x) staged[k] = x[k];\n"
    "    __syncthreads();\n"
    "    const int row = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    float sum = 0;\n"
    "    for (int k = 0; row < n && k < n; k++) sum += A[k * n + row] * (SHARED ? staged[k] : x[k]);\n"
    "    if (row < n) y[row] = sum;\n"
    "}\n";

static int64_t n;
static float *A, *x, *y, *expected, *d_A, *d_x, *d_y;

/* It returns the time of one product, and names what did it. */
static double on_the_cpu(const char **by)
{
    enum { COLUMN_MAJOR = 102, NO_TRANSPOSE = 111 };
    void *blas = dlopen(*by = "libopenblas.so.0", RTLD_NOW);
    if (!blas) blas = dlopen(*by = "libblas.so.3", RTLD_NOW);
    void (*sgemv)(int, int, int, int, float, const float *, int, const float *, int, float, float *, int);
    *(void **)&sgemv = blas ? dlsym(blas, "cblas_sgemv") : NULL;
    if (!sgemv) *by = "a plain loop";
    double least = NAN;
    for (int round = 0; round < 5; round++) {
        const double start = wall_us();
        memset(expected, 0, (size_t)n * sizeof *expected);
        if (sgemv) sgemv(COLUMN_MAJOR, NO_TRANSPOSE, (int)n, (int)n, 1, A, (int)n, x, 1, 0, expected, 1);
        for (int64_t k = 0; !sgemv && k < n; k++)
            for (int64_t i = 0; i < n; i++) expected[i] += A[k * n + i] * x[k];
        least = fmin(least, wall_us() - start);
    }
    return least;
}

static void check_y(double tolerance)
{
    for (int64_t i = 0; i < n; i++) require(fabsf(y[i] - expected[i]) <= tolerance, "the product is wrong");
    CHECK(kiln_fill(s, kiln_vector(d_y, KILN_F32, n), kiln_scalar(NAN)));
    CHECK(kiln_sync(s));
}

/* The host's time for the upload, the products and the download. */
static void trip(long steps, bool synchronised, double us[3])
{
    const double start = wall_us();
    CHECK(kiln_upload(s, d_A, A, (size_t)(n * n) * sizeof *A));
    CHECK(kiln_upload(s, d_x, x, (size_t)n * sizeof *x));
    const double uploaded = wall_us();
    for (long i = 0; i < steps; i++) CHECK(kiln_sgemv(s, 'N', n, n, 1, d_A, n, d_x, 1, 0, d_y, 1));
    if (synchronised) CHECK(kiln_sync(s));
    const double multiplied = wall_us();
    CHECK(kiln_download(s, y, d_y, (size_t)n * sizeof *y));
    us[0] = uploaded - start, us[1] = multiplied - uploaded, us[2] = wall_us() - multiplied;
}

/* The identity, with a translation in its last column. */
static void known_answer(void)
{
    double us[3];
    memset(A, 0, (size_t)(n * n) * sizeof *A);
    for (int64_t i = 0; i < n; i++) A[(n - 1) * n + i] = 10, A[i * n + i] = 1, x[i] = (float)i, expected[i] = x[i] + 10;
    x[n - 1] = expected[n - 1] = 1;
    trip(1, true, us);
    check_y(0);
    printf("A translation by 10 takes %g, %g, %g, ... to %g, %g, %g, ...\n", x[0], x[1], x[2], y[0], y[1], y[2]);
}

static void time_trips(const char *memory, long steps, double cpu_us)
{
    double us[3], trip_us = 0, product_us = 0;
    for (int row = 0; row < 3; row++) {
        const long products = row ? steps : 1;
        trip(products, row < 2, us);
        check_y(1e-3);
        printf("%-9s %8ld %8s %8s %8s %8s%s\n", memory, products, figure(cpu_us * (double)products), figure(us[0]),
               figure(us[1]), figure(us[2]),
               row < 2 ? "" : "  with no kiln_sync, the download is billed for the products");
        if (row == 1) trip_us = us[0] + us[2], product_us = us[1] / (double)steps;
    }
    if (cpu_us <= product_us)
        puts("          the GPU never breaks even");
    else
        printf("          the GPU breaks even after %s products\n", figure(ceil(trip_us / (cpu_us - product_us))));
}

static void time_own_kernels(void)
{
    double us;
    GPU_TIME(us) CHECK(kiln_sgemv(s, 'N', n, n, 1, d_A, n, d_x, 1, 0, d_y, 1));
    printf("%-40s %8s us\n", "kiln_gemv", figure(us));
    for (int shared = 0; shared < 2; shared++) {
        kiln_kernel *kernel;
        kiln_grid grid = {.threads = n, .shared_bytes = (size_t)(shared * n) * sizeof *x};
        CHECK(
            kiln_kernel_create(ctx, &(kiln_kernel_desc){shared ? "by_rows<true>" : "by_rows<false>", source}, &kernel));
        CHECK(kiln_fill(s, kiln_vector(d_y, KILN_F32, n), kiln_scalar(NAN)));
        GPU_TIME(us)
            CHECK(kiln_launch(s, kernel, &grid, KILN_ARGS(KILN_ARG(d_y), KILN_ARG(d_A), KILN_ARG(d_x), KILN_ARG(n))));
        CHECK(kiln_download(s, y, d_y, (size_t)n * sizeof *y));
        check_y(1e-3);
        printf("%-40s %8s us\n", shared ? "a thread per row, x in shared memory" : "a thread per row", figure(us));
        grid.shared_bytes *= 256;
        if (shared) {
            require(kiln_launch(s, kernel, &grid,
                                KILN_ARGS(KILN_ARG(d_y), KILN_ARG(d_A), KILN_ARG(d_x), KILN_ARG(n))) == KILN_ERR_ARG,
                    "it was not refused");
            printf("256 whole rows in shared memory are refused: %s\n", kiln_last_error());
        }
        kiln_kernel_destroy(kernel);
    }
}

int main(int argc, char **argv)
{
    char *end = "";
    const long steps = argc == 3 && strcmp(argv[1], "--steps") == 0 ? strtol(argv[2], &end, 10) : 50L * (argc == 1);
    require(steps > 0 && !*end, "usage: large_gemv [--steps N], where N is 1 or more");
    open_kiln(NULL);
    n = device.simulated ? 256 : 5376;
    size_t free_bytes, total_bytes;
    CHECK(kiln_get_memory_info(ctx, &free_bytes, &total_bytes));
    printf("%ld x %ld on the %s, with %zu of %zu MiB free\n", (long)n, (long)n, device.name, free_bytes >> 20,
           total_bytes >> 20);
    A = random_floats(n * (n + 3)), x = A + n * n, y = x + n, expected = y + n;
    d_A = to_device(A, n * (n + 2)), d_x = d_A + n * n, d_y = d_x + n;
    known_answer();

    float *random = random_floats(n * (n + 1));
    memcpy(A, random, (size_t)(n * (n + 1)) * sizeof *A);
    free(random);
    const char *by;
    const double cpu_us = on_the_cpu(&by);
    printf("A random matrix, in us. The CPU uses %s.\n%-9s %8s %8s %8s %8s %8s\n", by, "memory", "products", "CPU",
           "upload", "GPU", "download");
    time_trips("pageable", steps, cpu_us);
    CHECK(kiln_register(ctx, A, (size_t)(n * (n + 3)) * sizeof *A));
    time_trips("pinned", steps, cpu_us);
    CHECK(kiln_unregister(ctx, A));
    time_own_kernels();
    CHECK(kiln_free(s, d_A));
    free(A);
    kiln_close(ctx);
    return 0;
}
