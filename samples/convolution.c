/* A blur as two kernels of one module, which share a filter in __constant__ memory. */
#include "sample.h"

enum { ROWS = 96, COLS = 160, RADIUS = 4, TAPS = 2 * RADIUS + 1 };

static const char source[] = "__constant__ float filter[2 * RADIUS + 1];\n"
                             "// Along a line of n elements, `stride` apart. Past its ends, the nearest one counts.\n"
                             "__device__ float filtered(const float *line, int at, int n, int stride) {\n"
                             "    float sum = 0;\n"
                             "    for (int k = -RADIUS; k <= RADIUS; k++) {\n"
                             "        const int nearest = min(max(at + k, 0), n - 1);\n"
                             "        sum += filter[RADIUS + k] * line[nearest * stride];\n"
                             "    }\n"
                             "    return sum;\n"
                             "}\n"
                             "__global__ void along_rows(float *out, const float *in, int rows, int cols) {\n"
                             "    const int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                             "    if (i < rows * cols) out[i] = filtered(in + i / cols * cols, i % cols, cols, 1);\n"
                             "}\n"
                             "__global__ void down_columns(float *out, const float *in, int rows, int cols) {\n"
                             "    const int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                             "    if (i < rows * cols) out[i] = filtered(in + i % cols, i / cols, rows, cols);\n"
                             "}\n";

static void run(kiln_module *module, const char *name, float *out, const float *in)
{
    const int rows = ROWS, cols = COLS;
    kiln_kernel *kernel;
    CHECK(kiln_module_kernel(module, name, &kernel));
    CHECK(kiln_launch(s, kernel, &(kiln_grid){.threads = (int64_t)rows * cols},
                      KILN_ARGS(KILN_ARG(out), KILN_ARG(in), KILN_ARG(rows), KILN_ARG(cols))));
    kiln_kernel_destroy(kernel);
}

static int nearest(int at, int n)
{
    return at < 0 ? 0 : at < n ? at : n - 1;
}

static double blurred_on_host(const float *image, const float *filter, int row, int col)
{
    double sum = 0;
    for (int y = 0; y < TAPS; y++)
        for (int x = 0; x < TAPS; x++)
            sum += (double)filter[y] * filter[x] *
                   image[nearest(row + y - RADIUS, ROWS) * COLS + nearest(col + x - RADIUS, COLS)];
    return sum;
}

int main(void)
{
    open_kiln(NULL);
    char radius[32];
    snprintf(radius, sizeof radius, "RADIUS=%d", RADIUS);
    const char *const defines[] = {radius, NULL}, *const names[] = {"along_rows", "down_columns", "&filter", NULL};
    kiln_module *module;
    CHECK(kiln_module_create(ctx, &(kiln_kernel_desc){.source = source, .defines = defines}, names, &module));

    float filter[TAPS] = {1, 8, 28, 56, 70, 56, 28, 8, 1};
    for (int k = 0; k < TAPS; k++) filter[k] /= 256;
    void *constant;
    CHECK(kiln_module_variable(module, "filter", &constant, NULL));
    CHECK(kiln_upload(s, constant, filter, sizeof filter));

    static float result[ROWS * COLS];
    const int64_t n = (int64_t)ROWS * COLS;
    float *host = random_floats(n), *image = to_device(host, n), *between;
    CHECK(KILN_MALLOC(s, n, &between));
    run(module, "along_rows", between, image);
    run(module, "down_columns", image, between);
    CHECK(kiln_download(s, result, image, sizeof result));
    for (int i = 0; i < n; i++)
        require(fabs(result[i] - blurred_on_host(host, filter, i / COLS, i % COLS)) <= 1e-5, "the blur is wrong");
    printf("Two kernels blurred %d x %d pixels with one filter of %d taps, and agree with the host.\n", ROWS, COLS,
           TAPS);

    kiln_module_destroy(module);
    CHECK(kiln_free(s, image));
    CHECK(kiln_free(s, between));
    free(host);
    kiln_close(ctx);
    return 0;
}
