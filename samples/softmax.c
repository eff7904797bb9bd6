/* The softmax of each row, in three calls. One by one they read x three times; fused, they are one kernel. */
#include "sample.h"

enum { COLS = 1024 };

static void softmax(kiln_array y, kiln_array x, kiln_array top, kiln_array sum)
{
    CHECK(kiln_reduce(s, top, KILN_MAX, x, KILN_AXIS(1)));
    CHECK(KILN_MAP_REDUCE(s, sum, KILN_SUM, KILN_AXIS(1), "expf(a - b)", x, top));
    CHECK(KILN_MAP(s, y, "expf(a - b) / c", x, top, sum));
}

static void fused_softmax(kiln_array y, kiln_array x)
{
    CHECK(kiln_fuse_begin(s));
    const kiln_array top = kiln_temp(s, KILN_F32, KILN_SHAPE(x.shape[0], 1));
    const kiln_array sum = kiln_temp(s, KILN_F32, KILN_SHAPE(x.shape[0], 1));
    softmax(y, x, top, sum);
    CHECK(kiln_fuse_end(s));
}

static void check_last_row(kiln_array out, kiln_array in)
{
    float got[COLS], x[COLS];
    double sum = 0;
    CHECK(kiln_download_array(s, got, KILN_F32, COLS, kiln_at(out, 0, -1)));
    CHECK(kiln_download_array(s, x, KILN_F32, COLS, kiln_at(in, 0, -1)));
    for (int i = 0; i < COLS; i++) sum += exp((double)x[i]);
    for (int i = 0; i < COLS; i++) require(fabs(got[i] * sum / exp((double)x[i]) - 1) < 1e-5, "the softmax is wrong");
}

int main(void)
{
    open_kiln(NULL);
    const int64_t rows = device.simulated ? 1100 : 32768;
    const kiln_array x = kiln_new(s, KILN_F32, KILN_SHAPE(rows, COLS)),
                     y = kiln_new(s, KILN_F32, KILN_SHAPE(rows, COLS));
    const kiln_array top = kiln_new(s, KILN_F32, KILN_SHAPE(rows, 1)), sum = kiln_new(s, KILN_F32, KILN_SHAPE(rows, 1));
    CHECK(kiln_random(s, x, KILN_NORMAL, 1, kiln_int(0)));

    printf("%ld rows of %d\n", (long)rows, COLS);
    for (int fuses = 0; fuses < 2; fuses++) {
        double us;
        CHECK(kiln_fill(s, y, kiln_scalar(0)));
        const long before = launches();
        fuses ? fused_softmax(y, x) : softmax(y, x, top, sum);
        const long count = launches() - before;
        check_last_row(y, x);
        GPU_TIME(us) fuses ? fused_softmax(y, x) : softmax(y, x, top, sum);
        printf("%-12s %6s us, launches: %ld\n", fuses ? "fused" : "call by call", figure(us), count);
    }
    FREE(x, y, top, sum);
    kiln_close(ctx);
    return 0;
}
