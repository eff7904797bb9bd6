#include "jit/source.h"

#include "base/file.h"
#include "jit/entry.h"
#include "jit/macros.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAIN_FILE "kernel.cu"
enum { AMBIGUOUS = -1 };

typedef struct {
    kiln__file file;
    char *paths;   /* holds those of a file on disk */
    char name[80]; /* for the compiler */
    kiln__text body;
} gathered_file;

typedef struct {
    char *name;
    int file;    /* 0 for none, or AMBIGUOUS */
    bool denied; /* some __has_include finds no file of the user's by this name */
} alias;

typedef struct {
    const kiln__search *search;
    KILN_LIST_OF(gathered_file) files;
    KILN_LIST_OF(alias) aliases;
    int read_count, user_count;
    size_t bytes;
    kiln__file from;    /* the file whose includes are being followed */
    bool by_macros;     /* macros decide some file's name */
    const char *line;   /* the directive whose macros are being expanded */
    kiln__text folders; /* -I options, if only the compiler can tell what some name is */
} gathering;

static kiln_status too_large(const char *what)
{
    return KILN_BAD_ARG("%s is larger than the limit of %ld MiB for a kernel's source", what,
                        KILN_MAX_SOURCE_BYTES >> 20);
}

kiln_status kiln__read_source(kiln__text *text, const char *path)
{
    if (!kiln__read_file(text, path, KILN_MAX_SOURCE_BYTES))
        return errno == EFBIG ? too_large(path) : kiln__file_error("read", path);
    if (strlen(kiln__string(text)) == text->length) return KILN_OK;
    return KILN_FAIL(KILN_ERR_FILE, "%s holds a zero byte; save it as UTF-8, not UTF-16", path);
}

void kiln__add_clean_source(kiln__text *out, const char *source)
{
    const char *line = strncmp(source, "\xEF\xBB\xBF", 3) == 0 ? source + 3 : source;
    while (*line) {
        size_t length = strcspn(line, "\r\n\xFF");
        for (; line[length] == '\xFF'; length = strcspn(line, "\r\n\xFF")) { /* NVRTC takes it for the file's end */
            kiln__text_add(out, line, length);
            kiln__text_add(out, "\\377", 4);
            line += length + 1;
        }
        kiln__text_add(out, line, length);
        kiln__text_add(out, "\n", 1);
        line += length;
        line += *line == '\r';
        line += *line == '\n';
    }
}

/* The file's place in the list, to which it is added if it is new. Two files may have one name, so the compiler knows
 * the user's by number. */
static int enlist(gathering *g, kiln__file file)
{
    const int count = g->files.count;
    for (int i = 1; i < count; i++)
        if (g->files.item[i].file.text == file.text && strcmp(g->files.item[i].file.path, file.path) == 0) return i;
    gathered_file added = {file};
    if (file.reached) {
        added.paths = malloc(strlen(file.path) + strlen(file.reached) + 2);
        g->files.failed |= !added.paths;
        added.file.path = added.paths;
        if (added.paths) {
            char *second = stpcpy(added.paths, file.path) + 1;
            added.file.reached = memcpy(second, file.reached, strlen(file.reached) + 1);
        }
    }
    if (count == 0 || file.is_template)
        snprintf(added.name, sizeof added.name, KILN_MEMORY_FOLDER "%.63s", count ? file.path : MAIN_FILE);
    else
        snprintf(added.name, sizeof added.name, KILN_MEMORY_FOLDER KILN_USER_HEADER "%d.h", ++g->user_count);
    KILN_APPEND(&g->files, added);
    if (g->files.failed) free(added.paths);
    return count;
}

/* Enlists the file that `g->from` means, and gives its place; or 0 if it is none to gather. */
static int follow(gathering *g, const kiln__include *include)
{
    kiln__file file;
    kiln__file_paths paths;
    const int index = kiln__find_include(g->search, &g->from, include, &file, &paths) ? enlist(g, file) : 0;
    return g->files.failed ? 0 : index;
}

static void rename_include(void *user, const kiln__include *include, kiln__text *out)
{
    gathering *g = user;
    const int index = follow(g, include);
    if (index) kiln__text_format(out, "\"%s\"", g->files.item[index].name);
}

static void add_alias(gathering *g, kiln__span name, int file)
{
    for (int i = 0; i < g->aliases.count; i++)
        if (kiln__span_is(name, g->aliases.item[i].name)) {
            alias *known = &g->aliases.item[i];
            known->denied |= !file;
            if (file) known->file = !known->file || known->file == file ? file : AMBIGUOUS;
            return;
        }
    char *copy = malloc(name.length + 1);
    g->aliases.failed |= !copy;
    if (copy) *(char *)mempcpy(copy, name.data, name.length) = '\0';
    KILN_APPEND(&g->aliases, (alias){copy, file, !file});
    if (g->aliases.failed) free(copy);
}

