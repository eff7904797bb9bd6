/* The calls that share a program so far, and the memory that they use. */
#pragma once

#include "program/program.h"

/* Memory that a fusion reads or writes. */
typedef struct {
    const kiln_array *view; /* NULL for none */
    uintptr_t begin, end;   /* the bytes that it spans */
    bool is_written;
    int value;   /* the result that is stored there; 0 if a step writes it by itself */
    int readers; /* as in a call, but less those that have the result from its register */
} kiln__use;

/* Its steps write only results, and its operands are in no order. */
typedef struct {
    const char *alone; /* why its one call shares no kernel; it then has no program, and just its uses */
    int use_count;
    uint32_t vacant;                     /* a bit for each operand whose store turned out not to be needed */
    uint8_t ready[KILN_MAX_RESULTS];     /* the round from which each result is known */
    kiln__use use[KILN_LAYOUT_OPERANDS]; /* of each operand */
    kiln__program program;
} kiln__fusion;

/* From the program of one call. */
void kiln__begin_fusion(kiln__fusion *fusion, const kiln__program *program);
void kiln__copy_fusion(kiln__fusion *to, const kiln__fusion *from);
/* The program that does its work, and stores what is needed. */
void kiln__finish_fusion(kiln__program *program, const kiln__fusion *fusion);

static inline bool kiln__uses_meet(const kiln__use *a, const kiln__use *b)
{
    return a->begin < b->end && b->begin < a->end;
}

/* Whether their order matters: one may write what the other reads or writes. */
bool kiln__uses_conflict(const kiln__use *a, const kiln__use *b);
bool kiln__conflict(const kiln__fusion *a, const kiln__fusion *b);

static inline bool kiln__reduces(const kiln__fusion *fusion)
{
    return kiln__work_reduces(fusion->program.work);
}
