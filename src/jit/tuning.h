/* The tuning file: the winners of past tuning runs, a line each (docs/tuning.md). */
#pragma once

#include "base/log.h"
#include "jit/sections.h"

#define KILN_TUNING_FILE_NAME "tuning.txt" /* by default, in the cache's folder */
enum { KILN_TUNING_NAME_BYTES = 128 };

typedef struct {
    char device[KILN_TUNING_NAME_BYTES], name[KILN_TUNING_NAME_BYTES];
    int size_class; /* k, for sizes from 4^k to below 4^(k+1) */
    int count;
    struct {
        char name[KILN_TUNING_NAME_BYTES];
        int value;
    } params[KILN_MAX_TUNE_PARAMS];
} kiln__winner;

static inline int kiln__size_class(int64_t size)
{
    return size < 1 ? 0 : (63 - __builtin_clzll((uint64_t)size)) / 2;
}

/* Refuses a name that a line could not hold. */
kiln_status kiln__check_tuning_name(const char *what, const char *name, bool is_identifier);
/* The value of that parameter; false if the winner has none. */
bool kiln__winner_value(const kiln__winner *winner, const char *name, int *value);

/* Calls `visit` for each line of the file that is sound, in order; it returns NULL, or what it finds wrong. Returns
 * the number of lines that were skipped as damaged, and logs each unless `logger` is NULL. */
int kiln__read_tuning(kiln__span file, const char *path, const kiln__logger *logger,
                      const char *(*visit)(void *user, const kiln__winner *winner), void *user);
/* Appends `file` with the winner in place of its forerunners. Every other line is kept, damaged or not. */
void kiln__add_winner(kiln__text *out, kiln__span file, const kiln__winner *winner);
/* Does that to the file at `path`, which other processes may be doing too. */
kiln_status kiln__store_winner(const char *path, const kiln__winner *winner);
/* Adds the file to `text`; one that does not exist is empty. */
kiln_status kiln__load_tuning(kiln__text *text, const char *path);
