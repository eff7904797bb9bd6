/* The public copies: checks, and the choice between the direct and the staged way. */
#include "base/trace.h"
#include "runtime/capture.h"
#include "runtime/pointer.h"
#include "runtime/staging.h"
#include "runtime/wait.h"

/* Below this, waking the threads costs more than they gain. */
enum { STAGED_FROM_BYTES = 4 << 20 };

static size_t span_bytes(const kiln__copy *copy, size_t pitch)
{
    return (copy->rows - 1) * pitch + copy->row_bytes;
}

static kiln_status settle_pitch(const char *name, const kiln__copy *copy, size_t *pitch)
{
    size_t bytes;
    if (*pitch == 0) *pitch = copy->row_bytes;
    if (*pitch < copy->row_bytes)
        return KILN_BAD_ARG("%s is %zu, less than a row's %zu bytes; pitches count bytes", name, *pitch,
                            copy->row_bytes);
    if (__builtin_mul_overflow(*pitch, copy->rows, &bytes) || bytes > PTRDIFF_MAX)
        return KILN_BAD_ARG("%zu times %zu bytes is more than any memory holds; is a size negative?", copy->rows,
                            *pitch);
    return KILN_OK;
}

/* Checks the copy, makes dense rows one, and finds the memory that its host side starts in. */
static kiln_status prepare(const kiln_context *ctx, kiln__copy *copy, kiln__allocation *host)
{
    if (!copy->host || !copy->device) return KILN_BAD_ARG("`%s` is NULL", copy->host ? "device" : "host");
    KILN_TRY(settle_pitch("host_pitch", copy, &copy->host_pitch));
    KILN_TRY(settle_pitch("device_pitch", copy, &copy->device_pitch));
    if (copy->host_pitch == copy->row_bytes && copy->device_pitch == copy->row_bytes) {
        copy->host_pitch = copy->device_pitch = copy->row_bytes *= copy->rows;
        copy->rows = 1;
    }
    KILN_TRY(kiln__find_allocation(ctx, (uintptr_t)copy->host, host));
    if (host->kind != MEMORY_DEVICE) return KILN_OK;
    return KILN_BAD_ARG("`host` (%p) is device memory; are the pointers swapped? The destination comes first",
                        (void *)copy->host);
}

static kiln_status check_device_side(const kiln_stream *s, const kiln__copy *copy)
{
    return kiln__check_range(s, "`device`", copy->device, copy->device + span_bytes(copy, copy->device_pitch));
}

/* The driver refuses a copy that enters or leaves a registered range, and staging takes any memory. */
static kiln_status copy_and_wait(kiln_stream *s, kiln__copy copy)
{
    if (copy.row_bytes == 0 || copy.rows == 0) return KILN_OK;
    kiln_context *ctx = s->context;
    kiln__allocation host;
    KILN_TRY(prepare(ctx, &copy, &host));
    KILN_TRY(kiln__refuse_capture(s));
    KILN_TRY(check_device_side(s, &copy));

    const bool large = host.kind == MEMORY_PAGEABLE && copy.rows * copy.row_bytes >= STAGED_FROM_BYTES;
    const bool leaves_range =
        host.kind == MEMORY_PINNED && span_bytes(&copy, copy.host_pitch) > host.end - (uintptr_t)copy.host;
    if (leaves_range) KILN_TRY(kiln__sync(s)); /* queued work may be writing it, and staging reads it at once */
    kiln__staging *staging = large || leaves_range ? kiln__staging_get(ctx) : NULL;
    if (staging) return kiln__staged_copy(staging, s, &copy);

    const kiln_status status = kiln__queue_copy(ctx, s->cuda, &copy);
    if (status == KILN_OK) return KILN_CU(&ctx->cu, StreamSynchronize, s->cuda);
    /* Only that refusal shows a registered range further on. */
    staging = status == KILN_ERR_DRIVER && host.kind != MEMORY_MANAGED ? kiln__staging_get(ctx) : NULL;
    return staging ? kiln__staged_copy(staging, s, &copy) : status;
}

static kiln_status transfer(kiln_stream *s, kiln__copy copy)
{
    return KILN_IN_RANGE(copy.upload ? "kiln: upload" : "kiln: download", copy_and_wait(s, copy));
}

