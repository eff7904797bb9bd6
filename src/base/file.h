/* Whole files, in and out. On failure, errno says why. */
#pragma once

#include "base/text.h"

#include <limits.h>

/* A file is written under its name plus this, and locked, until it is whole. */
#define KILN_DRAFT_SUFFIX ".draft-XXXXXX"

/* Adds the file to `text`. EFBIG if it has more than `most_bytes`. */
bool kiln__read_file(kiln__text *text, const char *path, size_t most_bytes);
/* Replaces the file whole or not at all. With `durable`, that holds through a power cut too. */
bool kiln__publish_file(const char *path, const kiln__text *text, bool durable);
/* Creates the folders that lead to `path`, as far as it can. */
void kiln__make_parents(const char *path);
/* Joins the two, so that the result stays the same file if the program changes its working folder. */
bool kiln__absolute_path(char *result, size_t result_bytes, const char *path, const char *suffix);
/* The failure to `verb` the file, from errno. */
kiln_status kiln__file_error(const char *verb, const char *path);
/* The same after kiln__read_file, stating the limit if the file is past it. */
kiln_status kiln__read_error(const char *verb, const char *path, size_t most_bytes);
