#include "sim/image.h"

#include <elf.h>
#include <string.h>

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
