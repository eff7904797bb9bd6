/* The element-wise product: a small one to read, and a large one beside the speed of a plain copy. */
#include "sample.h"

static void small_product(void)
{
    float c[2][2];
    float *a = to_device((const float[]){2, 3, 4, 1}, 4), *b = to_device((const float[]){5, 1, 2, 3}, 4);
    const kiln_array A = kiln_row_major(a, KILN_F32, 2, 2, 0), B = kiln_row_major(b, KILN_F32, 2, 2, 0);
    CHECK(kiln_mul(s, A, A, B));
    CHECK(kiln_download(s, c, a, sizeof c));
    printf("{{2,3},{4,1}} times {{5,1},{2,3}} is {{%g,%g},{%g,%g}}\n", c[0][0], c[0][1], c[1][0], c[1][1]);
    require(c[0][0] == 10 && c[0][1] == 3 && c[1][0] == 8 && c[1][1] == 3, "the small product is wrong");
    CHECK(kiln_free(s, a));
    CHECK(kiln_free(s, b));
}

static void large_product(int64_t n)
{
    const size_t bytes = (size_t)n * sizeof(float);
    float *host = random_floats(3 * n), *a = to_device(host, 3 * n), *b = a + n, *c = b + n;
    double copy_us, product_us;
    GPU_TIME(copy_us) CHECK(kiln_memcpy(s, c, a, bytes));
    GPU_TIME(product_us)
        CHECK(kiln_mul(s, kiln_vector(c, KILN_F32, n), kiln_vector(a, KILN_F32, n), kiln_vector(b, KILN_F32, n)));
    CHECK(kiln_download(s, host + 2 * n, c, bytes));
    for (int64_t i = 0; i < n; i++) require(host[2 * n + i] == host[i] * host[n + i], "the large product is wrong");
    printf("%ld elements: the product moves %s GB/s, and a copy on the device %s GB/s\n", (long)n,
           figure(3e-3 * (double)bytes / product_us), figure(2e-3 * (double)bytes / copy_us));
    CHECK(kiln_free(s, a));
    free(host);
}

int main(void)
{
    open_kiln(NULL);
    small_product();
    large_product(device.simulated ? 1 << 16 : 1 << 26);
    kiln_close(ctx);
    return 0;
}
