#include "cli/request.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    kiln__arch arch;
    int form;
} settings;

static kiln_status take_option(void *user, int option, const char *value)
{
    settings *set = user;
    if (option == 'a') return cli_parse_arch(value, &set->arch);
    if (option == 'o') return KILN_BAD_ARG("there is no option -o; redirect the output");
    if (set->form) return KILN_BAD_ARG("give only one of --source and --stats");
    set->form = option;
    return KILN_OK;
}

/* The largest number before `words` in ptxas's report, which has one for each function. */
static long reported(const char *log, const char *words)
{
    long most = 0;
    for (const char *at = strstr(log, words); at; at = strstr(at + 1, words)) {
        const char *digits = at;
        while (digits > log && digits[-1] >= '0' && digits[-1] <= '9') digits--;
        const long number = digits < at ? strtol(digits, NULL, 10) : 0;
        if (number > most) most = number;
    }
    return most;
}

/* An instruction's name ends in its type, as in ld.global.v4.u32. */
static void print_widths(const char *label, const char *ptx, const char *instruction)
{
    int count[6] = {0}; /* by the log of the bytes */
    for (const char *at = strstr(ptx, instruction); at; at = strstr(at + 1, instruction)) {
        const size_t length = strcspn(at, " \t\n");
        const char *type = memrchr(at, '.', length), *vector = memmem(at, length, ".v", 2);
        const long bytes = strtol(type + 2, NULL, 10) / 8 * (vector && vector[2] <= '9' ? vector[2] - '0' : 1);
        for (int k = 0; k < KILN_COUNT_OF(count); k++) count[k] += bytes == 1 << k;
    }
    printf("%-14s", label);
    int kinds = 0;
    for (int k = KILN_COUNT_OF(count) - 1; k >= 0; k--)
        if (count[k]) printf("%s%d of %d bytes", kinds++ ? ", " : "", count[k], 1 << k);
    puts(kinds ? "" : "none");
}

static void print_stats(const kiln__entry *entry)
{
    const char *log = kiln__part_text(entry, PART_LOG), *ptx = kiln__part_text(entry, PART_PTX);
    printf("kernel        %s\ntarget        %s, by %s\n", kiln__part_text(entry, PART_NAME),
           kiln__part_text(entry, PART_TARGET), kiln__part_text(entry, PART_COMPILER));
    if (entry->part[PART_CUBIN].length)
        printf("registers     %ld\nspills        %ld bytes\nstack         %ld bytes\nstatic shared %ld bytes\n",
               reported(log, " registers"), reported(log, " bytes spill stores"), reported(log, " bytes stack frame"),
               reported(log, " bytes smem"));
    print_widths("loads", ptx, "ld.global");
    print_widths("stores", ptx, "st.global");
}

static kiln_status print(kiln__jit *jit, const cli_request *request, const settings *set, kiln__entry *entry)
{
    char path[PATH_MAX];
    KILN_TRY(cli_describe(request, jit->toolkit, entry));
    if (set->form != 'c') KILN_TRY(kiln__jit_get(jit, set->arch.capability, entry, path));
    if (set->form == 's')
        print_stats(entry);
    else
        fputs(kiln__part_text(entry, set->form == 'c' ? PART_SOURCE : PART_PTX), stdout);
    return KILN_OK;
}

kiln_status cli_ptx(int argc, char **argv)
{
    static const struct option options[] = {
        {"arch", 1, NULL, 'a'}, {"source", 0, NULL, 'c'}, {"stats", 0, NULL, 's'}, {0}};
    settings set = {.arch = {90, 0}};
    cli_request request = {0};
    KILN_TRY(cli_parse_request(argc, argv, &request, options, take_option, &set));
    if (!request.what) return KILN_BAD_ARG("name a kernel, as in `kiln ptx mul`; see --help");
    char option[32];
    snprintf(option, sizeof option, "-arch=sm_%d%c", set.arch.capability, set.arch.suffix);
    if (set.arch.suffix && !*request.names)
        return KILN_BAD_ARG("built-in kernels are compiled for the plain target; give --arch %d", set.arch.capability);
    if (set.arch.suffix) KILN_TRY(cli_add_option(&request, option));
    kiln__jit *jit;
    KILN_TRY(cli_compiler(false, set.arch.capability, &jit));
    kiln__entry entry = {0};
    const kiln_status status = print(jit, &request, &set, &entry);
    kiln__entry_free(&entry);
    kiln__jit_destroy(jit);
    return status;
}
