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

/* Appends an item that has no value yet, and is true; unless the list has failed or does so now. */
#define KILN_EXTEND(list)                                                                                      \
    ((list)->count == (list)->capacity && !(list)->failed                                                      \
         ? (void)((list)->item =                                                                               \
                      kiln__grow_list((list)->item, sizeof *(list)->item, &(list)->capacity, &(list)->failed)) \
         : (void)0,                                                                                            \
     !(list)->failed && ((list)->count++, true))

/* The same with a value. */
#define KILN_APPEND(list, ...)                                             \
    do {                                                                   \
        const __typeof__(*(list)->item) appended = (__VA_ARGS__);          \
        if (KILN_EXTEND(list)) (list)->item[(list)->count - 1] = appended; \
    } while (0)

/* Leaves the list empty, and ready for use. It keeps its memory. */
#define KILN_EMPTY_LIST(list) ((list)->count = 0, (list)->failed = false)

/* The same, but it frees that. */
#define KILN_FREE_LIST(list) (free((list)->item), *(list) = (__typeof__(*(list))){0})

#define KILN_LIST_STATUS(list) ((list)->failed ? KILN_NO_HOST_MEMORY() : KILN_OK)

/* For KILN_EXTEND: returns the items in a larger block, or where they were with `*failed` set. */
void *kiln__grow_list(void *items, size_t item_bytes, int *capacity, bool *failed);
