#include "sim/image.h"

#include <dirent.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* They are the functions' static variables that start as zero. */
void sim_visit_shared(const char *library, void (*visit)(void *user, size_t offset, size_t bytes), void *user)
{
    const Elf64_Ehdr *header = (const void *)library;
    const Elf64_Shdr *sections = (const void *)(library + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        const Elf64_Sym *symbols = (const void *)(library + table->sh_offset);
        for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols; i++) {
            const char *name = library + sections[table->sh_link].sh_offset + symbols[i].st_name;
            if (strncmp(name, "_ZZ", 3) == 0 && symbols[i].st_shndx < header->e_shnum &&
                sections[symbols[i].st_shndx].sh_type == SHT_NOBITS && !strstr(name, "kiln_shared"))
                visit(user, symbols[i].st_value, symbols[i].st_size);
        }
    }
}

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
