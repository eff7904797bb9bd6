/* Tuning the user's kernels. It uses the public calls, as the user's callbacks do. */
#include "base/list.h"
#include "base/parallel.h"
#include "runtime/context.h"
#include "tune/compare_timings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CANDIDATES = 4096 };

typedef struct {
    kiln_context *context;
    const kiln_tune_desc *desc;
    int count, steps_done;
    kiln_kernel **kernels;
    bool *dropped;
} tuning_run;

static kiln_status check_space(const kiln_tune_desc *desc, int *candidates)
{
    KILN_REQUIRE(desc);
    KILN_REQUIRE(desc->kernel);
    KILN_REQUIRE(desc->params);
    KILN_TRY(kiln__check_reserved("desc", desc->reserved, sizeof desc->reserved));
    KILN_TRY(kiln__check_tuning_name("desc.name", desc->name, false));
    if (strncmp(desc->name, KILN_BUILT_IN_PREFIX, strlen(KILN_BUILT_IN_PREFIX)) == 0)
        return KILN_BAD_ARG("desc.name starts with \"kiln.\", which is kept for kiln");
    if (desc->size < 0) return KILN_BAD_ARG("desc.size is %" PRId64 "; it cannot be negative", desc->size);
    if (desc->param_count < 1 || desc->param_count > KILN_MAX_TUNE_PARAMS)
        return KILN_BAD_ARG("desc.param_count is %d; give 1 to %d", desc->param_count, KILN_MAX_TUNE_PARAMS);
    *candidates = 1;
    for (int k = 0; k < desc->param_count; k++) {
        const kiln_tune_param *param = &desc->params[k];
        KILN_TRY(kiln__check_reserved("a parameter", param->reserved, sizeof param->reserved));
        KILN_TRY(kiln__check_tuning_name("a parameter's name", param->name, true));
        if (param->count < 1 || !param->values) return KILN_BAD_ARG("the parameter %s has no values", param->name);
        if (param->count > MAX_CANDIDATES / *candidates)
            return KILN_BAD_ARG("the values make more than %d combinations; tune fewer at a time", MAX_CANDIDATES);
        *candidates *= param->count;
    }
    return KILN_OK;
}

static void values_of(const kiln_tune_desc *desc, int candidate, int *values)
{
    for (int k = 0; k < desc->param_count; k++) {
        values[k] = desc->params[k].values[candidate % desc->params[k].count];
        candidate /= desc->params[k].count;
    }
}

static kiln_status create_with(kiln_context *ctx, const kiln_tune_desc *desc, const int *values, kiln_kernel **kernel)
{
    char macros[KILN_MAX_TUNE_PARAMS][KILN_TUNING_NAME_BYTES + 16];
    KILN_LIST_OF(const char *) defines = {0};
    for (const char *const *define = desc->kernel->defines; define && *define; define++) KILN_APPEND(&defines, *define);
    for (int k = 0; k < desc->param_count; k++) {
        snprintf(macros[k], sizeof macros[k], "%s=%d", desc->params[k].name, values[k]);
        KILN_APPEND(&defines, macros[k]);
    }
    KILN_APPEND(&defines, NULL);
    kiln_kernel_desc variant = *desc->kernel;
    variant.defines = defines.item;
    const kiln_status status = defines.failed ? KILN_NO_HOST_MEMORY() : kiln_kernel_create(ctx, &variant, kernel);
    KILN_FREE_LIST(&defines);
    return status;
}

static kiln_status compile_candidate(void *user, int candidate)
{
    const tuning_run *t = user;
    int values[KILN_MAX_TUNE_PARAMS];
    values_of(t->desc, candidate, values);
    const kiln_status status = create_with(t->context, t->desc, values, &t->kernels[candidate]);
    return status == KILN_ERR_COMPILE ? KILN_OK : status;
}

static kiln_status run_candidate(void *user, kiln_stream *s, int candidate)
{
    const tuning_run *t = user;
    int values[KILN_MAX_TUNE_PARAMS];
    values_of(t->desc, candidate, values);
    return t->desc->run(t->desc->user, s, t->kernels[candidate], values);
}

static void report_step(void *user)
{
    tuning_run *t = user;
    if (t->desc->progress) t->desc->progress(t->desc->user, ++t->steps_done, 2 * t->count);
}

static kiln_status drop_wrong(kiln_stream *s, tuning_run *t, int *dropped)
{
    int values[KILN_MAX_TUNE_PARAMS];
    for (int i = 0; i < t->count; i++) {
        values_of(t->desc, i, values);
        t->dropped[i] = !t->kernels[i] || run_candidate(t, s, i) != KILN_OK ||
                        !t->desc->verify(t->desc->user, s, t->kernels[i], values);
        *dropped += t->dropped[i];
        KILN_TRY(kiln_sync(s)); /* a fault ends the run: nothing works after it */
        report_step(t);
    }
    if (*dropped < t->count) return KILN_OK;
    values_of(t->desc, 0, values); /* the default says why */
    KILN_TRY(t->kernels[0] ? run_candidate(t, s, 0) : create_with(t->context, t->desc, values, &t->kernels[0]));
    return KILN_BAD_ARG("none of the %d candidates passed desc.verify", t->count);
}

