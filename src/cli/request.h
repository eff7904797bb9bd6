/* A kernel, as the command line names it. */
#pragma once

#include "cli/cli.h"

#define CLI_KERNEL_HELP                                                                                            \
    "KERNEL is a built-in operation, or your own file:\n"                                                          \
    "  add | sub | mul | div | floor_div | mod | min | max | and | or | xor | not | copy | cast | fill | select\n" \
    "  compare --op gt | map --expr 'a*b + c' | reduce --op sum [--expr E] [--axis K]...\n"                        \
    "  compress [--expr E] | nonzero | take | gemv [--transposed] [--batch N]\n"                                   \
    "  scan --op sum [--axis K] | recurrence [--axis K] | put [--axis K] | scatter --op sum [--axis K]\n"          \
    "  matmul [--transposed] [--batch N] [--inner N] | random --op uniform\n"                                      \
    "    --dtype T, --second T, --out T  the types of the first input (default f32), the others and the output\n"  \
    "    --layout L                      dense, pitched, unaligned, strided or transposed\n"                       \
    "    --scalar                        the last input is a scalar\n"                                             \
    "    --inputs N                      the expression's inputs, if it does not name the last\n"                  \
    "    --rows N, --cols N              the operands' size (default 4096)\n"                                      \
    "    --vec N, --block N              elements in an access, and threads in a block\n"                          \
    "  FILE.cu --name 'k<float,4>' [-D NAME=VALUE]... [-I FOLDER]... [--option NVRTC-OPTION]...\n"                 \
    "    More than one --name makes a module. A variable's is '&scale'.\n"

enum { CLI_LIST_LENGTH = 64 };

/* Start it zeroed. It points into the command line. */
typedef struct {
    const char *what; /* NULL if no kernel is named */
    const char *op;
    kiln_spec spec;
    const char *names[CLI_LIST_LENGTH + 1];
    const char *defines[CLI_LIST_LENGTH + 1], *folders[CLI_LIST_LENGTH + 1], *options[CLI_LIST_LENGTH + 1];
} cli_request;

/* The command's own options are `extra`, whose values are lower-case letters, and `take` handles them. */
kiln_status cli_parse_request(int argc, char **argv, cli_request *request, const struct option *extra,
                              kiln_status (*take)(void *user, int option, const char *value), void *user);
/* Adds one for NVRTC. The request keeps the pointer. */
kiln_status cli_add_option(cli_request *request, const char *option);
/* Fills the inputs of an entry. */
kiln_status cli_describe(const cli_request *request, const char *toolkit, kiln__entry *entry);