/* Fails unless ranges that the GPU can reach hold all of the copy's one row. With `queues`, each gets a copy. */
static kiln_status visit_ranges(const kiln_stream *s, const kiln__copy *copy, kiln__allocation range, bool queues)
{
    kiln__copy piece = *copy;
    for (size_t left = copy->row_bytes;;) {
        if (range.kind == MEMORY_PAGEABLE || range.kind == MEMORY_DEVICE)
            return KILN_BAD_ARG("the %zu bytes at `host` (%p) are not all pinned; use kiln_malloc_pinned or "
                                "kiln_register, or drop the _async",
                                copy->row_bytes, (void *)copy->host);
        const size_t in_range = range.end - (uintptr_t)piece.host;
        piece.row_bytes = left < in_range ? left : in_range;
        if (queues) KILN_TRY(kiln__queue_copy(s->context, s->cuda, &piece));
        left -= piece.row_bytes;
        if (left == 0) return KILN_OK;
        piece.host += piece.row_bytes;
        piece.device += piece.row_bytes;
        KILN_TRY(kiln__find_allocation(s->context, (uintptr_t)piece.host, &range));
    }
}

static kiln_status transfer_async(const kiln_stream *s, kiln__copy copy)
{
    if (copy.row_bytes == 0) return KILN_OK;
    kiln__allocation host;
    KILN_TRY(prepare(s->context, &copy, &host));
    KILN_TRY(visit_ranges(s, &copy, host, false));
    KILN_TRY(check_device_side(s, &copy));
    return visit_ranges(s, &copy, host, true);
}

static kiln_status copy_on_device(const kiln_stream *s, const void *to, const void *from, size_t bytes)
{
    if (bytes == 0) return KILN_OK;
    KILN_REQUIRE(to);
    KILN_REQUIRE(from);
    const uintptr_t a = (uintptr_t)to, b = (uintptr_t)from;
    if ((a > b ? a - b : b - a) < bytes)
        return KILN_BAD_ARG("the %zu bytes at `to` and at `from` overlap; copy through a third buffer", bytes);
    KILN_TRY(kiln__check_range(s, "`to`", a, a + bytes));
    KILN_TRY(kiln__check_range(s, "`from`", b, b + bytes));
    return KILN_CU(&s->context->cu, MemcpyDtoDAsync, a, b, bytes, s->cuda);
}

static kiln__copy rows_of(bool upload, const void *host, size_t host_pitch, const void *device, size_t device_pitch,
                          size_t row_bytes, size_t rows)
{
    return (kiln__copy){upload, (char *)host, (uintptr_t)device, host_pitch, device_pitch, row_bytes, rows};
}

kiln_status kiln_upload(kiln_stream *s, void *device, const void *host, size_t bytes)
{
    return KILN_ON_STREAM(s, transfer(s, rows_of(true, host, 0, device, 0, bytes, 1)));
}

kiln_status kiln_download(kiln_stream *s, void *host, const void *device, size_t bytes)
{
    return KILN_ON_STREAM(s, transfer(s, rows_of(false, host, 0, device, 0, bytes, 1)));
}

kiln_status kiln_upload_2d(kiln_stream *s, void *device, size_t device_pitch, const void *host, size_t host_pitch,
                           size_t row_bytes, size_t rows)
{
    return KILN_ON_STREAM(s, transfer(s, rows_of(true, host, host_pitch, device, device_pitch, row_bytes, rows)));
}

kiln_status kiln_download_2d(kiln_stream *s, void *host, size_t host_pitch, const void *device, size_t device_pitch,
                             size_t row_bytes, size_t rows)
{
    return KILN_ON_STREAM(s, transfer(s, rows_of(false, host, host_pitch, device, device_pitch, row_bytes, rows)));
}

kiln_status kiln_upload_async(kiln_stream *s, void *device, const void *host, size_t bytes)
{
    return KILN_ON_STREAM(s, transfer_async(s, rows_of(true, host, 0, device, 0, bytes, 1)));
}

kiln_status kiln_download_async(kiln_stream *s, void *host, const void *device, size_t bytes)
{
    return KILN_ON_STREAM(s, transfer_async(s, rows_of(false, host, 0, device, 0, bytes, 1)));
}

kiln_status kiln_memcpy(kiln_stream *s, void *to, const void *from, size_t bytes)
{
    return KILN_ON_STREAM(s, copy_on_device(s, to, from, bytes));
}
