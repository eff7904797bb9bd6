#include "fuse/bracket.h"

#include "fuse/flush.h"
#include "runtime/memory.h"
#include "runtime/pointer.h"

enum { KEPT_GROUPS = 1024 }; /* they are large, so the room for more is not kept for the next bracket */

typedef struct {
    kiln__bracket shared; /* first, since the stream points at it */
    kiln__held held;
    kiln__groups groups;
} bracket_state;

static bracket_state *state_of(const kiln_stream *s)
{
    return (bracket_state *)s->bracket;
}

static void forget_ended(kiln__temporaries *list)
{
    int kept = 0;
    for (int i = 0; i < list->count; i++)
        if (list->item[i].depth) list->item[kept++] = list->item[i];
    list->count = kept;
}

static kiln_status flush(kiln_stream *s)
{
    bracket_state *state = state_of(s);
    kiln_status status = kiln__raise(&state->shared.failure);
    if (status == KILN_OK && state->shared.holds_calls) status = kiln__launch_held(s, &state->held, &state->groups);
    kiln__drop_calls(&state->held);
    state->shared.holds_calls = false;
    forget_ended(&state->held.temporaries);
    return kiln__free_for_bracket(s, status);
}

static void end_temporaries(bracket_state *state, int depth)
{
    const kiln__temporaries *list = &state->held.temporaries;
    int first = list->count;
    while (first > 0 && (list->item[first - 1].depth == 0 || list->item[first - 1].depth >= depth)) {
        list->item[first - 1].depth = 0;
        first -= 1 + list->item[first - 1].ended_before;
    }
    if (first < list->count) list->item[list->count - 1].ended_before = list->count - 1 - first;
    for (int i = 0; i < state->shared.blocks.count; i++)
        if (state->shared.blocks.item[i].depth >= depth) state->shared.blocks.item[i].depth = 0;
}

static void destroy(kiln_stream *s)
{
    bracket_state *state = state_of(s);
    end_temporaries(state, 1);
    kiln__free_for_bracket(s, KILN_OK);
    kiln__free_held(&state->held);
    KILN_FREE_LIST(&state->groups);
    KILN_FREE_LIST(&state->shared.blocks);
    free(state);
}

kiln_status kiln__check_own_temporary(const kiln_stream *s, const char *name, const kiln_array *a)
{
    return kiln__check_temporary(&state_of(s)->held.temporaries, name, a);
}

kiln_status kiln__hold_call(kiln_stream *s, const kiln__call *call, kiln__builder *build)
{
    kiln__held *held = &state_of(s)->held;
    /* A dry run writes nothing, so it must have no say in what a real call stores. */
    if (held->calls.count && !held->calls.item->options.dry_run != !s->options.dry_run) KILN_TRY(flush(s));
    s->bracket->holds_calls = true;
    return kiln__hold(held, call, build, s->options);
}

kiln_status kiln__store_temporary(kiln_stream *s, const char *name, kiln_array *a)
{
    KILN_TRY(kiln__check_own_temporary(s, name, a));
    KILN_TRY(kiln_sync(s));
    a->data = kiln__real_address(&state_of(s)->held.temporaries, a->data);
    return kiln__is_temporary(a->data) ? KILN_BAD_ARG("%s is a temporary that no call has written", name) : KILN_OK;
}

static kiln_status begin(kiln_stream *s)
{
    if (!s) return KILN_BAD_ARG("the stream is NULL");
    if (!s->bracket) {
        bracket_state *made = calloc(1, sizeof *made);
        if (!made) return KILN_NO_HOST_MEMORY();
        made->shared.flush = flush;
        made->shared.destroy = destroy;
        s->bracket = &made->shared;
    }
    if (s->bracket->depth++ == 0) atomic_store(&s->bracket_thread, kiln__thread_number());
    return kiln__bracket_status(s);
}

kiln_status kiln_fuse_begin(kiln_stream *s)
{
    return kiln__leave_stream(__func__, s, begin(s));
}

kiln_array kiln_temp(kiln_stream *s, kiln_dtype t, int ndim, const int64_t *shape)
{
    if (!s || !kiln__in_bracket(s)) return kiln__invalid_view(FLAW_TEMP_OUTSIDE, 0, 0);
    kiln_array a = kiln__dense_view(t, ndim, shape);
    if (kiln__is_invalid(&a)) return a;
    const kiln_status status = kiln__add_temporary(&state_of(s)->held.temporaries, s->bracket->depth, &a);
    return kiln__leave_stream(__func__, s, status) == KILN_OK ? a : kiln__invalid_view(FLAW_TEMP_FAILED, 0, 0);
}

/* After the last flush, which may have failed before it began. */
static void leave_outermost(kiln_stream *s)
{
    bracket_state *state = state_of(s);
    kiln__drop_calls(&state->held);
    KILN_EMPTY_LIST(&state->held.temporaries);
    if (state->groups.capacity > KEPT_GROUPS) KILN_FREE_LIST(&state->groups);
    state->held.calls_seen = 0;
    state->shared.holds_calls = false;
    state->shared.failure.status = KILN_OK;
    atomic_store(&s->bracket_thread, 0);
}

kiln_status kiln_fuse_end(kiln_stream *s)
{
    if (!s || !kiln__in_bracket(s))
        return kiln__named(__func__, s ? KILN_FAIL(KILN_ERR_STATE, "no bracket is open; call kiln_fuse_begin first")
                                       : KILN_BAD_ARG("the stream is NULL"));
    end_temporaries(state_of(s), s->bracket->depth);
    if (--s->bracket->depth > 0) return kiln__bracket_status(s);
    const kiln_status status = KILN_ENTER_STREAM(__func__, kiln__enter_to_queue, s, flush(s));
    leave_outermost(s);
    return status;
}
