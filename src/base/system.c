#include "base/system.h"

#include "base/file.h"
#include "base/integers.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int kiln__usable_cores(void)
{
    cpu_set_t set;
    int64_t cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);

    kiln__text limit = {0};
    if (kiln__read_file(&limit, "/sys/fs/cgroup/cpu.max", SIZE_MAX)) { /* "QUOTA PERIOD", or "max PERIOD" */
        char *rest;
        const int64_t quota = strtoll(limit.data, &rest, 10), period = strtoll(rest, NULL, 10);
        if (quota > 0 && period > 0) cores = min64(cores, ceil_div(quota, period));
    }
    kiln__text_free(&limit);
    return (int)max64(cores, 1);
}

bool kiln__thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, (size_t)16 << 20);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int result = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return result == 0;
}

typedef struct {
    kiln_status (*run)(void *argument, int index);
    void *argument;
    int count;
    atomic_int next;
    pthread_mutex_t lock;
    kiln__failure failure;
} job_queue;

static void *drain(void *argument)
{
    job_queue *queue = argument;
    for (int i = atomic_fetch_add(&queue->next, 1); i < queue->count; i = atomic_fetch_add(&queue->next, 1)) {
        const kiln_status status = queue->run(queue->argument, i);
        pthread_mutex_lock(&queue->lock);
        kiln__keep_failure(&queue->failure, status);
        pthread_mutex_unlock(&queue->lock);
    }
    return NULL;
}

kiln_status kiln__in_parallel(int count, kiln_status (*run)(void *argument, int index), void *argument)
{
    job_queue queue = {.run = run, .argument = argument, .count = count, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t helpers[15];
    const int64_t wanted = min64(min64(count, kiln__usable_cores()) - 1, KILN_COUNT_OF(helpers));
    int started = 0;
    while (started < wanted && kiln__thread_start(&helpers[started], drain, &queue)) started++;
    drain(&queue);
    while (started > 0) pthread_join(helpers[--started], NULL);
    return kiln__raise(&queue.failure);
}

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
