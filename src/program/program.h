/* A call, as it was made; and a program, which is one kernel's work. */
#pragma once

#include "program/expression.h"
#include "program/layout.h"
#include "program/operations.h"

/* It points at the caller's views and texts. */
typedef struct kiln__call {
    kiln__op op;
    const kiln_expr *expr; /* of OP_EXPRESSION; or one that feeds a reduction or a compression, or NULL */
    int outputs;
    const kiln_array *out;
    int inputs;
    const kiln_array *in;
    const char *const *names; /* for messages, the outputs' first; NULL for those of an expression */
    kiln_reduction reduction;
    unsigned axes;      /* of a reduction */
    int axis;           /* of a take, a scatter or a scan */
    double alpha, beta; /* of a product */
    /* Only between kiln_fuse_begin and kiln_fuse_end */
    const struct kiln__call *next; /* in the same kernel */
    bool starts_phase;  /* it is the first of another program, which runs after the one before in each block */
    const int *readers; /* for each output, the later inputs that may see it; 0 if it must be stored in any case */
} kiln__call;

/* Its outputs come first. */
static inline const kiln_array *kiln__view_of_call(const kiln__call *call, int i)
{
    return i < call->outputs ? &call->out[i] : &call->in[i - call->outputs];
}

/* A step's values are the layout's operands, by number, and from KILN_FIRST_RESULT on, results in registers. */
enum { KILN_FIRST_RESULT = KILN_LAYOUT_OPERANDS, KILN_MAX_RESULTS = 64, KILN_MAX_STEPS = 40, KILN_MAX_PHASES = 4 };

typedef struct {
    uint8_t op, reduction;
    uint8_t
        type; /* that the inputs are converted to, or 0 to leave them; for statements within a call, their output's */
    uint8_t place; /* the kiln__place of what it writes */
    uint8_t round; /* how many reductions along the rows must end, one after another, before it can start */
    uint8_t outputs, count;
    uint8_t value[KILN_LAYOUT_OPERANDS]; /* those that it writes, and then those that it reads */
} kiln__step;

/* A set of a program's steps, with a bit for each. */
typedef uint64_t kiln__steps;

/* In the program of one call, only the last step may reduce, compress or multiply, and it writes the outputs. In a
 * fused one, each call's steps write results, and the last steps copy some of those to the outputs; only an output that
 * is not in memory at each point, as a scatter's is not, is written by its own step. There a product reads A, x, alpha,
 * and unless beta is 0, beta and y. A kernel may have several fused programs, as its *phases*. */
typedef struct kiln__program {
    const kiln__call *call;             /* that it was built from, or the first of several */
    const struct kiln__program *before; /* the phase before it, or NULL */
    bool is_fused;
    kiln__work work;
    int step_count;
    int main_step;     /* the first that reduces along the rows, or that decides the work; or else the last */
    int result_count;  /* of a fused program */
    int64_t blocks;    /* the equal parts of a phase, each of which one block does; or 0 */
    int maker_block;   /* 0, unless each part is an x of a product: then so many threads of its blocks make their own */
    bool swaps_inputs; /* its operands have the call's two inputs in the other order */
    double alpha, beta; /* of a product */
    /* Of these, only what is in use is copied. */
    kiln__layout layout;
    kiln__step step[KILN_MAX_STEPS];
    const kiln_expr *expr[KILN_MAX_STEPS]; /* of each step, or NULL */
    uint8_t result_type[KILN_MAX_RESULTS]; /* that its call would have stored it as; 0 within a call */
} kiln__program;

/* Checks the types and shapes of a call whose views are sound, and builds its program. It looks at no address. */
typedef kiln_status kiln__builder(kiln__program *program, const kiln__call *call);

/* With no operands and no steps, over the shape of `whole`. Bit k of `reduced` is for its axis k. */
void kiln__begin_program(kiln__program *program, const kiln__call *call, const kiln_array *whole, unsigned reduced);
/* Appends a step that writes and reads nothing yet. */
kiln__step *kiln__add_step(kiln__program *program, kiln__op op, kiln_dtype type, const kiln_expr *expr);
/* Adds values [first, end) to those that the step writes. They come before those that it reads. */
void kiln__step_writes(kiln__step *step, int first, int end);
void kiln__step_reads(kiln__step *step, int first, int end);
void kiln__copy_program(kiln__program *to, const kiln__program *from);
/* A simplified copy or take within one type only moves bits. This makes its elements unsigned integers, of as many
 * neighbours as lie together in both arrays, up to 8 bytes. It leaves any other program alone. */
void kiln__move_whole_elements(kiln__program *program);

/* Those of the kernel whose last is `program`, from the first on. Returns their number. */
int kiln__list_phases(const kiln__program *program, const kiln__program **phase);
/* The type of an operand or a result. It is 0 where only the compiler knows it. */
kiln_dtype kiln__value_type(const kiln__program *program, int value);
/* That of a step's output, even if it is one of statements within a call. */
kiln_dtype kiln__output_type(const kiln__program *program, const kiln__step *step, int i);
/* The steps whose operations have that trait. */
kiln__steps kiln__steps_with(const kiln__program *program, unsigned trait);
/* The steps that reduce or multiply to that place. */
kiln__steps kiln__reductions_at(const kiln__program *program, kiln__place place);
/* Those of them along the rows that are in one round. */
kiln__steps kiln__reductions_in_round(const kiln__program *program, int round);
/* Or NULL. Work that is a product has one only if they are *twins*, which differ just in where their matrices start. */
const kiln__step *kiln__second_product(const kiln__program *program);
/* The facts of a step that reduces, or multiplies. */
const kiln__reduction_facts *kiln__facts_of_step(const kiln__step *step);
/* At most so many, for the states of these steps together. */
int kiln__state_bytes(const kiln__program *program, kiln__steps reductions);
/* The same for the round that has most. */
int kiln__round_bytes(const kiln__program *program);
/* About so many, in registers, for the sums of one column. */
int kiln__column_bytes(const kiln__program *program);
/* The facts of the program's reductions along the rows, taken as one. */
kiln__reduction_facts kiln__reduction_of(const kiln__program *program);
/* The operand that gives its reductions their positions, or NULL. */
const kiln__operand *kiln__positions(const kiln__program *program);

static inline const kiln__step *kiln__main_step(const kiln__program *program)
{
    return &program->step[program->main_step];
}

static inline bool kiln__step_reduces(const kiln__step *step)
{
    return step->op == OP_REDUCE || step->op == OP_GEMV;
}

static inline bool kiln__is_store(const kiln__step *step)
{
    return step->op == OP_COPY && step->value[0] < KILN_FIRST_RESULT;
}

static inline bool kiln__has_step(kiln__steps steps, int index)
{
    return steps >> index & 1;
}
