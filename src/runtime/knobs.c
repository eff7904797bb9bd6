#include "runtime/knobs.h"

#include "base/file.h"
#include "base/integers.h"
#include "base/system.h"
#include "runtime/context.h"

#include <stdio.h>
#include <string.h>

const char *const kiln__tunable_names[TUNE_COUNT] = {"kiln.map", "kiln.reduce_rows", "kiln.reduce_columns",
                                                     "kiln.gemv_n", "kiln.gemv_t"};

static bool allowed(int value, int least, int most)
{
    return value == 0 || (value >= least && value <= most && value == floor_pow2(value));
}

static const char *take_knobs(void *user, const kiln__winner *winner)
{
    kiln__tuning *tuning = user;
    for (int t = 0; t < TUNE_COUNT && strcmp(winner->device, tuning->device) == 0; t++) {
        if (strcmp(winner->name, kiln__tunable_names[t]) != 0) continue;
        kiln__knobs knobs = {0};
        const int known = kiln__winner_value(winner, "block", &knobs.block) +
                          kiln__winner_value(winner, "unroll", &knobs.unroll) +
                          kiln__winner_value(winner, "fill", &knobs.fill);
        if (known < winner->count) return "a parameter is not block, unroll or fill";
        if (!allowed(knobs.block, 32, 1024) || !allowed(knobs.unroll, 1, 8) || !allowed(knobs.fill, 32, 1 << 16) ||
            winner->size_class > KILN_TOP_SIZE_CLASS)
            return "a value is out of range, or not a power of two";
        tuning->knobs[t][winner->size_class] = knobs;
    }
    return NULL;
}

kiln_status kiln__open_tuning(kiln_context *ctx, const kiln_options *options)
{
    kiln__tuning *tuning = &ctx->tuning;
    kiln__jit *jit = ctx->jit;
    KILN_TRY(KILN_CU(&ctx->cu, DeviceGetName, tuning->device, (int)sizeof tuning->device - 1, ctx->ordinal));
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
    const int damaged = kiln__read_tuning(kiln__span_of(&tuning->file), tuning->path, &jit->logger, take_knobs, tuning);
    jit->stats.tuning_errors = (uint64_t)damaged + (status != KILN_OK);
    return KILN_OK;
}

kiln__winner kiln__new_winner(const kiln_context *ctx, const char *name, int64_t size)
{
    kiln__winner winner = {.size_class = kiln__size_class(size)};
    snprintf(winner.device, sizeof winner.device, "%s", ctx->tuning.device);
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

void kiln__recall_winner(kiln_context *ctx, kiln__winner *winner)
{
    pthread_mutex_lock(&ctx->lock);
    kiln__read_tuning(kiln__span_of(&ctx->tuning.file), ctx->tuning.path, NULL, take_if_wanted, winner);
    pthread_mutex_unlock(&ctx->lock);
}

kiln_status kiln__remember_winner(kiln_context *ctx, const kiln__winner *winner)
{
    kiln__text updated = {0};
    pthread_mutex_lock(&ctx->lock);
    kiln__add_winner(&updated, kiln__span_of(&ctx->tuning.file), winner);
    const kiln_status status = kiln__text_status(&updated);
    kiln__text_free(status == KILN_OK ? &ctx->tuning.file : &updated);
    if (status == KILN_OK) ctx->tuning.file = updated;
    pthread_mutex_unlock(&ctx->lock);
    KILN_TRY(status);
    return kiln__store_winner(ctx->tuning.path, winner);
}

kiln_status kiln__remember_knobs(kiln_context *ctx, kiln__tunable tunable, int64_t bytes, kiln__knobs knobs)
{
    kiln__winner winner = kiln__new_winner(ctx, kiln__tunable_names[tunable], bytes);
    const kiln__winner values = {.params = {{"block", knobs.block}, {"unroll", knobs.unroll}, {"fill", knobs.fill}}};
    memcpy(winner.params, values.params, sizeof winner.params);
    winner.count = 3;
    return kiln__remember_winner(ctx, &winner);
}

kiln__knobs kiln__knobs_for(const kiln_context *ctx, kiln__tunable tunable, int64_t bytes)
{
    return ctx->tuning.knobs[tunable][min64(kiln__size_class(bytes), KILN_TOP_SIZE_CLASS)];
}
