#include "runtime/staging.h"

#include "base/integers.h"
#include "base/parallel.h"
#include "runtime/wait.h"

#include <stdlib.h>
#include <string.h>

/* Each lane has two buffers: one is on the bus while its thread fills or empties the other. */
enum { PIECE_BYTES = 1 << 20, MAX_LANES = (64 << 20) / (2 * PIECE_BYTES) };

typedef struct {
    char *data;
    CUevent idle;       /* the bus has finished with `data` */
    kiln__copy pending; /* a downloaded piece that has yet to be moved out; no rows if none */
} buffer;

typedef struct {
    kiln__staging *staging;
    pthread_t thread; /* lane 0 is run by the caller */
    buffer buffers[2];
} lane;

struct kiln__staging {
    kiln_context *context;
    CUstream stream; /* the caller's will not do, since its handle may name another stream on the lanes' threads */
    char *pinned;
    int lane_count;
    lane lanes[MAX_LANES];
    pthread_mutex_t turn; /* held for the whole of a copy */
    const kiln__copy *copy;
    atomic_size_t next_piece;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake, done;
    uint64_t round;
    int working;
    bool quit;
    kiln__failure failure;
};

/* Piece `index` of the copy: some whole rows, or part of a long one. Past the end it has no rows. */
static kiln__copy piece_of(const kiln__copy *copy, size_t index)
{
    const size_t per_row = (copy->row_bytes + PIECE_BYTES - 1) / PIECE_BYTES;
    const size_t rows = per_row == 1 ? PIECE_BYTES / copy->row_bytes : 1;
    const size_t row = index / per_row * rows, skipped = index % per_row * PIECE_BYTES;
    if (row >= copy->rows) return (kiln__copy){0};
    kiln__copy piece = *copy;
    piece.host += row * copy->host_pitch + skipped;
    piece.device += row * copy->device_pitch + skipped;
    piece.rows = (size_t)min64((int64_t)rows, (int64_t)(copy->rows - row));
    piece.row_bytes = (size_t)min64(PIECE_BYTES, (int64_t)(copy->row_bytes - skipped));
    return piece;
}

static void move_rows(const kiln__copy *piece, char *staged)
{
    for (size_t row = 0; row < piece->rows; row++) {
        char *host = piece->host + row * piece->host_pitch, *dense = staged + row * piece->row_bytes;
        memcpy(piece->upload ? dense : host, piece->upload ? host : dense, piece->row_bytes);
    }
}

static kiln_status make_ready(const kiln__driver *cu, buffer *b)
{
    KILN_TRY(KILN_CU(cu, EventSynchronize, b->idle));
    move_rows(&b->pending, b->data);
    b->pending.rows = 0;
    return KILN_OK;
}

static kiln_status copy_pieces(lane *self)
{
    kiln__staging *staging = self->staging;
    const kiln__driver *cu = &staging->context->cu;
    self->buffers[0].pending.rows = self->buffers[1].pending.rows = 0; /* a failed copy may have left some */
    for (int turn = 0;; turn ^= 1) {
        buffer *b = &self->buffers[turn];
        const kiln__copy piece = piece_of(staging->copy, atomic_fetch_add(&staging->next_piece, 1));
        if (piece.rows == 0) {
            if (staging->copy->upload) return KILN_OK;
            KILN_TRY(make_ready(cu, b));
            return make_ready(cu, &self->buffers[turn ^ 1]);
        }
        KILN_TRY(make_ready(cu, b));
        if (piece.upload)
            move_rows(&piece, b->data);
        else
            b->pending = piece;
        kiln__copy on_bus = piece;
        on_bus.host = b->data;
        on_bus.host_pitch = piece.row_bytes;
        KILN_TRY(kiln__queue_copy(staging->context, staging->stream, &on_bus));
        KILN_TRY(KILN_CU(cu, EventRecord, b->idle, staging->stream));
    }
}

static void report(kiln__staging *staging, kiln_status status)
{
    pthread_mutex_lock(&staging->lock);
    kiln__keep_failure(&staging->failure, status);
    if (--staging->working == 0) pthread_cond_signal(&staging->done);
    pthread_mutex_unlock(&staging->lock);
}

static void *serve(void *argument)
{
    lane *self = argument;
    kiln__staging *staging = self->staging;
    for (uint64_t served = 0;; served++) {
        pthread_mutex_lock(&staging->lock);
        while (staging->round == served && !staging->quit) pthread_cond_wait(&staging->wake, &staging->lock);
        const bool quit = staging->quit;
        pthread_mutex_unlock(&staging->lock);
        if (quit) return NULL;
        const kiln_status status = kiln__enter(staging->context) ? copy_pieces(self) : kiln__last_status();
        kiln__restore_current();
        report(staging, status);
    }
}

