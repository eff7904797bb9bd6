/* Gathers a kernel's source and every file that it may include. NVRTC is given these and no search path, so nothing
 * reaches a kernel without counting in its cache key. */
#pragma once

#include "jit/sections.h"

/* kernels_src/, ended by a NULL name. The build generates it. */
extern const kiln_header kiln__templates[];

/* Where includes are looked for, in this order. Any may be NULL. kiln's own templates come before the toolkit. */
typedef struct {
    const char *path; /* of the main file, whose folder serves its "quoted" includes */
    const kiln_header *headers;
    const char *const *folders;
    const char *toolkit;
} kiln__search;

/* Appends a section for each file, the main one first. Every #include that names a file is followed, whatever #if
 * surrounds it; one that is not found is left for the compiler to judge. */
kiln_status kiln__gather_source(kiln__text *sections, const char *source, const kiln__search *search);
/* Appends `source` with LF line ends, a final one, and no byte-order mark, so that equal code gives equal text. */
void kiln__add_clean_source(kiln__text *out, const char *source);
/* Adds a source file to `text`. */
kiln_status kiln__read_source(kiln__text *text, const char *path);
