#include "cli/request.h"

#include "base/dtype.h"
#include "base/system.h"
#include "jit/user_source.h"
#include "ops/precompile.h"
#include "ops/spec.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OP = 256,
    EXPR,
    DTYPE,
    SECOND,
    OUT,
    LAYOUT,
    SCALAR,
    TRANSPOSED,
    AXIS,
    INPUTS,
    VEC,
    BLOCK,
    ROWS,
    COLS,
    BATCH,
    INNER,
    NAME,
    OPTION
};

/* In the order of their values. */
static const struct option kernel_options[] = {{"op", 1, NULL, OP},         {"expr", 1, NULL, EXPR},
                                               {"dtype", 1, NULL, DTYPE},   {"second", 1, NULL, SECOND},
                                               {"out", 1, NULL, OUT},       {"layout", 1, NULL, LAYOUT},
                                               {"scalar", 0, NULL, SCALAR}, {"transposed", 0, NULL, TRANSPOSED},
                                               {"axis", 1, NULL, AXIS},     {"inputs", 1, NULL, INPUTS},
                                               {"vec", 1, NULL, VEC},       {"block", 1, NULL, BLOCK},
                                               {"rows", 1, NULL, ROWS},     {"cols", 1, NULL, COLS},
                                               {"batch", 1, NULL, BATCH},   {"inner", 1, NULL, INNER},
                                               {"name", 1, NULL, NAME},     {"option", 1, NULL, OPTION}};

static kiln_status parse_dtype(const char *text, kiln_dtype *t)
{
    for (*t = KILN_F32; *t <= KILN_BIT; ++*t)
        if (strcmp(text, kiln_dtype_name(*t)) == 0) return KILN_OK;
    return KILN_BAD_ARG("there is no type \"%s\"; give f32, f64, f16, bf16, i8 to i64, u8 to u64, bool or bit", text);
}

static kiln_status parse_layout(const char *text, kiln_layout *layout)
{
    static const char *const names[] = {"dense", "pitched", "unaligned", "strided", "transposed"};
    for (*layout = KILN_LAYOUT_DENSE; *layout <= KILN_LAYOUT_TRANSPOSED; ++*layout)
        if (strcmp(text, names[*layout]) == 0) return KILN_OK;
    return KILN_BAD_ARG("there is no layout \"%s\"; give dense, pitched, unaligned, strided or transposed", text);
}

static kiln_status append(const char **list, const char *item)
{
    int length = 0;
    while (list[length]) length++;
    if (length == CLI_LIST_LENGTH) return KILN_BAD_ARG("an option is given more than %d times", CLI_LIST_LENGTH);
    list[length] = item;
    return KILN_OK;
}

kiln_status cli_add_option(cli_request *request, const char *option)
{
    return append(request->options, option);
}

static kiln_status take_number(kiln_spec *spec, int option, const char *text)
{
    const bool negative = option == AXIS && *text == '-';
    int64_t n;
    KILN_TRY(cli_parse_count(kernel_options[option - OP].name, text + negative,
                             option == AXIS  ? KILN_MAX_AXES
                             : option < ROWS ? 1024
                                             : INT64_C(1) << 40,
                             &n));
    if (option == AXIS)
        spec->axes |= KILN_AXIS(negative ? -n : n);
    else if (option < ROWS)
        *(option == INPUTS ? &spec->inputs : option == VEC ? &spec->width : &spec->block) = (int)n;
    else
        *(option == ROWS    ? &spec->rows
          : option == COLS  ? &spec->cols
          : option == INNER ? &spec->inner
                            : &spec->batch) = n;
    return KILN_OK;
}

static kiln_status take_option(cli_request *r, int option, const char *value)
{
    switch (option) {
    case OP: r->op = value; return KILN_OK;
    case EXPR: r->spec.expr = value; return KILN_OK;
    case NAME: return append(r->names, value);
    case SCALAR: r->spec.scalar = 1; return KILN_OK;
    case TRANSPOSED: r->spec.transposed = 1; return KILN_OK;
    case DTYPE: return parse_dtype(value, &r->spec.dtype);
    case SECOND: return parse_dtype(value, &r->spec.second);
    case OUT: return parse_dtype(value, &r->spec.out);
    case LAYOUT: return parse_layout(value, &r->spec.layout);
    case OPTION: return append(r->options, value);
    case 'D': return append(r->defines, value);
    case 'I': return append(r->folders, value);
    default: return take_number(&r->spec, option, value);
    }
}

