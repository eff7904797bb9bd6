#include "runtime/context.h"
#include "workload.h"

enum { SIDE = 200, N = SIDE * SIDE };

static float *data;

static kiln_array part(int64_t start, int64_t n)
{
    return kiln_vector(data + start, KILN_F32, n);
}

static double value_of(kiln_stream *stream, kiln_array a)
{
    double value = 0;
    OK(kiln_read(stream, &value, a));
    return value;
}

static void fill_ones(kiln_stream *stream, int64_t n)
{
    OK(KILN_MALLOC(stream, n, &data));
    OK(kiln_fill(stream, part(0, n), kiln_scalar(1)));
}

/* One of each kind of operation; the sum needs scratch memory. */
static void queue_everything(kiln_stream *stream)
{
    const kiln_array a = part(0, N), kept = part(N, N), y = part(INT64_C(2) * N, SIDE),
                     count = kiln_vector(data + 2L * N + SIDE, KILN_I64, 1);
    OK(kiln_add(stream, a, a, kiln_scalar(1)));
    OK(KILN_MAP_COMPRESS(stream, kept, count, "a > 0", a));
    OK(kiln_gemv(stream, y, 1, kiln_reshape(kept, KILN_SHAPE(SIDE, SIDE)), part(0, SIDE), 0));
    OK(KILN_MAP_REDUCE(stream, part(3L * N - 1, 1), KILN_SUM, KILN_ALL_AXES, "a + b + c", a, kiln_at(y, 0, 7), count));
}

static void expect_everything(kiln_stream *stream, double a)
{
    ck_assert_double_eq_tol(value_of(stream, part(3L * N - 1, 1)) / N, a + SIDE * a * a + N, 0.1);
}

/* In a new context, so that each kernel is first used while recording, with no room for it. */
START_TEST(a_recording_runs_only_when_replayed)
{
    kiln_context *fresh = OPEN(.max_kernels = 1, .check = _i);
    kiln_stream *stream = kiln_default_stream(fresh), *other = NULL;
    kiln_graph *graph = NULL;
    fill_ones(stream, 3L * N);
    OK(kiln_graph_begin(stream));
    queue_everything(stream);
    OK(kiln_graph_end(stream, &graph));
    ck_assert(value_of(stream, part(0, 1)) == 1);
    OK(square_some(fresh, 1));
    OK(square_some(fresh, 2));
    OK(kiln_stream_create(fresh, &other));
    for (int i = 0; i < 3; i++) OK(kiln_graph_launch(other, graph));
    kiln_graph_destroy(graph);
    expect_everything(other, 4);
    OK(kiln_free(other, data));
    kiln_close(fresh);
}
END_TEST

/* The graph outlives kiln's context too. */
START_TEST(operations_work_in_the_callers_own_capture)
{
    const kiln__driver *cu = &ctx->cu;
    kiln_context *fresh = OPEN(0);
    kiln_stream *wrapped = NULL;
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CUcontext popped;
    fill_ones(s, 3L * N);
    OK(kiln_stream_wrap(fresh, s->cuda, &wrapped));
    ck_assert(!cu->CtxPushCurrent(ctx->cuda) && !cu->StreamBeginCapture(s->cuda, CU_STREAM_CAPTURE_MODE_GLOBAL));
    queue_everything(wrapped);
    ck_assert(!cu->StreamEndCapture(s->cuda, &graph) && !cu->GraphInstantiateWithFlags(&executable, graph, 0) &&
              !cu->GraphDestroy(graph));
    kiln_close(fresh);
    ck_assert(!cu->GraphLaunch(executable, s->cuda) && !cu->GraphLaunch(executable, s->cuda));
    expect_everything(s, 3);
    ck_assert(!cu->GraphExecDestroy(executable) && !cu->CtxPopCurrent(&popped));
    OK(kiln_free(s, data));
}
END_TEST

START_TEST(scratch_under_a_graph_never_moves)
{
    kiln_graph *graphs[2] = {0};
    fill_ones(s, 10L * N);
    for (int i = 0; i < 2; i++) {
        OK(kiln_graph_begin(s));
        OK(kiln_reduce(s, part(i, 1), KILN_SUM, part(N, N), KILN_ALL_AXES));
        ck_assert_int_gt(last_launch().grid, 1);
        OK(kiln_graph_end(s, &graphs[i]));
    }
    kiln_graph_destroy(graphs[0]);
    OK(kiln_trim(s));
    OK(kiln_reduce(s, part(2, 1), KILN_SUM, part(N, 9L * N), KILN_ALL_AXES));
    OK(kiln_graph_launch(s, graphs[1]));
    ck_assert(value_of(s, part(1, 1)) == N && value_of(s, part(2, 1)) == 9 * N);
    kiln_graph_destroy(graphs[1]);
    OK(kiln_free(s, data));
}
END_TEST

