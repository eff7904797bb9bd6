/* A growing run of bytes that always ends in NUL. Start it zeroed. If memory runs out, `failed` is set and later
 * additions do nothing, so one check at the end serves them all. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

typedef struct {
    char *data;
    size_t length, capacity;
    bool failed;
} kiln__text;

/* Adds `bytes` bytes for the caller to fill. NULL on failure. */
char *kiln__text_extend(kiln__text *text, size_t bytes);
void kiln__text_add(kiln__text *text, const void *data, size_t bytes);
void kiln__text_format(kiln__text *text, const char *format, ...) KILN_PRINTF(2);
void kiln__text_free(kiln__text *text);

static inline const char *kiln__string(const kiln__text *text)
{
    return text->data ? text->data : "";
}

static inline kiln_status kiln__text_status(const kiln__text *text)
{
    return text->failed ? KILN_NO_HOST_MEMORY() : KILN_OK;
}

/* Bytes that are kept elsewhere, and need not end in NUL. */
typedef struct {
    const char *data;
    size_t length;
} kiln__span;

static inline kiln__span kiln__span_of(const kiln__text *text)
{
    return (kiln__span){kiln__string(text), text->length};
}

bool kiln__span_is(kiln__span span, const char *string);
bool kiln__same_span(kiln__span a, kiln__span b);
