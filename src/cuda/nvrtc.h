/* NVRTC, loaded with dlopen into one table of functions. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <nvrtc.h>

#define KILN_NO_NVRTC "none"

#define KILN_NVRTC_CALLS(X) \
    X(Version)              \
    X(GetErrorString)       \
    X(GetNumSupportedArchs) \
    X(GetSupportedArchs)    \
    X(CreateProgram)        \
    X(DestroyProgram)       \
    X(AddNameExpression)    \
    X(CompileProgram)       \
    X(GetLoweredName)       \
    X(GetProgramLogSize)    \
    X(GetProgramLog)        \
    X(GetPTXSize)           \
    X(GetPTX)               \
    X(GetCUBINSize)         \
    X(GetCUBIN)

/* Identifies a compiler without loading it. */
typedef struct {
    char path[PATH_MAX];
    int64_t bytes, modified_ns;
} kiln__nvrtc_file;

typedef struct {
#define X(name) __typeof__(nvrtc##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    KILN_NVRTC_CALLS(X)
#undef X
    int major, minor;
    int arch_count, archs[64]; /* ascending */
} kiln__nvrtc;

/* Takes `wanted` if it is not NULL, and else the newest NVRTC that suits both the driver and a GPU of this capability.
 * Either may be 0, if there is none to suit. */
kiln_status kiln__nvrtc_find(const char *wanted, int driver_version, int capability, kiln__nvrtc_file *file);
/* Loads it for good. */
kiln_status kiln__nvrtc_load(const kiln__nvrtc_file *file, int driver_version, kiln__nvrtc *nvrtc);
