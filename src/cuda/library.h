/* Finds shared libraries without loading them. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>

/* The simulator is an architecture of its own, so that its code and a GPU's are never taken for each other. */
enum { KILN_SIM_CAPABILITY = 990 };

/* Looks beside kiln (and in ../lib from there), on the loader's paths, and in CUDA's usual folders. Writes the
 * resolved path. */
bool kiln__find_library(const char *name, char path[PATH_MAX]);
kiln_status kiln__find_simulator(char path[PATH_MAX]);
