/* What the samples share: opening kiln, stopping at an error, and timing. */
#pragma once

#include <kiln.h>

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(call) require((call) == KILN_OK, NULL)

static kiln_context *ctx;
static kiln_stream *s;
static kiln_device_info device;

static inline void require(bool holds, const char *otherwise)
{
    if (holds) return;
    fprintf(stderr, "%s\n", otherwise ? otherwise : kiln_last_error());
    exit(1);
}

static inline void open_kiln(const kiln_options *options)
{
    CHECK(kiln_open(options, &ctx));
    CHECK(kiln_get_device_info(ctx, &device));
    s = kiln_default_stream(ctx);
}

static inline long launches(void)
{
    kiln_stats stats;
    CHECK(kiln_get_stats(ctx, &stats));
    return (long)stats.launches;
}

#define FREE(...) free_arrays(KILN_ARRAYS(__VA_ARGS__))

static inline void free_arrays(int count, const kiln_array *arrays)
{
    for (int i = 0; i < count; i++) CHECK(kiln_free(s, arrays[i].data));
}

/* On the host, from -1 to 1, and the same in every run. */
static inline float *random_floats(int64_t n)
{
    static int draw;
    const kiln_array a = kiln_new(s, KILN_F32, KILN_SHAPE(n));
    float *x = malloc((size_t)n * sizeof *x);
    require(x != NULL, "the host is out of memory");
    CHECK(kiln_random(s, a, KILN_UNIFORM, 1, kiln_int(draw++)));
    CHECK(KILN_MAP(s, a, "2 * a - 1", a));
    CHECK(kiln_download_array(s, x, KILN_F32, n, a));
    FREE(a);
    return x;
}

static inline float *to_device(const float *host, int64_t n)
{
    float *x;
    CHECK(KILN_MALLOC(s, n, &x));
    CHECK(kiln_upload(s, x, host, (size_t)n * sizeof *x));
    return x;
}

/* The simulator's times mean nothing, so there they are NaN, and this shows a dash. Eight results stay valid. */
static inline const char *figure(double value)
{
    static char texts[8][32];
    static unsigned turn;
    char *text = texts[turn++ % 8];
    snprintf(text, sizeof *texts, "%.*f", value < 10 ? 2 : value < 100, value);
    return isnan(value) ? "-" : text;
}

static inline double wall_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return device.simulated ? NAN : 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

/* GPU_TIME(us) statement; sets `us` to the GPU's time for the statement. It records repeats of it in a graph, so that
 * the host's speed does not count. */
#define GPU_TIME(us) for (int repeat = 0; keep_timing(repeat, &(us)); repeat++)

static inline bool keep_timing(int repeat, double *us)
{
    if (repeat == 0) CHECK(kiln_graph_begin(s));
    if (repeat < (device.simulated ? 1 : 50)) return true;
    kiln_graph *graph;
    kiln_timer *timer;
    CHECK(kiln_graph_end(s, &graph));
    CHECK(kiln_timer_create(ctx, &timer));
    if (!device.simulated) CHECK(kiln_graph_launch(s, graph)); /* to warm up */
    CHECK(kiln_timer_start(s, timer));
    CHECK(kiln_graph_launch(s, graph));
    CHECK(kiln_timer_stop(s, timer));
    CHECK(kiln_timer_ms(timer, us));
    *us = device.simulated ? NAN : *us * 1e3 / repeat;
    kiln_timer_destroy(timer);
    kiln_graph_destroy(graph);
    return false;
}
