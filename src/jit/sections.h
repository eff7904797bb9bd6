/* The container of cache entries, bundles, sources and recipes: named runs of bytes, each written as the line
 * "== NAME BYTES", the bytes, and a line end. Text in it stays readable (docs/cache.md). */
#pragma once

#include "base/text.h"

void kiln__add_section(kiln__text *text, const char *name, kiln__span body);
void kiln__add_string_section(kiln__text *text, const char *name, const char *body);
/* Takes the first section off `*rest`. False, with `*rest` unchanged, at the end or if it is malformed. */
bool kiln__next_section(kiln__span *rest, kiln__span *name, kiln__span *body);

/* A file is the line "kiln KIND VERSION", sections, and the checksum of all that. */
void kiln__begin_file(kiln__text *file, const char *kind, int version);
void kiln__seal_file(kiln__text *file);
/* Finds the sections of a file of that version or an earlier one. Returns NULL, or what is wrong with it. */
const char *kiln__open_file(kiln__span file, const char *kind, int version, kiln__span *sections);
