#include "cuda/toolkit.h"

#include "base/file.h"
#include "base/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool examine(const char *folder, const char *below, struct stat *facts)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s%s", folder, below) < PATH_MAX && stat(path, facts) == 0;
}

bool kiln__find_toolkit_headers(const char *nvrtc, char folder[PATH_MAX])
{
    char beside[PATH_MAX], guess[PATH_MAX];
    struct stat facts;
    const char *slash = strrchr(nvrtc, '/');
    snprintf(beside, sizeof beside, "%.*s/..", slash ? (int)(slash - nvrtc) : 0, nvrtc);
    const char *const roots[] = {slash ? beside : NULL, kiln__env("CUDA_HOME"), "/usr/local/cuda"};
    for (int i = 0; i < KILN_COUNT_OF(roots); i++)
        if (roots[i] && snprintf(guess, sizeof guess, "%s/include", roots[i]) < PATH_MAX &&
            examine(guess, "/cuda_fp16.h", &facts) && realpath(guess, folder))
            return true;
    *folder = '\0';
    return false;
}

int kiln__toolkit_major(const char *folder)
{
    static const char mark[] = "#define CUDA_VERSION ";
    enum { MAX_HEADER_BYTES = 16 << 20 };
    char path[PATH_MAX];
    kiln__text header = {0};
    const bool read = *folder && snprintf(path, sizeof path, "%s/cuda.h", folder) < PATH_MAX &&
                      kiln__read_file(&header, path, MAX_HEADER_BYTES);
    const char *at = read ? strstr(kiln__string(&header), mark) : NULL;
    const int major = at ? (int)(strtol(at + strlen(mark), NULL, 10) / 1000) : 0;
    kiln__text_free(&header);
    return major;
}

/* Its parts are packages of their own. A folder's time changes when one puts a file in it, or replaces one. */
kiln__hash kiln__hash_toolkit(kiln__hash before, const char *folder)
{
    static const char *const witnesses[] = {"",
                                            "/cuda_fp16.h",
                                            "/crt",
                                            "/cub",
                                            "/cuda/std",
                                            "/curand_kernel.h",
                                            KILN_CCCL_FOLDER "/cub",
                                            KILN_CCCL_FOLDER "/cuda/std"};
    before = kiln__hash_more(before, folder, strlen(folder));
    for (int i = 0; i < KILN_COUNT_OF(witnesses) && *folder; i++) {
        struct stat facts;
        if (!examine(folder, witnesses[i], &facts)) continue;
        const int64_t numbers[] = {i, S_ISREG(facts.st_mode) ? facts.st_size : 0, facts.st_mtim.tv_sec,
                                   facts.st_mtim.tv_nsec};
        before = kiln__hash_more(before, numbers, sizeof numbers);
    }
    return before;
}
