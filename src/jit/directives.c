#include "jit/directives.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#define NEXT "_next"

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

/* Past the comment that starts at `at`, if one does. */
static const char *past_comment(const char *at)
{
    if (at[0] != '/' || (at[1] != '*' && at[1] != '/')) return at;
    const char *end = at[1] == '*' ? strstr(at + 2, "*/") : strchrnul(at, '\n');
    if (at[1] == '*') return end ? end + 2 : at + strlen(at);
    while (*end && end[-1] == '\\') end = strchrnul(end + 1, '\n');
    return end;
}

/* Past the literal whose quote is at `at`. One that is not closed, as in prose under #if 0, ends with its line. */
static const char *past_literal(const char *start, const char *at)
{
    const char *word = at;
    while (word > start && (in_word(word[-1]) || word[-1] == '\'')) word--;
    if (*at == '\'' && isdigit((unsigned char)*word)) return at + 1; /* 1'000 */
    const size_t tag = strcspn(at + 1, "(\" \n");
    if (*at == '"' && at > word && at[-1] == 'R' && at[1 + tag] == '(')
        for (const char *end = strchr(at, ')'); end; end = strchr(end + 1, ')'))
            if (strncmp(end + 1, at + 1, tag) == 0 && end[1 + tag] == '"') return end + tag + 2;
    const char *end = at + 1;
    while (*end && *end != *at && *end != '\n') end += end[0] == '\\' && end[1] ? 2 : 1;
    return end + (*end == *at);
}

/* The first of `wanted` outside comments and literals, or the text's end. `wanted` must include their first marks. */
static const char *find_in_code(const char *start, const char *at, const char *wanted)
{
    for (;;) {
        at += strcspn(at, wanted);
        if (*at == '"' || *at == '\'')
            at = past_literal(start, at);
        else if (*at == '/')
            at = past_comment(at) + (at[1] != '*' && at[1] != '/');
        else
            return at;
    }
}

/* Outside comments and literals, a # is valid only as the start of a directive, or within one. */
bool kiln__next_directive(const char **at, kiln__span *directive)
{
    const char *start = find_in_code(*at, *at, "#%/\"'");
    while (*start == '%' && start[1] != ':') start = find_in_code(*at, start + 1, "#%/\"'");
    if (!*start) return false;
    const char *end = find_in_code(start, start, "\n/\"'");
    while (*end && end[-1] == '\\') end = find_in_code(start, end + 1, "\n/\"'");
    *directive = (kiln__span){start, (size_t)(end - start)};
    *at = end;
    return true;
}

/* Whether a file's name may come after `start` to `end`, the flat line so far. */
static bool ends_in_keyword(const char *start, const char *end)
{
    static const char keyword[] = "include";
    while (end > start && strchr(" \t(", end[-1])) end--;
    if ((size_t)(end - start) > strlen(NEXT) && memcmp(end - strlen(NEXT), NEXT, strlen(NEXT)) == 0)
        end -= strlen(NEXT);
    return (size_t)(end - start) >= strlen(keyword) && memcmp(end - strlen(keyword), keyword, strlen(keyword)) == 0;
}

void kiln__flatten_directive(kiln__text *line, kiln__span directive)
{
    const char *end = directive.data + directive.length;
    line->length = 0;
    char *to = kiln__text_extend(line, directive.length);
    if (!to) return;
    for (const char *at = directive.data + (*directive.data == '#' ? 1 : 2), *literal_end = at; at < end;) {
        if (at >= literal_end && (*at == '"' || *at == '\'')) literal_end = past_literal(directive.data, at);
        if (at >= literal_end && *at == '<' && ends_in_keyword(line->data, to)) literal_end = at + strcspn(at, ">\n");
        const char *past = at < literal_end ? at : past_comment(at);
        if (past > at) {
            *to++ = ' ';
            at = past;
        } else if (at[0] == '\\' && at[1] == '\n') {
            at += 2;
        } else {
            *to++ = *at++;
        }
    }
    *to = '\0';
    line->length = (size_t)(to - line->data);
}

