/* The user's expressions, as text. */
#pragma once

#include "base/hash.h"
#include "base/text.h"

typedef enum {
    TEXT_CODE,
    TEXT_INPUTS,
    TEXT_OUTPUTS,
    TEXT_INDEX,
    TEXT_PREAMBLE,
    TEXT_COMBINE,
    TEXT_IDENTITY,
    TEXT_COUNT
} kiln__expr_text;

/* As in kiln_expr_desc, and in recipes. */
extern const char *const kiln__expr_text_names[TEXT_COUNT];

struct kiln_expr {
    const char *text[TEXT_COUNT]; /* NULL if not given */
    int inputs, outputs;          /* how many are named; 0 if none is */
    bool compares;                /* the code may hold a comparison */
    kiln__hash hash;
};

/* Checks the texts, which stay the caller's, and fills in the rest. */
kiln_status kiln__finish_expr(kiln_expr *expr);
/* For the expression of a kiln_map call, which `*expr` then stands for. */
kiln_status kiln__plain_expr(const char *code, kiln_expr *expr);
/* Name `index` of the list, whose default is a, b, c, ... */
kiln__span kiln__listed_name(const char *list, int index);
/* How many inputs an expression with the default names needs. */
int kiln__inputs_named(const char *code);