static void add_folder(gathering *g, const char *path, size_t length)
{
    char given[PATH_MAX], folder[PATH_MAX], option[PATH_MAX + 4];
    snprintf(given, sizeof given, "%.*s", (int)length, path);
    if (!realpath(length ? given : ".", folder) || strchr(folder, '\n')) return;
    snprintf(option, sizeof option, "-I%s\n", folder);
    if (!strstr(kiln__string(&g->folders), option)) kiln__text_format(&g->folders, "%s", option);
}

/* Has the compiler search where an include in `g->from` would. */
static void leave_to_compiler(gathering *g)
{
    const char *path = g->from.reached, *slash = path ? strrchr(path, '/') : NULL;
    kiln__text_add(&g->folders, "\n", !g->folders.length); /* it counts even if none of the folders exists */
    if (path) add_folder(g, path, slash ? (size_t)(slash + 1 - path) : 0);
    for (const char *const *folder = g->search->folders; folder && *folder; folder++)
        add_folder(g, *folder, strlen(*folder));
    add_folder(g, "", 0);
}

/* Whether an expanded name may still hold a macro that no gathered file defines. The compiler's start with two
 * underscores, and those of the toolkit's and the standard headers are LIKE_THIS. */
static bool may_hold_macro(kiln__span name, bool names_a_file)
{
    for (const char *at = name.data + 1; at + 1 < name.data + name.length; at++) {
        if (*at != '_') continue;
        if (at[-1] == '_' && isalpha((unsigned char)at[1])) return true;
        if (!names_a_file && isupper((unsigned char)at[-1]) && isupper((unsigned char)at[1])) return true;
    }
    return false;
}

/* Whether the compiler may make another name of it. `rest` follows the name, or stands in its place. */
static bool is_in_doubt(const gathering *g, kiln__span name, const char *rest, bool names_a_file)
{
    if (name.length)
        return !memmem(g->line, strlen(g->line), name.data, name.length) && may_hold_macro(name, names_a_file);
    /* A plain word is the macro of an optional header that nobody gave. */
    const kiln__span word = kiln__take_token(&rest), next = kiln__take_token(&rest);
    return (word.length && may_hold_macro(word, true)) || (next.length && !kiln__span_is(next, ")"));
}

static void alias_includes(void *user, const char *line, bool all_defined)
{
    gathering *g = user;
    kiln__include include;
    for (const char *at = line; kiln__next_include(line, &at, &include);) {
        const int index = include.name.length ? follow(g, &include) : 0;
        if (index || (include.name.length && *include.keyword.data == '_'))
            add_alias(g, (kiln__span){include.name.data + 1, include.name.length - 2}, index);
        if (all_defined && is_in_doubt(g, include.name, at, index)) leave_to_compiler(g);
    }
}

/* The toolkit's headers get the user's own version of a header, as they would from a C++ compiler. */
static void alias_replacements(gathering *g, const kiln_header *headers)
{
    char line[PATH_MAX];
    g->from = (kiln__file){.path = ""};
    for (; headers && headers->name; headers++)
        if (!strpbrk(headers->name, "\n>") && snprintf(line, sizeof line, "include <%s>", headers->name) < PATH_MAX)
            alias_includes(g, line, false);
}

static void add_line_mark(kiln__text *out, const char *path)
{
    const char *slash = strrchr(path, '/');
    kiln__text_add(out, "#line 1 \"", 9);
    for (const char *at = slash ? slash + 1 : path; *at; at++)
        kiln__text_add(out, strchr("\"\\\r\n", *at) ? "_" : at, 1);
    kiln__text_add(out, "\"\n", 2);
}

static kiln_status read_next(gathering *g)
{
    kiln__text read = {0}, clean = {0}, body = {0};
    const kiln__file file = g->from = g->files.item[g->read_count].file;
    const kiln_status status = file.text ? KILN_OK : kiln__read_source(&read, file.path);
    if (!file.is_template) kiln__add_clean_source(&clean, file.text ? file.text : kiln__string(&read));
    add_line_mark(&body, file.path);
    g->by_macros |=
        kiln__rename_includes(&body, file.is_template ? file.text : kiln__string(&clean), rename_include, g);
    g->files.item[g->read_count++].body = body;
    g->files.failed |= clean.failed || body.failed;
    g->bytes += body.length;
    kiln__text_free(&read);
    kiln__text_free(&clean);
    KILN_TRY(status);
    KILN_TRY(KILN_LIST_STATUS(&g->files));
    return g->bytes > KILN_MAX_SOURCE_BYTES ? too_large("the source, with what it includes,") : KILN_OK;
}

