/* The disk cache: a folder of KEY.kiln files that any number of processes share, and none waits for. */
#pragma once

#include "jit/entry.h"

#include <limits.h>

typedef struct {
    char folder[PATH_MAX - 64]; /* "" when there is no place for one; leaves room for a file's name */
    int64_t max_bytes;          /* 0 when it is turned off */
} kiln__cache;

typedef struct {
    char key[KILN_HASH_DIGITS + 1];
    int64_t bytes, used_ns;
} kiln__cache_item;

void kiln__cache_path(const kiln__cache *cache, const char *key, char path[PATH_MAX]);
/* Reads an entry's file. Returns NULL, or what is wrong with it. */
const char *kiln__cache_decode(kiln__span file, kiln__entry *entry);
/* On failure, `*damage` says what is wrong with the entry, or is NULL if there is none. */
bool kiln__cache_read(const kiln__cache *cache, const char *key, kiln__entry *entry, const char **damage);
/* Marks the entry as just used. */
void kiln__cache_touch(const kiln__cache *cache, const char *key);
/* Publishes the entry whole or not at all, then trims the cache to its bound. On failure, errno says why. */
bool kiln__cache_write(const kiln__cache *cache, const char *key, const kiln__entry *entry);
/* The entries, least recently used first; the caller frees them. -1, with errno, if the folder cannot be read.
 * It also removes what dead writers left. */
int kiln__cache_list(const kiln__cache *cache, kiln__cache_item **items);
/* Removes the least recently used entries until the rest fit. False, with errno, if they do not. */
bool kiln__cache_trim(const kiln__cache *cache, int64_t max_bytes);
