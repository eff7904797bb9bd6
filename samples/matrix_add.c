/* Which block and grid should a matrix sum take, does padding the rows help, and is the trip to the GPU worth it? */
#include "sample.h"

static const struct {
    const char *name;
    kiln_launch_options options;
} ways[] = {{"a thread per element", {.width = 1}}, {"one occupancy wave", {.waves = 1}}, {"kiln's choice", {0}}};

/* `host` holds A, B, their sum by the CPU, and room for the GPU's. It returns the time of a round trip. */
static double add(float *host, int64_t rows, int64_t cols, bool pitched)
{
    const size_t row_bytes = (size_t)cols * sizeof(float);
    const int64_t n = rows * cols;
    size_t pitch = row_bytes;
    void *data[3];
    kiln_array m[3];
    for (int i = 0; i < 3; i++) {
        CHECK(pitched ? kiln_malloc_pitched(s, row_bytes, (size_t)rows, &data[i], &pitch)
                      : kiln_malloc(s, (size_t)rows * row_bytes, &data[i]));
        m[i] = kiln_row_major(data[i], KILN_F32, rows, cols, (int64_t)(pitch / sizeof(float)));
    }
    double trip_us = 0;
    for (size_t w = 0; w < sizeof ways / sizeof *ways; w++) {
        double us;
        kiln_launch_info got;
        CHECK(kiln_set_launch_options(s, &ways[w].options));
        GPU_TIME(us) CHECK(kiln_add(s, m[2], m[0], m[1]));
        CHECK(kiln_get_last_launch(s, &got));
        printf("  %-8s %-21s %7ld blocks of %4d, %d wide, %6.2f waves %8s us\n", pitched ? "pitched" : "dense",
               ways[w].name, (long)got.grid, got.block, got.width, got.waves, figure(us));

        CHECK(kiln_fill(s, m[2], kiln_scalar(NAN)));
        const double start = wall_us();
        for (int i = 0; i < 2; i++) CHECK(kiln_upload_2d(s, data[i], pitch, host + i * n, 0, row_bytes, (size_t)rows));
        CHECK(kiln_add(s, m[2], m[0], m[1]));
        CHECK(kiln_download_2d(s, host + 3 * n, 0, data[2], pitch, row_bytes, (size_t)rows));
        trip_us = wall_us() - start;
        for (int64_t i = 0; i < n; i++) require(host[3 * n + i] == host[2 * n + i], "the sum is wrong");
    }
    for (int i = 0; i < 3; i++) CHECK(kiln_free(s, data[i]));
    return trip_us;
}

static void compare(int64_t rows, int64_t cols)
{
    const int64_t n = rows * cols;
    float *host = random_floats(4 * n);
    const double start = wall_us();
    for (int64_t i = 0; i < n; i++) host[2 * n + i] = host[i] + host[n + i];
    const double cpu_us = wall_us() - start;
    printf("%ld x %ld\n", (long)rows, (long)cols);
    const double trip_us = add(host, rows, cols, false);
    add(host, rows, cols, true);
    printf("  one CPU core takes %s us; upload, sum and download take %s us\n", figure(cpu_us), figure(trip_us));
    free(host);
}

int main(void)
{
    open_kiln(NULL);
    compare(100, 75);
    compare(device.simulated ? 255 : 8191, device.simulated ? 257 : 8191);
    kiln_close(ctx);
    return 0;
}
