/* The way from a program to its launch. */
#pragma once

#include "families/table.h"

/* What plans on this stream depend on. */
kiln__planner kiln__planner_of(const kiln_stream *s);
/* Plans the program, finds its kernel and launches it. The stream's context must be entered. */
kiln_status kiln__submit(kiln_stream *s, const kiln__program *program, const kiln__planner *planner);
/* False for a program with no results, and for a product that goes to cuBLAS. */
bool kiln__needs_kernel(const kiln_stream *s, const kiln__program *program);
/* Does all that such a program needs. */
kiln_status kiln__submit_without_kernel(kiln_stream *s, const kiln__program *program);
/* Whether a kernel that could not be had, with this status, may be in a bundle as its general variant. */
bool kiln__may_have_general(const kiln_context *ctx, kiln_status status);
