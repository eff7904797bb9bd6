#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *kiln__text_extend(kiln__text *text, size_t bytes)
{
    if (text->failed) return NULL;
    const size_t needed = text->length + bytes + 1;
    if (!text->data || needed > text->capacity) {
        char *grown = realloc(text->data, 2 * needed);
        text->failed = !grown;
        if (!grown) return NULL;
        text->data = grown;
        text->capacity = 2 * needed;
    }
    text->length += bytes;
    text->data[text->length] = '\0';
    return text->data + text->length - bytes;
}

void kiln__text_add(kiln__text *text, const void *data, size_t bytes)
{
    char *space = kiln__text_extend(text, bytes);
    if (space && bytes) memcpy(space, data, bytes);
}

void kiln__text_format(kiln__text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const size_t bytes = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *space = kiln__text_extend(text, bytes);
    if (!space) return;
    va_start(args, format);
    vsnprintf(space, bytes + 1, format, args);
    va_end(args);
}

void kiln__text_free(kiln__text *text)
{
    free(text->data);
    *text = (kiln__text){0};
}

bool kiln__same_span(kiln__span a, kiln__span b)
{
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

bool kiln__span_is(kiln__span span, const char *string)
{
    return kiln__same_span(span, (kiln__span){string, strlen(string)});
}
