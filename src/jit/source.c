#include "jit/source.h"

#include "base/file.h"
#include "base/list.h"
#include "jit/entry.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAIN_FILE "kernel.cu"

/* A file to gather: in memory if `text` is set, and else on disk. */
typedef struct {
    const char *text;
    char *path; /* on disk; or the name that it is included by */
    bool is_template;
} found_file;

typedef struct {
    const kiln__search *search;
    KILN_LIST_OF(found_file) files;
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
        const size_t length = strcspn(line, "\r\n");
        kiln__text_add(out, line, length);
        kiln__text_add(out, "\n", 1);
        line += length;
        line += *line == '\r';
        line += *line == '\n';
    }
}

static const char *in_memory(const kiln_header *headers, const char *name)
{
    for (; headers && headers->name; headers++)
        if (strcmp(headers->name, name) == 0) return headers->text;
    return NULL;
}

static bool in_folder(const char *folder, size_t length, const char *below, const char *name, char path[PATH_MAX])
{
    char guess[PATH_MAX];
    struct stat facts;
    return snprintf(guess, sizeof guess, "%.*s%s%s", (int)length, folder, below, name) < PATH_MAX &&
           realpath(guess, path) && stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

/* On success `*file` is set, with its path in `path`. */
static bool resolve(const kiln__search *search, const found_file *from, bool quoted, const char *name, found_file *file,
                    char path[PATH_MAX])
{
    *file = (found_file){.text = from->is_template ? NULL : in_memory(search->headers, name), .path = path};
    if (!file->text && !from->is_template) {
        if (*name == '/') return in_folder("", 0, "", name, path);
        const char *slash = strrchr(from->path, '/');
        const bool on_disk = !from->text || (search->path && strcmp(from->path, search->path) == 0);
        if (quoted && on_disk && in_folder(from->path, slash ? (size_t)(slash + 1 - from->path) : 0, "", name, path))
            return true;
        for (const char *const *folder = search->folders; folder && *folder; folder++)
            if (in_folder(*folder, strlen(*folder), "/", name, path)) return true;
    }
    if (!file->text) {
        file->text = in_memory(kiln__templates, name);
        file->is_template = file->text != NULL;
    }
    if (file->text) return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
    const size_t length = search->toolkit ? strlen(search->toolkit) : 0;
    return length && (in_folder(search->toolkit, length, "/", name, path) ||
                      in_folder(search->toolkit, length, "/cccl/", name, path));
}

/* The file's place in the list, to which it is added if it is new. */
static int enlist(gathering *g, found_file file)
{
    const int count = g->files.count;
    for (int i = 1; i < count; i++)
        if (g->files.item[i].text == file.text && strcmp(g->files.item[i].path, file.path) == 0) return i;
    file.path = strdup(file.path);
    g->files.failed |= !file.path;
    KILN_APPEND(&g->files, file);
    if (g->files.failed) free(file.path);
    return count;
}

/* Two files may have one name, so the compiler knows all but kiln's own by number. Bundles compare files by it, so
 * it does not depend on kiln's. */
static void name_for_compiler(const gathering *g, int index, char name[64])
{
    const found_file *files = g->files.item;
    int number = 0;
    for (int i = 0; i < index; i++) number += !files[i].is_template;
    if (index == 0 || (index < g->files.count && files[index].is_template))
        snprintf(name, 64, "%.63s", index == 0 ? MAIN_FILE : files[index].path);
    else
        snprintf(name, 64, KILN_USER_HEADER "%d.h", number);
}

/* If `line` is an #include of a file by name, finds that name with its quotes or brackets. */
static bool find_include(const char *line, kiln__span *name)
{
    line += strspn(line, " \t");
    if (*line++ != '#') return false;
    line += strspn(line, " \t");
    if (strncmp(line, "include", 7) != 0) return false;
    line += 7 + strspn(line + 7, " \t");
    if (*line != '"' && *line != '<') return false;
    *name = (kiln__span){line, 2 + strcspn(line + 1, *line == '"' ? "\"\n" : ">\n")};
    return line[name->length - 1] != '\n' && name->length < PATH_MAX;
}

static void add_line_mark(kiln__text *out, const char *path)
{
    const char *slash = strrchr(path, '/');
    kiln__text_format(out, "#line 1 \"");
    for (const char *at = slash ? slash + 1 : path; *at; at++)
        kiln__text_add(out, strchr("\"\\\r\n", *at) ? "_" : at, 1);
    kiln__text_format(out, "\"\n");
}

/* Copies the clean `text` of `from`, with its includes renamed and enlisted. */
static void follow_includes(gathering *g, const found_file *from, const char *text, kiln__text *out)
{
    const char *copied = text;
    for (const char *line = text; *line; line = strchr(line, '\n') + 1) {
        kiln__span written;
        found_file file;
        char name[PATH_MAX], path[PATH_MAX];
        if (!find_include(line, &written)) continue;
        snprintf(name, sizeof name, "%.*s", (int)written.length - 2, written.data + 1);
        if (!resolve(g->search, from, *written.data == '"', name, &file, path)) continue;
        name_for_compiler(g, enlist(g, file), name);
        kiln__text_add(out, copied, (size_t)(written.data - copied));
        kiln__text_format(out, "\"%s\"", name);
        copied = written.data + written.length;
    }
    kiln__text_add(out, copied, strlen(copied));
}

static kiln_status add_file(gathering *g, found_file file, int index, kiln__text *sections)
{
    kiln__text read = {0}, clean = {0}, body = {0};
    const kiln_status status = file.text ? KILN_OK : kiln__read_source(&read, file.path);
    kiln__add_clean_source(&clean, file.text ? file.text : kiln__string(&read));
    char name[64];
    name_for_compiler(g, index, name);
    if (strcmp(name, file.path) != 0) add_line_mark(&body, file.path);
    if (!clean.failed) follow_includes(g, &file, kiln__string(&clean), &body);
    kiln__add_section(sections, name, kiln__span_of(&body));
    sections->failed |= clean.failed || body.failed || g->files.failed;
    kiln__text_free(&read);
    kiln__text_free(&clean);
    kiln__text_free(&body);
    KILN_TRY(status);
    KILN_TRY(kiln__text_status(sections));
    return sections->length > KILN_MAX_SOURCE_BYTES ? too_large("the source, with what it includes,") : KILN_OK;
}

kiln_status kiln__gather_source(kiln__text *sections, const char *source, const kiln__search *search)
{
    gathering g = {.search = search};
    enlist(&g, (found_file){source, (char *)(search->path ? search->path : MAIN_FILE), false});
    kiln_status status = KILN_LIST_STATUS(&g.files);
    for (int i = 0; i < g.files.count && status == KILN_OK; i++) status = add_file(&g, g.files.item[i], i, sections);
    for (int i = 0; i < g.files.count; i++) free(g.files.item[i].path);
    KILN_FREE_LIST(&g.files);
    return status;
}
