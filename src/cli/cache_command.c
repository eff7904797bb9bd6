#include "base/file.h"
#include "cli/cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

kiln_status cli_visit_cache(const kiln__cache *cache, void *user,
                            kiln_status (*visit)(void *user, const kiln__cache_item *item, kiln__entry *entry,
                                                 const char *damage))
{
    kiln__cache_item *items;
    const int count = kiln__cache_list(cache, &items);
    kiln_status status = count < 0 ? kiln__file_error("read", cache->folder) : KILN_OK;
    for (int i = 0; i < count && status == KILN_OK; i++) {
        kiln__entry entry = {0};
        const char *damage;
        const bool sound = kiln__cache_read(cache, items[i].key, &entry, &damage);
        status = visit(user, &items[i], &entry, sound || damage ? damage : "it cannot be read");
        kiln__entry_free(&entry);
    }
    free(items);
    return status;
}

typedef struct {
    const char *verb, *wanted;
    int entries, damaged, shown;
    int64_t bytes;
} tally;

static kiln_status visit(void *user, const kiln__cache_item *item, kiln__entry *entry, const char *damage)
{
    tally *t = user;
    const char *name = kiln__part_text(entry, PART_NAME), *target = kiln__part_text(entry, PART_TARGET);
    t->entries++;
    t->bytes += item->bytes;
    t->damaged += damage != NULL;
    if (t->wanted && strcmp(name, t->wanted) != 0 && strncmp(item->key, t->wanted, strlen(t->wanted)) != 0)
        return KILN_OK;
    t->shown++;
    if (damage)
        printf("%s  damaged: %s\n", item->key, damage);
    else if (strcmp(t->verb, "verify") != 0)
        printf("%s  %8" PRId64 "  %-10s %s\n", item->key, item->bytes, target, name);
    for (int part = PART_SOURCE; t->wanted && !damage && part <= PART_PTX; part++)
        if (part == PART_SOURCE || part >= PART_LOG) printf("\n%s", kiln__part_text(entry, (kiln__part)part));
    return KILN_OK;
}

static kiln_status run(const kiln__cache *cache, tally *t)
{
    if (!*cache->folder) return KILN_FAIL(KILN_ERR_FILE, "there is no cache folder; set KILN_CACHE_DIR or HOME");
    const bool clears = strcmp(t->verb, "clear") == 0;
    if (clears && !kiln__cache_trim(cache, 0)) return kiln__file_error("clear", cache->folder);
    KILN_TRY(cli_visit_cache(cache, t, visit));
    if (t->wanted)
        return t->shown
                   ? KILN_OK
                   : KILN_FAIL(KILN_ERR_FILE, "no entry has the name or key \"%s\"; see `kiln cache list`", t->wanted);
    printf("%d entries, %" PRId64 " bytes, in %s\n", t->entries, t->bytes, cache->folder);
    if (t->damaged == 0 || strcmp(t->verb, "verify") != 0) return KILN_OK;
    return KILN_FAIL(KILN_ERR_FILE, "%d entries are damaged; each is compiled again when it is next needed",
                     t->damaged);
}

kiln_status cli_cache(int argc, char **argv)
{
    const char *verb = argc > 1 ? argv[1] : "";
    const bool shows = strcmp(verb, "show") == 0;
    if (argc != 2 + shows ||
        (shows ? !*argv[2] : strcmp(verb, "list") != 0 && strcmp(verb, "verify") != 0 && strcmp(verb, "clear") != 0))
        return KILN_BAD_ARG("give list, show NAME-OR-KEY, verify or clear");
    kiln__jit *jit;
    KILN_TRY(cli_compiler(false, 0, &jit));
    const kiln_status status = run(&jit->cache, &(tally){.verb = verb, .wanted = shows ? argv[2] : NULL});
    kiln__jit_destroy(jit);
    return status;
}
