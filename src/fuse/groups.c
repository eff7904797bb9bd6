#include "fuse/groups.h"

#include "fuse/merge.h"
#include "fuse/phases.h"
#include "runtime/pointer.h"

#include <string.h>

/* How many groups a call may pass. The limit keeps the time linear in the calls. */
enum { REACH = 16 };

static void begin_fusion(kiln__fusion *fusion, const kiln__held_call *held)
{
    kiln__program program;
    held->build(&program, &held->call); /* it succeeded when the call was made */
    kiln__begin_fusion(fusion, &program);
}

static bool have_same_options(const kiln__held_call *a, const kiln__held_call *b)
{
    return memcmp(&a->options, &b->options, sizeof a->options) == 0;
}

/* The call joins the latest group that it can reach without crossing a conflict. Returns that, or NULL and why. */
static kiln__group *join(kiln__groups *groups, kiln__held_call *held, const kiln__fusion *next,
                         const kiln__device *device, const char **why)
{
    for (int k = groups->count - 1, passed = 0; k >= 0 && passed < REACH; k--, passed++) {
        kiln__group *group = &groups->item[k];
        if (!group->first) continue;
        kiln__fusion merged;
        const char *refusal = have_same_options(group->first, held) ? kiln__merge(&merged, &group->fusion, next, device)
                                                                    : "the launch options differ";
        if (!refusal) {
            kiln__copy_fusion(&group->fusion, &merged);
            group->last->call.next = &held->call;
            group->last = held;
            return group;
        }
        if (!*why) *why = refusal;
        if (next->alone || kiln__conflict(&group->fusion, next)) break;
    }
    return NULL;
}

static bool writes_only_temporaries(const kiln__fusion *fusion)
{
    for (int i = 0; i < fusion->use_count; i++)
        if (fusion->use[i].is_written && !kiln__is_temporary(fusion->use[i].view->data)) return false;
    return true;
}

static bool can_move(const kiln__group *from, const kiln__group *to)
{
    if (!from->first || from->fusion.alone || !writes_only_temporaries(&from->fusion)) return false;
    for (const kiln__group *between = from + 1; between < to; between++)
        if (between->first && kiln__conflict(&from->fusion, &between->fusion)) return false;
    return have_same_options(from->first, to->first) && kiln__conflict(&from->fusion, &to->fusion);
}

/* Puts the calls of `from` before those of `to`, if all merge. A kernel's calls always merge one at a time and in
 * order, so that its recipe gives it again. */
static void move(kiln__group *from, kiln__group *to, const kiln__device *device)
{
    kiln__fusion turns[2], next;
    const kiln__fusion *so_far = &from->fusion;
    for (const kiln__held_call *held = to->first; held; held = kiln__next_held(held)) {
        kiln__fusion *merged = &turns[so_far == turns];
        begin_fusion(&next, held);
        if (kiln__merge(merged, so_far, &next, device)) return;
        so_far = merged;
    }
    kiln__copy_fusion(&to->fusion, so_far);
    from->last->call.next = &to->first->call;
    to->first = from->first;
    from->first = from->last = NULL;
}

/* A group that writes only temporaries moves forward to the call that reads them. `next` is that call's fusion. */
static void gather_sources(kiln__groups *groups, kiln__group *to, const kiln__fusion *next, const kiln__device *device)
{
    for (int k = (int)(to - groups->item) - 1, passed = 0; k >= 0 && passed < REACH && !next->alone; k--, passed++) {
        kiln__group *from = &groups->item[k];
        if (from->first && kiln__conflict(&from->fusion, next) && can_move(from, to)) move(from, to, device);
    }
}

static void drop_moved(kiln__groups *groups)
{
    int kept = 0;
    for (int k = 0; k < groups->count; k++) {
        const kiln__group *from = &groups->item[k];
        kiln__group *to = &groups->item[kept];
        kept += from->first != NULL;
        if (!from->first || to == from) continue;
        to->first = from->first, to->last = from->last, to->why = from->why;
        kiln__copy_fusion(&to->fusion, &from->fusion);
    }
    groups->count = kept;
}

/* Each group becomes the next phase of the kernel before it, if it can. */
static void find_phases(kiln__groups *groups, const kiln__device *device, bool allowed)
{
    kiln__fusion *phase[KILN_MAX_PHASES + 1];
    for (int k = 0, count = 0; k < groups->count; k++) {
        kiln__group *group = &groups->item[k];
        phase[count] = &group->fusion;
        if (count &&
            !(allowed && have_same_options(group[-1].first, group->first) && kiln__add_phase(phase, count, device)))
            count = 0;
        phase[count] = &group->fusion;
        group->phase = count++;
        group->ends_kernel = true;
        if (group->phase == 0) continue;
        group[-1].ends_kernel = false;
        group[-1].last->call.next = &group->first->call;
        group->first->call.starts_phase = true;
    }
}

kiln_status kiln__group_calls(kiln__groups *groups, kiln__held *held, const kiln__device *device, const char *why_apart)
{
    KILN_EMPTY_LIST(groups);
    for (kiln__held_call *call = held->calls.item; call < held->calls.item + held->calls.count; call++) {
        kiln__fusion next;
        const char *why = why_apart;
        call->call.next = NULL, call->call.starts_phase = false;
        begin_fusion(&next, call);
        kiln__group *group = why_apart ? NULL : join(groups, call, &next, device, &why);
        if (!group) {
            if (!KILN_EXTEND(groups)) return KILN_NO_HOST_MEMORY();
            group = &groups->item[groups->count - 1];
            group->first = group->last = call;
            group->why = why;
            kiln__copy_fusion(&group->fusion, &next);
        }
        if (!why_apart) gather_sources(groups, group, &next, device);
    }
    drop_moved(groups);
    find_phases(groups, device, !why_apart);
    return KILN_OK;
}

void kiln__program_of_group(kiln__program *program, const kiln__group *group)
{
    if (kiln__is_one_call(group))
        group->first->build(program, &group->first->call);
    else
        kiln__finish_phase(program, &group->fusion, group->phase ? &group[-1].plan.program : NULL);
}
