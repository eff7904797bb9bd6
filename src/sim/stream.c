/* Simulated streams, events and graphs. */
#include "sim/sim.h"

#include <string.h>
#include <time.h>

typedef struct node {
    void (*run)(void *work);
    bool at_end; /* it runs when the graph is gone, and not in replays */
    struct node *next;
    _Alignas(16) char work[];
} node;

/* An executable graph is one more reference to the graph. */
struct CUgraph_st {
    int references;
    cuuint64_t id;
    bool invalid;
    node *first, **end;
};

struct CUstream_st {
    CUgraph capture;
    CUstream next;
};

struct CUevent_st {
    double ms;
    cuuint64_t capture_id; /* of the capture that it was recorded in */
};

struct CUuserObject_st {
    CUhostFn destroy;
    void *argument;
};

static CUstream streams;

bool sim_is_capturing(CUstream stream)
{
    return stream && stream->capture;
}

static CUresult append(CUgraph graph, void (*run)(void *work), const void *work, size_t work_bytes, bool at_end)
{
    node *made = sim_new(sizeof *made + work_bytes);
    if (!made) return CUDA_ERROR_OUT_OF_MEMORY;
    made->run = run;
    made->at_end = at_end;
    memcpy(made->work, work, work_bytes);
    *graph->end = made;
    graph->end = &made->next;
    return CUDA_SUCCESS;
}

CUresult sim_queue(CUstream stream, void (*run)(void *work), void *work, size_t work_bytes)
{
    if (sim_is_capturing(stream))
        return stream->capture->invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                        : append(stream->capture, run, work, work_bytes, false);
    run(work);
    return CUDA_SUCCESS;
}

CUresult sim_defer(CUstream stream, void (*run)(void *work), void *work, size_t work_bytes)
{
    return append(stream->capture, run, work, work_bytes, true);
}

static void release(CUgraph graph)
{
    if (--graph->references > 0) return;
    for (node *n = graph->first, *next; n; n = next) {
        next = n->next;
        if (n->at_end) n->run(n->work);
        sim_delete(n);
    }
    sim_delete(graph);
}

CUresult sim_StreamCreate(CUstream *stream, unsigned flags)
{
    (void)flags;
    SIM_CALL();
    CUstream made = sim_new(sizeof *made);
    if (!made) return CUDA_ERROR_OUT_OF_MEMORY;
    made->next = streams;
    *stream = streams = made;
    return CUDA_SUCCESS;
}

static CUgraph end_capture(CUstream stream)
{
    CUgraph graph = stream->capture;
    for (CUstream s = streams; s; s = s->next)
        if (s->capture == graph) s->capture = NULL;
    return graph;
}

CUresult sim_StreamDestroy(CUstream stream)
{
    SIM_RELEASE();
    if (stream->capture) release(end_capture(stream));
    CUstream *link = &streams;
    while (*link != stream) link = &(*link)->next;
    *link = stream->next;
    sim_delete(stream);
    return entered;
}

CUresult sim_StreamSynchronize(CUstream stream)
{
    SIM_CALL();
    if (!sim_is_capturing(stream)) return CUDA_SUCCESS;
    stream->capture->invalid = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

/* Waiting for an event of a capture joins that capture. */
CUresult sim_StreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    (void)flags;
    SIM_CALL();
    for (CUstream s = streams; s && stream; s = s->next)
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
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *event = (struct CUevent_st){1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec,
                                 sim_is_capturing(stream) ? stream->capture->id : 0};
    return CUDA_SUCCESS;
}

CUresult sim_EventSynchronize(CUevent event)
{
    SIM_CALL();
    return event->capture_id ? CUDA_ERROR_CAPTURED_EVENT : CUDA_SUCCESS;
}

CUresult sim_EventElapsedTime(float *ms, CUevent start, CUevent stop)
{
    SIM_CALL();
    *ms = (float)(stop->ms - start->ms);
    return CUDA_SUCCESS;
}

CUresult sim_ThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    static _Thread_local CUstreamCaptureMode current;
    SIM_RELEASE();
    const CUstreamCaptureMode before = current;
    current = *mode;
    *mode = before;
    return entered;
}

CUresult sim_StreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    static cuuint64_t captures;
    (void)mode;
    SIM_CALL();
    if (!stream || stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    CUgraph graph = stream->capture = sim_new(sizeof *graph);
    if (!graph) return CUDA_ERROR_OUT_OF_MEMORY;
    *graph = (struct CUgraph_st){.references = 1, .id = ++captures, .end = &graph->first};
    return CUDA_SUCCESS;
}

CUresult sim_StreamEndCapture(CUstream stream, CUgraph *graph)
{
    SIM_RELEASE();
    if (!sim_is_capturing(stream)) return CUDA_ERROR_ILLEGAL_STATE;
    CUgraph ended = end_capture(stream);
    const CUresult result = ended->invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : entered;
    if (result == CUDA_SUCCESS)
        *graph = ended;
    else
        release(ended);
    return result;
}

CUresult sim_StreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                  const CUgraphNode **dependencies, size_t *dependency_count)
{
    (void)dependencies, (void)dependency_count;
    SIM_CALL();
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!sim_is_capturing(stream)) return CUDA_SUCCESS;
    *status = stream->capture->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id) *id = stream->capture->id;
    if (graph) *graph = stream->capture;
    return CUDA_SUCCESS;
}

/* A user object has a single reference here. */
CUresult sim_UserObjectCreate(CUuserObject *object, void *argument, CUhostFn destroy, unsigned references,
                              unsigned flags)
{
    (void)references, (void)flags;
    SIM_CALL();
    *object = sim_new(sizeof **object);
    if (!*object) return CUDA_ERROR_OUT_OF_MEMORY;
    **object = (struct CUuserObject_st){destroy, argument};
    return CUDA_SUCCESS;
}

static void destroy_object(void *work)
{
    CUuserObject object = *(CUuserObject *)work;
    object->destroy(object->argument);
    sim_delete(object);
}

CUresult sim_UserObjectRelease(CUuserObject object, unsigned references)
{
    (void)references;
    SIM_RELEASE();
    destroy_object(&object);
    return entered;
}

CUresult sim_GraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned references, unsigned flags)
{
    (void)references, (void)flags;
    SIM_CALL();
    return append(graph, destroy_object, &object, sizeof(CUuserObject), true);
}

CUresult sim_GraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    (void)flags;
    SIM_CALL();
    graph->references++;
    *executable = (CUgraphExec)graph;
    return CUDA_SUCCESS;
}

CUresult sim_GraphLaunch(CUgraphExec executable, CUstream stream)
{
    (void)stream;
    SIM_CALL();
    for (node *n = ((CUgraph)executable)->first; n; n = n->next)
        if (!n->at_end) n->run(n->work);
    return CUDA_SUCCESS;
}

CUresult sim_GraphExecDestroy(CUgraphExec executable)
{
    SIM_RELEASE();
    release((CUgraph)executable);
    return entered;
}

CUresult sim_GraphDestroy(CUgraph graph)
{
    SIM_RELEASE();
    release(graph);
    return entered;
}
