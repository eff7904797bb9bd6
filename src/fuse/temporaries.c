#include "fuse/temporaries.h"

#include "base/integers.h"
#include "runtime/pointer.h"

#include <string.h>

enum { ALIGNMENT = 256 }; /* as of kiln_malloc, so that a plan does not depend on where a temporary comes to lie */

/* They start in the first half of their addresses, so that the last before the counter wraps ends in the second. */
static const uintptr_t start_mask = KILN_FIRST_TEMPORARY / 2 - 1;

static uintptr_t distance(const kiln__temporaries *list, uintptr_t address)
{
    return (address - list->item->address) & start_mask;
}

kiln_status kiln__add_temporary(kiln__temporaries *list, int depth, kiln_array *a)
{
    static atomic_uintptr_t taken;
    const int64_t bytes = kiln__dense_bytes(a);
    const uintptr_t span = (uintptr_t)round_up(bytes + 1, ALIGNMENT);
    const uintptr_t address = KILN_FIRST_TEMPORARY + (atomic_fetch_add(&taken, span) & start_mask);
    if (list->count && distance(list, address + span) <= distance(list, list->item[list->count - 1].address))
        return KILN_FAIL(KILN_ERR_NOMEM, "the temporaries of one bracket may have 2^61 bytes in all");
    KILN_APPEND(list, (kiln__temporary){address, bytes, depth});
    a->data = (void *)address;
    return KILN_LIST_STATUS(list);
}

kiln__temporary *kiln__find_temporary(const kiln__temporaries *list, const void *address)
{
    if (!kiln__is_temporary(address) || list->count == 0) return NULL;
    const uintptr_t wanted = distance(list, (uintptr_t)address);
    int low = 0;
    for (int high = list->count; high - low > 1;) {
        const int middle = (low + high) / 2;
        *(distance(list, list->item[middle].address) <= wanted ? &low : &high) = middle;
    }
    return (uintptr_t)address - list->item[low].address <= (uintptr_t)list->item[low].bytes ? &list->item[low] : NULL;
}

kiln_status kiln__check_temporary(const kiln__temporaries *list, const char *name, const kiln_array *a)
{
    if (kiln__element_count(a) == 0) return KILN_OK;
    const kiln__temporary *temporary = kiln__find_temporary(list, a->data);
    if (!temporary || temporary->depth == 0) return kiln__refuse_temporary(name);
    int64_t first, end;
    kiln__bit_span(a, &first, &end);
    const int64_t start = (int64_t)((uintptr_t)a->data - temporary->address);
    if (8 * start + first >= 0 && 8 * start + end <= 8 * temporary->bytes && start % kiln__dtype_bytes(a->dtype) == 0)
        return KILN_OK;
    return KILN_BAD_ARG("%s is misaligned in its temporary of %" PRId64 " bytes, or reaches outside it", name,
                        temporary->bytes);
}

void *kiln__real_address(const kiln__temporaries *list, void *address)
{
    const kiln__temporary *temporary = kiln__find_temporary(list, address);
    if (!temporary || !temporary->memory) return address;
    return (void *)((uintptr_t)temporary->memory + ((uintptr_t)address - temporary->address));
}

static int by_first_kernel(const void *a, const void *b)
{
    const kiln__temporary *x = *(kiln__temporary *const *)a, *y = *(kiln__temporary *const *)b;
    return x->first != y->first ? x->first - y->first : (x > y) - (x < y);
}

/* Each takes the first gap that fits. The list's start serves as that of those in use, by their offsets. */
static int64_t fit_in_turn(kiln__temporary **turn, int count)
{
    int64_t most_bytes = 0;
    for (int i = 0, in_use = 0; i < count; i++) {
        kiln__temporary *next = turn[i];
        int kept = 0, at = 0;
        for (int k = 0; k < in_use; k++)
            if (turn[k]->last >= next->first) turn[kept++] = turn[k];
        for (next->offset = 0; at < kept && next->offset + next->bytes > turn[at]->offset; at++)
            next->offset = round_up(turn[at]->offset + turn[at]->bytes, ALIGNMENT);
        memmove(turn + at + 1, turn + at, (size_t)(kept - at) * sizeof *turn);
        turn[at] = next;
        in_use = kept + 1;
        most_bytes = max64(most_bytes, next->offset + next->bytes);
    }
    return most_bytes;
}

kiln_status kiln__lay_out_temporaries(kiln__temporaries *list, int64_t *bytes)
{
    KILN_LIST_OF(kiln__temporary *) turns = {0};
    for (kiln__temporary *next = list->item; next != list->item + list->count; next++) {
        next->is_shared = next->first >= 0 && !next->memory;
        if (next->is_shared) KILN_APPEND(&turns, next);
    }
    if (turns.count) qsort(turns.item, (size_t)turns.count, sizeof *turns.item, by_first_kernel);
    *bytes = fit_in_turn(turns.item, turns.count);
    const kiln_status status = KILN_LIST_STATUS(&turns);
    KILN_FREE_LIST(&turns);
    return status;
}
