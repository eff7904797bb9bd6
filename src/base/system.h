/* What the process is told by its system: the time, which thread and fork this is, and the environment. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* From 1 on. Unlike a pthread_t, it is never given to a later thread. */
uint64_t kiln__thread_number(void);
int64_t kiln__now_ns(void);
/* A number that differs between a process and its forked child. It makes no system call. */
unsigned kiln__fork_generation(void);
/* The variable's value; NULL if it is unset or empty. */
const char *kiln__env(const char *name);
/* The option if it is set and not empty, or else the variable. */
const char *kiln__setting(const char *option, const char *variable);
/* Reads all of `text` as a decimal number from 0 to `most`. */
bool kiln__parse_count(const char *text, int64_t most, int64_t *value);
/* The variable as such a number; `otherwise` if it is unset. */
kiln_status kiln__env_count(const char *name, int64_t otherwise, int64_t most, int64_t *value);
