/* Contexts and streams, and the way in and out of every public call that uses the driver. */
#pragma once

#include "cuda/driver.h"
#include "jit/jit.h"
#include "runtime/knobs.h"

#include <stdatomic.h>

/* All that a plan may know about the GPU. */
typedef struct {
    int capability;
    int sm_count, threads_per_sm;
    int64_t l2_bytes;
} kiln__device;

typedef struct kiln__hold kiln__hold;
typedef struct kiln__staging kiln__staging;

enum { KILN_KERNEL_BUCKETS = 256 };

struct kiln_context {
    kiln__driver cu;
    CUcontext cuda;
    CUdevice ordinal;
    bool retained; /* `cuda` is the primary context, and kiln holds a reference to it */
    bool simulated, check, dependent_launch;
    unsigned fork_generation;
    int transfer_threads, max_kernels, max_shared_bytes;
    size_t max_pitch;
    kiln__device device;
    CUmemoryPool pool; /* NULL where the device has no pools */
    kiln_stream *default_stream;
    kiln__jit *jit;
    kiln__tuning tuning;
    atomic_uint_fast64_t memory_hits;

    pthread_mutex_t lock;   /* guards the rest */
    pthread_cond_t settled; /* a kernel has loaded or failed to */
    kiln_kernel *kernels[KILN_KERNEL_BUCKETS];
    uint64_t loaded_kernels, uses;
    kiln_stream *streams;
    kiln__hold *holds;
    kiln__staging *staging;
    kiln_context *next_closed;
};

/* The shape of a launch. */
typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    int width;
} kiln__launch_shape;

static inline int kiln__block_threads(const kiln__launch_shape *shape)
{
    return (int)(shape->block[0] * shape->block[1] * shape->block[2]);
}

struct kiln_stream {
    kiln_context *context;
    CUstream cuda;
    bool owned;
    kiln_launch_options options;
    const kiln__knobs *knobs;  /* set while tuning, in place of the context's */
    struct kiln__key *planned; /* set if operations only plan, and leave their kernel's key here */
    bool general;              /* the operation under way must make do with its general kernel */
    kiln_status outcome;       /* of its first try */
    kiln_kernel *kernel;
    kiln__launch_shape last; /* of `kernel`; zero if the latest operation launched nothing */
    bool backwards;          /* the way that the latest element-wise kernel walked its tiles */
    CUdeviceptr scratch;
    kiln_stream *next;
};

/* Whether this process is a child of the one that opened the context. */
bool kiln__is_forked(const kiln_context *ctx);
/* Makes the context current. If it cannot, the failure is recorded. */
bool kiln__enter(const kiln_context *ctx);
/* For destructors, which go on even if the driver fails. False in a forked child, which must leave all alone. */
bool kiln__enter_to_free(const kiln_context *ctx);
/* Undoes either. */
void kiln__restore_current(void);
/* The same, and puts `name` in front of a failure's text. */
kiln_status kiln__leave(const char *name, kiln_status status);

/* The body of a public function: does `work` with the context current. They do not nest. */
#define KILN_IN_CONTEXT(ctx, work)                                                 \
    kiln__leave(__func__, !(ctx)             ? KILN_BAD_ARG("the context is NULL") \
                          : kiln__enter(ctx) ? (work)                              \
                                             : kiln__last_status())
#define KILN_ON_STREAM(s, work)                                                            \
    kiln__leave(__func__, !(s)                        ? KILN_BAD_ARG("the stream is NULL") \
                          : kiln__enter((s)->context) ? (work)                             \
                                                      : kiln__last_status())

/* Wraps `*given`, or creates a CUstream if `given` is NULL. */
kiln_status kiln__stream_new(kiln_context *ctx, const CUstream *given, kiln_stream **s);
void kiln__stream_delete(kiln_stream *s);
/* Waits for the stream; refused under capture. */
kiln_status kiln__sync(kiln_stream *s);
