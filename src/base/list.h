/* A growing list of one type. Start it zeroed. If memory runs out, `failed` is set and later additions do nothing, so
 * one check at the end serves them all. The macros evaluate `list` more than once. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdlib.h>

#define KILN_LIST_OF(type)      \
    struct {                    \
        __typeof__(type) *item; \
        int count, capacity;    \
        bool failed;            \
    }

/* Appends the value, unless the list has failed or does so now. */
#define KILN_APPEND(list, ...)                                                                                      \
    do {                                                                                                            \
        if ((list)->count == (list)->capacity && !(list)->failed)                                                   \
            (list)->item = kiln__grow_list((list)->item, sizeof *(list)->item, &(list)->capacity, &(list)->failed); \
        if (!(list)->failed) (list)->item[(list)->count] = (__VA_ARGS__), (list)->count++;                          \
    } while (0)

/* Leaves the list empty, and ready for use. */
#define KILN_FREE_LIST(list) (free((list)->item), *(list) = (__typeof__(*(list))){0})

#define KILN_LIST_STATUS(list) ((list)->failed ? KILN_NO_HOST_MEMORY() : KILN_OK)

/* For KILN_APPEND: returns the items in a larger block, or where they were with `*failed` set. */
void *kiln__grow_list(void *items, size_t item_bytes, int *capacity, bool *failed);