kiln__span kiln__take_token(const char **at)
{
    const char *start = *at + strspn(*at, " \t\f\v"), *end = start;
    while (in_word(*end)) end++;
    if (end == start && *start)
        end = *start == '"' || *start == '\'' ? past_literal(*at, start) : start + 1 + (strncmp(start, "##", 2) == 0);
    *at = end;
    return (kiln__span){start, (size_t)(end - start)};
}

static bool is_keyword(kiln__span word, const char *keyword, bool *skips_own)
{
    const size_t length = strlen(keyword);
    if (word.length < length || memcmp(word.data, keyword, length) != 0) return false;
    *skips_own = kiln__span_is((kiln__span){word.data + length, word.length - length}, NEXT);
    return word.length == length || *skips_own;
}

bool kiln__next_include(const char *line, const char **at, kiln__include *include)
{
    for (;;) {
        const bool is_first = *at == line;
        include->keyword = kiln__take_token(at);
        if (!include->keyword.length) return false;
        if (!is_keyword(include->keyword, is_first ? "include" : "__has_include", &include->skips_own)) continue;
        const char *name = *at;
        if (!is_first && !kiln__span_is(kiln__take_token(&name), "(")) continue; /* as in #ifdef __has_include */
        name += strspn(name, " \t\f\v");
        const char *end = *name == '"' || *name == '<' ? strchr(name + 1, *name == '"' ? '"' : '>') : NULL;
        include->name = (kiln__span){name, end && end - name < PATH_MAX ? (size_t)(end + 1 - name) : 0};
        *at = name + include->name.length;
        return true;
    }
}

/* Appends the directive with its new names, if it has any. */
static bool rename_in_line(kiln__text *out, const char *line, kiln__renamer rename, void *user, bool *by_macros)
{
    const char *at = line, *copied = line;
    if (kiln__span_is(kiln__take_token(&at), "define")) {
        *by_macros |= strstr(line, "__has_include") != NULL;
        return false;
    }
    kiln__include include;
    for (at = line; kiln__next_include(line, &at, &include);) {
        kiln__text name = {0};
        *by_macros |= !include.name.length;
        if (include.name.length) rename(user, &include, &name);
        const char *past_keyword = include.keyword.data + include.keyword.length;
        if (name.length) {
            kiln__text_add(out, "#", copied == line);
            kiln__text_add(out, copied, (size_t)(past_keyword - copied) - (include.skips_own ? strlen(NEXT) : 0));
            kiln__text_add(out, past_keyword, (size_t)(include.name.data - past_keyword));
            kiln__text_add(out, name.data, name.length);
            copied = at;
        }
        out->failed |= name.failed;
        kiln__text_free(&name);
    }
    if (copied != line) kiln__text_add(out, copied, strlen(copied));
    return copied != line;
}

bool kiln__rename_includes(kiln__text *out, const char *source, kiln__renamer rename, void *user)
{
    kiln__text line = {0};
    bool by_macros = false;
    const char *copied = source;
    kiln__span directive;
    for (const char *at = source; kiln__next_directive(&at, &directive);) {
        if (!memmem(directive.data, directive.length, "include", 7) && !memchr(directive.data, '\n', directive.length))
            continue;
        kiln__text_add(out, copied, (size_t)(directive.data - copied));
        copied = directive.data;
        kiln__flatten_directive(&line, directive);
        if (line.failed || !rename_in_line(out, line.data, rename, user, &by_macros)) continue;
        for (; copied < at; copied++)
            if (*copied == '\n') kiln__text_add(out, "\n", 1);
    }
    kiln__text_add(out, copied, strlen(copied));
    out->failed |= line.failed;
    kiln__text_free(&line);
    return by_macros;
}
