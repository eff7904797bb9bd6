/* The simulator's cubin: this header, and then a shared library. */
#pragma once

#include <stddef.h>

#define SIM_IMAGE_MAGIC "kilnsim"

typedef struct {
    char magic[8];
    size_t library_bytes;
} sim_image;

/* Calls `visit` for each `__shared__` variable in a function of the library, with its offset from the load address. */
void sim_visit_shared(const char *library, void (*visit)(void *user, size_t offset, size_t bytes), void *user);
