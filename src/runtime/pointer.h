/* What kind of memory an address lies in. */
#pragma once

#include "runtime/context.h"

typedef enum { MEMORY_PAGEABLE, MEMORY_PINNED, MEMORY_MANAGED, MEMORY_DEVICE } kiln__memory_kind;

/* An allocation, or a registered range of the host's memory. Pageable memory has no bounds: they are 0. */
typedef struct {
    kiln__memory_kind kind;
    uintptr_t start, end;
} kiln__allocation;

/* Temporaries have addresses from here up to twice this, where no memory is. */
#define KILN_FIRST_TEMPORARY ((uintptr_t)1 << 62)

static inline bool kiln__is_temporary(const void *address)
{
    return (uintptr_t)address / KILN_FIRST_TEMPORARY == 1;
}

/* For an argument that is a temporary which cannot be used here. */
kiln_status kiln__refuse_temporary(const char *name);
kiln_status kiln__find_allocation(const kiln_context *ctx, uintptr_t address, kiln__allocation *found);
/* Fails for a temporary; and with KILN_CHECK, unless work on `s` can reach bytes [first, end) and one allocation holds
 * them all. `name` is the argument's. */
kiln_status kiln__check_range(const kiln_stream *s, const char *name, uintptr_t first, uintptr_t end);
