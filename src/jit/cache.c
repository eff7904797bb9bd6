#include "jit/cache.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".kiln"
#define DRAFT_SUFFIX SUFFIX KILN_DRAFT_SUFFIX
#define KIND "cache entry"
enum { VERSION = 1, MAX_ENTRY_BYTES = 1 << 30 };

void kiln__cache_path(const kiln__cache *cache, const char *key, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%.32s" SUFFIX, cache->folder, key);
}

const char *kiln__cache_decode(kiln__span file, kiln__entry *entry)
{
    kiln__span sections;
    const char *damage = kiln__open_file(file, KIND, VERSION, &sections);
    if (damage) return damage;
    if (!kiln__entry_read(&sections, entry) || sections.length) return "a part is malformed";
    for (int i = 0; i < PART_COUNT; i++)
        if (entry->part[i].failed) return "the host is out of memory";
    return NULL;
}

bool kiln__cache_read(const kiln__cache *cache, const char *key, kiln__entry *entry, const char **damage)
{
    char path[PATH_MAX];
    kiln__cache_path(cache, key, path);
    kiln__text file = {0};
    const bool present = kiln__read_file(&file, path, MAX_ENTRY_BYTES);
    *damage = present ? kiln__cache_decode(kiln__span_of(&file), entry) : NULL;
    kiln__text_free(&file);
    return present && !*damage;
}

void kiln__cache_touch(const kiln__cache *cache, const char *key)
{
    char path[PATH_MAX];
    kiln__cache_path(cache, key, path);
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]); /* the file system's own clock is too coarse to order uses */
    utimensat(AT_FDCWD, path, times, 0);
}

/* There is no fsync: an entry that a power cut tears fails its checksum, which costs one compile. */
bool kiln__cache_write(const kiln__cache *cache, const char *key, const kiln__entry *entry)
{
    char path[PATH_MAX];
    kiln__cache_path(cache, key, path);
    kiln__text text = {0};
    kiln__begin_file(&text, KIND, VERSION);
    kiln__entry_write(entry, &text);
    kiln__seal_file(&text);
    kiln__make_parents(path);
    const bool published = kiln__publish_file(path, &text, false);
    kiln__text_free(&text);
    if (!published) return false;
    kiln__cache_touch(cache, key);
    kiln__cache_trim(cache, cache->max_bytes);
    return true;
}

/* A writer locks its draft before the first byte, so only an empty one needs the benefit of the doubt. */
static void remove_if_abandoned(int folder, const char *name, const struct stat *facts)
{
    if (facts->st_size == 0 && time(NULL) - facts->st_mtime < 60) return;
    const int file = openat(folder, name, O_RDWR | O_CLOEXEC);
    if (file < 0) return;
    if (flock(file, LOCK_EX | LOCK_NB) == 0) unlinkat(folder, name, 0);
    close(file);
}

static int by_use(const void *a, const void *b)
{
    const int64_t x = ((const kiln__cache_item *)a)->used_ns, y = ((const kiln__cache_item *)b)->used_ns;
    return (x > y) - (x < y);
}

int kiln__cache_list(const kiln__cache *cache, kiln__cache_item **items)
{
    *items = NULL;
    DIR *folder = opendir(cache->folder);
    if (!folder) return errno == ENOENT ? 0 : -1;
    kiln__text list = {0};
    for (const struct dirent *file = readdir(folder); file; file = readdir(folder)) {
        struct stat facts;
        if (strspn(file->d_name, "0123456789abcdef") != KILN_HASH_DIGITS ||
            fstatat(dirfd(folder), file->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(facts.st_mode))
            continue;
        const char *suffix = file->d_name + KILN_HASH_DIGITS;
        if (strlen(suffix) == strlen(DRAFT_SUFFIX) && strncmp(suffix, DRAFT_SUFFIX, strcspn(DRAFT_SUFFIX, "X")) == 0)
            remove_if_abandoned(dirfd(folder), file->d_name, &facts);
        if (strcmp(suffix, SUFFIX) != 0) continue;
        kiln__cache_item item = {.bytes = facts.st_size,
                                 .used_ns = (int64_t)facts.st_mtim.tv_sec * 1000000000 + facts.st_mtim.tv_nsec};
        memcpy(item.key, file->d_name, KILN_HASH_DIGITS);
        kiln__text_add(&list, &item, sizeof item);
    }
    closedir(folder);
    if (list.failed) {
        kiln__text_free(&list);
        errno = ENOMEM;
        return -1;
    }
    *items = (void *)list.data;
    const size_t count = list.length / sizeof **items;
    if (*items) qsort(*items, count, sizeof **items, by_use);
    return (int)count;
}

bool kiln__cache_trim(const kiln__cache *cache, int64_t max_bytes)
{
    kiln__cache_item *items;
    const int count = kiln__cache_list(cache, &items);
    bool fits = count >= 0;
    int64_t newer_bytes = 0;
    for (int i = count - 1; i >= 0; i--) {
        newer_bytes += items[i].bytes;
        if (newer_bytes <= max_bytes && max_bytes > 0) continue;
        char path[PATH_MAX];
        kiln__cache_path(cache, items[i].key, path);
        if (unlink(path) != 0 && errno != ENOENT) fits = false;
    }
    free(items);
    return fits;
}
