#include "jit/header_sets.h"

#include "base/hash.h"
#include "base/list.h"
#include "jit/source.h"

#include <string.h>

/* A header's number changes when another is missing, so it is known by the name in its #line mark. */
typedef struct {
    kiln__span number, label, body;
    kiln__hash hash; /* of the body, with labels in its includes */
} header;

typedef KILN_LIST_OF(header) header_list;

static bool take_prefix(kiln__span *span, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (span->length < length || memcmp(span->data, prefix, length) != 0) return false;
    *span = (kiln__span){span->data + length, span->length - length};
    return true;
}

static kiln__span last_part(kiln__span path)
{
    const char *slash = memrchr(path.data, '/', path.length);
    return slash ? (kiln__span){slash + 1, (size_t)(path.data + path.length - slash - 1)} : path;
}

static void write_label(void *user, const kiln__include *include, kiln__text *out)
{
    const header_list *headers = user;
    kiln__span label = last_part((kiln__span){include->name.data + 1, include->name.length - 2}), number = label;
    if (take_prefix(&number, KILN_USER_HEADER))
        for (int i = 0; i < headers->count; i++)
            if (kiln__same_span(headers->item[i].number, number)) label = headers->item[i].label;
    kiln__text_add(out, label.data, label.length);
}

static void list_headers(kiln__span source, header_list *headers)
{
    for (kiln__span name, body; kiln__next_section(&source, &name, &body);) {
        kiln__span label = body;
        take_prefix(&name, KILN_MEMORY_FOLDER);
        if (!take_prefix(&name, KILN_USER_HEADER) || !take_prefix(&label, "#line 1 \"")) continue;
        const char *end = memchr(label.data, '"', label.length);
        if (end) KILN_APPEND(headers, (header){name, {label.data, (size_t)(end - label.data)}, body});
    }
    for (int i = 0; i < headers->count; i++) {
        kiln__text body = {0}, labelled = {0};
        kiln__text_add(&body, headers->item[i].body.data, headers->item[i].body.length);
        kiln__rename_includes(&labelled, kiln__string(&body), write_label, headers);
        headers->item[i].hash = kiln__hash_of(labelled.data, labelled.length);
        headers->failed |= body.failed || labelled.failed;
        kiln__text_free(&body);
        kiln__text_free(&labelled);
    }
}

static bool same_text(const header *a, const header *b)
{
    return a->hash.low == b->hash.low && a->hash.high == b->hash.high;
}

/* Unless `is_complete`, the stored kernel may have used a header that it does not list. */
static kiln__header_comparison compare_lists(const header_list *stored, bool is_complete, const header_list *wanted)
{
    const bool by_place = is_complete && stored->count == wanted->count;
    bool in_place = stored->count == wanted->count;
    for (int i = 0; i < wanted->count; i++) {
        bool named = false, found = false;
        for (int k = 0; k < stored->count; k++) {
            named |= kiln__same_span(stored->item[k].label, wanted->item[i].label);
            found |= same_text(&stored->item[k], &wanted->item[i]) && (k == i || !by_place);
        }
        if (!found && (named || is_complete)) return HEADERS_CHANGED;
        in_place = in_place && same_text(&stored->item[i], &wanted->item[i]);
    }
    return in_place ? HEADERS_SAME : HEADERS_MISSING;
}

kiln__header_comparison kiln__compare_headers(kiln__span stored, kiln__span wanted)
{
    if (kiln__same_span(stored, wanted)) return HEADERS_SAME;
    header_list had = {0}, has = {0};
    list_headers(stored, &had);
    list_headers(wanted, &has);
    /* Release 0.1 gave its files bare names. It listed the toolkit's headers among the user's, but not those in the
     * working folder. */
    const bool is_complete = take_prefix(&stored, "== " KILN_MEMORY_FOLDER);
    const kiln__header_comparison result =
        had.failed || has.failed ? HEADERS_CHANGED : compare_lists(&had, is_complete, &has);
    KILN_FREE_LIST(&had);
    KILN_FREE_LIST(&has);
    return result;
}
