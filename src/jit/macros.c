#include "jit/macros.h"

#include "jit/directives.h"

#include <stdio.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_CHOICES = 64, MAX_ARGUMENTS = 64, MAX_WORK = 1 << 22 };

enum { OLDEST_ARCH = 500, NEWEST_ARCH = 1990 }; /* as __CUDA_ARCH__ counts, with room for GPUs to come */

/* Adds the definition that the two make, one after the other. */
static void define(kiln__macros *macros, const char *start, const char *rest)
{
    kiln__text line = {0};
    kiln__text_format(&line, "%s%s", start, rest);
    const char *at = kiln__string(&line);
    macros->failed |= line.failed;
    KILN_APPEND(macros, (kiln__macro){line.data, kiln__take_token(&at), false});
    if (macros->failed) kiln__text_free(&line);
}

void kiln__add_architectures(kiln__macros *macros)
{
    for (int arch = OLDEST_ARCH; arch <= NEWEST_ARCH; arch += 10) {
        char number[16];
        snprintf(number, sizeof number, "%d", arch);
        define(macros, "__CUDA_ARCH__ ", number);
    }
}

void kiln__add_macros(kiln__macros *macros, const char *source)
{
    kiln__text line = {0};
    for (kiln__span directive; kiln__next_directive(&source, &directive);) {
        kiln__flatten_directive(&line, directive);
        if (line.failed) break;
        const char *at = kiln__string(&line);
        const kiln__span word = kiln__take_token(&at);
        if (kiln__span_is(word, "define")) define(macros, "", at);
        if (kiln__span_is(word, "line") && strchr(at, '"')) define(macros, "__FILE__ ", strchr(at, '"'));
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
    bool all_defined;      /* no choice on this way has left a name as it is */
} expansion;

static const kiln__macro *choose(expansion *e, kiln__span name, int *first)
{
    const int count = find(e->macros, name, first);
    for (int i = 0; i < e->depth; i++)
        if (e->active[i] == *first) return NULL;
    if (!count) return NULL;
    /* One with no parameters may also be undefined here, and then its name can be a part of a file's. */
    const kiln__span defined = e->macros->item[*first].name;
    const int ways = count + (defined.data[defined.length] != '(');
    if (ways == 1) return &e->macros->item[*first];
    int i = 0;
    while (i < e->choice_count && e->choices[i].first != *first) i++;
    if (i == MAX_CHOICES) {
        e->work = MAX_WORK;
        return NULL;
    }
    if (i == e->choice_count) e->choices[e->choice_count++] = (__typeof__(*e->choices)){*first, 0, ways};
    const bool is_defined = e->choices[i].taken < count;
    e->all_defined &= is_defined;
    return is_defined ? &e->macros->item[*first + e->choices[i].taken] : NULL;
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

static bool is_variadic(kiln__span parameter)
{
    return parameter.length && parameter.data[parameter.length - 1] == '.';
}

/* What the body calls it. GNU C lets `...` follow a name. */
static kiln__span name_of(kiln__span parameter)
{
    static const char unnamed[] = "__VA_ARGS__";
    if (!is_variadic(parameter)) return parameter;
    return kiln__span_is(parameter, "...") ? (kiln__span){unnamed, sizeof unnamed - 1}
                                           : kiln__take_token(&parameter.data);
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
        int i = 0;
        while (i < names->count && compare_names(name_of(names->item[i]), token) != 0) i++;
        const kiln__span value = i < names->count ? values->item[i] : token;
        /* Compilers differ on whether that takes the comma before it away. */
        if (pasted && !value.length && is_variadic(names->item[i])) e->work = MAX_WORK;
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

bool kiln__expand_line(kiln__macros *macros, const char *line, kiln__expansion_visitor visit, void *user)
{
    expansion e = {.macros = macros};
    do {
        kiln__text out = {0};
        e.all_defined = true;
        expand(&e, (kiln__span){line, strlen(line)}, &out);
        macros->failed |= out.failed;
        if (e.work < MAX_WORK && !out.failed) visit(user, kiln__string(&out), e.all_defined);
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
