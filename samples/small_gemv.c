/* The error of kiln's tree reduction beside a sequential sum's, for every size from 2 to 128. It writes a CSV file. */
#include "sample.h"

#include <string.h>

enum { MOST = 128 };

/* Root mean square errors, in units of 2^-24 times the sum of a row's terms' sizes. */
static void measure(int64_t n, int64_t matrices, int repeats, double *tree, double *sequential)
{
    const int64_t results = matrices * n;
    float *a = random_floats(results * n), *x = random_floats(results), *y = random_floats(results), again[MOST];
    float *d_a = to_device(a, results * n), *d_x = to_device(x, results), *d_y = to_device(y, results);
    for (int64_t m = 0; m < matrices; m++)
        CHECK(kiln_sgemv(s, 'N', n, n, 1, d_a + m * n * n, n, d_x + m * n, 1, 0, d_y + m * n, 1));
    CHECK(kiln_download(s, y, d_y, (size_t)results * sizeof *y));

    *tree = *sequential = 0;
    for (int64_t i = 0; i < results; i++) {
        const float *row = a + i / n * n * n + i % n, *factor = x + i / n * n;
        double exact = 0, size = 0;
        float plain = 0;
        for (int64_t k = 0; k < n; k++) {
            exact += (double)row[k * n] * factor[k];
            size += fabs((double)row[k * n] * factor[k]);
            plain += row[k * n] * factor[k];
        }
        require(fabs(y[i] - exact) <= 4 * 0x1p-24 * size, "a product is wrong");
        *tree += pow((y[i] - exact) / size * 0x1p24, 2) / (double)results;
        *sequential += pow((plain - exact) / size * 0x1p24, 2) / (double)results;
    }
    *tree = sqrt(*tree), *sequential = sqrt(*sequential);

    for (int r = 0; r < repeats; r++) {
        CHECK(kiln_sgemv(s, 'N', n, n, 1, d_a, n, d_x, 1, 0, d_y, 1));
        CHECK(kiln_download(s, again, d_y, (size_t)n * sizeof *y));
        require(memcmp(again, y, (size_t)n * sizeof *y) == 0, "a repeat gave other bits");
    }
    float *const on_host[] = {a, x, y}, *const on_device[] = {d_a, d_x, d_y};
    for (int i = 0; i < 3; i++) free(on_host[i]), CHECK(kiln_free(s, on_device[i]));
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "small_gemv.csv";
    open_kiln(NULL);
    FILE *csv = fopen(path, "w");
    if (!csv) return perror(path), 1;
    const int repeats = device.simulated ? 1 : 1000;
    fputs("n,kiln,sequential\n", csv);
    puts("   n  kiln  sequential  (root mean square error, in roundings)");
    for (int n = 2; n <= MOST; n++) {
        double tree, sequential;
        measure(n, device.simulated ? 1 : 8192 / n, repeats, &tree, &sequential);
        fprintf(csv, "%d,%.4f,%.4f\n", n, tree, sequential);
        if ((n & (n - 1)) == 0) printf("%4d  %.2f  %.2f\n", n, tree, sequential);
    }
    if (fclose(csv) != 0) return perror(path), 1;
    printf("Each size gave the same bits in %d repeats. All sizes are in %s\n", repeats, path);
    kiln_close(ctx);
    return 0;
}
