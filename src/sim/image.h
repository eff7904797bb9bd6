/* The simulator's cubin: this header, and then a shared library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SIM_IMAGE_MAGIC "kilnsim"

typedef struct {
    char magic[8];
    size_t library_bytes;
} sim_image;

enum { SIM_STATIC_SHARED_BYTES = 48 << 10 };

typedef struct {
    const char *name;
    size_t offset, bytes; /* from the load address */
    bool is_shared;       /* a `__shared__` variable in a function: a static one that starts as zero */
} sim_symbol;

/* Calls `visit` for each function and variable of the library. */
void sim_visit_symbols(const char *library, void (*visit)(void *user, const sim_symbol *symbol), void *user);
/* Whether the symbol of a `__shared__` variable is from the body of that function. */
bool sim_is_local_of(const char *variable, const char *function);
/* From its load address to its end. */
size_t sim_loaded_bytes(const char *library);
