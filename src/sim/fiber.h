/* Stacks that one host thread switches between. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

enum { SIM_STACK_BYTES = 512 << 10 };

/* Start it zeroed. That of a host thread needs no start. */
typedef struct {
    char *stack;
#ifdef __x86_64__
    void *saved;
#else
    ucontext_t saved;
#endif
} sim_fiber;

/* The next switch to it calls `run`, which must never return. Its stack is kept for later starts. */
bool sim_start_fiber(sim_fiber *fiber, void (*run)(void));
void sim_switch(sim_fiber *from, sim_fiber *to);
