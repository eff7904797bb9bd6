#include "jit/macros.h"

#include "jit/directives.h"

#include <string.h>

enum { MAX_DEPTH = 64, MAX_CHOICES = 64, MAX_ARGUMENTS = 64, MAX_WORK = 1 << 22 };

void kiln__add_macros(kiln__macros *macros, const char *source)
{
    kiln__text line = {0};
    for (kiln__span directive; kiln__next_directive(&source, &directive);) {
        kiln__flatten_directive(&line, directive);
        const char *at = kiln__string(&line);
        if (line.failed || !kiln__span_is(kiln__take_token(&at), "define")) continue;
        char *copy = strdup(at);
        at = copy;
        macros->failed |= !copy;
        KILN_APPEND(macros, (kiln__macro){copy, kiln__take_token(&at), false});
        if (macros->failed) free(copy);
    }
    macros->failed |= line.failed;
    kiln__text_free(&line);
}

static int compare_names(kiln__span a, kiln__span b)
{
    return a.length != b.length ? (a.length < b.length ? -1 : 1) : memcmp(a.data, b.data, a.length);
}

static int compare_macros(const void *a, const void *b)
{
    const kiln__macro *one = a, *other = b;
    const int order = compare_names(one->name, other->name);
    return order ? order : strcmp(one->line, other->line);
}

/* How many definitions the name has. They start at `*first`. */
static int find(const kiln__macros *macros, kiln__span name, int *first)
{
    int low = 0, end = macros->count;
    while (low < end) {
        const int middle = (low + end) / 2;
        if (compare_names(macros->item[middle].name, name) < 0)
            low = middle + 1;
        else
            end = middle;
    }
    while (end < macros->count && compare_names(macros->item[end].name, name) == 0) end++;
    *first = low;
    return end - low;
}

bool kiln__may_ask_for_file(const kiln__macros *macros, const char *line)
{
    if (strstr(line, "__has_include")) return true;
    for (kiln__span token = kiln__take_token(&line); token.length; token = kiln__take_token(&line))
        for (int first, left = find(macros, token, &first); left > 0; left--)
            if (macros->item[first + left - 1].asks) return true;
    return false;
}

void kiln__index_macros(kiln__macros *macros)
{
    if (macros->count) qsort(macros->item, (size_t)macros->count, sizeof *macros->item, compare_macros);
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i < macros->count; i++)
            if (!macros->item[i].asks && kiln__may_ask_for_file(macros, macros->item[i].line))
                changed = macros->item[i].asks = true;
    }
}

/* One way through a line's macros. The choices count up like the digits of a number, until all have been made. */
typedef struct {
    const kiln__macros *macros;
    struct {
        int first, taken, count;
    } choices[MAX_CHOICES];
    int choice_count, depth;
    int active[MAX_DEPTH]; /* no macro expands within itself */
    size_t work;           /* past MAX_WORK, it has given up */
} expansion;

static const kiln__macro *choose(expansion *e, kiln__span name, int *first)
{
    const int count = find(e->macros, name, first);
    for (int i = 0; i < e->depth; i++)
        if (e->active[i] == *first) return NULL;
    if (count <= 1) return count ? &e->macros->item[*first] : NULL;
    int i = 0;
    while (i < e->choice_count && e->choices[i].first != *first) i++;
    if (i == MAX_CHOICES) {
        e->work = MAX_WORK;
        return NULL;
    }
    if (i == e->choice_count) e->choices[e->choice_count++] = (__typeof__(*e->choices)){*first, 0, count};
    return &e->macros->item[*first + e->choices[i].taken];
}

typedef struct {
    kiln__span item[MAX_ARGUMENTS];
    int count;
} arguments;

/* Takes "(a, b)" off `*at`. From the `most`-th on, the items are one. */
static bool take_arguments(const char **at, int most, arguments *list)
{
    const char *rest = *at;
    if (!kiln__span_is(kiln__take_token(&rest), "(")) return false;
    *list = (arguments){.count = 1};
    for (int depth = 1;;) {
        const kiln__span token = kiln__take_token(&rest);
        kiln__span *item = &list->item[list->count - 1];
        depth += kiln__span_is(token, "(") - kiln__span_is(token, ")");
        if (!token.length) return false;
        if (depth == 0) break;
        if (depth == 1 && kiln__span_is(token, ",") && list->count < most) {
            list->count++;
            continue;
        }
        if (!item->data) item->data = token.data;
        item->length = (size_t)(rest - item->data);
    }
    *at = rest;
    return true;
}

