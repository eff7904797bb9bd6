#include "cuda/library.h"

#include "base/file.h"
#include "base/system.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIM_LIBRARY "libkiln-sim.so"

static bool look_in(const char *folder, const char *below, const char *name, char path[PATH_MAX])
{
    char guess[PATH_MAX];
    return folder && snprintf(guess, sizeof guess, "%s%s/%s", folder, below, name) < PATH_MAX && realpath(guess, path);
}

static bool beside_kiln(const char *name, char path[PATH_MAX])
{
    static const char anchor = 0;
    Dl_info info;
    struct link_map *module = NULL;
    if (!dladdr1(&anchor, &info, (void **)&module, RTLD_DL_LINKMAP)) return false;
    char folder[PATH_MAX]; /* the program's own module has no name: kiln is linked into it */
    if (!realpath(*module->l_name ? module->l_name : "/proc/self/exe", folder)) return false;
    *strrchr(folder, '/') = '\0';
    return look_in(folder, "", name, path) || look_in(folder, "/../lib", name, path);
}

/* The program's run path, LD_LIBRARY_PATH and the system's folders. */
static bool on_search_path(const char *name, char path[PATH_MAX])
{
    void *program = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo size;
    if (!program) return false;
    Dl_serinfo *list = dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0 ? malloc(size.dls_size) : NULL;
    bool found = false;
    if (list && dlinfo(program, RTLD_DI_SERINFOSIZE, list) == 0 && dlinfo(program, RTLD_DI_SERINFO, list) == 0) {
        const Dl_serpath *entry = list->dls_serpath;
        for (unsigned i = 0; i < list->dls_cnt && !found; i++) found = look_in(entry[i].dls_name, "", name, path);
    }
    free(list);
    dlclose(program);
    return found;
}

/* Every version of ld.so.cache ends in a table of C strings, and the full paths are among them. */
static bool in_loader_cache(const char *name, char path[PATH_MAX])
{
    kiln__text cache = {0};
    bool found = false;
    if (kiln__read_file(&cache, "/etc/ld.so.cache", SIZE_MAX))
        for (const char *at = cache.data; at < cache.data + cache.length && !found; at += strlen(at) + 1)
            found = *at == '/' && strcmp(strrchr(at, '/') + 1, name) == 0 && realpath(at, path);
    kiln__text_free(&cache);
    return found;
}

bool kiln__find_library(const char *name, char path[PATH_MAX])
{
    return beside_kiln(name, path) || on_search_path(name, path) || in_loader_cache(name, path) ||
           look_in(kiln__env("CUDA_HOME"), "/lib64", name, path) ||
           look_in(kiln__env("CONDA_PREFIX"), "/lib", name, path) || look_in("/usr/local/cuda", "/lib64", name, path);
}

kiln_status kiln__find_simulator(char path[PATH_MAX])
{
    if (kiln__find_library(SIM_LIBRARY, path)) return KILN_OK;
    return KILN_FAIL(KILN_ERR_NO_DEVICE, "found no " SIM_LIBRARY "; put it beside libkiln.so or the program, or add "
                                         "its folder to LD_LIBRARY_PATH");
}
