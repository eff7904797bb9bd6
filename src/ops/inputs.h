/* A call's inputs: their checks, the type that they promote to, and weak scalars. */
#pragma once

#include "ops/pass.h"

typedef struct {
    kiln__op op;
    const kiln_expr *expr; /* for OP_EXPR */
    int count;
    const kiln_array *in;
    const char *const *names; /* for messages; NULL for in[0], in[1], ... */
} kiln__inputs;

const char *kiln__input_name(const kiln__inputs *inputs, int i);
const char *kiln__output_name(int i);
/* `others` is the number of operands that the call has besides them. */
kiln_status kiln__check_inputs(const kiln_stream *s, const kiln__inputs *inputs, int others);
/* Of inputs from `first` on, by NumPy 2: a scalar counts only if it is of a higher kind than every array. */
kiln_dtype kiln__promoted_type(const kiln__inputs *inputs, int first);
/* Whether the integer scalar is one of the values of `t`. Any is, for a float type. */
bool kiln__scalar_fits(const kiln_array *scalar, kiln_dtype t);
/* Refuses to put values of type `from` into `out` if that is of a lower kind. */
kiln_status kiln__check_kind(kiln_dtype from, kiln_dtype out);
/* The shape that they broadcast to; at least one must be in memory. */
kiln_status kiln__common_shape(const kiln__inputs *inputs, kiln_array *whole);

/* Starts a pass with no operands. */
void kiln__begin_pass(kiln__pass *pass, kiln__pass_kind kind, const kiln__inputs *inputs, const kiln_array *whole,
                      unsigned reduced);
/* Adds the inputs, and the expression's index. Scalars become `scalar_type`, or stay as they are if that is 0. */
kiln_status kiln__add_inputs(kiln__layout *layout, const kiln__inputs *inputs, kiln_dtype scalar_type);
/* Refuses inputs that share memory with `out`. */
kiln_status kiln__check_inputs_apart(const kiln__inputs *inputs, const char *name, const kiln_array *out,
                                     bool in_place);
/* For the expression of a kiln_map call, which `*expr` then stands for. */
kiln_status kiln__plain_expr(const char *code, kiln_expr *expr);
