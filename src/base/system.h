/* What kiln needs from the operating system. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The cores that this process may use, by its affinity and its container's quota. */
int kiln__usable_cores(void);
/* Starts a thread that takes no signals, with a stack large enough for NVRTC. */
bool kiln__thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
/* Runs jobs 0 to count - 1 on up to 16 cores, the caller's included, and gives the first failure. */
kiln_status kiln__in_parallel(int count, kiln_status (*run)(void *argument, int index), void *argument);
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
