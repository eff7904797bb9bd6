/* Solves A x = b by conjugate gradients, with A(i, j) = 1 / (1 + |i - j|) and b all ones. The scalars stay on the
 * device, so nothing waits until the end. It runs call by call and fused, each also as replays of a recorded graph. */
#include "sample.h"

enum { STEPS = 80 };

static kiln_array A, x, r, p, Ap, rr, next_rr, pAp;
static kiln_expr *advance;

static kiln_array doubles(int64_t n)
{
    return kiln_new(s, KILN_F64, KILN_SHAPE(n));
}

static void step(bool fuses)
{
    if (fuses) CHECK(kiln_fuse_begin(s));
    CHECK(kiln_gemv(s, Ap, 1, A, p, 0));
    CHECK(KILN_MAP_REDUCE(s, pAp, KILN_SUM, KILN_ALL_AXES, "a * b", p, Ap));
    CHECK(kiln_apply(s, KILN_ARRAYS(x, r), advance, KILN_ARRAYS(x, r, p, Ap, rr, pAp)));
    CHECK(KILN_MAP_REDUCE(s, next_rr, KILN_SUM, KILN_ALL_AXES, "a * a", r));
    CHECK(KILN_MAP(s, p, "a + c / d * b", r, p, next_rr, rr));
    CHECK(kiln_copy(s, rr, next_rr));
    if (fuses) CHECK(kiln_fuse_end(s));
}

/* The largest element of b - A x, by the CPU. */
static double residual(int64_t n)
{
    double *host = malloc((size_t)n * sizeof *host), largest = 0;
    CHECK(kiln_download_array(s, host, KILN_F64, n, x));
    for (int64_t i = 0; i < n; i++) {
        double left = 1;
        for (int64_t j = 0; j < n; j++) left -= host[j] / (double)(1 + llabs(i - j));
        require(fabs(left) < 1e-8, "the solution is wrong");
        largest = fmax(largest, fabs(left));
    }
    free(host);
    return largest;
}

static void solve(int64_t n, bool fuses, kiln_graph *graph)
{
    CHECK(kiln_fill(s, x, kiln_scalar(0)));
    CHECK(kiln_fill(s, r, kiln_scalar(1)));
    CHECK(kiln_copy(s, p, r));
    CHECK(kiln_fill(s, rr, kiln_scalar((double)n)));
    CHECK(kiln_sync(s));
    const double start = wall_us();
    for (int i = 0; i < STEPS; i++) graph ? CHECK(kiln_graph_launch(s, graph)) : step(fuses);
    CHECK(kiln_sync(s));
    const double us = (wall_us() - start) / STEPS;
    printf("  %-11s %6s us a step, residual %.1e\n", graph ? "as a graph" : "on a stream", figure(us), residual(n));
}

int main(void)
{
    open_kiln(NULL);
    const int64_t n = device.simulated ? 96 : 1024;
    A = kiln_new(s, KILN_F64, KILN_SHAPE(n, n));
    x = doubles(n), r = doubles(n), p = doubles(n), Ap = doubles(n);
    rr = doubles(1), next_rr = doubles(1), pAp = doubles(1);
    const kiln_array j = kiln_arange(KILN_I32, n), i = kiln_new_axis(j, 1);
    CHECK(KILN_MAP(s, A, "1.0 / (1 + abs(a - b))", i, j));
    CHECK(kiln_expr_create(
        &(kiln_expr_desc){"const double alpha = rr / pAp; new_x = x + alpha * p; new_r = r - alpha * Ap;",
                          .inputs = "x, r, p, Ap, rr, pAp", .outputs = "new_x, new_r"},
        &advance));

    printf("%ld unknowns, %d steps\n", (long)n, STEPS);
    for (int fuses = 0; fuses < 2; fuses++) {
        kiln_graph *graph;
        const long before = launches();
        CHECK(kiln_graph_begin(s));
        step(fuses);
        CHECK(kiln_graph_end(s, &graph));
        printf("%s, in %ld launches\n", fuses ? "Fused" : "Call by call", launches() - before);
        solve(n, fuses, NULL);
        solve(n, fuses, graph);
        kiln_graph_destroy(graph);
    }
    kiln_expr_destroy(advance);
    FREE(A, x, r, p, Ap, rr, next_rr, pAp);
    kiln_close(ctx);
    return 0;
}
