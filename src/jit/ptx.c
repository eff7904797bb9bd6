#include "jit/ptx.h"

#include <string.h>

#define ENTRY ".entry "

bool kiln__kernel_may_run(const char *ptx, const char *symbol, const char *instruction)
{
    const size_t length = strlen(symbol);
    for (const char *found = strstr(ptx, instruction); found; found = strstr(found + 1, instruction)) {
        const char *start = found;
        while (start > ptx && strncmp(start, ENTRY, strlen(ENTRY)) != 0 && strncmp(start, ".func ", 6) != 0) start--;
        if (strncmp(start, ENTRY, strlen(ENTRY)) != 0) return true;
        start += strlen(ENTRY);
        if (strncmp(start, symbol, length) == 0 && strchr("( \n", start[length])) return true;
    }
    return false;
}
