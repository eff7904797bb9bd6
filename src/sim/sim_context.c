/* Simulated contexts, and what every call does first: take the lock, and fail if that was asked for. */
#include "sim/sim.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct CUctx_st {
    unsigned long long id;
    int references; /* 0 once it is destroyed */
};

sim_settings sim_config;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st contexts[16]; /* a new one takes the handle of a destroyed one, as it may with the driver */
static struct CUctx_st *const primary = &contexts[0];
static _Thread_local CUcontext stack[64];
static _Thread_local int depth;
static CUresult fault;
static char fault_text[256];
static long live_objects;
static uint64_t random_state;

void sim_configure(const sim_settings *settings)
{
    pthread_mutex_lock(&lock);
    sim_config = *settings;
    random_state = settings->seed;
    pthread_mutex_unlock(&lock);
}

CUresult sim_enter(const char *function, bool needs_context)
{
    pthread_mutex_lock(&lock);
    const bool counts = !sim_config.fail_call || strcmp(sim_config.fail_call, function + strlen("sim_")) == 0;
    if (sim_config.fail_countdown && counts && --sim_config.fail_countdown == 0) return (CUresult)sim_config.fail_code;
    if (!needs_context) return CUDA_SUCCESS;
    return depth > 0 && stack[depth - 1]->references ? fault : CUDA_ERROR_INVALID_CONTEXT;
}

void sim_leave(const CUresult *entered)
{
    (void)entered;
    pthread_mutex_unlock(&lock);
}

void sim_let_others_run(void)
{
    pthread_mutex_unlock(&lock);
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    pthread_mutex_lock(&lock);
}

void sim_fault(CUresult code, const char *why)
{
    if (fault != CUDA_SUCCESS) return;
    fault = code;
    snprintf(fault_text, sizeof fault_text, "%s", why);
}

const char *sim_fault_text(CUresult code)
{
    pthread_mutex_lock(&lock);
    const char *text = code == fault ? fault_text : NULL;
    pthread_mutex_unlock(&lock);
    return text;
}

uint64_t sim_random(void)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return random_state >> 32;
}

void *sim_new(size_t bytes)
{
    void *object = calloc(1, bytes);
    live_objects += object != NULL;
    return object;
}

void sim_delete(void *object)
{
    live_objects -= object != NULL;
    free(object);
}

/* For kiln's tests: the streams, events, allocations, modules and graphs that exist, and the context's references. */
SIM_EXPORT long kiln_sim_live_objects(void)
{
    return live_objects + primary->references;
}

/* For kiln's tests: whether the failure that was asked for has yet to come. */
SIM_EXPORT bool kiln_sim_failure_pending(void)
{
    return sim_config.fail_countdown != 0;
}

static CUcontext retain(CUcontext context)
{
    static unsigned long long ids;
    if (context->references++ == 0) context->id = ++ids;
    return context;
}

static CUresult push(CUcontext context)
{
    if (depth == KILN_COUNT_OF(stack)) return CUDA_ERROR_OUT_OF_MEMORY;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult sim_DevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    (void)device;
    SIM_CALL_IF(false);
    *context = retain(primary);
    return CUDA_SUCCESS;
}

CUresult sim_DevicePrimaryCtxRelease(CUdevice device)
{
    (void)device;
    SIM_RELEASE();
    if (--primary->references == 0) fault = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult sim_CtxCreate(CUcontext *context, unsigned flags, CUdevice device)
{
    (void)flags, (void)device;
    SIM_CALL_IF(false);
    for (int i = 1; i < KILN_COUNT_OF(contexts); i++)
        if (contexts[i].references == 0) return push(*context = retain(&contexts[i]));
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_CtxDestroy(CUcontext context)
{
    SIM_CALL_IF(false);
    context->references = 0;
    if (depth > 0 && stack[depth - 1] == context) depth--;
    return CUDA_SUCCESS;
}

CUresult sim_CtxGetId(CUcontext context, unsigned long long *id)
{
    SIM_CALL_IF(false);
    *id = context->id;
    return context->references ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult sim_CtxGetCurrent(CUcontext *context)
{
    SIM_CALL_IF(false);
    *context = depth > 0 ? stack[depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult sim_CtxPushCurrent(CUcontext context)
{
    SIM_CALL_IF(false);
    const bool exists = (uintptr_t)context - (uintptr_t)contexts < sizeof contexts && context->references;
    return exists ? push(context) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult sim_CtxPopCurrent(CUcontext *context)
{
    SIM_RELEASE();
    *context = depth > 0 ? stack[--depth] : NULL;
    return entered;
}

CUresult sim_CtxGetDevice(CUdevice *device)
{
    SIM_CALL();
    *device = 0;
    return CUDA_SUCCESS;
}
