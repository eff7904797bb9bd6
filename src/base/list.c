#include "base/list.h"

#include <limits.h>

void *kiln__grow_list(void *items, size_t item_bytes, int *capacity, bool *failed)
{
    const size_t wanted = 2 * (size_t)*capacity + 4;
    void *grown = wanted <= INT_MAX ? realloc(items, wanted * item_bytes) : NULL;
    *failed = !grown;
    if (!grown) return items;
    *capacity = (int)wanted;
    return grown;
}
