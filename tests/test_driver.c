/* The driver's rules, where kiln is a guest in a program that uses CUDA itself. */
#include "runtime/scratch.h"
#include "workload.h"

#include <dlfcn.h>
#include <pthread.h>

enum { MIB = 1 << 20 };

#define CU(call) EXPECT((call) == CUDA_SUCCESS, "%s failed", #call)
/* A call of the driver that kiln's table lacks. */
#define DRIVER(name, version) ((PFN_cu##name##_v##version)find_in_driver("cu" #name, version))

static void *find_in_driver(const char *name, int version)
{
    void *library = dlopen(on_gpu ? KILN_DRIVER_LIBRARY : built("libkiln-sim.so"), RTLD_NOW), *function = NULL;
    CU(((PFN_cuGetProcAddress_v12000)dlsym(library, "cuGetProcAddress_v2"))(name, &function, version, 0, NULL));
    dlclose(library);
    return function;
}

static void on_another_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    ck_assert(pthread_create(&thread, NULL, run, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static size_t count_other_than(const uint64_t *words, size_t n, uint64_t value)
{
    size_t count = 0;
    for (size_t i = 0; i < n; i++) count += words[i] != value;
    return count;
}

/* ---- The per-thread stream ---- */

/* The fills before each copy take long enough for a copy that does not wait to overtake them. */
START_TEST(large_copies_keep_their_order_on_the_per_thread_stream)
{
    const size_t bytes = (size_t)(on_gpu ? 64 : 6) * MIB, n = bytes / sizeof(uint64_t);
    const int fills = runs_at_full_speed() ? 200 : 1;
    kiln_stream *mine = NULL;
    uint64_t *host = calloc(n, sizeof *host), *device = NULL;
    OK(kiln_stream_wrap(ctx, CU_STREAM_PER_THREAD, &mine));
    OK(KILN_MALLOC(mine, n, &device));
    const kiln_array all = kiln_vector(device, KILN_U64, (int64_t)n);
    for (int i = fills; i > 0; i--) OK(kiln_fill(mine, all, kiln_int(i)));
    if (_i) {
        OK(kiln_upload(mine, device, host, bytes));
        OK(kiln_add(mine, all, all, kiln_int(1)));
        OK(kiln_sync(mine));
    }
    OK(kiln_download(mine, host, device, bytes));
    ck_assert_uint_eq(count_other_than(host, n, 1), 0);
    OK(kiln_free(mine, device));
    kiln_stream_destroy(mine);
    free(host);
}
END_TEST

typedef struct {
    kiln_stream *stream;
    kiln_array sum, ones;
    kiln__scratch scratch;
    double value;
} summing;

static void *sum_and_find_scratch(void *argument)
{
    summing *job = argument;
    CUcontext popped;
    OK(kiln_reduce(job->stream, job->sum, KILN_SUM, job->ones, KILN_ALL_AXES));
    OK(kiln_read(job->stream, &job->value, job->sum));
    CU(ctx->cu.CtxPushCurrent(ctx->cuda));
    OK(kiln__get_scratch(job->stream, &job->scratch));
    CU(ctx->cu.CtxPopCurrent(&popped));
    return NULL;
}

/* There are more threads than a stream keeps scratch memory for, and this one stays the latest to have used its own. */
START_TEST(threads_share_no_scratch_through_a_per_thread_stream)
{
    enum { N = 40000 };
    float *x = NULL;
    summing first = {0};
    OK(KILN_MALLOC(s, N + 1, &x));
    OK(kiln_stream_wrap(ctx, CU_STREAM_PER_THREAD, &first.stream));
    first.ones = kiln_vector(x, KILN_F32, N);
    first.sum = kiln_vector(x + N, KILN_F32, 1);
    OK(kiln_fill(s, first.ones, kiln_scalar(1)));
    OK(kiln_sync(s));
    sum_and_find_scratch(&first);
    for (int i = 0; i < 70; i++) {
        summing other = first, again = first;
        on_another_thread(sum_and_find_scratch, &other);
        sum_and_find_scratch(&again);
        ck_assert(other.value == N && other.scratch.tickets != first.scratch.tickets);
        ck_assert(again.value == N && again.scratch.tickets == first.scratch.tickets);
    }
    kiln_stream_destroy(first.stream);
    OK(kiln_free(s, x));
}
END_TEST

/* ---- Calls beside another stream's capture ---- */

static void allocate_and_free(void)
{
    void *device = NULL;
    OK(kiln_malloc(s, MIB, &device));
    OK(kiln_free(s, device));
}

static void wait_and_trim(void)
{
    OK(kiln_sync(s));
    OK(kiln_trim(s));
}

static void copy_small_and_large(void)
{
    char *host = calloc(8, MIB), *device = NULL;
    OK(kiln_malloc(s, (size_t)8 * MIB, (void **)&device));
    OK(kiln_upload(s, device, host, (size_t)8 * MIB));
    OK(kiln_download(s, host, device, (size_t)8 * MIB));
    OK(kiln_download(s, host, device, 8));
    OK(kiln_free(s, device));
    free(host);
}

static void pin(void)
{
    void *pinned = NULL, *page = aligned_alloc(4096, 4096);
    OK(kiln_malloc_pinned(ctx, 4096, &pinned));
    OK(kiln_free_pinned(ctx, pinned));
    OK(kiln_register(ctx, page, 4096));
    OK(kiln_unregister(ctx, page));
    free(page);
}

static void read_a_timer(void)
{
    kiln_timer *timer = NULL;
    double ms;
    OK(kiln_timer_create(ctx, &timer));
    OK(kiln_timer_start(s, timer));
    OK(kiln_timer_stop(s, timer));
    OK(kiln_timer_ms(timer, &ms));
    kiln_timer_destroy(timer);
}

static void destroy_a_stream(void)
{
    kiln_stream *made = NULL;
    OK(kiln_stream_create(ctx, &made));
    kiln_stream_destroy(made);
}

static void open_and_close(void)
{
    kiln_close(OPEN(0));
}

/* It loads a kernel, waits for it, and unloads it. */
static void work_in_a_checked_context(void)
{
    kiln_context *checked = OPEN(.check = 1);
    OK(square_some(checked, 1));
    kiln_close(checked);
}

static const struct {
    const char *name;
    void (*run)(void);
} beside_a_capture[] = {{"malloc and free", allocate_and_free},
                        {"sync and trim", wait_and_trim},
                        {"copies", copy_small_and_large},
                        {"pinning", pin},
                        {"a timer", read_a_timer},
                        {"a stream's end", destroy_a_stream},
                        {"open and close", open_and_close},
                        {"a checked launch", work_in_a_checked_context}};

static void *run_row(void *row)
{
    beside_a_capture[*(int *)row].run();
    return NULL;
}

/* Each row runs on the capturing thread, and on another. */
START_TEST(a_call_leaves_a_global_capture_valid)
{
    const kiln__driver *cu = &ctx->cu;
    int row = _i / 2;
    CUstream captured = NULL;
    CUgraph graph = NULL;
    CUcontext popped;
    CU(cu->CtxPushCurrent(ctx->cuda));
    CU(cu->StreamCreate(&captured, CU_STREAM_NON_BLOCKING));
    CU(cu->StreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (_i % 2)
        on_another_thread(run_row, &row);
    else
        run_row(&row);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CU(cu->ThreadExchangeStreamCaptureMode(&mode));
    const CUresult result = cu->StreamEndCapture(captured, &graph);
    if (graph) CU(cu->GraphDestroy(graph));
    CU(cu->StreamDestroy(captured));
    CU(cu->CtxPopCurrent(&popped));
    EXPECT(result == CUDA_SUCCESS, "%s ruined the capture: %d", beside_a_capture[row].name, (int)result);
    EXPECT(mode == CU_STREAM_CAPTURE_MODE_GLOBAL, "%s changed the thread's capture mode", beside_a_capture[row].name);
}
END_TEST

/* ---- Host memory ---- */

/* A bit for each third of a buffer that is registered. */
static const unsigned registered_thirds[] = {07, 05, 02, 03};

/* With thirds of 64 KiB, and of 2 MiB, which are staged. */
START_TEST(a_copy_may_span_registered_ranges)
{
    const unsigned thirds = registered_thirds[_i / 2];
    const size_t third = _i % 2 ? 2 * MIB : 64 << 10, bytes = 3 * third;
    unsigned char *host = aligned_alloc(4096, bytes), *device = NULL;
    OK(KILN_MALLOC(s, bytes, &device));
    for (size_t k = 0; k < 3; k++)
        if (thirds >> k & 1) OK(kiln_register(ctx, host + k * third, third));

    for (int queued = 0; queued < (thirds == 07 ? 2 : 1); queued++) {
        for (size_t i = 0; i < bytes; i++) host[i] = (unsigned char)(i % 251 + queued);
        OK((queued ? kiln_upload_async : kiln_upload)(s, device, host, bytes));
        if (queued) OK(kiln_sync(s));
        memset(host, 0, bytes);
        OK((queued ? kiln_download_async : kiln_download)(s, host, device, bytes));
        if (queued) OK(kiln_sync(s));
        for (size_t i = 0; i < bytes; i++) EXPECT(host[i] == i % 251 + queued, "byte %zu is %d", i, host[i]);
    }
    if (thirds != 07) REFUSED(kiln_upload_async(s, device, host, bytes), "not all pinned");

    for (size_t k = 0; k < 3; k++)
        if (thirds >> k & 1) OK(kiln_unregister(ctx, host + k * third));
    OK(kiln_free(s, device));
    free(host);
}
END_TEST

/* On the per-thread stream, so that an upload which read the memory on the host would miss the fill. */
START_TEST(managed_memory_can_be_the_host_side)
{
    SKIP_UNLESS(!on_gpu, "managed memory is tested on the simulator only");
    const size_t bytes = _i ? 4 * MIB : 800, n = bytes / sizeof(uint64_t);
    kiln_stream *mine = NULL;
    CUdeviceptr address = 0;
    CUcontext popped;
    CU(ctx->cu.CtxPushCurrent(ctx->cuda));
    CU(DRIVER(MemAllocManaged, 6000)(&address, 2 * bytes, CU_MEM_ATTACH_GLOBAL));
    uint64_t *managed = (uint64_t *)(uintptr_t)address, *device = NULL;
    OK(kiln_stream_wrap(ctx, CU_STREAM_PER_THREAD, &mine));
    OK(KILN_MALLOC(mine, n, &device));
    OK(kiln_fill(mine, kiln_vector(managed, KILN_U64, (int64_t)n), kiln_int(5)));
    OK(kiln_upload(mine, device, managed, bytes));
    OK(kiln_download(mine, managed + n, device, bytes));
    ck_assert_uint_eq(count_other_than(managed + n, n, 5), 0);
    memset(managed, 0, bytes);
    OK(kiln_download_async(mine, managed, device, bytes));
    OK(kiln_free(mine, device));
    kiln_stream_destroy(mine);
    ck_assert_uint_eq(count_other_than(managed, n, 5), 0);
    CU(ctx->cu.MemFree(address));
    CU(ctx->cu.CtxPopCurrent(&popped));
}
END_TEST

/* ---- A context that a graph outlives ---- */

static int touches;

static CUresult count_push(CUcontext context)
{
    (void)context;
    touches++;
    return CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult count_unload(CUmodule module)
{
    touches++;
    return ctx->cu.ModuleUnload(module);
}

/* Closes a context of kiln's on the current CUcontext while a graph needs its kernel, and then destroys the graph.
 * From then on, it counts the calls that kiln makes for that context. */
static void close_before_the_graph(CUcontext cuda)
{
    const kiln__driver *cu = &ctx->cu;
    kiln_context *guest = OPEN(.cuda_context = cuda);
    kiln_stream *stream = kiln_default_stream(guest);
    CUgraph graph = NULL;
    CUdeviceptr x = 0;
    CU(cu->MemAlloc(&x, sizeof(float)));
    CU(cu->StreamBeginCapture(stream->cuda, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(kiln_fill(stream, kiln_vector((void *)(uintptr_t)x, KILN_F32, 1), kiln_scalar(1)));
    CU(cu->StreamEndCapture(stream->cuda, &graph));
    kiln_close(guest);
    guest->cu.CtxPushCurrent = count_push;
    guest->cu.ModuleUnload = count_unload;
    touches = 0;
    CU(cu->GraphDestroy(graph));
    CU(cu->MemFree(x));
}

/* The second time, a new CUcontext may have the old one's handle. */
START_TEST(a_destroyed_cuda_context_is_left_alone)
{
    CUcontext cuda = NULL;
    CU(DRIVER(CtxCreate, 3020)(&cuda, 0, ctx->ordinal));
    close_before_the_graph(cuda);
    CU(DRIVER(CtxDestroy, 4000)(cuda));
    cuda = NULL;
    if (_i) CU(DRIVER(CtxCreate, 3020)(&cuda, 0, ctx->ordinal));
    kiln_close(OPEN(.cuda_context = cuda));
    if (_i) CU(DRIVER(CtxDestroy, 4000)(cuda));
    ck_assert_int_eq(touches, 0);
}
END_TEST

/* The driver destroys a graph in its own time. */
START_TEST(a_later_close_in_the_same_cuda_context_unloads_the_kernels)
{
    CUcontext cuda = NULL;
    CU(DRIVER(CtxCreate, 3020)(&cuda, 0, ctx->ordinal));
    close_before_the_graph(cuda);
    for (int i = 0; i < 500 && touches == 0; i++) {
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
        kiln_close(OPEN(.cuda_context = cuda));
    }
    CU(DRIVER(CtxDestroy, 4000)(cuda));
    ck_assert_int_eq(touches, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TIMES(large_copies_keep_their_order_on_the_per_thread_stream, 2);
    ADD(threads_share_no_scratch_through_a_per_thread_stream);
    ADD_TIMES(a_copy_may_span_registered_ranges, 2 * KILN_COUNT_OF(registered_thirds));
    ADD_TIMES(managed_memory_can_be_the_host_side, 2);
    ADD_TIMES(a_destroyed_cuda_context_is_left_alone, 2);
    ADD(a_later_close_in_the_same_cuda_context_unloads_the_kernels);
    ADD_TIMES(a_call_leaves_a_global_capture_valid, 2 * KILN_COUNT_OF(beside_a_capture));
}
