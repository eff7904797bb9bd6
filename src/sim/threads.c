/* Runs a grid, one block after another. A thread keeps a fiber only while it waits at a barrier or for its warp. The
 * threads that were released last run first, so a warp gets as far ahead of the others as the kernel lets it. */
#include "base/integers.h"
#include "sim/fiber.h"
#include "sim/sim.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { MAX_THREADS = 1024, WARP = 32, FENCE_BYTES = 1024, KNOWN_REGIONS = 8 };

typedef struct {
    sim_fiber *fiber;
    unsigned mask; /* of the exchange that it waits for */
    int from_lane;
    unsigned long long value;
    sim_exchange result;
} thread;

static sim_fiber fibers[MAX_THREADS], scheduler;
static thread threads[MAX_THREADS];
static struct {
    sim_module_state *state;
    const sim_grid *grid;
    sim_region known[KNOWN_REGIONS]; /* the allocations that it touched last */
    unsigned known_count;
    pthread_t host;
    bool failed;
    int size, started, live, current, fibers_used;
    int order[MAX_THREADS], ready[MAX_THREADS], ready_count;
    unsigned live_lanes[MAX_THREADS / WARP], waiting_lanes[MAX_THREADS / WARP];
    int at_barrier[MAX_THREADS], arrived, votes, last_votes, last_voters;
    const void *site;
} run;

static void shuffle(int *items, int count)
{
    for (int i = count - 1; i > 0 && sim_config.seed; i--) {
        const int other = (int)(sim_random() * (uint64_t)(i + 1) >> 32), item = items[i];
        items[i] = items[other];
        items[other] = item;
    }
}

static void become(int id)
{
    const sim_index size = run.state->block_size;
    const unsigned flat = (unsigned)id;
    run.current = id;
    run.state->thread = flat < size.x ? (sim_index){flat, 0, 0}
                                      : (sim_index){flat % size.x, flat / size.x % size.y, flat / size.x / size.y};
}

static void report(int code, const char *why)
{
    char text[256];
    const sim_index t = run.state->thread, b = run.state->block;
    snprintf(text, sizeof text, "%s, in thread (%u, %u, %u) of block (%u, %u, %u)", why, t.x, t.y, t.z, b.x, b.y, b.z);
    sim_fault((CUresult)code, text);
    run.failed = true;
}

static void yield(void)
{
    sim_switch(threads[run.current].fiber, &scheduler);
}

static void fail(int code, const char *why)
{
    report(code, why);
    yield();
}

static bool holds(sim_region region, const void *address)
{
    return (uintptr_t)address - (uintptr_t)region.start < region.bytes;
}

static void check_access(const void *address)
{
    if (holds(run.grid->module, address) ||
        holds((sim_region){threads[run.current].fiber->stack, SIM_STACK_BYTES}, address))
        return;
    for (int i = 0; i < KNOWN_REGIONS; i++)
        if (holds(run.known[i], address)) return;
    if (holds(run.grid->launch, address)) return;
    const sim_region found = run.known[run.known_count++ % KNOWN_REGIONS] = sim_region_at(address);
    if (!found.bytes)
        fail(CUDA_ERROR_ILLEGAL_ADDRESS, "an access outside any allocation, such as to an array of the host");
}

static void release_barrier_if_full(void)
{
    if (run.arrived == 0 || run.arrived < run.live) return;
    shuffle(run.at_barrier, run.arrived);
    for (int i = run.arrived - 1; i >= 0; i--) run.ready[run.ready_count++] = run.at_barrier[i];
    run.last_votes = run.votes;
    run.last_voters = run.arrived;
    run.arrived = run.votes = 0;
}

static int barrier(const void *site, int vote, int *voters)
{
    if (run.arrived > 0 && site != run.site)
        fail(CUDA_ERROR_LAUNCH_FAILED, "threads of a block wait at different barriers");
    run.site = site;
    run.at_barrier[run.arrived++] = run.current;
    run.votes += vote != 0;
    release_barrier_if_full();
    yield();
    *voters = run.last_voters;
    return run.last_votes;
}

static void release_lanes_if_all(int warp, unsigned mask)
{
    const unsigned lanes = mask & run.live_lanes[warp];
    if ((run.waiting_lanes[warp] & lanes) != lanes) return;
    thread *lane = &threads[(size_t)warp * WARP];
    unsigned ballot = 0;
    for (int i = 0; i < WARP; i++) {
        if (lanes >> i & 1 && lane[i].mask != mask) return;
        ballot |= (unsigned)(lanes >> i & 1 && lane[i].value) << i;
    }
    const int first = run.ready_count;
    for (int i = WARP - 1; i >= 0; i--) {
        if (!(lanes >> i & 1)) continue;
        lane[i].result = (sim_exchange){lanes >> lane[i].from_lane & 1 ? lane[lane[i].from_lane].value : ~0ULL, ballot};
        run.ready[run.ready_count++] = warp * WARP + i;
    }
    shuffle(run.ready + first, run.ready_count - first);
    run.waiting_lanes[warp] &= ~lanes;
}

static sim_exchange exchange(unsigned mask, unsigned long long value, int from_lane)
{
    thread *self = &threads[run.current];
    const unsigned bit = 1U << run.current % WARP;
    if (!(mask & bit)) fail(CUDA_ERROR_LAUNCH_FAILED, "a lane is missing from the mask of its own warp operation");
    *self = (thread){self->fiber, mask, from_lane, value, {0, 0}};
    run.waiting_lanes[run.current / WARP] |= bit;
    release_lanes_if_all(run.current / WARP, mask);
    yield();
    return self->result;
}

