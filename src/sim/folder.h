/* Temporary folders, for the compiler and the loader. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A new empty folder. False if there is no place for one. */
bool sim_make_folder(char *path, size_t path_bytes);
/* To write, it makes the folders within `name`. */
FILE *sim_open_file(const char *folder, const char *name, const char *mode);
/* The file after `room` zero bytes, and a NUL; the caller frees it. A missing file is empty. */
char *sim_read_file(const char *folder, const char *name, size_t room, size_t *bytes);
bool sim_write_file(const char *folder, const char *name, const void *data, size_t bytes);
/* With all that is in it. */
void sim_remove_folder(const char *path);
