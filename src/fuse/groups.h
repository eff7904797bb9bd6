/* Sorts held calls into groups, each of which becomes one kernel. */
#pragma once

#include "families/plan.h"
#include "fuse/held.h"
#include "fuse/merge.h"

typedef struct {
    kiln__held_call *first, *last; /* linked by their calls' `next`; NULL if they have moved to a later group */
    const char *why;               /* its first call did not join the group before; NULL if there was none */
    kiln__fusion fusion;
    kiln__plan plan; /* these two are for whoever launches it */
    kiln__key key;
} kiln__group;

typedef KILN_LIST_OF(kiln__group) kiln__groups;

/* Fills the list, in an order that gives the calls' results. Unless `why_apart` is NULL, each call gets a group. */
kiln_status kiln__group_calls(kiln__groups *groups, kiln__held *held, const char *why_apart);
/* The group's program, still with the temporaries' own addresses. */
void kiln__program_of_group(kiln__program *program, const kiln__group *group);

static inline const kiln__held_call *kiln__next_held(const kiln__held_call *held)
{
    return (const kiln__held_call *)held->call.next;
}
