/* k-means on random points. Each step assigns every point to its nearest centre, and moves the centres by scatters. */
#include "sample.h"

enum { CENTRES = 8, AXES = 4, STEPS = 10, SEED = 1 };

static void step(kiln_array centres, kiln_array points)
{
    const int64_t n = points.shape[0];
    kiln_fuse_begin(s);
    const kiln_array sums = kiln_temp(s, KILN_F32, KILN_SHAPE(CENTRES, AXES)),
                     counts = kiln_temp(s, KILN_I32, KILN_SHAPE(CENTRES, 1));
    const kiln_array distances = kiln_temp(s, KILN_F32, KILN_SHAPE(n, CENTRES)),
                     nearest = kiln_temp(s, KILN_I32, KILN_SHAPE(n));
    KILN_MAP_REDUCE(s, distances, KILN_SUM, KILN_AXIS(2), "(a - b) * (a - b)", kiln_new_axis(points, 1), centres);
    kiln_reduce(s, nearest, KILN_ARGMIN, distances, KILN_AXIS(1));

    kiln_fill(s, sums, kiln_int(0));
    kiln_fill(s, counts, kiln_int(0));
    kiln_scatter(s, sums, KILN_SUM, 0, nearest, points);
    kiln_scatter(s, counts, KILN_SUM, 0, nearest, kiln_int(1));
    KILN_MAP(s, centres, "b ? a / b : c", sums, counts, centres);
    CHECK(kiln_fuse_end(s));
}

int main(void)
{
    open_kiln(NULL);
    const int64_t each = device.simulated ? 1000 : 1 << 19;
    const kiln_array truth = kiln_new(s, KILN_F32, KILN_SHAPE(CENTRES, AXES)),
                     centres = kiln_new(s, KILN_F32, KILN_SHAPE(CENTRES, AXES));
    const kiln_array clouds = kiln_new(s, KILN_F32, KILN_SHAPE(each, CENTRES, AXES)),
                     worst = kiln_new(s, KILN_F32, KILN_SHAPE(1));
    const kiln_array points = kiln_reshape(clouds, KILN_SHAPE(-1, AXES));

    /* A cloud of variance 1 around each true centre. The first point of each is the first guess. */
    CHECK(kiln_random(s, truth, KILN_UNIFORM, SEED, kiln_int(0)));
    CHECK(kiln_mul(s, truth, truth, kiln_int(50)));
    CHECK(kiln_random(s, clouds, KILN_NORMAL, SEED, kiln_int(1)));
    CHECK(kiln_add(s, clouds, clouds, truth));
    CHECK(kiln_copy(s, centres, kiln_at(clouds, 0, 0)));
    for (int i = 0; i < STEPS; i++) step(centres, points);

    char text[1024];
    double error, us;
    CHECK(KILN_MAP_REDUCE(s, worst, KILN_MAX, KILN_ALL_AXES, "fabsf(a - b)", centres, truth));
    CHECK(kiln_read(s, &error, worst));
    require(error < 5 / sqrt((double)each), "the centres are wrong");
    CHECK(kiln_format(s, text, sizeof text, centres));
    GPU_TIME(us) step(centres, points);
    printf("%s\nThe centres of %ld points are within %.1g of the true ones. A step takes %s us.\n", text,
           (long)points.shape[0], error, figure(us));

    FREE(truth, centres, clouds, worst);
    kiln_close(ctx);
    return 0;
}
