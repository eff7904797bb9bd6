#include "sim/folder.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool sim_make_folder(char *path, size_t path_bytes)
{
    const char *const places[] = {getenv("TMPDIR"), "/tmp"};
    for (int i = 0; i < 2; i++)
        if (places[i] && *places[i] == '/' &&
            snprintf(path, path_bytes, "%s/kiln-sim-XXXXXX", places[i]) < (int)path_bytes && mkdtemp(path))
            return true;
    return false;
}

FILE *sim_open_file(const char *folder, const char *name, const char *mode)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX) return NULL;
    FILE *file = fopen(path, mode);
    if (file || *mode != 'w') return file;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    return fopen(path, mode);
}

char *sim_read_file(const char *folder, const char *name, size_t room, size_t *bytes)
{
    FILE *file = sim_open_file(folder, name, "re");
    const long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    char *data = size < 0 ? NULL : calloc(1, room + (size_t)size + 1);
    *bytes = room + (data && file && fseek(file, 0, SEEK_SET) == 0 ? fread(data + room, 1, (size_t)size, file) : 0);
    if (file) fclose(file);
    return data;
}

bool sim_write_file(const char *folder, const char *name, const void *data, size_t bytes)
{
    FILE *file = sim_open_file(folder, name, "we");
    if (!file) return false;
    const bool written = fwrite(data, 1, bytes, file) == bytes;
    return fclose(file) == 0 && written;
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    remove(path);
    return 0;
}

void sim_remove_folder(const char *path)
{
    nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}
