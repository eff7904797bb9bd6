#include "sim/fiber.h"

#include <stddef.h>
#include <sys/mman.h>

enum { GUARD_BYTES = 64 << 10 };

static bool get_stack(sim_fiber *fiber)
{
    if (fiber->stack) return true;
    char *stack =
        mmap(NULL, SIM_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED) return false;
    mprotect(stack, GUARD_BYTES, PROT_NONE);
    fiber->stack = stack;
    return true;
}

#ifdef __x86_64__

/* swapcontext would make a system call for the signal mask, and be twenty times slower. */
void sim_switch_stacks(void **save, void *resume);
__asm__(".pushsection .text\n.hidden sim_switch_stacks\n.globl sim_switch_stacks\nsim_switch_stacks:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n.popsection");

bool sim_start_fiber(sim_fiber *fiber, void (*run)(void))
{
    if (!get_stack(fiber)) return false;
    /* Stacks start at different offsets, or they would all compete for the same cache sets. */
    void (**top)(void) = (void (**)(void))(fiber->stack + SIM_STACK_BYTES - (size_t)fiber / sizeof *fiber % 64 * 1088);
    top[-1] = NULL;
    top[-2] = run;
    fiber->saved = top - 8;
    return true;
}

void sim_switch(sim_fiber *from, sim_fiber *to)
{
    sim_switch_stacks(&from->saved, to->saved);
}

#else

bool sim_start_fiber(sim_fiber *fiber, void (*run)(void))
{
    if (!get_stack(fiber) || getcontext(&fiber->saved) != 0) return false;
    fiber->saved.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = SIM_STACK_BYTES};
    makecontext(&fiber->saved, run, 0);
    return true;
}

void sim_switch(sim_fiber *from, sim_fiber *to)
{
    swapcontext(&from->saved, &to->saved);
}

#endif
