#include "cuda/nvrtc.h"

#include "cuda/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define REMEDY "set KILN_NVRTC to the path of libnvrtc.so.12 or .13, which the CUDA toolkit and `make deps` provide"

/* For a GPU that NVRTC 13 has dropped, that one is still the last resort: it can say what is wrong. */
static bool search(bool runs_13, int capability, char path[PATH_MAX])
{
    enum { OLDEST_FOR_13 = 75 };
    const bool prefers_13 = runs_13 && (capability == 0 || capability >= OLDEST_FOR_13);
    return (prefers_13 && kiln__find_library("libnvrtc.so.13", path)) || kiln__find_library("libnvrtc.so.12", path) ||
           (runs_13 && !prefers_13 && kiln__find_library("libnvrtc.so.13", path));
}

kiln_status kiln__nvrtc_find(const char *wanted, int driver_version, int capability, kiln__nvrtc_file *file)
{
    if (wanted && strcmp(wanted, KILN_NO_NVRTC) == 0)
        return KILN_FAIL(KILN_ERR_NO_COMPILER, "compiling is turned off, since options.nvrtc or KILN_NVRTC is none");
    const bool runs_13 = driver_version == 0 || driver_version >= 13000;
    if (!wanted && !search(runs_13, capability, file->path))
        return KILN_FAIL(KILN_ERR_NO_COMPILER, "found no libnvrtc.so.12 %s; " REMEDY,
                         runs_13 ? "or libnvrtc.so.13" : "(this driver is too old for 13)");
    struct stat facts;
    if ((wanted && !realpath(wanted, file->path)) || stat(file->path, &facts) != 0)
        return KILN_FAIL(KILN_ERR_NO_COMPILER, "cannot use NVRTC at %s: %s; " REMEDY, wanted ? wanted : file->path,
                         strerror(errno));
    file->bytes = facts.st_size;
    file->modified_ns = (int64_t)facts.st_mtim.tv_sec * 1000000000 + facts.st_mtim.tv_nsec;
    return KILN_OK;
}

/* NVRTC opens its builtins by bare name, and some builds have no run path to find them by. */
static void preload_builtins(const char *path, const kiln__nvrtc *nvrtc)
{
    char builtins[PATH_MAX + 64];
    snprintf(builtins, sizeof builtins, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(strrchr(path, '/') - path), path,
             nvrtc->major, nvrtc->minor);
    dlopen(builtins, RTLD_NOW | RTLD_LOCAL); // cppcheck-suppress leakReturnValNotUsed ; never unloaded
}

kiln_status kiln__nvrtc_load(const kiln__nvrtc_file *file, int driver_version, kiln__nvrtc *nvrtc)
{
    void *handle = dlopen(file->path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) return KILN_FAIL(KILN_ERR_NO_COMPILER, "cannot load NVRTC (%s); " REMEDY, dlerror());

#define X(name) {"nvrtc" #name, (void **)&nvrtc->name},
    const struct {
        const char *symbol;
        void **slot;
    } calls[] = {KILN_NVRTC_CALLS(X)};
#undef X
    for (int i = 0; i < KILN_COUNT_OF(calls); i++) {
        *calls[i].slot = dlsym(handle, calls[i].symbol);
        if (!*calls[i].slot)
            return KILN_FAIL(KILN_ERR_NO_COMPILER, "%s has no %s; " REMEDY, file->path, calls[i].symbol);
    }

    if (nvrtc->Version(&nvrtc->major, &nvrtc->minor) != NVRTC_SUCCESS ||
        nvrtc->GetNumSupportedArchs(&nvrtc->arch_count) != NVRTC_SUCCESS ||
        nvrtc->arch_count > KILN_COUNT_OF(nvrtc->archs) || nvrtc->GetSupportedArchs(nvrtc->archs) != NVRTC_SUCCESS)
        return KILN_FAIL(KILN_ERR_NO_COMPILER, "%s does not report its version and architectures; " REMEDY, file->path);
    if (nvrtc->major < 12)
        return KILN_FAIL(KILN_ERR_NO_COMPILER, "%s is NVRTC %d, which is too old; " REMEDY, file->path, nvrtc->major);
    if (driver_version && nvrtc->major > driver_version / 1000)
        return KILN_FAIL(KILN_ERR_NO_COMPILER,
                         "%s is NVRTC %d, but the driver runs only CUDA %d; update the driver, or set KILN_NVRTC to an "
                         "older NVRTC",
                         file->path, nvrtc->major, driver_version / 1000);
    preload_builtins(file->path, nvrtc);
    return KILN_OK;
}
