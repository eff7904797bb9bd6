#include "jit/search.h"

#include "cuda/toolkit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const kiln_header *kiln__header_named(const kiln_header *headers, const char *name)
{
    for (; headers && headers->name; headers++)
        if (strcmp(headers->name, name) == 0) return headers;
    return NULL;
}

static bool in_memory(const kiln_header *headers, const char *name, kiln__file *file)
{
    const kiln_header *header = kiln__header_named(headers, name);
    if (header) *file = (kiln__file){header->text, header->name, .is_template = headers == kiln__templates};
    return header != NULL;
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* The names of headers in memory make folders too: "lib/a.h" finds "lib/b.h" as "b.h", and "c.h" as "../c.h". */
static bool beside_in_memory(const kiln_header *headers, const char *from, const char *name, kiln__file *file)
{
    char joined[PATH_MAX];
    int length = folder_length(from);
    for (; strncmp(name, "./", 2) == 0 || (length && strncmp(name, "../", 3) == 0); name = strchr(name, '/') + 1) {
        if (name[1] != '.') continue;
        const char *slash = memrchr(from, '/', (size_t)length - 1);
        length = slash ? (int)(slash + 1 - from) : 0;
    }
    return snprintf(joined, sizeof joined, "%.*s%s", length, from, name) < PATH_MAX && in_memory(headers, joined, file);
}

static bool on_disk(const char *folder, int length, const char *below, const char *name, kiln__file *file,
                    kiln__file_paths *paths)
{
    struct stat facts;
    *file = (kiln__file){.path = paths->path, .reached = paths->reached};
    return snprintf(paths->reached, PATH_MAX, "%.*s%s%s", length, folder, below, name) < PATH_MAX &&
           stat(paths->reached, &facts) == 0 && S_ISREG(facts.st_mode) && realpath(paths->reached, paths->path);
}

/* Beside a link, and failing that beside the file that it leads to. */
static bool beside(const kiln__search *search, const kiln__file *from, const char *name, kiln__file *file,
                   kiln__file_paths *paths)
{
    if (!from->reached) return beside_in_memory(search->headers, from->path, name, file);
    return on_disk(from->reached, folder_length(from->reached), "", name, file, paths) ||
           on_disk(from->path, folder_length(from->path), "", name, file, paths);
}

static bool in_toolkit(const char *toolkit, const char *name, kiln__file *file, kiln__file_paths *paths)
{
    const int length = toolkit ? (int)strlen(toolkit) : 0;
    return length && (on_disk(toolkit, length, "/", name, file, paths) ||
                      on_disk(toolkit, length, KILN_CCCL_FOLDER "/", name, file, paths));
}

static bool among_users_files(const kiln__search *search, const kiln__file *from, const kiln__include *include,
                              const char *name, kiln__file *file, kiln__file_paths *paths)
{
    if (!include->skips_own && in_memory(search->headers, name, file)) return true;
    if (*name == '/') return on_disk("", 0, "", name, file, paths);
    if (!include->skips_own && *include->name.data == '"' && beside(search, from, name, file, paths)) return true;
    for (int i = include->skips_own ? from->folders_passed : 0; search->folders && search->folders[i]; i++)
        if (on_disk(search->folders[i], (int)strlen(search->folders[i]), "/", name, file, paths)) {
            file->folders_passed = i + 1;
            return true;
        }
    return false;
}

/* What such a name finds from the toolkit's folder may be anyone's file, so it counts by its contents. */
static bool may_leave_folder(const char *name)
{
    return strstr(name, "../") != NULL;
}

/* Programs written for nvcc often list the toolkit among their folders. */
static bool is_toolkits_own(const char *toolkit, const char *name, const kiln__file *file)
{
    if (!file->reached || may_leave_folder(name)) return false;
    kiln__file found;
    kiln__file_paths paths = {0};
    return in_toolkit(toolkit, name, &found, &paths) && strcmp(found.path, file->path) == 0;
}

bool kiln__find_include(const kiln__search *search, const kiln__file *from, const kiln__include *include,
                        kiln__file *file, kiln__file_paths *paths)
{
    char name[PATH_MAX];
    memcpy(name, include->name.data + 1, include->name.length - 2);
    name[include->name.length - 2] = '\0';
    if (!from->is_template && among_users_files(search, from, include, name, file, paths))
        return !is_toolkits_own(search->toolkit, name, file);
    if (in_memory(kiln__templates, name, file)) return true;
    if (in_toolkit(search->toolkit, name, file, paths)) return may_leave_folder(name);
    return *include->name.data == '"' && on_disk("", 0, "", name, file, paths) &&
           !(include->skips_own && strcmp(file->path, from->path) == 0);
}
