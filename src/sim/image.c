#include "sim/image.h"

#include <elf.h>
#include <string.h>

void sim_visit_symbols(const char *library, void (*visit)(void *user, const sim_symbol *symbol), void *user)
{
    const Elf64_Ehdr *header = (const void *)library;
    const Elf64_Shdr *sections = (const void *)(library + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        const Elf64_Sym *symbols = (const void *)(library + table->sh_offset);
        for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols; i++) {
            const char *name = library + sections[table->sh_link].sh_offset + symbols[i].st_name;
            const bool is_shared = strncmp(name, "_ZZ", 3) == 0 && symbols[i].st_shndx < header->e_shnum &&
                                   sections[symbols[i].st_shndx].sh_type == SHT_NOBITS && !strstr(name, "kiln_shared");
            if (symbols[i].st_size)
                visit(user, &(sim_symbol){name, symbols[i].st_value, symbols[i].st_size, is_shared});
        }
    }
}

/* "_ZZ", the function's mangled name without its "_Z", "E" and the variable's. That of an extern "C" function is its
 * length and its name. */
bool sim_is_local_of(const char *variable, const char *function)
{
    const bool mangled = strncmp(function, "_Z", 2) == 0;
    const char *owner = variable + 3 + (mangled ? 0 : strspn(variable + 3, "0123456789"));
    function += mangled ? 2 : 0;
    return strncmp(owner, function, strlen(function)) == 0 && owner[strlen(function)] == 'E';
}

size_t sim_loaded_bytes(const char *library)
{
    const Elf64_Ehdr *header = (const void *)library;
    const Elf64_Phdr *segments = (const void *)(library + header->e_phoff);
    size_t bytes = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++)
        if (segment->p_type == PT_LOAD) bytes = segment->p_vaddr + segment->p_memsz;
    return bytes;
}