START_TEST(a_graph_keeps_a_destroyed_kernel_and_its_own_memory)
{
    kiln_context *small = OPEN(.max_kernels = 1);
    kiln_stream *stream = kiln_default_stream(small);
    kiln_kernel *kernel = NULL;
    kiln_graph *graph = NULL;
    float *temporary = NULL;
    const int n = 10;
    fill_ones(stream, n);
    OK(kiln_kernel_create(small, ADDING("k<float, 3>"), &kernel));
    OK(kiln_graph_begin(stream));
    OK(KILN_MALLOC(stream, n, &temporary));
    OK(kiln_memcpy(stream, temporary, data, n * sizeof *data));
    OK(kiln_launch(stream, kernel, &(kiln_grid){.threads = n}, KILN_ARGS(KILN_ARG(temporary), KILN_ARG(n))));
    OK(kiln_memcpy(stream, data, temporary, n * sizeof *data));
    OK(kiln_free(stream, temporary));
    OK(kiln_graph_end(stream, &graph));
    kiln_kernel_destroy(kernel);
    for (int i = 0; i < 4; i++) OK(square_some(small, 1 + i % 2));
    OK(run_adding(small, ADDING("k<float, 1>"), 1));
    for (int i = 0; i < 2; i++) OK(kiln_graph_launch(stream, graph));
    ck_assert(value_of(stream, part(9, 1)) == 7);
    kiln_graph_destroy(graph);
    OK(kiln_free(stream, data));
    kiln_close(small);
}
END_TEST

START_TEST(what_would_wait_is_refused_and_the_recording_goes_on)
{
    kiln_graph *graph = NULL;
    float host = 0;
    double value = 0;
    fill_ones(s, 1);
    FAILS(kiln_graph_end(s, &graph), KILN_ERR_STATE, "call kiln_graph_begin first");
    OK(kiln_graph_begin(s));
    FAILS(kiln_graph_begin(s), KILN_ERR_STATE, "already");
    FAILS(kiln_sync(s), KILN_ERR_STATE, "being captured");
    FAILS(kiln_upload(s, data, &host, sizeof host), KILN_ERR_STATE, "_async");
    FAILS(kiln_read(s, &value, part(0, 1)), KILN_ERR_STATE, "being captured");
    FAILS(KILN_MAP(s, part(0, 1), "a +", part(0, 1)), KILN_ERR_COMPILE, "expression");
    OK(kiln_add(s, part(0, 1), part(0, 1), kiln_scalar(1)));
    OK(kiln_graph_end(s, &graph));
    OK(kiln_graph_launch(s, graph));
    ck_assert(value_of(s, part(0, 1)) == 2);
    kiln_graph_destroy(graph);
    OK(kiln_free(s, data));
}
END_TEST

START_TEST(checking_knows_what_the_recording_allocated)
{
    kiln_context *checked = OPEN(.check = 1);
    kiln_stream *stream = kiln_default_stream(checked);
    kiln_graph *graph = NULL;
    float *temporary = NULL, host[4] = {0};
    fill_ones(stream, 1024);
    OK(kiln_graph_begin(stream));
    OK(KILN_MALLOC(stream, 1024, &temporary));
    const kiln_array t = kiln_vector(temporary, KILN_F32, 1024);
    OK(kiln_add(stream, t, part(0, 1024), kiln_scalar(2)));
    OK(kiln_memcpy(stream, data, temporary, 1024 * sizeof *data));
    REFUSED(kiln_fill(stream, kiln_vector(temporary, KILN_F32, 1 << 30), kiln_scalar(0)), "past the end");
    REFUSED(kiln_fill(stream, kiln_vector(host, KILN_F32, 4), kiln_scalar(0)), "not device memory");
    OK(kiln_free(stream, temporary));
    OK(kiln_graph_end(stream, &graph));
    OK(kiln_graph_launch(stream, graph));
    ck_assert(value_of(stream, part(1023, 1)) == 3);
    kiln_graph_destroy(graph);
    OK(kiln_free(stream, data));
    kiln_close(checked);
}
END_TEST

START_TEST(a_recording_need_not_free_what_it_allocates)
{
    kiln_graph *graph = NULL;
    float *result = NULL;
    fill_ones(s, 1);
    OK(kiln_graph_begin(s));
    OK(KILN_MALLOC(s, 1, &result));
    const kiln_array r = kiln_vector(result, KILN_F32, 1);
    OK(kiln_add(s, r, part(0, 1), kiln_scalar(1)));
    OK(kiln_copy(s, part(0, 1), r));
    OK(kiln_graph_end(s, &graph));
    for (int i = 0; i < 3; i++) {
        OK(kiln_graph_launch(s, graph));
        ck_assert(value_of(s, r) == 2 + i);
    }
    kiln_graph_destroy(graph);
    ck_assert(value_of(s, r) == 4);
    OK(kiln_free(s, result));
    OK(kiln_free(s, data));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TIMES(a_recording_runs_only_when_replayed, 2);
    ADD(operations_work_in_the_callers_own_capture);
    ADD(scratch_under_a_graph_never_moves);
    ADD(a_graph_keeps_a_destroyed_kernel_and_its_own_memory);
    ADD(what_would_wait_is_refused_and_the_recording_goes_on);
    ADD(checking_knows_what_the_recording_allocated);
    ADD(a_recording_need_not_free_what_it_allocates);
}
