#include "jit/jit.h"

#include "base/file.h"
#include "base/system.h"
#include "base/trace.h"
#include "cuda/library.h"
#include "cuda/toolkit.h"
#include "jit/diagnosis.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_CACHE_MB = 256 };

static kiln_status choose_cache(const kiln_options *options, kiln__cache *cache)
{
    const int64_t most_mb = INT64_MAX >> 20;
    int64_t mb = options->cache_max_mb;
    if (mb < 0 || mb > most_mb)
        return KILN_BAD_ARG("options.cache_max_mb is %" PRId64 "; give a size in MiB, or 0 for the default", mb);
    if (mb == 0 && !options->no_disk_cache)
        KILN_TRY(kiln__env_count("KILN_CACHE_MAX_MB", DEFAULT_CACHE_MB, most_mb, &mb));

    const struct {
        const char *base, *below;
    } places[] = {{kiln__setting(options->cache_dir, "KILN_CACHE_DIR"), ""},
                  {kiln__env("XDG_CACHE_HOME"), "/kiln"},
                  {kiln__env("HOME"), "/.cache/kiln"}};
    for (int i = 0; i < KILN_COUNT_OF(places); i++) {
        if (!places[i].base) continue;
        if (kiln__absolute_path(cache->folder, sizeof cache->folder, places[i].base, places[i].below))
            cache->max_bytes = options->no_disk_cache ? 0 : mb << 20;
        break;
    }
    return KILN_OK;
}

static kiln_status set_up(kiln__jit *jit, const kiln_options *options, bool simulated, int capability)
{
    KILN_TRY(kiln__logger_init(&jit->logger, options));
    KILN_TRY(choose_cache(options, &jit->cache));
    const char *record = kiln__env("KILN_RECORD_DIR");
    jit->record.max_bytes = INT64_MAX;
    if (record && !kiln__absolute_path(jit->record.folder, sizeof jit->record.folder, record, ""))
        return KILN_BAD_ARG("KILN_RECORD_DIR is too long a path");
    const char *wanted = kiln__setting(options->nvrtc, "KILN_NVRTC");
    char simulator[PATH_MAX];
    if (simulated && !(wanted && strcmp(wanted, KILN_NO_NVRTC) == 0)) {
        KILN_TRY(kiln__find_simulator(simulator));
        wanted = simulator;
    }
    kiln__keep_failure(&jit->missing, kiln__nvrtc_find(wanted, jit->driver_version, capability, &jit->file));
    if (!simulated) kiln__find_toolkit_headers(jit->file.path, jit->toolkit);
    jit->surroundings = kiln__hash_surroundings(jit->toolkit);
    const char *bundle = kiln__setting(options->bundle, "KILN_BUNDLE");
    return bundle ? kiln__jit_read_bundle(jit, bundle) : KILN_OK;
}

kiln_status kiln__jit_create(const kiln_options *options, bool simulated, int driver_version, int capability,
                             kiln__jit **jit)
{
    kiln__jit *made = calloc(1, sizeof *made);
    if (!made) return KILN_NO_HOST_MEMORY();
    made->driver_version = driver_version;
    pthread_mutex_init(&made->lock, NULL);
    const kiln_status status = set_up(made, options, simulated, capability);
    if (status == KILN_OK)
        *jit = made;
    else
        kiln__jit_destroy(made);
    return status;
}

void kiln__jit_destroy(kiln__jit *jit)
{
    if (!jit) return;
    kiln__bundle_free(&jit->bundle);
    pthread_mutex_destroy(&jit->lock);
    free(jit);
}

kiln_status kiln__jit_load_nvrtc(kiln__jit *jit)
{
    KILN_TRY(kiln__raise(&jit->missing));
    pthread_mutex_lock(&jit->lock);
    const kiln_status status = jit->loaded ? KILN_OK : kiln__nvrtc_load(&jit->file, jit->driver_version, &jit->nvrtc);
    if (!jit->loaded) jit->loaded = status == KILN_OK;
    pthread_mutex_unlock(&jit->lock);
    return status;
}

kiln_status kiln__jit_read_bundle(kiln__jit *jit, const char *path)
{
    pthread_mutex_lock(&jit->lock);
    const kiln_status status = kiln__bundle_read(&jit->bundle, path);
    pthread_mutex_unlock(&jit->lock);
    return status;
}

kiln_status kiln__jit_add_bundle(kiln__jit *jit, kiln__span file, const char *name)
{
    pthread_mutex_lock(&jit->lock);
    const kiln_status status = kiln__bundle_decode(&jit->bundle, file, name);
    pthread_mutex_unlock(&jit->lock);
    return status;
}

int kiln__jit_bundled(kiln__jit *jit)
{
    pthread_mutex_lock(&jit->lock);
    const int count = jit->bundle.count;
    pthread_mutex_unlock(&jit->lock);
    return count;
}

static void count(kiln__jit *jit, uint64_t *counter, double compile_ms)
{
    pthread_mutex_lock(&jit->lock);
    ++*counter;
    jit->stats.compile_ms += compile_ms;
    pthread_mutex_unlock(&jit->lock);
}

static void cache_trouble(kiln__jit *jit, const char *doing, const char *path, const char *why)
{
    count(jit, &jit->stats.cache_errors, 0);
    kiln__log(&jit->logger, KILN_LOG_COMPILES, "cannot %s %s: %s", doing, path, why);
}

/* The target, and the options that depend on NVRTC's version, follow from the capability and the compiler's file. */
static void make_key(const kiln__jit *jit, int capability, const kiln__entry *entry, char key[KILN_HASH_DIGITS + 1])
{
    const int64_t numbers[] = {capability, jit->file.bytes, jit->file.modified_ns};
    kiln__hash hash = kiln__hash_more(kiln__entry_hash(entry), &jit->surroundings, sizeof jit->surroundings);
    hash = kiln__hash_more(hash, numbers, sizeof numbers);
    kiln__hash_digits(kiln__hash_more(hash, jit->file.path, strlen(jit->file.path)), key);
}

