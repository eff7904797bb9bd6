/* The rules by which calls share a kernel (docs/fusion.md). They are pure functions of programs. */
#pragma once

#include "program/program.h"

/* Memory that a fusion reads or writes. */
typedef struct {
    const kiln_array *view; /* NULL for none */
    uintptr_t begin, end;   /* the bytes that it spans */
    bool is_written;
    int value;   /* the result that is stored there */
    int readers; /* as in a call, but less those that have the result from its register */
} kiln__use;

/* The calls that are merged so far. Its steps write only results, and its operands are in no order. */
typedef struct {
    const char *alone; /* why its one call shares no kernel; it then has no program, and just its uses */
    int use_count;
    uint32_t vacant;                     /* a bit for each operand whose store turned out not to be needed */
    kiln__use use[KILN_LAYOUT_OPERANDS]; /* of each operand */
    kiln__program program;
} kiln__fusion;

/* From the program of one call. */
void kiln__begin_fusion(kiln__fusion *fusion, const kiln__program *program);
void kiln__copy_fusion(kiln__fusion *to, const kiln__fusion *from);
/* Whether their order matters: one may write what the other reads or writes. */
bool kiln__conflict(const kiln__fusion *a, const kiln__fusion *b);
/* `*merged` becomes `earlier` followed by the one call of `next`. Returns NULL, or why that cannot be. */
const char *kiln__merge(kiln__fusion *merged, const kiln__fusion *earlier, const kiln__fusion *next);
/* The program of two calls or more. */
void kiln__finish_fusion(kiln__program *program, const kiln__fusion *fusion);
