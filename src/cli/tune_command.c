#include "cli/cli.h"
#include "tune/tune_built_in.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_MOST_MB = 512, BAR_WIDTH = 40 };

static void draw_bar(int done, int total)
{
    const int filled = done * BAR_WIDTH / total;
    if (!isatty(STDERR_FILENO)) return;
    fprintf(stderr, "\r[%.*s%*s] %d%%", filled, "########################################", BAR_WIDTH - filled, "",
            100 * done / total);
}

static void print_result(int kind, int64_t bytes, const kiln__fastest *fastest, kiln__plan_settings best)
{
    if (isatty(STDERR_FILENO)) fputs("\r\033[K", stderr);
    printf("%-15s %9" PRId64 " %10.2f %10.2f %6.2fx  ", kiln__tuned_kind_name(kind), bytes >> 10, fastest->default_us,
           fastest->best_us, fastest->default_us / fastest->best_us);
    if (fastest->winner)
        printf("block=%d unroll=%d fill=%d\n", best.block, best.unroll, best.fill);
    else
        puts("the default");
    fflush(stdout);
}

static void print_warning(void *user, int level, const char *line)
{
    (void)level;
    if (!*(const bool *)user) fprintf(stderr, "kiln: %s\n", line);
}

kiln_status cli_tune(int argc, char **argv)
{
    static const struct option options[] = {{"max-mb", 1, NULL, 'm'}, {0}};
    int64_t most_mb = DEFAULT_MOST_MB;
    for (int option = cli_next_option(argc, argv, options); option; option = cli_next_option(argc, argv, options)) {
        if (option != 'm')
            return option < 0 ? KILN_ERR_ARG : KILN_BAD_ARG("there is no option -%c; see --help", option);
        KILN_TRY(cli_parse_count("max-mb", optarg, 1 << 20, &most_mb));
    }
    unsigned chosen = optind == argc ? ~0U : 0;
    for (int i = optind; i < argc; i++) {
        int k = 0;
        while (k < KILN_TUNED_KINDS && strcmp(argv[i], kiln__tuned_kind_name(k)) != 0) k++;
        if (k == KILN_TUNED_KINDS) return KILN_BAD_ARG("\"%s\" cannot be tuned; see --help", argv[i]);
        chosen |= 1U << k;
    }

    kiln_context *ctx;
    bool opened = false; /* until then, the log is about the tuning file */
    KILN_TRY(kiln_open(&(kiln_options){.log_callback = print_warning, .log_user = &opened}, &ctx));
    opened = true;
    printf("Tuning %s.%s\n%-15s %9s %10s %10s %7s  %s\n", ctx->tuning.device,
           ctx->simulated ? " Its times say nothing about a GPU." : "", "operation", "KiB", "before us", "after us",
           "gain", "choice");
    kiln__failure failure = {0};
    kiln__keep_failure(&failure,
                       kiln__tune_built_in(ctx, chosen, most_mb << 20, &(kiln__tuning_report){draw_bar, print_result}));
    if (failure.status == KILN_OK) printf("Stored in %s\n", ctx->tuning.path);
    kiln_close(ctx);
    return kiln__raise(&failure);
}
