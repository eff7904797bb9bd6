/* The little of CUDA that macros cannot turn into C++. */
#pragma once

#include <stdio.h>

/* Copies the source, with `extern __shared__ T name[]` as a pointer, and no `static` beside `__shared__`. */
void sim_rewrite(FILE *out, const char *source);
/* The number in the `__launch_bounds__` of the kernel with this name expression, if it is written out; else 1024. */
int sim_launch_bound(const char *source, const char *name);
