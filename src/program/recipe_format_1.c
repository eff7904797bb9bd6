#include "program/recipe_format_1.h"

#include "array/scalar.h"
#include "base/integers.h"

#include <stdlib.h>

/* The stored numbers, in their order. */
typedef union {
    uint8_t bytes[40];
    struct {
        uint8_t kind, op, reduction, compute, result, width, unroll, warps, rank, kept_rank, outputs, count;
        uint8_t operand[26]; /* 16 * access + dtype */
        uint8_t unsplit;
    } pass;
    struct {
        uint8_t a, x, y, across, along, rows, unroll, wide_x, retains, rank, packs, steps, lane_bits, depth_bits,
            unsplit;
    } gemv;
} stored_plan;

enum { MAP, REDUCE_ROWS, REDUCE_COLUMNS, COMPRESS };
enum { SCALAR, INDEX, REPEATED, ALIGNED, SHIFTED, STRIDED, TILED, BITS, WORDS, STREAMED };
/* A copy had been checked already, so a cast stands for it. */
static const kiln__op stored_ops[] = {OP_GT,     OP_LT,   OP_EQ,         OP_GE,        OP_LE,   OP_NE,   OP_ADD,
                                      OP_SUB,    OP_MUL,  OP_DIV,        OP_FLOOR_DIV, OP_MOD,  OP_MIN,  OP_MAX,
                                      OP_AND,    OP_OR,   OP_XOR,        OP_NOT,       OP_CAST, OP_CAST, OP_CAST,
                                      OP_SELECT, OP_TAKE, OP_EXPRESSION, OP_COMPRESS};

enum { SIDE = 4096 };

/* A line end follows the span, so strtol stops there at the latest. */
static bool read_numbers(kiln__span text, stored_plan *plan)
{
    const char *at = text.data, *end = text.data + text.length;
    for (int i = 0; at < end; i++) {
        char *next;
        const long value = *at >= '0' && *at <= '9' ? strtol(at, &next, 10) : -1;
        if (i == KILN_COUNT_OF(plan->bytes) || value < 0 || value > UINT8_MAX) return false;
        plan->bytes[i] = (uint8_t)value;
        at = next + 1;
    }
    return true;
}

/* A view of that shape which needs that access. Each axis is padded, so that no two merge. */
static kiln_array view_for(int stored, const kiln_array *whole)
{
    const int access = stored / 16, inner = whole->ndim - 1;
    const kiln_dtype t = (kiln_dtype)(stored % 16);
    int64_t strides[KILN_MAX_AXES] = {0}, step = access == STRIDED ? 2 : 1;
    for (int back = 0; back <= inner; back++) {
        const int k = inner - (access == TILED && inner > 0 && back < 2 ? 1 - back : back);
        strides[k] = access == REPEATED && back == 0 ? 0 : step;
        step = round_up(step * whole->shape[k], 32) + 32;
    }
    const uintptr_t offset = access == SHIFTED ? (uintptr_t)kiln_dtype_bits(t) / 8 : 0;
    return kiln_view((const void *)offset, t, whole->ndim, whole->shape, strides);
}

/* A built-in operation's scalar was stored with the type that it was given, and so was an expression's. */
static kiln_array scalar_for(kiln_dtype t, bool is_weak)
{
    if (!is_weak || !kiln__is_dtype(t)) return kiln_typed(kiln_int(1), t);
    return kiln__dtypes[t].kind == KIND_FLOAT ? kiln_scalar(1) : kiln_uint(t == KILN_U64 ? UINT64_MAX : 1);
}

/* `*axes` becomes those that are reduced. */
static kiln_array shape_of(const stored_plan *plan, unsigned *axes)
{
    const __typeof__(plan->pass) *p = &plan->pass;
    const bool columns = p->kind == REDUCE_COLUMNS;
    int most_bits = 8;
    bool one_result = false;
    for (int i = p->kind == REDUCE_ROWS || columns; i < p->count; i++) {
        if (p->operand[i] / 16 > INDEX) most_bits = (int)max64(most_bits, kiln_dtype_bits(p->operand[i] % 16));
        one_result |= p->operand[i] / 16 == STREAMED;
    }
    const int inner = (int)min64(columns ? p->kept_rank : p->rank, KILN_MAX_AXES);
    const int ndim = (int)min64(p->rank + (one_result ? 0 : p->kept_rank), KILN_MAX_AXES);
    const bool was_narrowed = ndim > 1 && p->width * most_bits < (columns ? 64 : 128); /* by short rows */
    const bool was_split = (p->kind == REDUCE_ROWS || columns) && !p->unsplit;
    kiln_array whole = {.ndim = ndim};
    *axes = 0;
    for (int back = 0; back < ndim; back++) {
        const bool reduced = (back < inner) != columns;
        const int64_t outer = !was_split ? SIDE : reduced ? SIDE : 4;
        whole.shape[ndim - 1 - back] = back == 0                    ? (was_narrowed                          ? 7 * p->width
                                                                       : ndim == 1 || (was_split && reduced) ? SIDE * SIDE
                                                                                                             : SIDE)
                                       : back == 1 || back == inner ? outer
                                                                    : 2;
        *axes |= (unsigned)reduced << (ndim - 1 - back);
    }
    return whole;
}

