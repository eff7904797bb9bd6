/* What each operation is. */
#pragma once

#include "base/dtype.h"

/* The shape of the work, which decides how a call's program is built and which families can run it. */
typedef enum {
    WORK_MAP,
    WORK_TAKE,
    WORK_REDUCE,
    WORK_COMPRESS,
    WORK_SCATTER,
    WORK_SCAN,
    WORK_PRODUCT,
    WORK_ROWS, /* no one call's: reductions whose results are used at the elements again, or column sums beside them */
    WORK_COUNT
} kiln__work;

/* Whether it has results for whole rows. Any other work has its steps only at the elements. */
static inline bool kiln__work_reduces(kiln__work work)
{
    return work == WORK_REDUCE || work == WORK_PRODUCT || work == WORK_ROWS;
}

/* How an element-wise operation checks its types and chooses the one that it computes in. */
typedef enum {
    TYPING_NONE,       /* it takes its inputs as they are */
    TYPING_PROMOTED,   /* in NumPy's promoted type, or out's if that is wider */
    TYPING_DIFFERENCE, /* the same, but not on masks */
    TYPING_NUMBER,     /* the same, but masks count as i8 */
    TYPING_FLOAT,      /* the same, but integers and masks count as f64 */
    TYPING_SELECT,     /* the same for all inputs but the first, which is a mask */
    TYPING_COMPARISON, /* exactly, into a mask */
    TYPING_LOGIC,      /* on masks */
    TYPING_COPY,       /* into out's kind or a higher one */
    TYPING_FILL,       /* a scalar, as out's type */
    TYPING_RANDOM,     /* it draws out's type, for a seed, a draw and the element's position */
} kiln__typing;

enum {
    TAKES_WORDS = 1,    /* it can work on 32 bits at a time */
    NEEDS_BARRIER = 2,  /* or the compiler may contract a product that ends it, or assume that it did not overflow */
    ONLY_WITH_MAPS = 4, /* no family but its own can run it */
};

/* X(name, as text, its functor or reducer in kernels_src, inputs, work, typing, traits).
 * The text stands in kiln_spec, in kernels' names and in recipes, so it never changes. 0 inputs mean any number. */
