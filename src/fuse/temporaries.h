/* The temporaries of a stream's brackets. Each has a range of addresses that is no memory, and that no other has had
 * for a long time. So views of them can be tested for overlap, and a stale one is known. */
#pragma once

#include "array/view.h"
#include "base/list.h"

typedef struct {
    uintptr_t address;
    int64_t bytes;
    int depth;        /* of the bracket that made it; 0 once that has ended */
    int ended_before; /* at least so many just before it in the list have ended too */
    char *memory;     /* or NULL. Unless it outlives a flush, it has that only during one */
    /* During a flush */
    int readers;     /* of what it holds at some call; negative if later flushes may read that too */
    int first, last; /* the kernels that need it in memory; -1 if none does */
    bool is_shared;  /* its memory is in the block that the ended ones share, */
    int64_t offset;  /* at this offset */
} kiln__temporary;

typedef KILN_LIST_OF(kiln__temporary) kiln__temporaries;

/* Gives a sound view with no data its addresses. */
kiln_status kiln__add_temporary(kiln__temporaries *list, int depth, kiln_array *a);
/* The one that has this address, or NULL. */
kiln__temporary *kiln__find_temporary(const kiln__temporaries *list, const void *address);
/* Refuses a view at a temporary's address, unless that one is in the list, is alive, and holds all of the view. */
kiln_status kiln__check_temporary(const kiln__temporaries *list, const char *name, const kiln_array *a);
/* The memory for an address, if that is of a temporary which has some; or else the address itself. */
void *kiln__real_address(const kiln__temporaries *list, void *address);
/* Sets the offsets of those that kernels need and that have no memory, so that any needed at once lie apart. */
kiln_status kiln__lay_out_temporaries(kiln__temporaries *list, int64_t *bytes);
