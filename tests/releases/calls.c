/* A program written for release 0.1, with a call of each kind that the samples leave out. It must never use anything
 * newer, since it is built against that release. */
#include <kiln.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 6, COLS = 50, N = ROWS * COLS };

static kiln_stream *s;

#define OK(call) require((call) == KILN_OK, #call)

static void require(int holds, const char *what)
{
    if (holds) return;
    printf("%s failed. %s\n", what, kiln_last_error());
    exit(1);
}

static kiln_array matrix(kiln_dtype t)
{
    void *data = NULL;
    OK(kiln_malloc_array(s, N, sizeof(double), &data));
    return kiln_row_major(data, t, ROWS, COLS, 0);
}

static void expect(kiln_array a, int64_t row, int64_t col, double wanted)
{
    double value = 0;
    OK(kiln_read(s, &value, kiln_at(kiln_at(a, 0, row), 0, col)));
    if (value != wanted) printf("element (%d, %d) is %g, not %g\n", (int)row, (int)col, value, wanted);
    require(value == wanted, "a result");
}

static void use_scalars_in_expressions(kiln_array ints, kiln_array floats, kiln_array halves, kiln_array out)
{
    OK(KILN_MAP(s, out, "a + b", halves, kiln_int(3)));
    expect(out, 1, 2, 55);
    OK(KILN_MAP(s, out, "a <= b && c > 0 ? a * b : -1", floats, kiln_scalar(52), ints));
    expect(out, 1, 2, 52 * 52);
    OK(KILN_MAP(s, out, "a / b + c", ints, kiln_int(8), floats));
    expect(out, 1, 2, 58.5);

    kiln_expr *expr = NULL;
    OK(kiln_expr_create(&(kiln_expr_desc){.preamble = "template <class T> __device__ T twice(T v) { return v + v; }",
                                          .code = "auto t = step; t += 1; y = twice(t) + x + k + i;",
                                          .inputs = "x, k, step",
                                          .outputs = "y",
                                          .index = "i"},
                        &expr));
    OK(kiln_apply(s, KILN_ARRAYS(out), expr, KILN_ARRAYS(floats, ints, kiln_scalar(0.5))));
    expect(out, 1, 2, 3 + 3 * 52);
    kiln_expr_destroy(expr);
}

static void reduce_and_select(kiln_array ints, kiln_array floats, kiln_array out)
{
    const kiln_array places = matrix(KILN_I64), mask = matrix(KILN_BOOL);
    const kiln_array first_row = kiln_at(places, 0, 0), count = kiln_at(kiln_at(places, 0, -1), 0, 0);
    OK(kiln_reduce(s, kiln_at(out, 0, 0), KILN_SUM, floats, KILN_AXIS(0)));
    expect(out, 0, 2, 762);
    OK(kiln_reduce(s, kiln_at(places, 1, 0), KILN_ARGMAX, floats, KILN_AXIS(1)));
    expect(places, 3, 0, COLS - 1);
    OK(KILN_MAP_REDUCE(s, count, KILN_COUNT, KILN_ALL_AXES, "a < b && c >= 0", floats, kiln_scalar(7.5), ints));
    expect(places, -1, 0, 8);

    OK(kiln_compare(s, mask, ints, KILN_GE, kiln_int(N - COLS)));
    OK(kiln_nonzero(s, first_row, count, mask));
    OK(kiln_take(s, kiln_at(out, 0, 1), kiln_reshape(floats, KILN_SHAPE(N)), 0, first_row));
    expect(out, 1, 2, N - COLS + 2);
    OK(kiln_compress(s, kiln_at(out, 0, 2), count, floats, mask));
    expect(out, 2, 3, N - COLS + 3);
    OK(kiln_select(s, out, mask, floats, kiln_scalar(-1)));
    expect(out, 0, 0, -1);
    OK(kiln_free(s, places.data));
    OK(kiln_free(s, mask.data));
}

int main(void)
{
    kiln_context *ctx = NULL;
    OK(kiln_open(NULL, &ctx));
    s = kiln_default_stream(ctx);
    const kiln_array ints = matrix(KILN_I32), floats = matrix(KILN_F32), halves = matrix(KILN_BF16),
                     out = matrix(KILN_F32);
    int32_t host[N];
    for (int i = 0; i < N; i++) host[i] = i;
    OK(kiln_upload(s, ints.data, host, sizeof host));
    OK(kiln_cast(s, floats, ints));
    OK(kiln_copy(s, halves, floats));

    use_scalars_in_expressions(ints, floats, halves, out);
    reduce_and_select(ints, floats, out);
    OK(kiln_gemv(s, kiln_at(out, 1, 0), 1, floats,
                 kiln_broadcast(kiln_at(kiln_at(floats, 0, 0), 0, 1), KILN_SHAPE(COLS)), 0));
    expect(out, 0, 0, 1225);
    OK(kiln_gemv(s, kiln_slice(out, 1, 0, ROWS, 1), 1, floats, floats, 0)); /* several vectors share the matrix */
    expect(out, 0, 0, 40425);

    const kiln_array all[] = {ints, floats, halves, out};
    for (int i = 0; i < 4; i++) OK(kiln_free(s, all[i].data));
    kiln_close(ctx);
    return 0;
}
