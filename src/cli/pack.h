/* Building a bundle. */
#pragma once

#include "cli/cli.h"

enum { CLI_MAX_ARCHS = 32 };

/* Start it zeroed. */
typedef struct {
    int archs[CLI_MAX_ARCHS], arch_count;
    kiln__bundle wanted; /* the inputs of each kernel, once */
    kiln__bundle built;
    kiln__jit *compilers[2]; /* NVRTC, and the simulator; each made at first need */
} cli_packer;

kiln_status cli_add_arch(cli_packer *packer, int capability);
kiln_status cli_get_compiler(cli_packer *packer, bool simulated, kiln__jit **jit);
/* A built-in kernel is described afresh from its recipe, and brings its general variant; or if it is fused, the kernels
 * of its separate calls. */
kiln_status cli_want(cli_packer *packer, const kiln__entry *entry);
/* Compiles each wanted kernel for each architecture, unless `old` has it just so. */
kiln_status cli_build(cli_packer *packer, const kiln__bundle *old);
void cli_packer_free(cli_packer *packer);
