/* A program's files, as the host's compiler finds them in a temporary folder. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* In that folder: the simulator's headers, and its versions of the toolkit's. */
#define SIM_HEADER_FOLDER "sim"

typedef struct {
    char folder[PATH_MAX / 2];
    char sources[256]; /* the folder within it that has the program's own files */
    char main[128];    /* in `sources` */
} sim_files;

/* Makes the folder. The caller removes it, even after a failure. */
bool sim_write_program(sim_files *files, const char *source, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names);
/* Writes CUDA as C++. */
bool sim_write_source(const char *folder, const char *name, const char *text);
/* Adds the headers that only stand for others: few programs want them, and every compile would pay for them. */
bool sim_write_forwarding_headers(const sim_files *files);
