#include "runtime/tuned.h"

#include "base/file.h"
#include "base/integers.h"
#include "base/system.h"

#include <stdio.h>
#include <string.h>

static bool allowed(int value, int least, int most)
{
    return value == 0 || (value >= least && value <= most && value == floor_pow2(value));
}

static const char *take_settings(void *user, const kiln__winner *winner)
{
    kiln__tuning *tuning = user;
    if (strcmp(winner->device, tuning->device) != 0 ||
        strncmp(winner->name, KILN_BUILT_IN_PREFIX, strlen(KILN_BUILT_IN_PREFIX)) != 0)
        return NULL;
    kiln__tuned_plan plan = {.size_class = winner->size_class};
    kiln__plan_settings *settings = &plan.settings;
    const int known = kiln__winner_value(winner, "block", &settings->block) +
                      kiln__winner_value(winner, "unroll", &settings->unroll) +
                      kiln__winner_value(winner, "fill", &settings->fill);
    if (known < winner->count) return "a parameter is not block, unroll or fill";
    if (!allowed(settings->block, 32, 1024) || !allowed(settings->unroll, 1, 8) ||
        !allowed(settings->fill, 32, 1 << 16) || winner->size_class > KILN_TOP_SIZE_CLASS)
        return "a value is out of range, or not a power of two";
    memcpy(plan.name, winner->name, sizeof plan.name);
    KILN_APPEND(&tuning->plans, plan);
    return NULL;
}

kiln_status kiln__open_tuning(kiln__tuning *tuning, const kiln_options *options, kiln__jit *jit)
{
    tuning->jit = jit;
    const char *named = kiln__setting(options->tuning_file, "KILN_TUNING_FILE");
    if (named)
        kiln__absolute_path(tuning->path, sizeof tuning->path, named, "");
    else if (*jit->cache.folder)
        kiln__absolute_path(tuning->path, sizeof tuning->path, jit->cache.folder, "/" KILN_TUNING_FILE_NAME);

    const kiln_status status = kiln__load_tuning(&tuning->file, tuning->path);
    if (status == KILN_ERR_NOMEM) return status;
    if (status != KILN_OK) {
        kiln__log(&jit->logger, KILN_LOG_COMPILES, "%s", kiln_last_error());
        kiln__text_free(&tuning->file);
    }
    const int damaged =
        kiln__read_tuning(kiln__span_of(&tuning->file), tuning->path, &jit->logger, take_settings, tuning);
    jit->stats.tuning_errors = (uint64_t)damaged + (status != KILN_OK);
    return KILN_LIST_STATUS(&tuning->plans);
}

void kiln__close_tuning(kiln__tuning *tuning)
{
    KILN_FREE_LIST(&tuning->plans);
    kiln__text_free(&tuning->file);
}

kiln__winner kiln__new_winner(const kiln__tuning *tuning, const char *name, int64_t size)
{
    kiln__winner winner = {.size_class = kiln__size_class(size)};
    snprintf(winner.device, sizeof winner.device, "%s", tuning->device);
    snprintf(winner.name, sizeof winner.name, "%s", name);
    return winner;
}

static const char *take_if_wanted(void *user, const kiln__winner *winner)
{
    kiln__winner *wanted = user;
    if (winner->size_class == wanted->size_class && strcmp(winner->device, wanted->device) == 0 &&
        strcmp(winner->name, wanted->name) == 0)
        *wanted = *winner;
    return NULL;
}

void kiln__recall_winner(kiln__tuning *tuning, kiln__winner *winner)
{
    pthread_mutex_lock(&tuning->jit->lock);
    kiln__read_tuning(kiln__span_of(&tuning->file), tuning->path, NULL, take_if_wanted, winner);
    pthread_mutex_unlock(&tuning->jit->lock);
}

kiln_status kiln__remember_winner(kiln__tuning *tuning, const kiln__winner *winner)
{
    kiln__text updated = {0};
    pthread_mutex_lock(&tuning->jit->lock);
    kiln__add_winner(&updated, kiln__span_of(&tuning->file), winner);
    const kiln_status status = kiln__text_status(&updated);
    kiln__text_free(status == KILN_OK ? &tuning->file : &updated);
    if (status == KILN_OK) tuning->file = updated;
    pthread_mutex_unlock(&tuning->jit->lock);
    KILN_TRY(status);
    return kiln__store_winner(tuning->path, winner);
}

kiln__plan_settings kiln__tuned_settings(const kiln__tuning *tuning, const char *name, int64_t bytes)
{
    const int64_t size_class = min64(kiln__size_class(bytes), KILN_TOP_SIZE_CLASS);
    for (int i = tuning->plans.count - 1; i >= 0; i--) { /* the last line counts */
        const kiln__tuned_plan *plan = &tuning->plans.item[i];
        if (plan->size_class == size_class && strcmp(plan->name, name) == 0) return plan->settings;
    }
    return (kiln__plan_settings){0};
}

kiln_status kiln__remember_settings(kiln__tuning *tuning, const char *name, int64_t bytes, kiln__plan_settings settings)
{
    kiln__winner winner = kiln__new_winner(tuning, name, bytes);
    const kiln__winner values = {
        .params = {{"block", settings.block}, {"unroll", settings.unroll}, {"fill", settings.fill}}};
    memcpy(winner.params, values.params, sizeof winner.params);
    winner.count = 3;
    return kiln__remember_winner(tuning, &winner);
}
