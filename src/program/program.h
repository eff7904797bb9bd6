/* A call, as it was made; and a program, which is one kernel's work. */
#pragma once

#include "program/expression.h"
#include "program/layout.h"
#include "program/operations.h"

/* It points at the caller's views and texts. */
typedef struct {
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
} kiln__call;

/* A step's values are the layout's operands, by number, and from KILN_FIRST_RESULT on, results in registers. */
enum { KILN_FIRST_RESULT = 128, KILN_MAX_STEPS = 2 };

typedef struct {
    uint8_t op, reduction;
    uint8_t type; /* that the inputs are converted to, or 0 to leave them; for a compression, the type that it keeps */
    uint8_t outputs, count;
    uint8_t value[KILN_LAYOUT_OPERANDS]; /* those that it writes, and then those that it reads */
} kiln__step;

/* Only its last step may reduce, compress or multiply. */
typedef struct {
    const kiln__call *call; /* that it was built from */
    int step_count;
    kiln__step step[KILN_MAX_STEPS];
    const kiln_expr *expr[KILN_MAX_STEPS]; /* of each step, or NULL */
    double alpha, beta;                    /* of a product */
    kiln__compress_args target;            /* of a compression, whose outputs lie outside the layout */
    kiln__layout layout;                   /* last, since only the operands in use are copied */
} kiln__program;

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

static inline const kiln__step *kiln__last_step(const kiln__program *program)
{
    return &program->step[program->step_count - 1];
}
