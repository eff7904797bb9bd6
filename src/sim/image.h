/* The simulator's cubin: this header, and then a shared library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SIM_IMAGE_MAGIC "kilnsim"

typedef struct {
    char magic[8];
    size_t library_bytes;
} sim_image;

/* Calls `visit` for each `__shared__` variable in a function of the library, with its offset from the load address. */
void sim_visit_shared(const char *library, void (*visit)(void *user, size_t offset, size_t bytes), void *user);
/* A new empty folder. False if there is no place for one. */
bool sim_make_folder(char *path, size_t path_bytes);
bool sim_write_file(const char *path, const void *data, size_t bytes);
/* With the files in it. */
void sim_remove_folder(const char *path);
