#include "base/system.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

uint64_t kiln__thread_number(void)
{
    static atomic_uint_fast64_t threads;
    static _Thread_local uint64_t number;
    if (number == 0) number = atomic_fetch_add(&threads, 1) + 1;
    return number;
}

int64_t kiln__now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static unsigned generation;

static void count_fork(void)
{
    generation++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

unsigned kiln__fork_generation(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return generation;
}

const char *kiln__env(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

const char *kiln__setting(const char *option, const char *variable)
{
    return option && *option ? option : kiln__env(variable);
}

bool kiln__parse_count(const char *text, int64_t most, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && errno == 0 && *value <= most;
}

kiln_status kiln__env_count(const char *name, int64_t otherwise, int64_t most, int64_t *value)
{
    const char *text = kiln__env(name);
    *value = otherwise;
    if (!text || kiln__parse_count(text, most, value)) return KILN_OK;
    return KILN_BAD_ARG("%s is \"%s\"; give a whole number from 0 to %" PRId64 ", or unset it", name, text, most);
}
