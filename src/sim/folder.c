#include "sim/folder.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool sim_make_folder(char *path, size_t path_bytes)
{
    const char *const places[] = {getenv("TMPDIR"), "/tmp"};
    for (int i = 0; i < 2; i++)
        if (places[i] && *places[i] == '/' &&
            snprintf(path, path_bytes, "%s/kiln-sim-XXXXXX", places[i]) < (int)path_bytes && mkdtemp(path))
            return true;
    return false;
}

bool sim_write_file(const char *path, const void *data, size_t bytes)
{
    FILE *file = fopen(path, "we");
    if (!file) return false;
    const bool written = fwrite(data, 1, bytes, file) == bytes;
    return fclose(file) == 0 && written;
}

void sim_remove_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder) return;
    for (const struct dirent *file = readdir(folder); file; file = readdir(folder))
        unlinkat(dirfd(folder), file->d_name, 0);
    closedir(folder);
    rmdir(path);
}
