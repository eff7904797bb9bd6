#include "sim/rewrite.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The start of the word that ends before `at`, blanks apart, if it is `word`. */
static const char *word_before(const char *start, const char *at, const char *word)
{
    while (at > start && (at[-1] == ' ' || at[-1] == '\t')) at--;
    const size_t length = strlen(word);
    return (size_t)(at - start) >= length && strncmp(at - length, word, length) == 0 ? at - length : NULL;
}

void sim_rewrite(FILE *out, const char *source)
{
    static const char keyword[] = "__shared__";
    for (const char *at = strstr(source, keyword); at; at = strstr(source, keyword)) {
        const char *after = at + strlen(keyword), *bracket = after + strcspn(after, "[;\n");
        const char *external = *bracket == '[' && strchr(bracket, ']') ? word_before(source, at, "extern") : NULL;
        const char *dropped = external ? external : word_before(source, at, "static");
        fwrite(source, 1, (size_t)((dropped ? dropped : at) - source), out);
        source = after;
        if (!external) {
            fputs(keyword, out);
            continue;
        }
        const char *name = bracket;
        while (name > after && isspace((unsigned char)name[-1])) name--;
        while (name > after && in_name(name[-1])) name--;
        fprintf(out, "%.*s(*const %.*s)", (int)(name - after), after, (int)(bracket - name), name);
        source = strchr(bracket, ']') + 1;
        const size_t further_extents = strcspn(source, ";\n");
        fprintf(out, "%.*s = sim_dynamic_pointer()", (int)further_extents, source);
        source += further_extents;
    }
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
