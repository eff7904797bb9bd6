/* Temporary folders, for the compiler and the loader. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A new empty folder. False if there is no place for one. */
bool sim_make_folder(char *path, size_t path_bytes);
bool sim_write_file(const char *path, const void *data, size_t bytes);
/* With the files in it. */
void sim_remove_folder(const char *path);