static kiln_status run_lanes(kiln__staging *staging, const kiln__copy *copy)
{
    pthread_mutex_lock(&staging->lock);
    staging->copy = copy;
    atomic_store(&staging->next_piece, 0);
    staging->failure.status = KILN_OK;
    staging->working = staging->lane_count;
    staging->round++;
    pthread_cond_broadcast(&staging->wake);
    pthread_mutex_unlock(&staging->lock);

    report(staging, copy_pieces(&staging->lanes[0]));

    pthread_mutex_lock(&staging->lock);
    while (staging->working) pthread_cond_wait(&staging->done, &staging->lock);
    const kiln_status status = kiln__raise(&staging->failure);
    pthread_mutex_unlock(&staging->lock);
    return status;
}

kiln_status kiln__staged_copy(kiln__staging *staging, const kiln_stream *s, const kiln__copy *copy)
{
    const kiln__driver *cu = &staging->context->cu;
    pthread_mutex_lock(&staging->turn);
    kiln_status status = kiln__order_streams(cu, s->cuda, staging->stream);
    if (status == KILN_OK) status = run_lanes(staging, copy);
    if (status == KILN_OK && copy->upload) status = kiln__order_streams(cu, staging->stream, s->cuda);
    /* After a failure a buffer may be on the bus with no event to say so. */
    if (status != KILN_OK) cu->StreamSynchronize(staging->stream);
    pthread_mutex_unlock(&staging->turn);
    return status;
}

static void destroy(kiln__staging *staging)
{
    pthread_mutex_lock(&staging->lock);
    staging->quit = true;
    pthread_cond_broadcast(&staging->wake);
    pthread_mutex_unlock(&staging->lock);
    const kiln__driver *cu = &staging->context->cu;
    for (int i = 1; i < staging->lane_count; i++) pthread_join(staging->lanes[i].thread, NULL);
    for (int i = 0; i < MAX_LANES; i++)
        for (int k = 0; k < 2; k++)
            if (staging->lanes[i].buffers[k].idle) cu->EventDestroy(staging->lanes[i].buffers[k].idle);
    if (staging->stream) {
        cu->StreamSynchronize(staging->stream);
        cu->StreamDestroy(staging->stream);
    }
    if (staging->pinned) cu->MemFreeHost(staging->pinned);
    pthread_cond_destroy(&staging->wake);
    pthread_cond_destroy(&staging->done);
    pthread_mutex_destroy(&staging->lock);
    pthread_mutex_destroy(&staging->turn);
    free(staging);
}

static bool start_lane(kiln__staging *staging, int index)
{
    lane *self = &staging->lanes[index];
    self->staging = staging;
    for (int k = 0; k < 2; k++) {
        self->buffers[k].data = staging->pinned + (size_t)(2 * index + k) * PIECE_BYTES;
        if (staging->context->cu.EventCreate(&self->buffers[k].idle, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
            return false;
    }
    return index == 0 || kiln__thread_start(&self->thread, serve, self);
}

/* Makes do with as many lanes as will start. */
static kiln__staging *create(kiln_context *ctx)
{
    kiln__staging *staging = calloc(1, sizeof *staging);
    if (!staging) return NULL;
    staging->context = ctx;
    pthread_mutex_init(&staging->turn, NULL);
    pthread_mutex_init(&staging->lock, NULL);
    pthread_cond_init(&staging->wake, NULL);
    pthread_cond_init(&staging->done, NULL);
    const int wanted = (int)min64(min64(ctx->transfer_threads, kiln__usable_cores()), MAX_LANES);
    if (ctx->cu.StreamCreate(&staging->stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS &&
        ctx->cu.MemHostAlloc((void **)&staging->pinned, (size_t)wanted * 2 * PIECE_BYTES, 0) == CUDA_SUCCESS)
        while (staging->lane_count < wanted && start_lane(staging, staging->lane_count)) staging->lane_count++;
    if (staging->lane_count > 0) return staging;
    destroy(staging);
    return NULL;
}

kiln__staging *kiln__staging_get(kiln_context *ctx)
{
    pthread_mutex_lock(&ctx->lock);
    if (!ctx->staging) ctx->staging = create(ctx);
    kiln__staging *staging = ctx->staging;
    pthread_mutex_unlock(&ctx->lock);
    return staging;
}

void kiln__staging_destroy(kiln_context *ctx)
{
    if (ctx->staging) destroy(ctx->staging);
    ctx->staging = NULL;
}

int kiln__staging_threads(const kiln__staging *staging)
{
    return staging->lane_count;
}
