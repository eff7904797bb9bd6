/* Reads the preprocessor's lines in a source with LF line ends, as a C++ compiler finds them. */
#pragma once

#include "base/text.h"

/* Finds the next directive from `*at` on, and moves past it. It starts at its #, and ends before its last line end. */
bool kiln__next_directive(const char **at, kiln__span *directive);
/* Replaces `line` by what follows the directive's #, on one line and with a blank for each comment. */
void kiln__flatten_directive(kiln__text *line, kiln__span directive);
/* Takes a name, a number, a literal, ## or one other character off such a line. It is empty at the end. */
kiln__span kiln__take_token(const char **at);

/* Where a line asks for a file: by #include, or by __has_include. */
typedef struct {
    kiln__span keyword; /* "include", "__has_include_next" and so on */
    kiln__span name;    /* with its quotes or brackets; empty if it is not written out */
    bool skips_own;     /* the keyword ends in _next */
} kiln__include;

/* Finds the next one in a flat line, from `*at` on. */
bool kiln__next_include(const char *line, const char **at, kiln__include *include);

/* Appends another name for the file to `out`, or else nothing. */
typedef void (*kiln__renamer)(void *user, const kiln__include *include, kiln__text *out);
/* Copies `source`, with the names that are written out in #include, #if and #elif as `rename` gives them. Lines keep
 * their numbers. True if the source also asks for a file in some way that macros decide. */
bool kiln__rename_includes(kiln__text *out, const char *source, kiln__renamer rename, void *user);