/* A thread that has returned holds up nobody. */
static void retire(void)
{
    const int warp = run.current / WARP;
    run.live--;
    run.live_lanes[warp] &= ~(1U << run.current % WARP);
    for (int i = 0; i < WARP && run.waiting_lanes[warp] >> i; i++)
        if (run.waiting_lanes[warp] >> i & 1) release_lanes_if_all(warp, threads[warp * WARP + i].mask);
    release_barrier_if_full();
}

static void work(void)
{
    sim_fiber *fiber = &fibers[run.fibers_used++];
    do {
        become(run.order[run.started++]);
        threads[run.current].fiber = fiber;
        run.grid->kernel->run(run.grid->params);
        retire();
    } while (run.started < run.size && run.ready_count == 0);
    yield();
}

static void run_block(void)
{
    run.started = run.fibers_used = run.ready_count = run.arrived = run.votes = 0;
    run.live = run.size;
    for (int warp = 0; warp * WARP < run.size; warp++) {
        run.live_lanes[warp] = run.size - warp * WARP >= WARP ? ~0U : (1U << (run.size % WARP)) - 1;
        run.waiting_lanes[warp] = 0;
    }
    shuffle(run.order, run.size);
    while (run.live > 0 && !run.failed) {
        if (run.ready_count > 0) {
            become(run.ready[--run.ready_count]);
            sim_switch(&scheduler, threads[run.current].fiber);
        } else if (run.started == run.size) {
            report(CUDA_ERROR_LAUNCH_FAILED, "threads wait at a barrier or warp operation that the others never reach");
        } else if (sim_start_fiber(&fibers[run.fibers_used], work)) {
            sim_switch(&scheduler, &fibers[run.fibers_used]);
        } else {
            report(CUDA_ERROR_LAUNCH_FAILED, "the host has no memory for a thread's stack");
        }
    }
}

/* The kernel is compiled to trap on a misaligned access. */
static const struct {
    int signal;
    CUresult code;
    const char *why;
} faults[] = {{SIGSEGV, CUDA_ERROR_ILLEGAL_ADDRESS, "an access outside any allocation"},
              {SIGBUS, CUDA_ERROR_ILLEGAL_ADDRESS, "an access outside any allocation"},
              {SIGILL, CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access"},
              {SIGTRAP, CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access"},
              {SIGFPE, CUDA_ERROR_LAUNCH_FAILED, "an integer division by zero, or one that overflows"}};
static struct sigaction programs_handlers[KILN_COUNT_OF(faults)];

static void on_signal(int signal)
{
    int i = 0;
    while (faults[i].signal != signal) i++;
    if (pthread_equal(pthread_self(), run.host)) fail(faults[i].code, faults[i].why);
    sigaction(signal, &programs_handlers[i], NULL); /* another thread's fault, which now happens again */
}

static void run_blocks(const sim_region *shared, int shared_count)
{
    const sim_index grid = run.state->grid_size;
    const uint64_t blocks = (uint64_t)grid.x * grid.y * grid.z;
    uint64_t block = sim_config.seed ? sim_random() % blocks : 0,
             step = sim_config.seed ? sim_random() % blocks + 1 : 1;
    while (gcd((int64_t)step, (int64_t)blocks) != 1) step++;
    char *fence = shared[shared_count - 1].start + shared[shared_count - 1].bytes, untouched[FENCE_BYTES];
    const size_t room = SIM_SHARED_BYTES - shared[shared_count - 1].bytes,
                 fence_bytes = room < FENCE_BYTES ? room : FENCE_BYTES;
    memset(untouched, SIM_POISON, sizeof untouched);
    memset(fence, SIM_POISON, fence_bytes);
    for (uint64_t done = 0; done < blocks && !run.failed; done++, block = (block + step) % blocks) {
        run.state->block = (sim_index){(unsigned)(block % grid.x), (unsigned)(block / grid.x % grid.y),
                                       (unsigned)(block / grid.x / grid.y)};
        for (int i = 0; i < shared_count; i++) memset(shared[i].start, SIM_POISON, shared[i].bytes);
        run_block();
        if (memcmp(fence, untouched, fence_bytes) != 0)
            report(CUDA_ERROR_ILLEGAL_ADDRESS, "a write past the dynamic shared memory");
    }
}

void sim_run_grid(const sim_grid *grid)
{
    sim_module_state *state = grid->state;
    if (grid->check) *grid->check = check_access;
    memset(run.known, 0, sizeof run.known);
    state->barrier = barrier;
    state->exchange = exchange;
    state->fail = fail;
    run.state = state;
    run.grid = grid;
    run.host = pthread_self();
    run.failed = false;
    run.size = (int)(state->block_size.x * state->block_size.y * state->block_size.z);
    for (int i = 0; i < run.size; i++) run.order[i] = i;

    const struct sigaction handler = {.sa_handler = on_signal, .sa_flags = SA_NODEFER}; /* it does not return */
    for (int i = 0; i < KILN_COUNT_OF(faults); i++) sigaction(faults[i].signal, &handler, &programs_handlers[i]);
    run_blocks(grid->shared, grid->shared_count);
    for (int i = 0; i < KILN_COUNT_OF(faults); i++) sigaction(faults[i].signal, &programs_handlers[i], NULL);
    if (grid->check) *grid->check = NULL;
}