static void make_take(const stored_plan *plan, kiln_array *views)
{
    const bool of_rows = plan->pass.operand[1] / 16 == REPEATED;
    const int ndim = plan->pass.rank > 1 ? 2 : 1;
    const int64_t shape[] = {SIDE, SIDE};
    views[0] = kiln_view(NULL, plan->pass.operand[0] % 16, ndim, shape, NULL);
    views[1] = kiln_view(NULL, plan->pass.compute, ndim, shape, NULL);
    views[2] = kiln_vector(NULL, plan->pass.operand[1] % 16, SIDE);
    if (!of_rows) return;
    views[0] = kiln_transposed(views[0]);
    views[1] = kiln_transposed(views[1]);
}

static bool call_of_pass(const stored_plan *plan, kiln__call *call, kiln_array *views, kiln__planner *planner)
{
    const __typeof__(plan->pass) *p = &plan->pass;
    if (p->kind > COMPRESS || p->op >= KILN_COUNT_OF(stored_ops) || p->reduction > KILN_COMBINE || p->rank == 0 ||
        p->count > KILN_MAX_OPERANDS + 1 || p->outputs > p->count)
        return false;
    const bool reduces = p->kind == REDUCE_ROWS || p->kind == REDUCE_COLUMNS;
    unsigned axes;
    kiln_array whole = shape_of(plan, &axes);
    planner->general = p->rank == KILN_MAX_AXES && p->width == 1;
    call->op = reduces ? OP_REDUCE : p->kind == COMPRESS ? OP_COMPRESS : stored_ops[p->op];
    call->reduction = (kiln_reduction)p->reduction;
    call->axes = reduces ? axes : 0;
    call->axis = -1;
    call->outputs = p->kind == COMPRESS ? 2 : p->outputs;
    if (call->op == OP_TAKE) {
        make_take(plan, views);
        call->inputs = 2;
        return true;
    }
    int count = 0;
    if (p->kind == COMPRESS) {
        views[count++] = kiln_vector(NULL, p->result, 1);
        views[count++] = kiln_vector(NULL, KILN_I64, 1);
        if (!call->expr && p->operand[0] / 16 == INDEX) call->op = OP_NONZERO;
    }
    for (int i = 0; i < p->count && count < KILN_LAYOUT_OPERANDS; i++)
        if (p->operand[i] / 16 == SCALAR)
            views[count++] = scalar_for(p->operand[i] % 16, call->expr != NULL);
        else if (p->operand[i] / 16 != INDEX)
            views[count++] = view_for(p->operand[i], &whole);
    call->inputs = count - call->outputs;
    for (int k = 0; k < whole.ndim && reduces; k++) whole.shape[k] = axes >> k & 1 ? 1 : whole.shape[k];
    if (reduces) views[0] = kiln_view(NULL, p->operand[0] % 16, whole.ndim, whole.shape, NULL);
    return true;
}

static void call_of_gemv(const stored_plan *plan, kiln__call *call, kiln_array *views, kiln__planner *planner)
{
    const __typeof__(plan->gemv) *p = &plan->gemv;
    const int64_t side = (p->retains ? 2 * SIDE : p->unsplit ? SIDE / 8 : SIDE / 2) + (p->across * p->along == 1);
    const int64_t rows = p->packs ? (int64_t)p->packs * p->across : side,
                  cols = p->packs ? (int64_t)p->steps * p->along : side;
    const int64_t batch = p->packs ? SIDE : p->rank > 1 ? 2 : 1;
    const bool by_rows = p->along > 1;
    views[0] = kiln_view(NULL, p->y, KILN_SHAPE(batch, rows), NULL);
    views[1] = kiln_view(NULL, p->a, KILN_SHAPE(batch, rows, cols),
                         (const int64_t[]){rows * cols, by_rows ? cols : 1, by_rows ? 1 : rows});
    views[2] = kiln_view(NULL, p->x, KILN_SHAPE(batch, cols), NULL);
    *call = (kiln__call){.op = OP_GEMV, .expr = call->expr, .outputs = 1, .inputs = 2, .alpha = 1};
    planner->general = p->rank == KILN_MAX_AXES && p->across * p->along == 1;
}

bool kiln__call_of_format_1(kiln__span kind, kiln__span numbers, kiln__call *call, kiln_array *views,
                            kiln__planner *planner)
{
    stored_plan plan = {0};
    if (!read_numbers(numbers, &plan)) return false;
    if (!kiln__span_is(kind, "gemv")) return kiln__span_is(kind, "pass") && call_of_pass(&plan, call, views, planner);
    call_of_gemv(&plan, call, views, planner);
    return true;
}
