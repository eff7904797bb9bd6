#include "sim/rewrite.h"

#include "jit/source.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define SHARED "__shared__"

static bool in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static char *line_start(const char *source, char *at)
{
    while (at > source && at[-1] != '\n') at--;
    return at;
}

/* Where the word stands in [from, end), outside a comment; or NULL. */
static char *find_word(const char *source, char *from, const char *end, const char *word)
{
    const size_t length = strlen(word);
    for (char *at = from; (at = memmem(at, (size_t)(end - at), word, length)); at += length) {
        const char *line = line_start(source, at);
        if ((at == source || !in_name(at[-1])) && !in_name(at[length]) && !memmem(line, (size_t)(at - line), "//", 2))
            return at;
    }
    return NULL;
}

/* Rewrites the declaration around the `__shared__` at `at`, and writes out as much as that needs. It gives the start
 * of what is left. Specifiers come in any order, and on any line. */
static char *rewrite_shared(FILE *out, char *rest, char *at)
{
    char *const after = at + strlen(SHARED), *first = at;
    while (first > rest && (in_name(first[-1]) || strchr(" \t\n()", first[-1]))) first--;
    const char *line = line_start(rest, at);
    const bool ends_with_line = line[strspn(line, " \t")] == '#' || memmem(line, (size_t)(at - line), "//", 2);
    char *const bracket = after + strcspn(after, ends_with_line ? "[;{}=\n" : "[;{}=");
    char *const dropped = find_word(rest, first, bracket, "static");
    if (dropped) memset(dropped, ' ', strlen("static"));
    char *const external = *bracket == '[' && strchr(bracket, ']') ? find_word(rest, first, bracket, "extern") : NULL;
    if (!external) return rest;

    memset(external, ' ', strlen("extern"));
    memset(at, ' ', strlen(SHARED));
    const char *name = bracket;
    while (name > after && isspace((unsigned char)name[-1])) name--;
    while (name > after && in_name(name[-1])) name--;
    char *const extents = strchr(bracket, ']') + 1;
    const size_t length = strcspn(extents, ";\n");
    fprintf(out, "%.*s(*const %.*s)%.*s = sim_dynamic_pointer()", (int)(name - rest), rest, (int)(bracket - name), name,
            (int)length, extents);
    return extents + length;
}

const char *sim_file_name(char *name)
{
    if (strncmp(name, KILN_MEMORY_FOLDER, strlen(KILN_MEMORY_FOLDER)) == 0)
        name[0] = name[strlen(KILN_MEMORY_FOLDER) - 1] = '_';
    return name;
}

void sim_rewrite(FILE *out, char *source)
{
    for (char *at = source; (at = strstr(at, "\"" KILN_MEMORY_FOLDER));) sim_file_name(++at);
    for (char *at = strstr(source, SHARED); at; at = strstr(source > at ? source : at + 1, SHARED))
        source = rewrite_shared(out, source, at);
    fputs(source, out);
}

int sim_launch_bound(const char *source, const char *name)
{
    static const char keyword[] = "__launch_bounds__(";
    name += *name == '&';
    const size_t length = strcspn(name, "< ");
    for (const char *at = strstr(source, keyword); at; at = strstr(at + 1, keyword)) {
        char *end;
        const long bound = strtol(at + strlen(keyword), &end, 10);
        const char *parameters = strchr(end, '(');
        if (bound > 0 && bound < 1024 && (*end == ')' || *end == ',') && parameters &&
            (size_t)(parameters - end) > length && strncmp(parameters - length, name, length) == 0 &&
            !in_name(*(parameters - length - 1)))
            return (int)bound;
    }
    return 1024;
}