kiln_status cli_parse_request(int argc, char **argv, cli_request *request, const struct option *extra,
                              kiln_status (*take)(void *user, int option, const char *value), void *user)
{
    struct option options[KILN_COUNT_OF(kernel_options) + 8] = {0};
    memcpy(options, kernel_options, sizeof kernel_options);
    for (int i = 0; extra[i].name; i++) options[KILN_COUNT_OF(kernel_options) + i] = extra[i];
    const char *for_built_in = NULL, *for_file = NULL;
    optind = 0;
    for (int option = cli_next_option(argc, argv, options); option; option = cli_next_option(argc, argv, options)) {
        if (option < 0) return KILN_ERR_ARG;
        const bool is_extra = option >= 'a' && option <= 'z';
        KILN_TRY(is_extra ? take(user, option, optarg) : take_option(request, option, optarg));
        if (option >= OP && option < NAME)
            for_built_in = kernel_options[option - OP].name;
        else if (!is_extra)
            for_file = option == 'D' ? "-D" : option == 'I' ? "-I" : option == NAME ? "--name" : "--option";
    }
    if (argc - optind > 1)
        return KILN_BAD_ARG("\"%s\" follows \"%s\", but one kernel is expected; see --help", argv[optind + 1],
                            argv[optind]);
    request->what = optind < argc ? argv[optind] : NULL;
    if (!request->what)
        return for_built_in || for_file ? KILN_BAD_ARG("name the kernel that the options are for; see --help")
                                        : KILN_OK;
    const bool is_file = strpbrk(request->what, "./") != NULL;
    if (is_file && for_built_in) return KILN_BAD_ARG("--%s is for built-in operations, not for a file", for_built_in);
    if (!is_file && for_file) return KILN_BAD_ARG("%s is for a file, not for a built-in operation", for_file);
    if (is_file && !*request->names) return KILN_BAD_ARG("say which kernel of %s with --name", request->what);
    return KILN_OK;
}

/* The functions that take a choice: what their operations' names start with, and the default. */
static const struct {
    const char *function, *prefix, *usual;
} choices[] = {{"compare", "", "gt"},
               {"reduce", "reduce_", "sum"},
               {"scan", "scan_", "sum"},
               {"scatter", "scatter_", "sum"},
               {"random", "", "uniform"}};

static kiln_status describe_built_in(const cli_request *request, kiln__entry *entry)
{
    char op[64];
    int choice = KILN_COUNT_OF(choices) - 1;
    while (choice >= 0 && strcmp(request->what, choices[choice].function) != 0) choice--;
    if (request->op && choice < 0)
        return KILN_BAD_ARG("--op is for compare and reduce, scan, scatter and random; not for %s", request->what);
    snprintf(op, sizeof op, "%s%s", choice < 0 ? "" : choices[choice].prefix,
             request->op  ? request->op
             : choice < 0 ? request->what
                          : choices[choice].usual);
    kiln__op found;
    kiln_reduction reduction;
    const kiln__typing typing = kiln__find_operation(op, &found, &reduction) ? kiln__ops[found].typing : TYPING_NONE;
    if (strcmp(request->what, "random") == 0 && typing != TYPING_RANDOM)
        return KILN_BAD_ARG("--op is \"%s\"; give uniform, normal or random_bits", op);
    if (strcmp(request->what, "compare") == 0 && typing != TYPING_COMPARISON)
        return KILN_BAD_ARG("--op is \"%s\"; give gt, lt, eq, ge, le or ne", op);
    kiln_spec spec = request->spec;
    spec.op = op;
    if (!spec.dtype)
        spec.dtype = typing == TYPING_LOGIC ? KILN_BIT : strcmp(op, "random_bits") == 0 ? KILN_U32 : KILN_F32;
    kiln__recipe recipe;
    KILN_TRY(kiln__recipe_of_spec(&spec, &recipe));
    return kiln__describe_call(&recipe.call, &recipe.planner, entry);
}

kiln_status cli_describe(const cli_request *request, const char *toolkit, kiln__entry *entry)
{
    if (!*request->names) return describe_built_in(request, entry);
    const kiln_kernel_desc desc = {.path = request->what,
                                   .defines = request->defines,
                                   .options = request->options,
                                   .include_paths = request->folders};
    return kiln__describe_user_source(&desc, request->names, toolkit, entry);
}