static void expand(expansion *e, kiln__span text, kiln__text *out);

/* NOLINTNEXTLINE(misc-no-recursion) */
static void substitute(expansion *e, const char *body, const arguments *names, const arguments *values, kiln__text *out)
{
    for (kiln__span before = {"", 0}, token; out->length < MAX_WORK; before = token) {
        const char *blanks = body;
        token = kiln__take_token(&body);
        const char *ahead = body;
        if (!token.length) return;
        const bool pasted = kiln__span_is(before, "##"), quoted = kiln__span_is(before, "#");
        if (kiln__span_is(token, "##")) continue;
        if (before.length && !pasted && !quoted) kiln__text_add(out, " ", token.data > blanks);
        if (kiln__span_is(token, "#")) continue;
        const kiln__span name = kiln__span_is(token, "__VA_ARGS__") ? (kiln__span){"...", 3} : token;
        int i = 0;
        while (i < names->count && compare_names(names->item[i], name) != 0) i++;
        const kiln__span value = i < names->count ? values->item[i] : token;
        kiln__text_add(out, "\"", quoted);
        if (i == names->count || pasted || quoted || kiln__span_is(kiln__take_token(&ahead), "##"))
            kiln__text_add(out, value.data, value.length);
        else
            expand(e, value, out);
        kiln__text_add(out, "\"", quoted);
    }
}

/* Appends what the macro becomes, taking its arguments off `*at`. False if it needs some, and none follow. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool expand_macro(expansion *e, const kiln__macro *macro, int first, const char **at, kiln__text *out)
{
    arguments names = {0}, values = {0};
    const char *body = macro->name.data + macro->name.length;
    if (*body == '(' && !(take_arguments(&body, MAX_ARGUMENTS, &names) && take_arguments(at, names.count, &values)))
        return false;
    kiln__text replaced = {0};
    e->active[e->depth++] = -1; /* the arguments may use the macro */
    substitute(e, body, &names, &values, &replaced);
    if (!names.count && take_arguments(at, 1, &values)) /* it may end in the name of one that takes these */
        kiln__text_format(&replaced, "(%.*s)", (int)values.item[0].length,
                          values.item[0].data ? values.item[0].data : "");
    e->active[e->depth - 1] = first;
    expand(e, kiln__span_of(&replaced), out);
    e->depth--;
    out->failed |= replaced.failed;
    kiln__text_free(&replaced);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void expand(expansion *e, kiln__span text, kiln__text *out)
{
    e->work += e->depth < MAX_DEPTH ? 1 + text.length : MAX_WORK;
    for (const char *at = text.data; text.length && at < text.data + text.length && e->work < MAX_WORK;) {
        const char *blanks = at;
        const kiln__span token = kiln__take_token(&at);
        int first;
        const kiln__macro *macro = choose(e, token, &first);
        kiln__text_add(out, " ", token.data > blanks);
        if (!macro || !expand_macro(e, macro, first, &at, out)) kiln__text_add(out, token.data, token.length);
    }
}

bool kiln__expand_line(kiln__macros *macros, const char *line, void (*visit)(void *user, const char *line), void *user)
{
    expansion e = {.macros = macros};
    do {
        kiln__text out = {0};
        expand(&e, (kiln__span){line, strlen(line)}, &out);
        macros->failed |= out.failed;
        if (e.work < MAX_WORK && !out.failed) visit(user, kiln__string(&out));
        kiln__text_free(&out);
        while (e.choice_count && ++e.choices[e.choice_count - 1].taken == e.choices[e.choice_count - 1].count)
            e.choice_count--;
    } while (e.choice_count && e.work < MAX_WORK && !macros->failed);
    return e.work < MAX_WORK && !macros->failed;
}

void kiln__free_macros(kiln__macros *macros)
{
    for (int i = 0; i < macros->count; i++) free(macros->item[i].line);
    KILN_FREE_LIST(macros);
}
