/* What tuning may change in the plans of the built-in operations. */
#pragma once

#include "jit/tuning.h"

#include <limits.h>

typedef enum { TUNE_MAP, TUNE_REDUCE_ROWS, TUNE_REDUCE_COLUMNS, TUNE_GEMV_N, TUNE_GEMV_T, TUNE_COUNT } kiln__tunable;

/* Each is a power of two, or 0 for the plan's own choice. */
typedef struct {
    int block;  /* threads */
    int unroll; /* loads that a thread has in flight, for each operand */
    int fill;   /* threads for each SM that work is divided into, where it can be */
} kiln__knobs;

/* Larger work takes the knobs of this class of sizes, in bytes. */
enum { KILN_TOP_SIZE_CLASS = 14 };

typedef struct {
    char path[PATH_MAX], device[KILN_TUNING_NAME_BYTES];
    kiln__knobs knobs[TUNE_COUNT][KILN_TOP_SIZE_CLASS + 1]; /* as they were when the context opened */
    kiln__text file;                                        /* under the context's lock */
} kiln__tuning;

/* Their names in the tuning file. */
extern const char *const kiln__tunable_names[TUNE_COUNT];

/* Reads the file that the options or the environment name. Trouble with it is logged and counted, and is no failure. */
kiln_status kiln__open_tuning(kiln_context *ctx, const kiln_options *options);
/* For this context's device; the caller fills in the parameters. */
kiln__winner kiln__new_winner(const kiln_context *ctx, const char *name, int64_t size);
/* Replaces the parameters of `*winner` by the remembered ones, if there are any. */
void kiln__recall_winner(kiln_context *ctx, kiln__winner *winner);
/* In the context, and then in the file. */
kiln_status kiln__remember_winner(kiln_context *ctx, const kiln__winner *winner);
kiln_status kiln__remember_knobs(kiln_context *ctx, kiln__tunable tunable, int64_t bytes, kiln__knobs knobs);
kiln__knobs kiln__knobs_for(const kiln_context *ctx, kiln__tunable tunable, int64_t bytes);
