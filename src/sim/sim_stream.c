/* Simulated streams, their events and their captures. */
#include "sim/sim.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
    CUgraph graph;
    cuuint64_t id;
    CUstreamCaptureMode mode;
    pthread_t thread; /* that began it */
    bool invalid;
} capture;

struct CUstream_st {
    capture *capture;
    CUgraph unfinished; /* kernels that have yet to run */
    CUstream next;
};

struct CUevent_st {
    double ms;
    cuuint64_t capture_id; /* of the capture that it was recorded in */
};

static struct CUstream_st legacy;
static CUstream streams;
static _Thread_local CUstreamCaptureMode thread_mode;

static CUstream enlist(CUstream stream)
{
    if (!stream) return NULL;
    stream->next = streams;
    return streams = stream;
}

/* The stream that a handle names on this thread. A per-thread stream is kept for good, as its work may outlast the
 * thread; without memory for one, the legacy stream stands in. */
static CUstream resolve(CUstream handle)
{
    static _Thread_local CUstream per_thread;
    if (handle == CU_STREAM_PER_THREAD && !per_thread) per_thread = enlist(calloc(1, sizeof *per_thread));
    if (handle == CU_STREAM_PER_THREAD) handle = per_thread;
    return handle && handle != CU_STREAM_LEGACY ? handle : &legacy;
}

static void run_unfinished(CUstream stream)
{
    if (!stream->unfinished) return;
    sim_run_graph(stream->unfinished);
    sim_release_graph(stream->unfinished);
    stream->unfinished = NULL;
}

/* Kernels take time, in which work that is not ordered after them goes ahead. */
static void finish(CUstream stream)
{
    if (stream->unfinished) sim_let_others_run();
    run_unfinished(stream);
}

void sim_finish_kernels(void)
{
    for (CUstream s = streams; s; s = s->next) run_unfinished(s);
}

bool sim_is_capturing(CUstream stream)
{
    return resolve(stream)->capture != NULL;
}

CUresult sim_check_capture_mode(void)
{
    CUresult result = CUDA_SUCCESS;
    for (CUstream s = streams; s && thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED; s = s->next) {
        capture *c = s->capture;
        if (!c || c->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
        const bool bars_all_threads = c->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == c->mode;
        if (!bars_all_threads && !pthread_equal(c->thread, pthread_self())) continue;
        c->invalid = true;
        result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return result;
}

CUresult sim_queue(CUstream stream, sim_action action, void *work, size_t work_bytes)
{
    const capture *c = resolve(stream)->capture;
    if (c) return c->invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : sim_add_node(c->graph, action, work, work_bytes);
    finish(resolve(stream));
    action.run(work);
    return CUDA_SUCCESS;
}

CUresult sim_queue_kernel(CUstream stream, void (*run)(void *work), void *work, size_t work_bytes)
{
    const sim_action action = {.run = run};
    if (stream != CU_STREAM_PER_THREAD || sim_is_capturing(stream)) return sim_queue(stream, action, work, work_bytes);
    stream = resolve(stream);
    if (!stream->unfinished) stream->unfinished = sim_new_graph();
    return stream->unfinished ? sim_add_node(stream->unfinished, action, work, work_bytes) : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_GraphLaunch(CUgraphExec executable, CUstream stream)
{
    SIM_CALL();
    finish(resolve(stream));
    return sim_replay(executable);
}

CUresult sim_StreamCreate(CUstream *stream, unsigned flags)
{
    (void)flags;
    SIM_CALL();
    *stream = enlist(sim_new(sizeof **stream));
    return *stream ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUgraph end_capture(capture *ended)
{
    CUgraph graph = ended->graph;
    for (CUstream s = streams; s; s = s->next)
        if (s->capture == ended) s->capture = NULL;
    sim_delete(ended);
    return graph;
}

CUresult sim_StreamDestroy(CUstream stream)
{
    SIM_RELEASE();
    if (stream->capture) sim_release_graph(end_capture(stream->capture));
    CUstream *link = &streams;
    while (*link != stream) link = &(*link)->next;
    *link = stream->next;
    sim_delete(stream);
    return entered;
}

CUresult sim_StreamSynchronize(CUstream stream)
{
    SIM_CALL();
    stream = resolve(stream);
    if (stream->capture) {
        stream->capture->invalid = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    finish(stream);
    return sim_check_capture_mode();
}

/* Waiting for an event of a capture joins that capture. */
CUresult sim_StreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    (void)flags;
    SIM_CALL();
    stream = resolve(stream);
    for (CUstream s = streams; s && stream != &legacy; s = s->next)
        if (s->capture && s->capture->id == event->capture_id) stream->capture = s->capture;
    return CUDA_SUCCESS;
}

CUresult sim_EventCreate(CUevent *event, unsigned flags)
{
    (void)flags;
    SIM_CALL();
    *event = sim_new(sizeof **event);
    return *event ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_EventDestroy(CUevent event)
{
    SIM_RELEASE();
    sim_delete(event);
    return entered;
}

CUresult sim_EventRecord(CUevent event, CUstream stream)
{
    SIM_CALL();
    stream = resolve(stream);
    finish(stream);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *event = (struct CUevent_st){1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec,
                                 stream->capture ? stream->capture->id : 0};
    return CUDA_SUCCESS;
}

CUresult sim_EventSynchronize(CUevent event)
{
    SIM_CALL();
    return event->capture_id ? CUDA_ERROR_CAPTURED_EVENT : sim_check_capture_mode();
}

CUresult sim_EventElapsedTime(float *ms, CUevent start, CUevent stop)
{
    SIM_CALL();
    *ms = (float)(stop->ms - start->ms);
    return CUDA_SUCCESS;
}

CUresult sim_ThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    SIM_CALL_IF(false);
    const CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult sim_StreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    static cuuint64_t captures;
    SIM_CALL();
    stream = resolve(stream);
    if (stream == &legacy || stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    CUgraph graph = sim_new_graph();
    stream->capture = graph ? sim_new(sizeof(capture)) : NULL;
    if (stream->capture)
        *stream->capture = (capture){graph, ++captures, mode, pthread_self(), false};
    else if (graph)
        sim_release_graph(graph);
    return stream->capture ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_StreamEndCapture(CUstream stream, CUgraph *graph)
{
    SIM_RELEASE();
    capture *c = resolve(stream)->capture;
    if (!c) return CUDA_ERROR_ILLEGAL_STATE;
    const CUresult result = c->invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : entered;
    if (result == CUDA_SUCCESS)
        *graph = end_capture(c);
    else
        sim_release_graph(end_capture(c));
    return result;
}

CUresult sim_StreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                  const CUgraphNode **dependencies, size_t *dependency_count)
{
    (void)dependencies, (void)dependency_count;
    SIM_CALL();
    const capture *c = resolve(stream)->capture;
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!c) return CUDA_SUCCESS;
    *status = c->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id) *id = c->id;
    if (graph) *graph = c->graph;
    return CUDA_SUCCESS;
}
