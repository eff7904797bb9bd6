/* Tunes the built-in operations: for each kind and size, an f32 example is raced with every choice of knobs. */
#include "base/integers.h"
#include "cli/cli.h"
#include "ops/site.h"
#include "runtime/race.h"

#include "base/parallel.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_CLASS = 8, MAX_CANDIDATES = 64, BAR_WIDTH = 40 };

typedef struct {
    kiln_context *context;
    kiln__tunable tunable;
    int64_t bytes;
    float *pool, *out, *expected, *scalar; /* calls go round the pool, so that they do not find their data in the L2 */
    int64_t pool_elements, next;
    int count, done, total;
    kiln__knobs knobs[MAX_CANDIDATES];
    bool dropped[MAX_CANDIDATES];
} tuner;

static void list_candidates(tuner *t)
{
    static const int blocks[] = {128, 256, 512, 1024}, fills[] = {512, 1024, 2048, 8192};
    const bool is_map = t->tunable == TUNE_MAP;
    t->count = 1;
    for (int b = 0; b < KILN_COUNT_OF(blocks); b++)
        for (int unroll = is_map ? 1 : 2; unroll <= (is_map ? 4 : 8); unroll *= 2)
            for (int f = 0; f < (is_map ? 1 : KILN_COUNT_OF(fills)); f++)
                t->knobs[t->count++] = (kiln__knobs){blocks[b], unroll, is_map ? 0 : fills[f]};
}

/* `*results` becomes the number of elements that it writes. */
static kiln_status run_example(const tuner *t, kiln_stream *s, const float *data, float *out, int64_t *results)
{
    const int64_t n = t->bytes / 4, rows = (int64_t)1 << (ceil_log2(n) / 2), cols = n / rows, third = n / 3 / 64 * 64;
    const kiln_array matrix = kiln_col_major(data, KILN_F32, rows, cols, 0);
    *results = t->tunable == TUNE_MAP           ? third
               : t->tunable == TUNE_REDUCE_ROWS ? 1
               : t->tunable == TUNE_GEMV_T      ? cols
                                                : rows;
    const kiln_array y = kiln_vector(out, KILN_F32, *results);
    switch (t->tunable) {
    case TUNE_MAP:
        return kiln_mul(s, y, kiln_vector(data, KILN_F32, third), kiln_vector(data + third, KILN_F32, third));
    case TUNE_REDUCE_ROWS: return kiln_reduce(s, y, KILN_SUM, matrix, KILN_ALL_AXES);
    case TUNE_REDUCE_COLUMNS: return kiln_reduce(s, y, KILN_SUM, matrix, KILN_AXIS(1));
    case TUNE_GEMV_N: return kiln_gemv(s, y, 1, matrix, kiln_vector(t->pool, KILN_F32, cols), 0);
    default: return kiln_gemv(s, y, 1, kiln_transposed(matrix), kiln_vector(t->pool, KILN_F32, rows), 0);
    }
}

static kiln_status run_with(const tuner *t, kiln_stream *s, int candidate, const float *data, float *out,
                            int64_t *results)
{
    s->knobs = &t->knobs[candidate];
    const kiln_status status = run_example(t, s, data, out, results);
    s->knobs = NULL;
    return status;
}

static kiln_status run_candidate(void *user, kiln_stream *s, int candidate)
{
    tuner *t = user;
    int64_t results;
    t->next = t->next + t->bytes / 2 > t->pool_elements ? 0 : t->next + t->bytes / 4;
    return run_with(t, s, candidate, t->pool + t->next, t->out, &results);
}

static kiln_status compile_candidate(void *user, int candidate)
{
    const tuner *t = user;
    kiln_stream *s;
    int64_t results;
    KILN_TRY(kiln_stream_create(t->context, &s));
    kiln_status status = kiln_set_launch_options(s, &(kiln_launch_options){.dry_run = 1});
    if (status == KILN_OK) status = run_with(t, s, candidate, t->pool, t->out, &results);
    kiln_stream_destroy(s);
    return status;
}

/* The data are positive, so a sum in any order is close to the default's. */
static kiln_status drop_wrong(tuner *t, kiln_stream *s)
{
    int64_t n, wrong;
    KILN_TRY(run_with(t, s, 0, t->pool, t->expected, &n));
    const kiln_array out = kiln_vector(t->out, KILN_F32, n), count = kiln_vector(t->scalar, KILN_I64, 1);
    for (int i = 0; i < t->count; i++) {
        KILN_TRY(kiln_fill(s, out, kiln_scalar(-1)));
        KILN_TRY(run_with(t, s, i, t->pool, t->out, &n));
        KILN_TRY(KILN_MAP_REDUCE(s, count, KILN_COUNT, KILN_ALL_AXES, "!(fabsf(a - b) <= 1e-4f * b)", out,
                                 kiln_vector(t->expected, KILN_F32, n)));
        KILN_TRY(kiln_read_int(s, &wrong, count));
        t->dropped[i] = wrong != 0;
    }
    return t->dropped[0]
               ? KILN_FAIL(KILN_ERR_DRIVER, "the default gives another result each time; the GPU may be faulty")
               : KILN_OK;
}

static void draw_bar(void *user)
{
    tuner *t = user;
    const int filled = ++t->done * BAR_WIDTH / t->total;
    if (!isatty(STDERR_FILENO)) return;
    fprintf(stderr, "\r[%.*s%*s] %d%%", filled, "########################################", BAR_WIDTH - filled, "",
            100 * t->done / t->total);
}

