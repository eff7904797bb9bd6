#include "jit/sections.h"

#include "base/hash.h"

#include <string.h>

void kiln__add_section(kiln__text *text, const char *name, kiln__span body)
{
    kiln__text_format(text, "== %s %zu\n", name, body.length);
    kiln__text_add(text, body.data, body.length);
    kiln__text_add(text, "\n", 1);
}

void kiln__add_string_section(kiln__text *text, const char *name, const char *body)
{
    kiln__add_section(text, name, (kiln__span){body, strlen(body)});
}

/* Takes the line "PREFIX WORDS NUMBER" off `*rest`. */
static bool take_heading(kiln__span *rest, const char *prefix, kiln__span *words, size_t *number)
{
    const size_t skipped = strlen(prefix);
    if (rest->length < skipped || memcmp(rest->data, prefix, skipped) != 0) return false;
    const char *start = rest->data + skipped, *end = memchr(start, '\n', rest->length - skipped);
    const char *space = end ? memrchr(start, ' ', (size_t)(end - start)) : NULL;
    if (!space || end - space < 2 || end - space > 13) return false;
    *number = 0;
    for (const char *digit = space + 1; digit < end; digit++) {
        if (*digit < '0' || *digit > '9') return false;
        *number = *number * 10 + (size_t)(*digit - '0');
    }
    *words = (kiln__span){start, (size_t)(space - start)};
    *rest = (kiln__span){end + 1, rest->length - (size_t)(end + 1 - rest->data)};
    return true;
}

bool kiln__next_section(kiln__span *rest, kiln__span *name, kiln__span *body)
{
    kiln__span after = *rest;
    size_t bytes;
    if (!take_heading(&after, "== ", name, &bytes) || bytes >= after.length || after.data[bytes] != '\n') return false;
    *body = (kiln__span){after.data, bytes};
    *rest = (kiln__span){after.data + bytes + 1, after.length - bytes - 1};
    return true;
}

void kiln__begin_file(kiln__text *file, const char *kind, int version)
{
    kiln__text_format(file, "kiln %s %d\n", kind, version);
}

void kiln__seal_file(kiln__text *file)
{
    char checksum[KILN_HASH_DIGITS + 1];
    kiln__hash_digits(kiln__hash_of(file->data, file->length), checksum);
    kiln__text_add(file, checksum, KILN_HASH_DIGITS);
}

const char *kiln__open_file(kiln__span file, const char *kind, int version, kiln__span *sections)
{
    kiln__span words;
    size_t found;
    *sections = file;
    if (file.length == 0) return "it is empty";
    if (!take_heading(sections, "kiln ", &words, &found) || !kiln__span_is(words, kind))
        return "it is another kind of file";
    if (found < 1 || found > (size_t)version) return "it is in a later kiln's format; upgrade kiln";
    if (sections->length < KILN_HASH_DIGITS) return "it is cut short";
    sections->length -= KILN_HASH_DIGITS;
    char checksum[KILN_HASH_DIGITS + 1];
    kiln__hash_digits(kiln__hash_of(file.data, file.length - KILN_HASH_DIGITS), checksum);
    if (memcmp(checksum, sections->data + sections->length, KILN_HASH_DIGITS) == 0) return NULL;
    return "its checksum is wrong, so it was cut short or changed";
}
