/* One kernel: what goes into the compiler, and what comes out (docs/cache.md). */
#pragma once

#include "base/hash.h"
#include "jit/sections.h"

typedef enum {
    PART_NAME,    /* the name expression; or those of a module */
    PART_RECIPE,  /* sections: what the program asked for, whatever the version of kiln and the files on disk */
    PART_OPTIONS, /* the user's, for NVRTC, a line each */
    PART_SOURCE,  /* sections: the main file, and then all that it may include */
    PART_FIRST_OUTPUT,
    PART_TARGET = PART_FIRST_OUTPUT, /* "sm_90", "sm_90a" or "compute_90" */
    PART_COMPILER,                   /* "NVRTC 13.0" */
    PART_SYMBOL,                     /* the lowered name, or names */
    PART_LOG,
    PART_PTX,
    PART_CUBIN, /* empty for a compute_ target */
    PART_COUNT
} kiln__part;

/* Start it zeroed, and free it whether or not what filled it succeeded. */
typedef struct {
    kiln__text part[PART_COUNT];
} kiln__entry;

/* The first section of a recipe for a user's kernel. */
#define KILN_USER_RECIPE "own"
/* A section of a source whose includes could not all be gathered: -I options, a line each. */
#define KILN_FOLDERS_SECTION "/folders"
/* Between the names of a module, and between their symbols. No name expression can hold it. */
#define KILN_NAME_SEPARATOR "; "

static inline const char *kiln__part_text(const kiln__entry *entry, kiln__part part)
{
    return kiln__string(&entry->part[part]);
}

/* Fails if memory ran out for any part. */
kiln_status kiln__entry_status(const kiln__entry *entry);
/* Replaces parts [first, end) of `to`. */
void kiln__entry_copy(kiln__entry *to, const kiln__entry *from, kiln__part first, kiln__part end);
void kiln__entry_free(kiln__entry *entry);

/* Of all the compiler's input. A built-in kernel's recipe is just one of the calls that it serves, and does not count.
 */
kiln__hash kiln__entry_hash(const kiln__entry *entry);
/* The capability that it was compiled for: 90 for sm_90. */
int kiln__entry_arch(const kiln__entry *entry);
/* Whether a GPU of this capability can run its cubin or its PTX. */
bool kiln__entry_suits(const kiln__entry *entry, int capability);
/* 13 if NVRTC 13.0 compiled it. */
int kiln__entry_cuda_major(const kiln__entry *entry);
bool kiln__is_user_kernel(const kiln__entry *entry);
/* That section of its source. Unless it is empty, the compiler may read files that the entry's hash does not cover. */
kiln__span kiln__searched_folders(const kiln__entry *entry);

/* Takes the first off a writable list of names or symbols, and ends it with a NUL. After the last, `*rest` is NULL. */
char *kiln__take_name(char **rest);

/* Appends the parts as sections. */
void kiln__entry_write(const kiln__entry *entry, kiln__text *file);
/* Takes one entry off `*rest`. False if it is malformed. */
bool kiln__entry_read(kiln__span *rest, kiln__entry *entry);
