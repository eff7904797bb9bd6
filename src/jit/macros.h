/* What a line may become through macros. No #if is evaluated, so a macro has every definition that any line gives it,
 * or none, and the compiler's expansion is one of several. */
#pragma once

#include "base/list.h"
#include "base/text.h"

typedef struct {
    char *line;      /* what follows #define */
    kiln__span name; /* in the line */
    bool asks;       /* it may lead to __has_include */
} kiln__macro;

/* Start it zeroed. */
typedef KILN_LIST_OF(kiln__macro) kiln__macros;

/* Adds __CUDA_ARCH__, with every value that it may have. */
void kiln__add_architectures(kiln__macros *macros);
/* Adds each #define of the source, and __FILE__ as each #line sets it. */
void kiln__add_macros(kiln__macros *macros, const char *source);
/* Call it after the last of those, and before any of the next. */
void kiln__index_macros(kiln__macros *macros);
/* Whether the flat line has __has_include in it, or may get it. */
bool kiln__may_ask_for_file(const kiln__macros *macros, const char *line);
/* `all_defined`: every name that has a definition was replaced by one. */
typedef void (*kiln__expansion_visitor)(void *user, const char *line, bool all_defined);
/* Calls `visit` with each expansion of the flat line. False if there are too many, if compilers differ on them, or if
 * memory ran out, as `macros->failed` then says. */
bool kiln__expand_line(kiln__macros *macros, const char *line, kiln__expansion_visitor visit, void *user);
void kiln__free_macros(kiln__macros *macros);
