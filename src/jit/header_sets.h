/* Compares the user's headers in two gathered sources. A recipe does not hold those that came from disk. */
#pragma once

#include "jit/sections.h"

typedef enum { HEADERS_SAME, HEADERS_MISSING, HEADERS_CHANGED } kiln__header_comparison;

/* HEADERS_MISSING: each of those in `wanted` is as it was in `stored`, which has more. */
kiln__header_comparison kiln__compare_headers(kiln__span stored, kiln__span wanted);
