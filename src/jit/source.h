/* Gathers a kernel's source and every file of the user's or of kiln's that it may include. NVRTC is given these, and
 * can search only the toolkit, so nothing reaches a kernel without counting in its cache key. Where that
 * cannot be done, NVRTC is given the user's folders too, and the kernel is not cached. */
#pragma once

#include "jit/search.h"

/* The compiler knows the gathered files by names in this folder, which does not exist. It looks beside a file for its
 * includes, so a bare name would let it read the working folder. */
#define KILN_MEMORY_FOLDER "/in-memory/"
/* How the names start, after that, of the included files that are not kiln's. */
#define KILN_USER_HEADER "header-"

/* Appends a section for each file, the main one first. Every include is followed, whatever #if surrounds it, and
 * renamed; one that is not found is left for the compiler. Where a name cannot be changed, because macros make it or
 * the toolkit's headers use it, a section of that name includes the file. If only the compiler can make some
 * name, KILN_FOLDERS_SECTION comes last. */
kiln_status kiln__gather_source(kiln__text *sections, const char *source, const kiln__search *search);
/* Appends `source` with LF line ends, a final one, and no byte-order mark, so that equal code gives equal text. */
void kiln__add_clean_source(kiln__text *out, const char *source);
/* Adds a source file to `text`. */
kiln_status kiln__read_source(kiln__text *text, const char *path);
