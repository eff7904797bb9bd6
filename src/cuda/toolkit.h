/* The CUDA toolkit's headers, which NVRTC reads by itself. */
#pragma once

#include "base/hash.h"

#include <limits.h>

/* From CUDA 13 on, CUB and libcu++ are in this folder within the include folder. */
#define KILN_CCCL_FOLDER "/cccl"

/* The include folder that goes with the NVRTC at this path, or else CUDA's usual one; "" if there is none. */
bool kiln__find_toolkit_headers(const char *nvrtc, char folder[PATH_MAX]);
/* 13 for the headers of CUDA 13.0; 0 if they do not say. */
int kiln__toolkit_major(const char *folder);
/* Adds what tells this toolkit from another, and from itself before an upgrade. It reads no header. */
kiln__hash kiln__hash_toolkit(kiln__hash before, const char *folder);
