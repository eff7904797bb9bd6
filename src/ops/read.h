/* Reads one result back to the host. */
#pragma once

#include "array/view.h"

/* Waits for the one element of `a`, and gives its value as a weak scalar. `s` may be NULL if `a` has no memory. */
kiln_status kiln__read_element(kiln_stream *s, kiln_array *a, kiln_array *weak);
