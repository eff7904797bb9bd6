/* Sorts held calls into groups, each of which becomes one program: a kernel, or a phase of one. */
#pragma once

#include "families/plan.h"
#include "fuse/fusion.h"
#include "fuse/held.h"

typedef struct {
    kiln__held_call *first, *last; /* linked by their calls' `next`; NULL if they have moved to a later group */
    const char *why;               /* its first call did not join the group before; NULL if there was none */
    int phase;                     /* 0 if it starts a kernel. The calls of a kernel's phases are linked too */
    bool ends_kernel;
    kiln__fusion fusion;
    kiln__plan plan; /* these two are for whoever launches it; only the last phase has a key */
    kiln__key key;
} kiln__group;

typedef KILN_LIST_OF(kiln__group) kiln__groups;

/* Fills the list, in an order that gives the calls' results. Unless `why_apart` is NULL, each call gets a group. */
kiln_status kiln__group_calls(kiln__groups *groups, kiln__held *held, const kiln__device *device,
                              const char *why_apart);
/* The group's program, still with the temporaries' own addresses. It points at the plan of the phase before. */
void kiln__program_of_group(kiln__program *program, const kiln__group *group);

/* Whether that is all of its kernel. */
static inline bool kiln__is_one_call(const kiln__group *group)
{
    return group->first == group->last && group->phase == 0 && group->ends_kernel;
}

static inline const kiln__held_call *kiln__next_held(const kiln__held_call *held)
{
    return (const kiln__held_call *)held->call.next;
}