static kiln_status tune_one(tuner *t, kiln_stream *s)
{
    kiln__verdict verdict;
    KILN_TRY(kiln__in_parallel(t->count, compile_candidate, t));
    KILN_TRY(drop_wrong(t, s));
    KILN_TRY(kiln__run_race(s, &(kiln__race){t->count, t->dropped, run_candidate, draw_bar, t}, &verdict));
    const kiln__knobs *best = &t->knobs[verdict.winner];
    if (isatty(STDERR_FILENO)) fputs("\r\033[K", stderr);
    printf("%-15s %9" PRId64 " %10.2f %10.2f %6.2fx  ", kiln__tunable_names[t->tunable] + strlen("kiln."),
           t->bytes >> 10, verdict.default_us, verdict.best_us, verdict.default_us / verdict.best_us);
    if (verdict.winner)
        printf("block=%d unroll=%d fill=%d\n", best->block, best->unroll, best->fill);
    else
        puts("the default");
    fflush(stdout);
    return kiln__remember_knobs(t->context, t->tunable, t->bytes, *best);
}

/* Twice the class's least, so that it stands for the whole class. */
static int64_t example_bytes(int size_class)
{
    return INT64_C(2) << 2 * size_class;
}

static kiln_status tune_all(tuner *t, unsigned chosen, int last_class)
{
    kiln_stream *s = kiln_default_stream(t->context);
    const int64_t largest = example_bytes(last_class);
    t->pool_elements = max64(largest, t->context->simulated ? 0 : 8 * t->context->device.l2_bytes) / 4;
    KILN_TRY(KILN_MALLOC(s, t->pool_elements, &t->pool));
    KILN_TRY(KILN_MALLOC(s, largest / 8, &t->out));
    KILN_TRY(KILN_MALLOC(s, largest / 8, &t->expected));
    KILN_TRY(KILN_MALLOC(s, 2, &t->scalar));
    kiln_expr *noise;
    KILN_TRY(kiln_expr_create(
        &(kiln_expr_desc){.code = "((uint32_t)i * 2654435761u >> 8) * 0x1p-24f + 0.5f", .index = "i"}, &noise));
    const kiln_status status =
        kiln_apply(s, KILN_ARRAYS(kiln_vector(t->pool, KILN_F32, t->pool_elements)), noise, 0, NULL);
    kiln_expr_destroy(noise);
    KILN_TRY(status);

    for (t->tunable = 0; t->tunable < TUNE_COUNT; t->tunable++) {
        list_candidates(t);
        t->total += chosen >> t->tunable & 1 ? t->count * (last_class - FIRST_CLASS + 1) : 0;
    }
    printf("Tuning %s.%s\n%-15s %9s %10s %10s %7s  %s\n", t->context->tuning.device,
           t->context->simulated ? " Its times say nothing about a GPU." : "", "operation", "KiB", "before us",
           "after us", "gain", "choice");
    for (t->tunable = 0; t->tunable < TUNE_COUNT; t->tunable++)
        for (int size_class = FIRST_CLASS; chosen >> t->tunable & 1 && size_class <= last_class; size_class++) {
            list_candidates(t);
            t->bytes = example_bytes(size_class);
            t->next = 0;
            KILN_TRY(tune_one(t, s));
        }
    printf("Stored in %s\n", t->context->tuning.path);
    return KILN_OK;
}

static void print_warning(void *user, int level, const char *line)
{
    (void)level;
    if (!*(const bool *)user) fprintf(stderr, "kiln: %s\n", line);
}

kiln_status cli_tune(int argc, char **argv)
{
    static const struct option options[] = {{"max-mb", 1, NULL, 'm'}, {0}};
    int64_t most_mb = example_bytes(KILN_TOP_SIZE_CLASS) >> 20;
    for (int option = cli_next_option(argc, argv, options); option; option = cli_next_option(argc, argv, options)) {
        if (option != 'm')
            return option < 0 ? KILN_ERR_ARG : KILN_BAD_ARG("there is no option -%c; see --help", option);
        KILN_TRY(cli_parse_count("max-mb", optarg, 1 << 20, &most_mb));
    }
    unsigned chosen = optind == argc ? ~0U : 0;
    for (int i = optind; i < argc; i++) {
        int k = 0;
        while (k < TUNE_COUNT && strcmp(argv[i], kiln__tunable_names[k] + strlen("kiln.")) != 0) k++;
        if (k == TUNE_COUNT) return KILN_BAD_ARG("\"%s\" cannot be tuned; see --help", argv[i]);
        chosen |= 1U << k;
    }
    int last_class = FIRST_CLASS;
    while (last_class < KILN_TOP_SIZE_CLASS && example_bytes(last_class + 1) <= most_mb << 20) last_class++;

    tuner t = {0};
    bool opened = false; /* until then, the log is about the tuning file */
    KILN_TRY(kiln_open(&(kiln_options){.log_callback = print_warning, .log_user = &opened}, &t.context));
    opened = true;
    kiln__failure failure = {0};
    kiln__keep_failure(&failure, tune_all(&t, chosen, last_class));
    void *const buffers[] = {t.pool, t.out, t.expected, t.scalar};
    for (int i = 0; i < KILN_COUNT_OF(buffers); i++) kiln_free(kiln_default_stream(t.context), buffers[i]);
    kiln_close(t.context);
    return kiln__raise(&failure);
}