#define KILN_OPERATIONS(X)                                                                                 \
    X(GT, "gt", "Gt", 2, WORK_MAP, TYPING_COMPARISON, 0)                                                   \
    X(LT, "lt", "Lt", 2, WORK_MAP, TYPING_COMPARISON, 0)                                                   \
    X(EQ, "eq", "Eq", 2, WORK_MAP, TYPING_COMPARISON, 0)                                                   \
    X(GE, "ge", "Ge", 2, WORK_MAP, TYPING_COMPARISON, 0)                                                   \
    X(LE, "le", "Le", 2, WORK_MAP, TYPING_COMPARISON, 0)                                                   \
    X(NE, "ne", "Ne", 2, WORK_MAP, TYPING_COMPARISON, 0)                                                   \
    X(ADD, "add", "Add", 2, WORK_MAP, TYPING_PROMOTED, 0)                                                  \
    X(SUB, "sub", "Sub", 2, WORK_MAP, TYPING_DIFFERENCE, 0)                                                \
    X(MUL, "mul", "Mul", 2, WORK_MAP, TYPING_PROMOTED, NEEDS_BARRIER)                                      \
    X(DIV, "div", "Div", 2, WORK_MAP, TYPING_FLOAT, NEEDS_BARRIER)                                         \
    X(FLOOR_DIV, "floor_div", "FloorDiv", 2, WORK_MAP, TYPING_NUMBER, NEEDS_BARRIER)                       \
    X(MOD, "mod", "Mod", 2, WORK_MAP, TYPING_NUMBER, NEEDS_BARRIER)                                        \
    X(MIN, "min", "Min", 2, WORK_MAP, TYPING_PROMOTED, 0)                                                  \
    X(MAX, "max", "Max", 2, WORK_MAP, TYPING_PROMOTED, 0)                                                  \
    X(AND, "and", "And", 2, WORK_MAP, TYPING_LOGIC, TAKES_WORDS)                                           \
    X(OR, "or", "Or", 2, WORK_MAP, TYPING_LOGIC, TAKES_WORDS)                                              \
    X(XOR, "xor", "Xor", 2, WORK_MAP, TYPING_LOGIC, TAKES_WORDS)                                           \
    X(NOT, "not", "Not", 1, WORK_MAP, TYPING_LOGIC, TAKES_WORDS)                                           \
    X(COPY, "copy", "Same", 1, WORK_MAP, TYPING_COPY, TAKES_WORDS)                                         \
    X(CAST, "cast", "Same", 1, WORK_MAP, TYPING_NONE, TAKES_WORDS)                                         \
    X(FILL, "fill", "Same", 1, WORK_MAP, TYPING_FILL, TAKES_WORDS)                                         \
    X(SELECT, "select", "Select", 3, WORK_MAP, TYPING_SELECT, 0)                                           \
    X(EXPRESSION, "map", NULL, 0, WORK_MAP, TYPING_NONE, NEEDS_BARRIER)                                    \
    X(UNIFORM, "uniform", "Uniform", 2, WORK_MAP, TYPING_RANDOM, NEEDS_BARRIER)                            \
    X(NORMAL, "normal", "Normal", 2, WORK_MAP, TYPING_RANDOM, NEEDS_BARRIER)                               \
    X(RANDOM_BITS, "random_bits", "RandomBits", 2, WORK_MAP, TYPING_RANDOM, 0)                             \
    X(PUT, "put", "Overwrite", 2, WORK_SCATTER, TYPING_NONE, 0)                                            \
    X(SCATTER_SUM, "scatter_sum", "Sum", 2, WORK_SCATTER, TYPING_NONE, ONLY_WITH_MAPS)                     \
    X(SCATTER_MIN, "scatter_min", "Least", 2, WORK_SCATTER, TYPING_NONE, ONLY_WITH_MAPS)                   \
    X(SCATTER_MAX, "scatter_max", "Most", 2, WORK_SCATTER, TYPING_NONE, ONLY_WITH_MAPS)                    \
    X(SCAN_SUM, "scan_sum", "Sum", 1, WORK_SCAN, TYPING_NONE, ONLY_WITH_MAPS)                              \
    X(SCAN_PROD, "scan_prod", "Prod", 1, WORK_SCAN, TYPING_NONE, ONLY_WITH_MAPS | NEEDS_BARRIER)           \
    X(SCAN_MIN, "scan_min", "Least", 1, WORK_SCAN, TYPING_NONE, ONLY_WITH_MAPS)                            \
    X(SCAN_MAX, "scan_max", "Most", 1, WORK_SCAN, TYPING_NONE, ONLY_WITH_MAPS)                             \
    X(RECURRENCE, "recurrence", "Recurrence", 2, WORK_SCAN, TYPING_NUMBER, ONLY_WITH_MAPS | NEEDS_BARRIER) \
    X(TAKE, "take", "Take", 2, WORK_TAKE, TYPING_NONE, 0)                                                  \
    X(REDUCE, "reduce", NULL, 1, WORK_REDUCE, TYPING_NONE, NEEDS_BARRIER)                                  \
    X(COMPRESS, "compress", NULL, 2, WORK_COMPRESS, TYPING_NONE, ONLY_WITH_MAPS)                           \
    X(NONZERO, "nonzero", NULL, 1, WORK_COMPRESS, TYPING_NONE, ONLY_WITH_MAPS)                             \
    X(GEMV, "gemv", NULL, 2, WORK_PRODUCT, TYPING_NONE, NEEDS_BARRIER)                                     \
    X(MATMUL, "matmul", NULL, 2, WORK_PRODUCT, TYPING_NONE, NEEDS_BARRIER)

#define X(name, ...) OP_##name,
typedef enum { KILN_OPERATIONS(X) OP_COUNT } kiln__op;
#undef X

typedef struct {
    const char *name, *functor;
    int inputs;
    kiln__work work;
    kiln__typing typing;
    unsigned traits;
} kiln__op_facts;

extern const kiln__op_facts kiln__ops[OP_COUNT];

/* What NumPy makes of a reduction's values. */
typedef enum { RESULT_SAME, RESULT_TOTAL, RESULT_FLOAT, RESULT_POSITION, RESULT_COUNT, RESULT_BOOL } kiln__result;

typedef struct {
    const char *name;    /* as an operation's text */
    const char *reducer; /* in kernels_src/reducers.cuh */
    kiln__result result;
    int state_bytes; /* at most, since an expression's type is known only to the compiler */
    bool needs_values, takes_words;
} kiln__reduction_facts;

enum { KILN_REDUCTION_COUNT = KILN_VARIANCE + 1 };
extern const kiln__reduction_facts kiln__reductions[KILN_REDUCTION_COUNT];

/* The type that NumPy gives the result, for values of type `t`. */
kiln_dtype kiln__reduced_type(kiln_reduction reduction, kiln_dtype t);
/* Finds an operation by its text. That of a reduction gives OP_REDUCE, and sets `*reduction`. */
bool kiln__find_operation(const char *name, kiln__op *op, kiln_reduction *reduction);

static inline const char *kiln__operation_name(kiln__op op, kiln_reduction reduction)
{
    return op == OP_REDUCE ? kiln__reductions[reduction].name : kiln__ops[op].name;
}

/* The operands of a product's program, for y = A x. Its axis 0 is A's columns, and in a matrix product x has many
 * vectors along some other. */
enum { GEMV_Y, GEMV_A, GEMV_X };
