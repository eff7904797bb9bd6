/* A pass is one kernel over a layout: a map, a reduction or a compression. This is its key, and its source. */
#pragma once

#include "ops/access.h"
#include "ops/expr.h"
#include "runtime/kernel.h"

/* These numbers, and the order of kiln__pass_params, are stored in bundles: only add at the end. */
typedef enum { PASS_MAP, PASS_REDUCE_ROWS, PASS_REDUCE_COLUMNS, PASS_COMPRESS, PASS_COUNT } kiln__pass_kind;
typedef enum {
    OP_GT,
    OP_LT,
    OP_EQ,
    OP_GE,
    OP_LE,
    OP_NE, /* as in kiln_comparison */
    OP_ADD,
    OP_SUB,
    OP_MUL,
    OP_DIV,
    OP_FLOOR_DIV,
    OP_MOD,
    OP_MIN,
    OP_MAX,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_NOT,
    OP_COPY,
    OP_CAST,
    OP_FILL,
    OP_SELECT,
    OP_TAKE,
    OP_EXPR,
    OP_SECOND,
    OP_COUNT
} kiln__op;

typedef struct {
    const char *name;    /* in kiln_spec, and in the kernel's name */
    const char *functor; /* in kernels_src/ops.cuh */
    int inputs;
} kiln__op_facts;

extern const kiln__op_facts kiln__ops[OP_COUNT], kiln__reductions[KILN_COMBINE + 1];

typedef struct {
    uint8_t kind, op, reduction;
    uint8_t compute;              /* the type that the inputs are converted to; 0 to leave them */
    uint8_t result;               /* the type that a compression writes */
    uint8_t width, unroll, warps; /* the most in a block */
    uint8_t rank, kept_rank;      /* a reduction's `rank` is of the reduced axes */
    uint8_t outputs, count;
    uint8_t operand[KILN_MAX_OPERANDS + 2]; /* 16 * access + dtype */
    uint8_t unsplit;
} kiln__pass_params;

enum { KILN_DEFAULT_BLOCK = 256 };

typedef struct {
    kiln__pass_params params;
    const kiln_expr *expr;
    kiln__layout layout;
} kiln__pass;

/* Completes the params from the layout, and turns them into those of the general kernel if asked. */
kiln__key kiln__pass_key(kiln__pass *pass, bool general);
void kiln__generalise_pass(kiln__pass_params *params);
kiln_status kiln__describe_pass(const kiln__key *key, kiln__entry *entry);

/* Whether params that came from a file can be described. */
bool kiln__is_sound_pass(const kiln__pass_params *params, const kiln_expr *expr);

/* Points `arguments` at the operands from `first` on. */
void kiln__list_operands(kiln__layout *layout, int first, void **arguments);
