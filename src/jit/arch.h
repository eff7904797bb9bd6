/* The names of architectures. */
#pragma once

#include <stdbool.h>

typedef struct {
    int capability;
    char suffix; /* 'a' has features of that capability alone, and 'f' of the later ones of its family too; or 0 */
} kiln__arch;

/* Reads "sm_90", "compute_90a", "100f" and so on, up to the end of the text or of its line. */
bool kiln__parse_arch(const char *text, kiln__arch *arch);
/* Reads the architecture in NVRTC's option for one, if the line is that. It is 0 if it is not well formed. */
bool kiln__parse_arch_option(const char *line, kiln__arch *arch);
/* Whether code for it, or its PTX, runs on a GPU of this capability. */
bool kiln__arch_suits(kiln__arch arch, int capability);
