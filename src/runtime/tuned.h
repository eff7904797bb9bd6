/* The tuning file, as one context knows it. */
#pragma once

#include "base/list.h"
#include "jit/jit.h"
#include "jit/tuning.h"

/* What tuning may change in the plan of a built-in operation. Each is a power of two, or 0 for the plan's own choice.
 */
typedef struct {
    int block;  /* threads */
    int unroll; /* loads that a thread has in flight, for each operand */
    int fill;   /* threads for each SM that work is divided into, where it can be */
} kiln__plan_settings;

/* Names that start so are those of built-in operations, whose sizes are in bytes. */
#define KILN_BUILT_IN_PREFIX "kiln."
/* Larger work takes the settings of this class of sizes. */
enum { KILN_TOP_SIZE_CLASS = 14 };

typedef struct {
    char name[KILN_TUNING_NAME_BYTES];
    int size_class;
    kiln__plan_settings settings;
} kiln__tuned_plan;

/* Start it zeroed, with the device's name. */
typedef struct {
    char path[PATH_MAX], device[KILN_TUNING_NAME_BYTES];
    KILN_LIST_OF(kiln__tuned_plan) plans; /* as they were when the context opened */
    kiln__text file;                      /* under the jit's lock */
    kiln__jit *jit;
} kiln__tuning;

/* Reads the file that the options or the environment name. Trouble with it is logged and counted, and is no failure. */
kiln_status kiln__open_tuning(kiln__tuning *tuning, const kiln_options *options, kiln__jit *jit);
void kiln__close_tuning(kiln__tuning *tuning);

/* For this device; the caller fills in the parameters. */
kiln__winner kiln__new_winner(const kiln__tuning *tuning, const char *name, int64_t size);
/* Replaces the parameters of `*winner` by the remembered ones, if there are any. */
void kiln__recall_winner(kiln__tuning *tuning, kiln__winner *winner);
/* Here, and then in the file. */
kiln_status kiln__remember_winner(kiln__tuning *tuning, const kiln__winner *winner);

kiln__plan_settings kiln__tuned_settings(const kiln__tuning *tuning, const char *name, int64_t bytes);
/* For contexts that open later. */
kiln_status kiln__remember_settings(kiln__tuning *tuning, const char *name, int64_t bytes,
                                    kiln__plan_settings settings);
