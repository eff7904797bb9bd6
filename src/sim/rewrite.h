/* The little of CUDA that macros cannot turn into C++. */
#pragma once

#include <stdio.h>

/* Changes the absolute name of a file in memory into one within a folder, and gives it back. */
const char *sim_file_name(char *name);
/* Writes the source with such names, with `extern __shared__ T name[]` as a pointer, and with no `static` beside
 * `__shared__`. It spoils `source`. */
void sim_rewrite(FILE *out, char *source);
/* The number in the `__launch_bounds__` of the kernel with this name expression, if it is written out; else 1024. */
int sim_launch_bound(const char *source, const char *name);
