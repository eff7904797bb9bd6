#include "program/operations.h"

#include <string.h>

#define X(name, ...) [OP_##name] = {__VA_ARGS__},
const kiln__op_facts kiln__ops[OP_COUNT] = {KILN_OPERATIONS(X)};
#undef X

const kiln__reduction_facts kiln__reductions[KILN_REDUCTION_COUNT] = {
    [KILN_SUM] = {"reduce_sum", "Sum", RESULT_TOTAL, 8},
    [KILN_PROD] = {"reduce_prod", "Prod", RESULT_TOTAL, 8},
    [KILN_MEAN] = {"reduce_mean", "Mean", RESULT_FLOAT, 8},
    [KILN_MIN] = {"reduce_min", "Least", RESULT_SAME, 8, .needs_values = true},
    [KILN_MAX] = {"reduce_max", "Most", RESULT_SAME, 8, .needs_values = true},
    [KILN_ARGMIN] = {"reduce_argmin", "ArgMin", RESULT_POSITION, 16, .needs_values = true},
    [KILN_ARGMAX] = {"reduce_argmax", "ArgMax", RESULT_POSITION, 16, .needs_values = true},
    [KILN_NORM2] = {"reduce_norm2", "Norm2", RESULT_FLOAT, 24},
    [KILN_COUNT] = {"reduce_count", "Count", RESULT_COUNT, 8, .takes_words = true},
    [KILN_ANY] = {"reduce_any", "Any", RESULT_BOOL, 8, .takes_words = true},
    [KILN_ALL] = {"reduce_all", "All", RESULT_BOOL, 8, .takes_words = true},
    [KILN_COMBINE] = {"reduce_combine", "Custom<Combiner>::Of", RESULT_SAME, 8},
    [KILN_VARIANCE] = {"reduce_variance", "Variance", RESULT_FLOAT, 32}};

kiln_dtype kiln__reduced_type(kiln_reduction reduction, kiln_dtype t)
{
    const kiln__dtype_facts *facts = &kiln__dtypes[t];
    switch (kiln__reductions[reduction].result) {
    case RESULT_TOTAL:
        return facts->kind == KIND_FLOAT ? t : facts->kind == KIND_INTEGER && !facts->is_signed ? KILN_U64 : KILN_I64;
    case RESULT_FLOAT: return facts->kind == KIND_FLOAT ? t : KILN_F64;
    case RESULT_POSITION:
    case RESULT_COUNT: return KILN_I64;
    case RESULT_BOOL: return KILN_BOOL;
    default: return t == KILN_BIT ? KILN_BOOL : t;
    }
}

bool kiln__find_operation(const char *name, kiln__op *op, kiln_reduction *reduction)
{
    for (*op = 0; *op < OP_COUNT; ++*op)
        for (*reduction = 0; *reduction < (*op == OP_REDUCE ? KILN_REDUCTION_COUNT : 1U); ++*reduction)
            if (strcmp(kiln__operation_name(*op, *reduction), name) == 0) return true;
    return false;
}
