#include "base/parallel.h"

#include "base/file.h"
#include "base/integers.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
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
