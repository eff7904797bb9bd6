/* Whether views share memory. A doubt that a short search cannot settle counts as sharing. */
#pragma once

#include "array/view.h"

bool kiln__may_overlap(const kiln_array *a, const kiln_array *b);
/* Refuses an output that writes an element twice, or has bits in rows that do not start on a word. */
kiln_status kiln__check_output(const char *name, const kiln_array *out);
/* Refuses another view that shares memory with an output. With `in_place`, it may be exactly the output. */
kiln_status kiln__check_apart(const char *out_name, const kiln_array *out, const char *name, const kiln_array *a,
                              bool in_place);
