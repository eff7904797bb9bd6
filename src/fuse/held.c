#include "fuse/held.h"

#include <string.h>

kiln_status kiln__hold(kiln__held *held, const kiln__call *call, kiln__builder *build, kiln_launch_options options)
{
    for (int i = 0; i < call->outputs + call->inputs; i++) {
        KILN_APPEND(&held->views, *kiln__view_of_call(call, i));
        KILN_APPEND(&held->readers, 0);
    }
    const kiln_expr expr = call->expr ? *call->expr : (kiln_expr){0};
    for (int t = 0; t < TEXT_COUNT; t++)
        if (expr.text[t]) kiln__text_add(&held->texts, expr.text[t], strlen(expr.text[t]) + 1);
    KILN_APPEND(&held->calls, (kiln__held_call){*call, expr, build, options, ++held->calls_seen});
    const bool failed = held->calls.failed || held->views.failed || held->readers.failed || held->texts.failed;
    return failed ? KILN_NO_HOST_MEMORY() : KILN_OK;
}

static bool updates(const kiln__call *call)
{
    return call->beta != 0 || kiln__ops[call->op].work == WORK_SCATTER;
}

/* Whether nothing that the temporary held before the call can be seen after it. */
static bool replaces_all(const kiln__call *call, const kiln_array *out, const kiln__temporary *temporary)
{
    return kiln__ops[call->op].work != WORK_COMPRESS && !updates(call) &&
           kiln__element_count(out) * kiln__dtypes[out->dtype].bits == 8 * temporary->bytes;
}

static void add_reader(kiln__temporary *temporary)
{
    if (temporary && temporary->readers >= 0) temporary->readers++;
}

/* From the last call back, each temporary has the number of inputs that may see what it holds at that point. */
static void count_readers(kiln__held *held)
{
    const kiln__temporaries *list = &held->temporaries;
    for (int i = 0; i < list->count; i++) list->item[i].readers = list->item[i].depth ? -1 : 0;
    for (int k = held->calls.count - 1; k >= 0; k--) {
        const kiln__call *call = &held->calls.item[k].call;
        int *readers = held->readers.item + (call->out - held->views.item);
        for (int i = 0; i < call->outputs; i++) {
            kiln__temporary *written = kiln__find_temporary(list, call->out[i].data);
            if (written && written->readers > 0) readers[i] = written->readers;
            if (written && replaces_all(call, &call->out[i], written)) written->readers = 0;
            if (updates(call)) add_reader(written);
        }
        for (int i = 0; i < call->inputs; i++) add_reader(kiln__find_temporary(list, call->in[i].data));
    }
}

void kiln__ready_calls(kiln__held *held)
{
    const char *text = held->texts.data;
    for (int k = 0, view = 0; k < held->calls.count; k++) {
        kiln__call *call = &held->calls.item[k].call;
        kiln_expr *expr = &held->calls.item[k].expr;
        call->out = held->views.item + view;
        call->in = call->out + call->outputs;
        call->readers = held->readers.item + view;
        view += call->outputs + call->inputs;
        if (call->expr) call->expr = expr;
        for (int t = 0; t < TEXT_COUNT; t++)
            if (expr->text[t]) expr->text[t] = text, text += strlen(text) + 1;
    }
    count_readers(held);
}

void kiln__drop_calls(kiln__held *held)
{
    KILN_EMPTY_LIST(&held->calls);
    KILN_EMPTY_LIST(&held->views);
    KILN_EMPTY_LIST(&held->readers);
    held->texts.length = 0;
    held->texts.failed = false;
}

void kiln__free_held(kiln__held *held)
{
    KILN_FREE_LIST(&held->calls);
    KILN_FREE_LIST(&held->views);
    KILN_FREE_LIST(&held->readers);
    kiln__text_free(&held->texts);
    KILN_FREE_LIST(&held->temporaries);
}
