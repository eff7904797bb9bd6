/* libFuzzer's way into the readers of bundles, cache entries and tuning files. */
#include "jit/bundle.h"
#include "jit/cache.h"
#include "jit/tuning.h"
#include "ops/precompile.h"

#include <stdlib.h>

/* As `kiln bundle --update` does. */
static void rebuild(const kiln__entry *entry)
{
    kiln__recipe recipe = {0};
    const bool is_built_in = !kiln__is_user_kernel(entry) && kiln__read_recipe(entry, &recipe) == KILN_OK;
    for (int general = 0; general < 2 && is_built_in; general++) {
        kiln__entry fresh = {0};
        recipe.planner.general |= general;
        kiln__describe_call(&recipe.call, &recipe.planner, &fresh);
        kiln__entry_free(&fresh);
    }
    kiln__recipe_free(&recipe);
}

static void read_kernels(kiln__span file)
{
    kiln__bundle bundle = {0};
    kiln__entry entry = {0};
    if (kiln__bundle_decode(&bundle, file, "input") != KILN_OK && bundle.count) abort();
    for (int i = 0; i < bundle.count; i++) rebuild(&bundle.entries[i]);
    if (bundle.count) kiln__bundle_find(&bundle, bundle.entries, 90, 12000);
    if (!kiln__cache_decode(file, &entry)) rebuild(&entry);
    kiln__bundle_free(&bundle);
    kiln__entry_free(&entry);
}

static const char *count_winner(void *count, const kiln__winner *winner)
{
    *(int *)count += winner->count > 0;
    return NULL;
}

/* Storing a winner must lose no other. */
static void read_tuning(kiln__span file)
{
    kiln__text stored = {0};
    int before = 0, after = 0;
    kiln__read_tuning(file, "input", NULL, count_winner, &before);
    kiln__add_winner(&stored, file, &(kiln__winner){"device", "name", 32, 1, {{"N", 1}}}); /* no line has this class */
    kiln__read_tuning(kiln__span_of(&stored), "input", NULL, count_winner, &after);
    if (after != before) abort();
    kiln__text_free(&stored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const kiln__span file = {(const char *)data, size};
    read_tuning(file);
    read_kernels(file);

    kiln__text sealed = {0}; /* with a right checksum, to get past that */
    kiln__text_add(&sealed, data, size > KILN_HASH_DIGITS ? size - KILN_HASH_DIGITS : 0);
    kiln__seal_file(&sealed);
    read_kernels(kiln__span_of(&sealed));
    kiln__text_free(&sealed);
    return 0;
}
