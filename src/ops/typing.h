/* The types of a built-in element-wise operation, by its row's kiln__typing. */
#pragma once

#include "ops/call.h"

typedef struct {
    kiln_dtype weak;    /* that weak scalars take, or 0 to leave them */
    kiln_dtype compute; /* that the inputs are converted to, or 0 to leave them */
} kiln__types;

/* The type that NumPy gives the result; 0 if the output's type decides it. */
kiln_dtype kiln__result_type(const kiln__call *call);
kiln_status kiln__choose_types(const kiln__call *call, kiln__types *types);
