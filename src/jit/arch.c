#include "jit/arch.h"

#include <stdlib.h>
#include <string.h>

static bool take(const char **at, const char *prefix)
{
    const bool found = strncmp(*at, prefix, strlen(prefix)) == 0;
    if (found) *at += strlen(prefix);
    return found;
}

bool kiln__parse_arch(const char *text, kiln__arch *arch)
{
    if (!take(&text, "sm_")) take(&text, "compute_");
    const size_t digits = strspn(text, "0123456789");
    if (digits < 2 || digits > 3) return false;
    *arch = (kiln__arch){(int)strtol(text, NULL, 10), 0};
    text += digits;
    if (*text == 'a' || *text == 'f') arch->suffix = *text++;
    return !*text || *text == '\n';
}

bool kiln__parse_arch_option(const char *line, kiln__arch *arch)
{
    line += strspn(line, " \t");
    const size_t dashes = strspn(line, "-");
    line += dashes;
    if (!dashes || (!take(&line, "arch") && !take(&line, "gpu-architecture"))) return false;
    if (!kiln__parse_arch(line + strspn(line, " \t="), arch)) *arch = (kiln__arch){0};
    return true;
}

bool kiln__arch_suits(kiln__arch arch, int capability)
{
    if (arch.suffix == 'a') return arch.capability == capability;
    return arch.capability <= capability && (!arch.suffix || arch.capability / 10 == capability / 10);
}
