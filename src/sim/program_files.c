#include "sim/program_files.h"

#include "base/error.h"
#include "sim/folder.h"
#include "sim/rewrite.h"

#include <stdlib.h>
#include <string.h>

/* abi.h, the .cuh files and toolkit/, ended by a NULL name. The build generates it. */
extern const kiln_header sim_headers[];

bool sim_write_source(const char *folder, const char *name, const char *text)
{
    char *own_name = strdup(name), *own_text = strdup(text);
    FILE *file = own_name && own_text ? sim_open_file(folder, sim_file_name(own_name), "we") : NULL;
    if (file) sim_rewrite(file, own_text);
    free(own_name);
    free(own_text);
    return file && fclose(file) == 0;
}

/* So deep that no name with ".." in it leads out of the temporary folder. */
static bool choose_sources(sim_files *files, int count, const char *const *names)
{
    size_t depth = 0;
    for (int i = 0; i < count; i++) {
        size_t ups = 0;
        for (const char *at = strstr(names[i], ".."); at; at = strstr(at + 2, "..")) ups++;
        if (ups > depth) depth = ups;
    }
    if (2 * depth + sizeof "files" > sizeof files->sources) return false;
    for (char *end = stpcpy(files->sources, "files"); depth > 0; depth--) end = stpcpy(end, "/_");
    return true;
}

bool sim_write_program(sim_files *files, const char *source, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names)
{
    char folder[PATH_MAX];
    if (!sim_make_folder(files->folder, sizeof files->folder)) {
        *files->folder = '\0';
        return false;
    }
    snprintf(files->main, sizeof files->main, "%s", name);
    if (strchr(sim_file_name(files->main), '/') || !choose_sources(files, header_count, header_names)) return false;
    snprintf(folder, sizeof folder, "%s/%s", files->folder, files->sources);
    /* A name that no file can have, such as that of a folder, fails only if it is included. */
    for (int i = 0; i < header_count; i++) sim_write_source(folder, header_names[i], headers[i]);
    bool written = sim_write_source(folder, files->main, source); /* last, since __FILE__ may give a header its name */
    snprintf(folder, sizeof folder, "%s/" SIM_HEADER_FOLDER, files->folder);
    for (const kiln_header *h = sim_headers; h->name && written; h++)
        written = sim_write_file(folder, h->name, h->text, strlen(h->text));
    return written;
}

/* libcu++ is the host's library under another name. kiln's standard headers come first in the search, and use it. */
#define FROM_HOST(name)                                              \
    {                                                                \
        "cuda/std/" name, "#include_next <" name ">\n" AS_LIBCUDACXX \
    }
#define FROM_KILN(name)                                         \
    {                                                           \
        "cuda/std/" name, "#include <" name ">\n" AS_LIBCUDACXX \
    }
#define AS_LIBCUDACXX "namespace std {}\nnamespace cuda::std { using namespace ::std; }\n"

bool sim_write_forwarding_headers(const sim_files *files)
{
    static const kiln_header headers[] = {FROM_HOST("type_traits"),
                                          FROM_HOST("limits"),
                                          FROM_HOST("utility"),
                                          FROM_HOST("array"),
                                          FROM_HOST("tuple"),
                                          FROM_HOST("initializer_list"),
                                          FROM_KILN("cstdint"),
                                          FROM_KILN("cstddef"),
                                          FROM_KILN("cmath"),
                                          FROM_KILN("cfloat"),
                                          FROM_KILN("climits"),
                                          FROM_KILN("cassert"),
                                          {"cooperative_groups/reduce.h", "#include <cooperative_groups.h>\n"},
                                          {"cooperative_groups/scan.h", "#include <cooperative_groups.h>\n"},
                                          {"cuda.h", "#include <stdint.h>\n#include <stdlib.h>\n"},
                                          {"cuda_runtime.h", ""},
                                          {"cuda_runtime_api.h", ""},
                                          {"device_launch_parameters.h", ""},
                                          {"vector_types.h", ""},
                                          {"vector_functions.h", ""}};
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/" SIM_HEADER_FOLDER, files->folder);
    bool written = true;
    for (int i = 0; i < KILN_COUNT_OF(headers) && written; i++)
        written = sim_write_file(folder, headers[i].name, headers[i].text, strlen(headers[i].text));
    return written;
}
