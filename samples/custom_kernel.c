/* One comparison as a kernel of your own, chosen in three ways. Then the first is tuned. */
#include "sample.h"

#include <string.h>

static const char source[] =
    "#include \"kiln.cuh\"\n"
    "template <int OP> struct Templated {\n"
    "    __device__ static bool test(float a, float b, int) { return OP == 0 ? a > b : OP == 1 ? a < b : a == b; }\n"
    "};\n"
    "struct Branching {\n"
    "    __device__ static bool test(float a, float b, int op) { return op == 0 ? a > b : op == 1 ? a < b : a == b; }\n"
    "};\n"
    "struct BranchFree {\n"
    "    __device__ static bool test(float a, float b, int op) {\n"
    "        return (op == 0) * (a > b) + (op == 1) * (a < b) + (op == 2) * (a == b);\n"
    "    }\n"
    "};\n"
    "template <class Way, int N>\n"
    "__global__ void compare(kiln::u8 *out, const float *a, const float *b, int n, int op) {\n"
    "    const int i = (blockIdx.x * blockDim.x + threadIdx.x) * N; // n is a multiple of N\n"
    "    if (i >= n) return;\n"
    "    const auto x = kiln::Pack<float, N>::load(a + i), y = kiln::Pack<float, N>::load(b + i);\n"
    "    kiln::Pack<kiln::u8, N> result = {};\n"
    "    for (int k = 0; k < N; k++) result.set(k, Way::test(x[k], y[k], op));\n"
    "    result.store(out + i);\n"
    "}\n";

static int n;
static float *host, *a, *b;
static uint8_t *out;

/* The values are the width and the block. */
static kiln_status run(void *user, kiln_stream *stream, kiln_kernel *kernel, const int *values)
{
    (void)user;
    const int greater = 0;
    const kiln_grid grid = {.threads = n / values[0], .block = {values[1]}};
    return kiln_launch(stream, kernel, &grid,
                       KILN_ARGS(KILN_ARG(out), KILN_ARG(a), KILN_ARG(b), KILN_ARG(n), KILN_ARG(greater)));
}

static int verify(void *user, kiln_stream *stream, kiln_kernel *kernel, const int *values)
{
    uint8_t *got = malloc((size_t)n);
    CHECK(kiln_fill(stream, kiln_vector(out, KILN_U8, n), kiln_int(9)));
    CHECK(run(user, stream, kernel, values));
    CHECK(kiln_download(stream, got, out, (size_t)n));
    int right = 0;
    while (right < n && got[right] == (host[right] > host[n + right])) right++;
    free(got);
    return right == n;
}

/* Of the PTX's instructions, those that start with one text and hold another. */
static int count(const char *ptx, const char *start, const char *part)
{
    int found = 0;
    for (const char *at = strstr(ptx, start); at; at = strstr(at + 1, start))
        found += strchr(" \t", at[-1]) && memmem(at, strcspn(at, " \t"), part, strlen(part));
    return found;
}

static void measure(const char *name)
{
    const int values[] = {1, 256};
    kiln_kernel *kernel;
    kiln_kernel_info info;
    double us;
    CHECK(kiln_kernel_create(ctx, &(kiln_kernel_desc){name, source}, &kernel));
    CHECK(kiln_get_kernel_info(kernel, &info));
    require(verify(NULL, s, kernel, values), "a comparison is wrong");
    GPU_TIME(us) CHECK(run(NULL, s, kernel, values));
    if (device.simulated)
        printf("%-26s right; the simulator has no PTX to count in\n", name);
    else
        printf("%-26s %d float comparisons, %d branches, %s us\n", name, count(info.ptx, "set", ".f32"),
               count(info.ptx, "bra", ""), figure(us));
    kiln_kernel_destroy(kernel);
}

int main(void)
{
    open_kiln(&(kiln_options){.tuning_file = "custom_kernel.tuning"});
    n = device.simulated ? 1 << 10 : 1 << 25;
    host = random_floats(2L * n), a = to_device(host, 2L * n), b = a + n;
    CHECK(KILN_MALLOC(s, n, &out));
    measure("compare<Templated<0>, 1>");
    measure("compare<Branching, 1>");
    measure("compare<BranchFree, 1>");

    const kiln_tune_param params[] = {{"WIDTH", KILN_LIST(int, 1, 2, 4)}, {"BLOCK", KILN_LIST(int, 256, 1024)}};
    const kiln_tune_desc tuning = {
        "greater", n, &(kiln_kernel_desc){"compare<Templated<0>, WIDTH>", source}, 2, params, run, verify};
    kiln_tune_result best;
    kiln_kernel *winner;
    CHECK(kiln_tune(s, &tuning, &best));
    CHECK(kiln_kernel_create_tuned(ctx, &tuning, &winner, best.values)); /* a later run needs only this */
    require(verify(NULL, s, winner, best.values), "the winner is wrong");
    printf("Of %d candidates, custom_kernel.tuning keeps WIDTH=%d BLOCK=%d: %s us\n", best.candidates, best.values[0],
           best.values[1], figure(device.simulated ? NAN : best.best_us));
    kiln_kernel_destroy(winner);
    CHECK(kiln_free(s, out));
    CHECK(kiln_free(s, a));
    free(host);
    kiln_close(ctx);
    return 0;
}
