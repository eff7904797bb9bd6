/* A tree sum in which all threads add at every step has a race: each reads an element that another is writing. A GPU
 * may hide that for years. The simulator shuffles the order of the threads, and shows it at once. */
#include "sample.h"

enum { N = 128, SEEDS = 10 };

static const char source[] = "template <bool ALL_ADD> __global__ void sum(float *x) {\n"
                             "    __shared__ float part[256];\n"
                             "    const int t = threadIdx.x;\n"
                             "    part[t] = x[t], part[128 + t] = 0;\n"
                             "    for (int stride = 64; stride > 0; stride /= 2) {\n"
                             "        __syncthreads();\n"
                             "        if (ALL_ADD || t < stride) part[t] += part[t + stride];\n"
                             "    }\n"
                             "    if (t == 0) x[0] = part[0];\n"
                             "}\n";

static float sum_of_ones(const char *name)
{
    float host[N];
    for (int i = 0; i < N; i++) host[i] = 1;
    float *x = to_device(host, N);
    kiln_kernel *kernel;
    CHECK(kiln_kernel_create(ctx, &(kiln_kernel_desc){name, source}, &kernel));
    CHECK(kiln_launch(s, kernel, &(kiln_grid){.grid = {1}, .block = {N}}, KILN_ARGS(KILN_ARG(x))));
    CHECK(kiln_download(s, host, x, sizeof *x));
    CHECK(kiln_free(s, x));
    kiln_kernel_destroy(kernel);
    return host[0];
}

int main(void)
{
    int exposed = 0;
    puts("The sum of 128 ones, on the simulator. Seed 0 runs the threads in order.\nseed  all add  those below the "
         "stride");
    for (int seed = 0; seed < SEEDS; seed++) {
        char text[16];
        snprintf(text, sizeof text, "%d", seed);
        setenv("KILN_SIM_SEED", text, 1);
        open_kiln(&(kiln_options){.device = "sim"});
        const float racing = sum_of_ones("sum<true>"), right = sum_of_ones("sum<false>");
        printf("%4d  %7g  %g\n", seed, racing, right);
        require(right == N, "the right sum is wrong");
        exposed += racing != N;
        kiln_close(ctx);
    }
    require(exposed > 0, "no schedule exposed the race");
    printf("%d of %d schedules exposed the race.\n", exposed, SEEDS);
    return 0;
}
