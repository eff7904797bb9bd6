/* Comparisons that write a byte or a bit for each element, at each width of access. */
#include "sample.h"

static const struct {
    const char *sign;
    kiln_comparison op;
} tests[] = {{">", KILN_GT}, {"<", KILN_LT}, {"==", KILN_EQ}};

static void check(const void *mask, kiln_dtype t, const float *a, const float *b, int64_t n, kiln_comparison op)
{
    const size_t bytes = (size_t)(n * kiln_dtype_bits(t) / 8);
    uint8_t *host = malloc(bytes);
    CHECK(kiln_download(s, host, mask, bytes));
    for (int64_t i = 0; i < n; i++) {
        const int got = t == KILN_BIT ? host[i / 8] >> i % 8 & 1 : host[i];
        require(got == (op == KILN_GT   ? a[i] > b[i]
                        : op == KILN_LT ? a[i] < b[i]
                                        : a[i] == b[i]),
                "a comparison is wrong");
    }
    free(host);
}

int main(void)
{
    open_kiln(NULL);
    const int64_t n = device.simulated ? 1 << 12 : 1 << 25;
    float *host = random_floats(2 * n);
    for (int64_t i = 0; i < n; i += 3) host[n + i] = host[i];
    float *data = to_device(host, 2 * n);
    const kiln_array a = kiln_vector(data, KILN_F32, n), b = kiln_vector(data + n, KILN_F32, n);
    uint8_t *mask;
    CHECK(KILN_MALLOC(s, n, &mask));

    printf("%ld floats, in us\n%-14s %8s %8s %8s\n", (long)n, "at a time:", "1", "2", "4");
    for (int i = 0; i < 6; i++) {
        const kiln_array out = kiln_vector(mask, i % 2 ? KILN_BIT : KILN_BOOL, n);
        printf("a %-2s b, %-6s", tests[i / 2].sign, i % 2 ? "bits" : "bytes");
        for (int width = 1; width <= 4; width *= 2) {
            double us;
            CHECK(kiln_set_launch_options(s, &(kiln_launch_options){.width = width}));
            CHECK(kiln_fill(s, kiln_vector(mask, KILN_U8, n), kiln_int(0xAA)));
            GPU_TIME(us) CHECK(kiln_compare(s, out, a, tests[i / 2].op, b));
            check(mask, out.dtype, host, host + n, n, tests[i / 2].op);
            printf(" %8s", figure(us));
        }
        puts("");
    }

    kiln_launch_info last;
    CHECK(kiln_get_last_launch(s, &last));
    printf("The last kernel is %s. Read it in %s,\nor with: kiln ptx compare --op eq --out bit --vec 4\n", last.kernel,
           last.cache_file);
    CHECK(kiln_free(s, mask));
    CHECK(kiln_free(s, data));
    free(host);
    kiln_close(ctx);
    return 0;
}
