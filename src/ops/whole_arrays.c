/* Allocating an array by its shape, and copying any view to or from the host. These are made of other public calls. */
#include "array/view.h"
#include "base/integers.h"
#include "runtime/capture.h"
#include "runtime/pointer.h"

kiln_array kiln_new(kiln_stream *s, kiln_dtype t, int ndim, const int64_t *shape)
{
    kiln_array a = kiln__dense_view(t, ndim, shape);
    if (kiln__is_invalid(&a)) return a;
    if (!s) return kiln__invalid_view(FLAW_NEW_NO_STREAM, 0, 0);
    const int64_t bytes = round_up(kiln__dense_bytes(&a), t == KILN_BIT ? 4 : 1);
    const kiln_status status = kiln_malloc(s, (size_t)bytes, &a.data);
    if (status == KILN_OK) return a;
    return kiln__invalid_view(status == KILN_ERR_NOMEM ? FLAW_NEW_NO_MEMORY : FLAW_NEW_FAILED, bytes, status);
}

/* The host's side. */
typedef struct {
    void *data;
    kiln_dtype t;
    int64_t n;
    bool is_source;
} host_array;

static kiln_status check(const kiln_stream *s, const char *name, const kiln_array *a, const host_array *host)
{
    KILN_TRY(kiln__bracket_status(s));
    KILN_TRY(kiln__check_view(name, a));
    if (!kiln__is_dtype(host->t)) return KILN_BAD_ARG("`t` is %d, which is no kiln_dtype", (int)host->t);
    if (host->n != kiln__element_count(a))
        return KILN_BAD_ARG("`n` is %" PRId64 ", but %s is %s and has %" PRId64 " elements", host->n, name,
                            KILN_SHOWN(a), kiln__element_count(a));
    if (host->n && !host->data) return KILN_BAD_ARG("`host` is NULL");
    return kiln__refuse_capture(s);
}

static kiln_status copy(kiln_stream *s, void *device, const host_array *host)
{
    const size_t bytes = (size_t)ceil_div(host->n * kiln__dtypes[host->t].bits, 8);
    if (s->options.dry_run) return KILN_OK;
    return host->is_source ? kiln_upload(s, device, host->data, bytes) : kiln_download(s, host->data, device, bytes);
}

/* Whether its bytes are the host's. A mask's may not be, since any that is not zero is true. */
static bool is_as_on_host(const kiln_array *a, kiln_dtype t)
{
    const kiln_array flat = kiln_reshape(*a, KILN_SHAPE(-1));
    return kiln__has_memory(&flat) && flat.strides[0] == 1 && a->dtype == t && kiln__dtypes[t].kind != KIND_MASK &&
           !kiln__is_temporary(a->data);
}

/* Frees what `a` has, and passes on the first failure. */
static kiln_status release(kiln_stream *s, const kiln_array *a, kiln_status status)
{
    kiln__failure failure = {0};
    kiln__keep_failure(&failure, status);
    kiln__keep_failure(&failure, kiln_free(s, a->data));
    return kiln__raise(&failure);
}

/* An output's rows of bits start on words, and the host's do not. So these get there by way of bytes. */
static kiln_status pack_bits(kiln_stream *s, const kiln_array *bits, const kiln_array *a)
{
    const kiln_array bytes = kiln_new(s, KILN_BOOL, a->ndim, a->shape);
    kiln_status status = kiln_cast(s, bytes, *a);
    if (status == KILN_OK) status = kiln_cast(s, *bits, kiln_reshape(bytes, KILN_SHAPE(-1)));
    return release(s, &bytes, status);
}

/* `flat` is like the host's array, but on the device. */
static kiln_status convert(kiln_stream *s, const kiln_array *a, const kiln_array *flat, const host_array *host)
{
    KILN_TRY(kiln__check_view("the copy to convert", flat));
    const kiln_array shaped = kiln_reshape(*flat, a->ndim, a->shape);
    if (!host->is_source) KILN_TRY(host->t == KILN_BIT ? pack_bits(s, flat, a) : kiln_cast(s, shaped, *a));
    KILN_TRY(copy(s, flat->data, host));
    return host->is_source ? kiln_cast(s, *a, shaped) : KILN_OK;
}

static kiln_status transfer(const char *function, kiln_stream *s, const kiln_array *a, const host_array *host)
{
    const char *name = host->is_source ? "out" : "a";
    KILN_TRY(KILN_ENTER_STREAM(function, kiln__enter, s, check(s, name, a, host)));
    if (host->n == 0) return KILN_OK;
    if (is_as_on_host(a, host->t)) {
        const kiln_status status = kiln__check_address(s->context, name, a);
        return kiln__leave_stream(function, s, status == KILN_OK ? copy(s, a->data, host) : status);
    }
    const kiln_array flat = kiln_new(s, host->t, 1, &host->n);
    return kiln__leave_stream(function, s, release(s, &flat, convert(s, a, &flat, host)));
}

kiln_status kiln_upload_array(kiln_stream *s, kiln_array out, const void *host, kiln_dtype t, int64_t n)
{
    return transfer(__func__, s, &out, &(host_array){(void *)host, t, n, true});
}

kiln_status kiln_download_array(kiln_stream *s, void *host, kiln_dtype t, int64_t n, kiln_array a)
{
    return transfer(__func__, s, &a, &(host_array){host, t, n, false});
}
