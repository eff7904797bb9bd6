/* Work on several threads. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>

/* The cores that this process may use, by its affinity and its container's quota. */
int kiln__usable_cores(void);
/* Starts a thread that takes no signals, with a stack large enough for NVRTC. */
bool kiln__thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
/* Runs jobs 0 to count - 1 on up to 16 cores, the caller's included, and gives the first failure. */
kiln_status kiln__in_parallel(int count, kiln_status (*run)(void *argument, int index), void *argument);
