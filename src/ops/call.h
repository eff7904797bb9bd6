/* What every built-in call goes through: check, program, submit. */
#pragma once

#include "array/scalar.h"
#include "program/planner.h"
#include "program/program.h"
#include "runtime/launch.h"

kiln__builder kiln__build_map, kiln__build_take, kiln__build_reduction, kiln__build_compression, kiln__build_scatter,
    kiln__build_scan, kiln__build_product;

/* Refuses a wrong number of views, an unsound one, and an output that cannot be written. It looks at no memory. */
kiln_status kiln__check_call(const kiln__call *call);
/* Checks the call, builds its program and submits or holds it. The stream's context must be entered. */
kiln_status kiln__run_call(kiln_stream *s, const kiln__call *call, kiln__builder *build);
/* The same for a call whose expression is just `code`. */
kiln_status kiln__run_with_code(kiln_stream *s, kiln__call call, const char *code, kiln__builder *build);

const char *kiln__output_name(const kiln__call *call, int i);
const char *kiln__input_name(const kiln__call *call, int i);
