#include "workload.h"

#include <pthread.h>

enum { THREADS = 16, N = 5 << 18 };

static kiln_context *shared;
static pthread_barrier_t start;

typedef struct {
    pthread_t id;
    kiln_status (*work)(kiln_stream *stream, int number);
    int number;
    kiln__failure failure;
} worker;

static void *run_worker(void *argument)
{
    worker *self = argument;
    kiln_stream *stream = NULL;
    pthread_barrier_wait(&start);
    kiln__keep_failure(&self->failure, kiln_stream_create(shared, &stream));
    kiln__keep_failure(&self->failure, self->work(stream, self->number));
    kiln_stream_destroy(stream);
    return NULL;
}

/* Their stacks are too small for NVRTC. */
static void run_together(kiln_status (*work)(kiln_stream *stream, int number))
{
    static worker workers[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.number = i, .work = work};
        ck_assert(pthread_create(&workers[i].id, &small, run_worker, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(workers[i].id, NULL);
    pthread_barrier_destroy(&start);
    pthread_attr_destroy(&small);
    for (int i = 0; i < THREADS; i++) OK(kiln__raise(&workers[i].failure));
}

static kiln_status run_own(kiln_stream *stream, int amount)
{
    char name[32];
    kiln_kernel *kernel = NULL;
    snprintf(name, sizeof name, "k<float, %d>", amount);
    KILN_TRY(kiln_kernel_create(shared, ADDING(name), &kernel));
    const kiln_status status = launch_adding(stream, kernel, amount);
    kiln_kernel_destroy(kernel);
    return status;
}

/* A split sum, recorded by every other thread, and one of four own kernels. */
static kiln_status compute(kiln_stream *stream, int number)
{
    const int64_t n = 20000;
    float *x = NULL;
    double sum = 0;
    kiln_graph *graph = NULL;
    KILN_TRY(KILN_MALLOC(stream, n + 1, &x));
    const kiln_array v = kiln_vector(x, KILN_F32, n), total = kiln_vector(x + n, KILN_F32, 1);
    if (number % 2) KILN_TRY(kiln_graph_begin(stream));
    KILN_TRY(kiln_fill(stream, v, kiln_scalar(number)));
    KILN_TRY(kiln_reduce(stream, total, KILN_SUM, v, KILN_ALL_AXES));
    if (number % 2) KILN_TRY(kiln_graph_end(stream, &graph));
    if (graph) KILN_TRY(kiln_graph_launch(stream, graph));
    kiln_graph_destroy(graph);
    KILN_TRY(kiln_read(stream, &sum, total));
    KILN_TRY(kiln_free(stream, x));
    return sum == (double)(n * number) ? run_own(stream, number % 4)
                                       : KILN_BAD_ARG("thread %d summed to %g", number, sum);
}

START_TEST(each_kernel_is_compiled_once)
{
    shared = OPEN(.cache_dir = scratch_path("cache"));
    run_together(compute);
    ck_assert(stats_of(shared).misses == 6 && stats_of(shared).disk_hits == 0);
    kiln_close(shared);
}
END_TEST

START_TEST(threads_push_each_others_kernels_out)
{
    shared = OPEN(.max_kernels = 1);
    for (int i = 0; i < 3; i++) {
        run_together(compute);
        OK(square_some(shared, 1 + i % 2)); /* in case the threads all overlapped, and none had to give way */
    }
    ck_assert_uint_gt(stats_of(shared).disk_hits, 0);
    kiln_close(shared);
}
END_TEST

static kiln_status copy_large(kiln_stream *stream, int number)
{
    static int host[THREADS][N];
    int *device = NULL;
    for (int i = 0; i < N; i++) host[number][i] = i + number;
    KILN_TRY(KILN_MALLOC(stream, N, &device));
    KILN_TRY(kiln_upload(stream, device, host[number], sizeof *host));
    memset(host[number], 0, sizeof *host);
    KILN_TRY(kiln_download(stream, host[number], device, sizeof *host));
    for (int i = 0; i < N; i++)
        if (host[number][i] != i + number) return KILN_BAD_ARG("element %d of thread %d", i, number);
    return kiln_free(stream, device);
}

START_TEST(threads_share_the_staging_buffers)
{
    shared = ctx;
    run_together(copy_large);
}
END_TEST

static kiln_status open_and_fail(kiln_stream *stream, int number)
{
    char words[32];
    kiln_context *own = NULL;
    snprintf(words, sizeof words, "block is %d;", -1 - number);
    kiln_set_launch_options(stream, &(kiln_launch_options){.block = -1 - number});
    pthread_barrier_wait(&start);
    if (!strstr(kiln_last_error(), words)) return KILN_BAD_ARG("thread %d has another's error", number);
    KILN_TRY(kiln_open(NULL, &own));
    const kiln_status status = square_some(own, 1);
    kiln_close(own);
    return status;
}

START_TEST(errors_and_contexts_are_each_threads_own)
{
    shared = ctx;
    run_together(open_and_fail);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(each_kernel_is_compiled_once);
    ADD(threads_push_each_others_kernels_out);
    ADD(threads_share_the_staging_buffers);
    ADD(errors_and_contexts_are_each_threads_own);
}
