#include "cli/cli.h"
#include "cli/request.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    kiln_status (*run)(int argc, char **argv);
    const char *summary, *help;
} commands[] = {
    {"info", cli_info, "the device, driver, compiler and cache, and what to do about whichever is missing",
     "usage: kiln info\n"},
    {"ptx", cli_ptx, "print a kernel's PTX; it needs no GPU",
     "usage: kiln ptx KERNEL [--arch sm_90] [--source | --stats]\n"
     "  --arch    for your own file, also a target such as sm_90a\n"
     "  --source  print the CUDA instead\n"
     "  --stats   print registers, spills and the widths of accesses instead; of a module, the "
     "most\n\n" CLI_KERNEL_HELP},
    {"cache", cli_cache, "list, show, verify or clear the compiled kernels on disk",
     "usage: kiln cache list | show NAME-OR-KEY | verify | clear\n"},
    {"tune", cli_tune, "find this GPU's best launch shapes for the built-in operations",
     "usage: kiln tune [map] [reduce_rows] [reduce_columns] [gemv_n] [gemv_t] [--max-mb N]\n"
     "  It tunes those named, or all, for work of up to N MiB (default 512), and writes the tuning file.\n"},
    {"bundle", cli_bundle, "pack compiled kernels into a file, to run without a compiler; it needs no GPU",
     "usage: kiln bundle --output FILE --arch 80,90 [--cache DIR] [KERNEL [+ KERNEL]...] [-- PROGRAM ARG...]\n"
     "       kiln bundle --update FILE [--arch 80,90] [--output FILE]\n"
     "       kiln bundle --list FILE\n"
     "  --arch       the architectures to compile for; sim is the simulator\n"
     "  --cache DIR  pack every kernel in this cache folder\n"
     "  -- PROGRAM   run it, on a GPU or with KILN_DEVICE=sim, and pack every kernel that it uses\n"
     "  --update     rebuild a bundle's built-in kernels for this version of kiln, and add any "
     "architectures\n\n" CLI_KERNEL_HELP},
};

static void print_usage(FILE *to)
{
    fputs("usage: kiln COMMAND [--help] | kiln --version\n\n", to);
    for (int i = 0; i < KILN_COUNT_OF(commands); i++) fprintf(to, "  %-7s %s\n", commands[i].name, commands[i].summary);
}

static bool asks_for_help(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) return true;
    return false;
}

static kiln_status run(int argc, char **argv)
{
    for (int i = 0; i < KILN_COUNT_OF(commands); i++) {
        if (strcmp(argv[1], commands[i].name) != 0) continue;
        if (!asks_for_help(argc, argv)) return kiln__named(commands[i].name, commands[i].run(argc - 1, argv + 1));
        printf("kiln %s: %s\n\n%s", commands[i].name, commands[i].summary, commands[i].help);
        return KILN_OK;
    }
    if (strcmp(argv[1], "--version") == 0)
        printf("kiln %s\n", kiln_version());
    else if (asks_for_help(2, argv) || strcmp(argv[1], "help") == 0)
        print_usage(stdout);
    else
        return KILN_BAD_ARG("there is no command \"%s\"; see kiln --help", argv[1]);
    return KILN_OK;
}

/* Exits with 2 for a mistake in the command line, and 1 for any other failure. */
int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return 2;
    }
    kiln_status status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) status = KILN_FAIL(KILN_ERR_FILE, "cannot write the output");
    if (status != KILN_OK) fprintf(stderr, "kiln: %s\n", kiln_last_error());
    return status == KILN_OK ? 0 : status == KILN_ERR_ARG ? 2 : 1;
}