static bool read_from_cache(kiln__jit *jit, const char *key, const char *path, kiln__entry *entry)
{
    kiln__entry stored = {0};
    const char *damage;
    const bool hit = kiln__cache_read(&jit->cache, key, &stored, &damage);
    if (damage) cache_trouble(jit, "use", path, damage);
    if (hit) {
        kiln__entry_copy(entry, &stored, PART_FIRST_OUTPUT, PART_COUNT);
        kiln__cache_touch(&jit->cache, key);
        count(jit, &jit->stats.disk_hits, 0);
        kiln__log(&jit->logger, KILN_LOG_COMPILES, "read %s from %s", kiln__part_text(entry, PART_NAME), path);
    }
    kiln__entry_free(&stored);
    return hit;
}

static kiln_status from_cache_or_compiler(kiln__jit *jit, int capability, kiln__entry *entry, char path[PATH_MAX])
{
    char key[KILN_HASH_DIGITS + 1];
    const bool is_keyed = !kiln__searched_folders(entry).length;
    const bool cached = is_keyed && jit->cache.max_bytes > 0 && jit->missing.status == KILN_OK;
    if (cached) {
        make_key(jit, capability, entry, key);
        kiln__cache_path(&jit->cache, key, path);
        if (read_from_cache(jit, key, path, entry)) return kiln__entry_status(entry);
    }

    KILN_TRY(kiln__jit_load_nvrtc(jit));
    const int64_t start = kiln__now_ns();
    KILN_TRY(KILN_IN_RANGE("kiln: compile", kiln__compile(&jit->nvrtc, jit->toolkit, capability, entry)));
    const double ms = (double)(kiln__now_ns() - start) / 1e6;
    count(jit, &jit->stats.misses, ms);
    kiln__log(&jit->logger, KILN_LOG_COMPILES, "compiled %s for %s in %.0f ms%s", kiln__part_text(entry, PART_NAME),
              kiln__part_text(entry, PART_TARGET), ms,
              is_keyed ? "" : "; to have it cached, write out the names that macros make for its includes");

    if (cached && !kiln__cache_write(&jit->cache, key, entry)) {
        cache_trouble(jit, "write", path, strerror(errno));
        *path = '\0';
    }
    return KILN_OK;
}

/* As a last resort, PTX will do, and so will the user's kernel with an older kiln's headers, or with includes that
 * cannot be compared. One of kiln's that has changed since would get arguments that it does not expect. Afterwards
 * `match->entry` is good only as a flag. */
static bool take_from_bundle(kiln__jit *jit, int capability, bool last_resort, kiln__entry *entry, kiln__match *match)
{
    pthread_mutex_lock(&jit->lock);
    *match = kiln__bundle_find(&jit->bundle, entry, capability, jit->driver_version);
    const bool taken =
        match->entry && (last_resort ? match->current || kiln__is_user_kernel(entry) : match->current && match->native);
    if (taken) {
        kiln__entry_copy(entry, match->entry, PART_SOURCE, PART_COUNT);
        if (!match->native) kiln__text_free(&entry->part[PART_CUBIN]);
        jit->stats.bundle_hits++;
    }
    pthread_mutex_unlock(&jit->lock);
    if (taken) kiln__log(&jit->logger, KILN_LOG_COMPILES, "took %s from a bundle", kiln__part_text(entry, PART_NAME));
    return taken;
}

static kiln_status find_anywhere(kiln__jit *jit, int capability, kiln__entry *entry, char path[PATH_MAX])
{
    kiln__match match;
    *path = '\0';
    KILN_TRY(kiln__entry_status(entry));
    if (!kiln__searched_folders(entry).length && take_from_bundle(jit, capability, false, entry, &match))
        return kiln__entry_status(entry);
    const kiln_status status = from_cache_or_compiler(jit, capability, entry, path);
    /* The headers that the user's kernel was bundled with need not be on this machine. */
    const bool lacks_files = status == KILN_ERR_COMPILE && kiln__log_lacks_file(kiln__part_text(entry, PART_LOG));
    if (status != KILN_ERR_NO_COMPILER && !lacks_files) return status;
    *path = '\0';
    if (take_from_bundle(jit, capability, true, entry, &match)) return kiln__entry_status(entry);
    if ((lacks_files && !match.obstacle) || kiln__jit_bundled(jit) == 0) return status;

    const char *name = kiln__part_text(entry, PART_NAME);
    if (match.entry) match.obstacle = "is from another version of kiln; run `kiln bundle --update` on the file";
    if (match.obstacle)
        return KILN_FAIL(status, "the bundle's %s %s. It cannot be compiled here: %s", name, match.obstacle,
                         kiln_last_error());
    return KILN_FAIL(status,
                     "no bundle holds %s for sm_%d; add it with `kiln bundle`, or after an upgrade of kiln run `kiln "
                     "bundle --update`. It cannot be compiled here: %s",
                     name, capability, kiln_last_error());
}

kiln_status kiln__jit_get(kiln__jit *jit, int capability, kiln__entry *entry, char path[PATH_MAX])
{
    KILN_TRY(find_anywhere(jit, capability, entry, path));
    if (!*jit->record.folder) return KILN_OK;
    char key[KILN_HASH_DIGITS + 1];
    kiln__hash_digits(kiln__entry_hash(entry), key);
    return kiln__cache_write(&jit->record, key, entry) ? KILN_OK
                                                       : kiln__file_error("record a kernel in", jit->record.folder);
}