static kiln_status find_winner(kiln_stream *s, tuning_run *t, kiln_tune_result *result)
{
    kiln__fastest fastest;
    KILN_TRY(kiln__in_parallel(t->count, compile_candidate, t));
    KILN_TRY(drop_wrong(s, t, &result->dropped));
    KILN_TRY(
        kiln__compare_timings(s, &(kiln__candidates){t->count, t->dropped, run_candidate, report_step, t}, &fastest));
    values_of(t->desc, fastest.winner, result->values);
    result->default_us = fastest.default_us;
    result->best_us = fastest.best_us;

    kiln__winner winner = kiln__new_winner(&t->context->tuning, t->desc->name, t->desc->size);
    for (; winner.count < t->desc->param_count; winner.count++) {
        snprintf(winner.params[winner.count].name, KILN_TUNING_NAME_BYTES, "%s", t->desc->params[winner.count].name);
        winner.params[winner.count].value = result->values[winner.count];
    }
    return kiln__remember_winner(&t->context->tuning, &winner);
}

static kiln_status tune(kiln_stream *s, const kiln_tune_desc *desc, kiln_tune_result *result)
{
    KILN_REQUIRE(s);
    KILN_REQUIRE(result);
    tuning_run t = {.context = s->context, .desc = desc};
    KILN_TRY(check_space(desc, &t.count));
    KILN_REQUIRE(desc->run);
    KILN_REQUIRE(desc->verify);
    KILN_TRY(kiln_sync(s));
    *result = (kiln_tune_result){.candidates = t.count};
    t.kernels = calloc((size_t)t.count, sizeof(kiln_kernel *));
    t.dropped = calloc((size_t)t.count, sizeof *t.dropped);
    const kiln_status status = t.kernels && t.dropped ? find_winner(s, &t, result) : KILN_NO_HOST_MEMORY();
    for (int i = 0; t.kernels && i < t.count; i++) kiln_kernel_destroy(t.kernels[i]);
    free(t.kernels);
    free(t.dropped);
    return status;
}

/* Counts and logs what is wrong with a line of the tuning file. */
static void report_mismatch(kiln_context *ctx, const kiln__winner *winner, const char *param, const char *problem)
{
    pthread_mutex_lock(&ctx->jit->lock);
    ctx->jit->stats.tuning_errors++;
    pthread_mutex_unlock(&ctx->jit->lock);
    kiln__log(&ctx->jit->logger, KILN_LOG_COMPILES, "in the line for %s at 4^%d of %s, %s %s; tune it again",
              winner->name, winner->size_class, ctx->tuning.path, param, problem);
}

/* A winner counts only while it has, for each of the program's parameters, a value that the program lists. */
static bool take_values(kiln_context *ctx, const kiln_tune_desc *desc, const kiln__winner *winner, int *values)
{
    for (int k = 0; k < desc->param_count; k++) {
        const kiln_tune_param *param = &desc->params[k];
        const bool present = kiln__winner_value(winner, param->name, &values[k]);
        int i = 0;
        while (present && i < param->count && param->values[i] != values[k]) i++;
        if (present && i < param->count) continue;
        report_mismatch(ctx, winner, param->name,
                        present ? "has a value that the program does not list, so the line is skipped"
                                : "is missing, so the line is skipped");
        return false;
    }
    for (int i = 0; i < winner->count; i++) {
        int k = 0;
        while (k < desc->param_count && strcmp(desc->params[k].name, winner->params[i].name) != 0) k++;
        if (k < desc->param_count) continue;
        report_mismatch(ctx, winner, winner->params[i].name, "is not a parameter of the program, and is ignored");
        break;
    }
    return true;
}

static kiln_status create_tuned(kiln_context *ctx, const kiln_tune_desc *desc, kiln_kernel **kernel, int *values)
{
    KILN_REQUIRE(ctx);
    KILN_REQUIRE(values);
    int candidates;
    KILN_TRY(check_space(desc, &candidates));
    kiln__winner winner = kiln__new_winner(&ctx->tuning, desc->name, desc->size);
    if (!kiln__is_forked(ctx)) kiln__recall_winner(&ctx->tuning, &winner);
    if (winner.count && take_values(ctx, desc, &winner, values)) {
        const kiln_status status = create_with(ctx, desc, values, kernel);
        if (status != KILN_ERR_NO_COMPILER) return status; /* a bundle may hold only the default */
    }
    values_of(desc, 0, values);
    return create_with(ctx, desc, values, kernel);
}

kiln_status kiln_tune(kiln_stream *s, const kiln_tune_desc *desc, kiln_tune_result *result)
{
    return kiln__leave_stream(__func__, s, tune(s, desc, result));
}

kiln_status kiln_kernel_create_tuned(kiln_context *ctx, const kiln_tune_desc *desc, kiln_kernel **kernel, int *values)
{
    return kiln__named(__func__, create_tuned(ctx, desc, kernel, values));
}
