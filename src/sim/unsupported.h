/* Tells from the host compiler's log what part of CUDA the simulator lacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Writes its name. False if the log shows none, and the fault may be the source's own. */
bool sim_find_unsupported(const char *log, char *name, size_t name_bytes);
