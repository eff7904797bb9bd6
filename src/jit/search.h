/* Which file an #include means (docs/own-kernels.md). */
#pragma once

#include "jit/directives.h"

#include <limits.h>

/* kernels_src/ and src/jit/standard/, each ended by a NULL name. The build generates them. */
extern const kiln_header kiln__templates[], kiln__standard_headers[];

/* Where includes are looked for. Any may be NULL. */
typedef struct {
    const char *path; /* of the main file, whose folder serves its "quoted" includes */
    const kiln_header *headers;
    const char *const *folders;
    const char *toolkit;
    const char *macros; /* #define lines for those that options define, since one may name a file */
} kiln__search;

typedef struct {
    const char *text;    /* NULL for a file on disk that has not been read */
    const char *path;    /* on disk, with its links resolved; or its name in memory */
    const char *reached; /* on disk: as the search came to it. NULL in memory */
    int folders_passed;  /* #include_next goes on after this many of the search's folders */
    bool is_template;
} kiln__file;

/* Room for the paths of a file that is found. */
typedef struct {
    char path[PATH_MAX], reached[PATH_MAX];
} kiln__file_paths;

/* False if there is no such file, or if it is the toolkit's or a standard header, which the compiler finds itself. */
bool kiln__find_include(const kiln__search *search, const kiln__file *from, const kiln__include *include,
                        kiln__file *file, kiln__file_paths *paths);
/* The header of this name in a list, or NULL. The list may be NULL. */
const kiln_header *kiln__header_named(const kiln_header *headers, const char *name);
