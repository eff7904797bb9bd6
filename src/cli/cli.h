/* What the commands of `kiln` share. Each takes its arguments from its own name on. */
#pragma once

#include "jit/arch.h"
#include "jit/jit.h"

#include <getopt.h>

kiln_status cli_info(int argc, char **argv);
kiln_status cli_ptx(int argc, char **argv);
kiln_status cli_cache(int argc, char **argv);
kiln_status cli_tune(int argc, char **argv);
kiln_status cli_bundle(int argc, char **argv);

/* The next option's `val`, 0 at the end, or -1 with the error set. */
int cli_next_option(int argc, char **argv, const struct option *options);
kiln_status cli_parse_count(const char *option, const char *text, int64_t most, int64_t *value);
/* "sm_90", "90", "sm_90a" or "sim". */
kiln_status cli_parse_arch(const char *text, kiln__arch *arch);
/* A compiler that needs no driver, and ignores KILN_BUNDLE. It suits `capability`, unless that is 0. */
kiln_status cli_compiler(bool simulated, int capability, kiln__jit **jit);
/* Calls `visit` for each entry of the cache, least recently used first. `damage` is NULL for a sound one. */
kiln_status cli_visit_cache(const kiln__cache *cache, void *user,
                            kiln_status (*visit)(void *user, const kiln__cache_item *item, kiln__entry *entry,
                                                 const char *damage));
