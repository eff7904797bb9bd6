/* The element-wise product: a small one to read, and a large one beside the speed of a plain copy. */
#include "sample.h"

static void small_product(void)
{
    float c[2][2];
    const kiln_array a = kiln_new(s, KILN_F32, KILN_SHAPE(2, 2)), b = kiln_new(s, KILN_F32, KILN_SHAPE(2, 2));
    CHECK(kiln_upload_array(s, a, (const float[]){2, 3, 4, 1}, KILN_F32, 4));
    CHECK(kiln_upload_array(s, b, (const float[]){5, 1, 2, 3}, KILN_F32, 4));
    CHECK(kiln_mul(s, a, a, b));
    CHECK(kiln_download_array(s, c, KILN_F32, 4, a));
    printf("{{2,3},{4,1}} times {{5,1},{2,3}} is {{%g,%g},{%g,%g}}\n", c[0][0], c[0][1], c[1][0], c[1][1]);
    require(c[0][0] == 10 && c[0][1] == 3 && c[1][0] == 8 && c[1][1] == 3, "the small product is wrong");
    FREE(a, b);
}

static void large_product(int64_t n)
{
    const size_t bytes = (size_t)n * sizeof(float);
    const kiln_array all = kiln_new(s, KILN_F32, KILN_SHAPE(3, n)), a = kiln_at(all, 0, 0), b = kiln_at(all, 0, 1),
                     c = kiln_at(all, 0, 2);
    float *host = malloc(3 * bytes);
    double copy_us, product_us;
    CHECK(kiln_random(s, all, KILN_NORMAL, 1, kiln_int(0)));
    GPU_TIME(copy_us) CHECK(kiln_memcpy(s, c.data, a.data, bytes));
    GPU_TIME(product_us) CHECK(kiln_mul(s, c, a, b));
    CHECK(kiln_download_array(s, host, KILN_F32, 3 * n, all));
    for (int64_t i = 0; i < n; i++) require(host[2 * n + i] == host[i] * host[n + i], "the large product is wrong");
    printf("%ld elements: the product moves %s GB/s, and a copy on the device %s GB/s\n", (long)n,
           figure(3e-3 * (double)bytes / product_us), figure(2e-3 * (double)bytes / copy_us));
    FREE(all);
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
