#include "jit/entry.h"

#include "jit/arch.h"

#include <stdlib.h>
#include <string.h>

static const char *const part_names[PART_COUNT] = {"name",     "recipe", "options", "source", "target",
                                                   "compiler", "symbol", "log",     "ptx",    "cubin"};

kiln_status kiln__entry_status(const kiln__entry *entry)
{
    for (int i = 0; i < PART_COUNT; i++) KILN_TRY(kiln__text_status(&entry->part[i]));
    return KILN_OK;
}

void kiln__entry_copy(kiln__entry *to, const kiln__entry *from, kiln__part first, kiln__part end)
{
    for (int i = first; i < (int)end; i++) {
        kiln__text_free(&to->part[i]);
        kiln__text_add(&to->part[i], from->part[i].data, from->part[i].length);
        to->part[i].failed |= from->part[i].failed;
    }
}

void kiln__entry_free(kiln__entry *entry)
{
    for (int i = 0; i < PART_COUNT; i++) kiln__text_free(&entry->part[i]);
}

kiln__hash kiln__entry_hash(const kiln__entry *entry)
{
    kiln__hash hash = {0, 0};
    for (int i = 0; i < PART_FIRST_OUTPUT; i++)
        if (i != PART_RECIPE || kiln__is_user_kernel(entry))
            hash = kiln__hash_more(hash, entry->part[i].data, entry->part[i].length);
    return hash;
}

static kiln__arch arch_of(const kiln__entry *entry)
{
    kiln__arch arch;
    return kiln__parse_arch(kiln__part_text(entry, PART_TARGET), &arch) ? arch : (kiln__arch){0};
}

int kiln__entry_arch(const kiln__entry *entry)
{
    return arch_of(entry).capability;
}

bool kiln__entry_suits(const kiln__entry *entry, int capability)
{
    return kiln__arch_suits(arch_of(entry), capability);
}

int kiln__entry_cuda_major(const kiln__entry *entry)
{
    const char *space = strchr(kiln__part_text(entry, PART_COMPILER), ' ');
    return space ? (int)strtol(space, NULL, 10) : 0;
}

bool kiln__is_user_kernel(const kiln__entry *entry)
{
    kiln__span recipe = kiln__span_of(&entry->part[PART_RECIPE]), name, body;
    return kiln__next_section(&recipe, &name, &body) && kiln__span_is(name, KILN_USER_RECIPE);
}

kiln__span kiln__searched_folders(const kiln__entry *entry)
{
    for (kiln__span rest = kiln__span_of(&entry->part[PART_SOURCE]), name, body;
         kiln__next_section(&rest, &name, &body);)
        if (kiln__span_is(name, KILN_FOLDERS_SECTION)) return body;
    return (kiln__span){"", 0};
}

char *kiln__take_name(char **rest)
{
    char *name = *rest, *end = strstr(name, KILN_NAME_SEPARATOR);
    *rest = end ? end + strlen(KILN_NAME_SEPARATOR) : NULL;
    if (end) *end = '\0';
    return name;
}

void kiln__entry_write(const kiln__entry *entry, kiln__text *file)
{
    for (int i = 0; i < PART_COUNT; i++) kiln__add_section(file, part_names[i], kiln__span_of(&entry->part[i]));
}

bool kiln__entry_read(kiln__span *rest, kiln__entry *entry)
{
    for (int i = 0; i < PART_COUNT; i++) {
        kiln__span name, body;
        if (!kiln__next_section(rest, &name, &body) || !kiln__span_is(name, part_names[i])) return false;
        kiln__text_add(&entry->part[i], body.data, body.length);
    }
    return true;
}
