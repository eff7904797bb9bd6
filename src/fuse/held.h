/* The calls that a stream holds between kiln_fuse_begin and kiln_fuse_end. */
#pragma once

#include "base/text.h"
#include "fuse/temporaries.h"
#include "program/program.h"

typedef struct {
    kiln__call call; /* first, so that a call's `next` is a held call too. It points nowhere until kiln__ready_calls */
    kiln_expr expr;
    kiln__builder *build;
    kiln_launch_options options;
    int number; /* in the outermost bracket, from 1 */
} kiln__held_call;

/* The lists keep their memory from one bracket to the next. */
typedef struct {
    KILN_LIST_OF(kiln__held_call) calls;
    KILN_LIST_OF(kiln_array) views; /* of each call in turn, the outputs first */
    KILN_LIST_OF(int) readers;      /* of each view */
    kiln__text texts;               /* of each call in turn, each with its NUL */
    int calls_seen;
    kiln__temporaries temporaries;
} kiln__held;

/* Copies a call that has passed its checks. */
kiln_status kiln__hold(kiln__held *held, const kiln__call *call, kiln__builder *build, kiln_launch_options options);
/* Points the calls at their views and texts, and counts the readers of what they write. None may be added after it. */
void kiln__ready_calls(kiln__held *held);
void kiln__drop_calls(kiln__held *held);
void kiln__free_held(kiln__held *held);