/* Whether macros may decide a file that the flat line asks for. */
static bool needs_expanding(const kiln__macros *macros, const char *line)
{
    const char *at = line;
    const kiln__span word = kiln__take_token(&at);
    if (kiln__span_is(word, "if") || kiln__span_is(word, "elif")) return kiln__may_ask_for_file(macros, line);
    kiln__include include;
    at = line;
    return !kiln__span_is(word, "define") && kiln__next_include(line, &at, &include) && !include.name.length;
}

static void expand_file(gathering *g, kiln__macros *macros, int index)
{
    kiln__text line = {0};
    kiln__span directive;
    g->from = g->files.item[index].file;
    for (const char *at = g->files.item[index].body.data; !macros->failed && kiln__next_directive(&at, &directive);) {
        kiln__flatten_directive(&line, directive);
        macros->failed |= line.failed;
        g->line = line.data;
        if (!line.failed && needs_expanding(macros, line.data) &&
            !kiln__expand_line(macros, line.data, alias_includes, g))
            leave_to_compiler(g);
    }
    kiln__text_free(&line);
}

/* Enlists every file that the macros of those read so far can name. */
static kiln_status follow_macros(gathering *g)
{
    kiln__macros macros = {0};
    kiln__add_architectures(&macros);
    if (g->search->macros) kiln__add_macros(&macros, g->search->macros);
    for (int i = 0; i < g->read_count; i++) kiln__add_macros(&macros, g->files.item[i].body.data);
    kiln__index_macros(&macros);
    for (int i = 0; i < g->read_count; i++) expand_file(g, &macros, i);
    const kiln_status status = KILN_LIST_STATUS(&macros);
    kiln__free_macros(&macros);
    return status;
}

static kiln_status gather(gathering *g, const char *source)
{
    const kiln__search *search = g->search;
    enlist(g, (kiln__file){source, search->path ? search->path : MAIN_FILE, search->path});
    KILN_TRY(KILN_LIST_STATUS(&g->files));
    KILN_TRY(read_next(g));
    alias_replacements(g, search->headers);
    if (search->folders && *search->folders) alias_replacements(g, kiln__standard_headers);
    do {
        while (g->read_count < g->files.count) KILN_TRY(read_next(g));
        if (g->by_macros) KILN_TRY(follow_macros(g));
        if (g->folders.length) alias_replacements(g, (const kiln_header[]){{"kiln.cuh"}, {0}});
    } while (g->read_count < g->files.count);
    KILN_TRY(kiln__text_status(&g->folders));
    KILN_TRY(KILN_LIST_STATUS(&g->aliases));
    return KILN_LIST_STATUS(&g->files);
}

static kiln_status write_sections(const gathering *g, kiln__text *sections)
{
    for (int i = 0; i < g->files.count; i++)
        kiln__add_section(sections, g->files.item[i].name, kiln__span_of(&g->files.item[i].body));
    for (int i = 0; i < g->aliases.count; i++) {
        const alias *a = &g->aliases.item[i];
        if (!a->file) continue;
        if (a->denied)
            return KILN_BAD_ARG(
                "macros give the name %s, by which one __has_include or #include finds a file and another "
                "does not; write it out in the includes",
                a->name);
        char line[128] = "#error macros give this name for two different files, so write it out in the includes\n";
        if (a->file != AMBIGUOUS) snprintf(line, sizeof line, "#include \"%s\"\n", g->files.item[a->file].name);
        kiln__add_string_section(sections, a->name, line);
    }
    if (g->folders.length) kiln__add_section(sections, KILN_FOLDERS_SECTION, kiln__span_of(&g->folders));
    return kiln__text_status(sections);
}

kiln_status kiln__gather_source(kiln__text *sections, const char *source, const kiln__search *search)
{
    gathering g = {.search = search};
    kiln_status status = gather(&g, source);
    if (status == KILN_OK) status = write_sections(&g, sections);
    for (int i = 0; i < g.files.count; i++) {
        free(g.files.item[i].paths);
        kiln__text_free(&g.files.item[i].body);
    }
    for (int i = 0; i < g.aliases.count; i++) free(g.aliases.item[i].name);
    kiln__text_free(&g.folders);
    KILN_FREE_LIST(&g.files);
    KILN_FREE_LIST(&g.aliases);
    return status;
}
