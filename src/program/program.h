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
    int axis;           /* of OP_TAKE */
    double alpha, beta; /* of a product */
    /* Only between kiln_fuse_begin and kiln_fuse_end */
    const struct kiln__call *next; /* in the same kernel */
    const int *readers; /* for each output, the later inputs that may see it; 0 if it must be stored in any case */
} kiln__call;

/* Its outputs come first. */
static inline const kiln_array *kiln__view_of_call(const kiln__call *call, int i)
{
    return i < call->outputs ? &call->out[i] : &call->in[i - call->outputs];
}

/* A step's values are the layout's operands, by number, and from KILN_FIRST_RESULT on, results in registers. */
enum { KILN_FIRST_RESULT = KILN_LAYOUT_OPERANDS, KILN_MAX_RESULTS = 64, KILN_MAX_STEPS = 40 };

typedef struct {
    uint8_t op, reduction;
    uint8_t type; /* that the inputs are converted to, or 0 to leave them; for a compression, the type that it keeps */
    bool in_epilogue; /* it works on a reduction's results */
    uint8_t outputs, count;
    uint8_t value[KILN_LAYOUT_OPERANDS]; /* those that it writes, and then those that it reads */
} kiln__step;

/* In the program of one call, only the last step may reduce, compress or multiply, and it writes the outputs. In a
 * fused one, each call's steps write results, and the last steps copy some of those to the outputs. */
typedef struct {
    const kiln__call *call; /* that it was built from, or the first of several */
    bool is_fused;
    int step_count;
    int main_step;              /* the first that reduces, or else the last: its kind of work is the program's */
    int result_count;           /* of a fused program */
    double alpha, beta;         /* of a product */
    kiln__compress_args target; /* of a compression, whose outputs lie outside the layout */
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

/* The type of an operand or a result. It is 0 where only the compiler knows it. */
kiln_dtype kiln__value_type(const kiln__program *program, int value);
/* The facts of the program's reductions, taken as one. A product counts as a sum. */
kiln__reduction_facts kiln__reduction_of(const kiln__program *program);
/* The operand that gives its reductions their positions, or NULL. */
const kiln__operand *kiln__positions(const kiln__program *program);

static inline const kiln__step *kiln__main_step(const kiln__program *program)
{
    return &program->step[program->main_step];
}

static inline kiln__work kiln__work_of(const kiln__program *program)
{
    return kiln__ops[kiln__main_step(program)->op].work;
}
