#include "jit/cache.h"

#include "base/file.h"
#include "base/list.h"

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
enum { VERSION = 2, MAX_ENTRY_BYTES = 1 << 30 };

/* A cache of many entries keeps their total size in this file, so that a write need not list them all. The total holds
 * while the folder's time of modification is the one beside it, so anyone may add or remove files. */
#define TOTAL_FILE ".total"
enum { TOTAL_FROM_ENTRIES = 64 };
typedef struct {
    int64_t bytes, folder_modified_ns;
} stored_total;

static int64_t modified_ns(const struct stat *facts)
{
    return (int64_t)facts->st_mtim.tv_sec * 1000000000 + facts->st_mtim.tv_nsec;
}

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
    KILN_LIST_OF(kiln__cache_item) list = {0};
    for (const struct dirent *file = readdir(folder); file; file = readdir(folder)) {
        struct stat facts;
        if (strspn(file->d_name, "0123456789abcdef") != KILN_HASH_DIGITS ||
            fstatat(dirfd(folder), file->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(facts.st_mode))
            continue;
        const char *suffix = file->d_name + KILN_HASH_DIGITS;
        if (strlen(suffix) == strlen(DRAFT_SUFFIX) && strncmp(suffix, DRAFT_SUFFIX, strcspn(DRAFT_SUFFIX, "X")) == 0)
            remove_if_abandoned(dirfd(folder), file->d_name, &facts);
        if (strcmp(suffix, SUFFIX) != 0) continue;
        kiln__cache_item item = {.bytes = facts.st_size, .used_ns = modified_ns(&facts)};
        memcpy(item.key, file->d_name, KILN_HASH_DIGITS);
        KILN_APPEND(&list, item);
    }
    closedir(folder);
    if (list.failed) {
        KILN_FREE_LIST(&list);
        errno = ENOMEM;
        return -1;
    }
    if (list.count) qsort(list.item, (size_t)list.count, sizeof *list.item, by_use);
    *items = list.item;
    return list.count;
}

typedef struct {
    bool fits;
    int entries;
    int64_t bytes;
} survivors;

/* When any must go, a sixteenth more do, so that the next writes to a full cache need not list it again. */
static survivors remove_oldest(const kiln__cache *cache, int64_t max_bytes)
{
    kiln__cache_item *items;
    const int count = kiln__cache_list(cache, &items);
    survivors left = {.fits = count >= 0};
    while (left.entries < count && max_bytes > 0 && items[count - 1 - left.entries].bytes <= max_bytes - left.bytes)
        left.bytes += items[count - ++left.entries].bytes;
    for (int spare = left.entries < count ? left.entries / 16 : 0; spare > 0; spare--)
        left.bytes -= items[count - left.entries--].bytes;
    for (int i = 0; i < count - left.entries; i++) {
        char path[PATH_MAX];
        kiln__cache_path(cache, items[i].key, path);
        if (unlink(path) != 0 && errno != ENOENT) left.fits = false;
    }
    free(items);
    return left;
}

static const char *total_path(const kiln__cache *cache, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/" TOTAL_FILE, cache->folder);
    return path;
}

bool kiln__cache_trim(const kiln__cache *cache, int64_t max_bytes)
{
    char path[PATH_MAX];
    unlink(total_path(cache, path));
    return remove_oldest(cache, max_bytes).fits;
}

/* -1 if there is none, or another writer has it. Nobody waits: without the total, a write only lists the folder. */
static int lock_total(const kiln__cache *cache, int flags)
{
    char path[PATH_MAX];
    const int file = open(total_path(cache, path), O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0666);
    if (file < 0 || flock(file, LOCK_EX | LOCK_NB) == 0) return file;
    close(file);
    return -1;
}

/* Negative if it is missing or out of date. */
static int64_t read_total(const kiln__cache *cache, int file)
{
    stored_total total;
    struct stat folder;
    const bool holds = file >= 0 && pread(file, &total, sizeof total, 0) == sizeof total &&
                       stat(cache->folder, &folder) == 0 && total.folder_modified_ns == modified_ns(&folder);
    return holds ? total.bytes : -1;
}

static bool write_total(const kiln__cache *cache, int file, int64_t bytes)
{
    struct stat folder;
    return file >= 0 && stat(cache->folder, &folder) == 0 &&
           pwrite(file, &(stored_total){bytes, modified_ns(&folder)}, sizeof(stored_total), 0) > 0;
}

/* There is no fsync: an entry that a power cut tears fails its checksum, which costs one compile. */
static bool publish_within_bound(const kiln__cache *cache, const char *key, const char *path, const kiln__text *text)
{
    int file = lock_total(cache, 0);
    const int64_t before = read_total(cache, file), added = (int64_t)text->length;
    const bool published = kiln__publish_file(path, text, false);
    const int cause = errno;
    if (published) kiln__cache_touch(cache, key);
    if (published && before >= 0 && before <= cache->max_bytes - added) {
        write_total(cache, file, before + added);
    } else if (published) {
        char total[PATH_MAX];
        if (file < 0) unlink(total_path(cache, total)); /* another writer may be leaving this entry out of it */
        const survivors left = remove_oldest(cache, cache->max_bytes);
        if (file < 0 && left.entries >= TOTAL_FROM_ENTRIES) file = lock_total(cache, O_CREAT);
        write_total(cache, file, left.fits ? left.bytes : -1);
    }
    if (file >= 0) close(file);
    errno = cause;
    return published;
}

bool kiln__cache_write(const kiln__cache *cache, const char *key, const kiln__entry *entry)
{
    char path[PATH_MAX];
    kiln__cache_path(cache, key, path);
    kiln__text text = {0};
    kiln__begin_file(&text, KIND, VERSION);
    kiln__entry_write(entry, &text);
    kiln__seal_file(&text);
    kiln__make_parents(path);
    const bool published = publish_within_bound(cache, key, path, &text);
    kiln__text_free(&text);
    return published;
}
