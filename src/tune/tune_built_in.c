#include "tune/tune_built_in.h"

#include "base/integers.h"
#include "fuse/submit.h"
#include "ops/precompile.h"

#include <string.h>

enum { FIRST_CLASS = 8, MAX_CANDIDATES = 64 };

static const struct {
    const char *name;
    kiln__op op;
    bool by_rows; /* of a column-major matrix, it has a result for each row */
} examples[KILN_TUNED_KINDS] = {{"kiln.map", OP_MUL, false},
                                {"kiln.reduce_rows", OP_REDUCE, false},
                                {"kiln.reduce_columns", OP_REDUCE, true},
                                {"kiln.gemv_n", OP_GEMV, true},
                                {"kiln.gemv_t", OP_GEMV, false}};

typedef struct {
    kiln_context *context;
    const kiln__tuning_report *report;
    int kind;
    int64_t bytes;
    float *pool, *out, *expected, *scalar; /* calls go round the pool, so that they do not find their data in the L2 */
    int64_t pool_elements, next;
    int count, done, total;
    kiln__plan_settings settings[MAX_CANDIDATES];
    bool dropped[MAX_CANDIDATES];
} tuner;

const char *kiln__tuned_kind_name(int kind)
{
    return examples[kind].name + strlen(KILN_BUILT_IN_PREFIX);
}

static void list_candidates(tuner *t)
{
    static const int blocks[] = {128, 256, 512, 1024}, fills[] = {512, 1024, 2048, 8192};
    const bool is_map = examples[t->kind].op == OP_MUL;
    t->count = 1;
    for (int b = 0; b < KILN_COUNT_OF(blocks); b++)
        for (int unroll = is_map ? 1 : 2; unroll <= (is_map ? 4 : 8); unroll *= 2)
            for (int f = 0; f < (is_map ? 1 : KILN_COUNT_OF(fills)); f++)
                t->settings[t->count++] = (kiln__plan_settings){blocks[b], unroll, is_map ? 0 : fills[f]};
}

/* `views` gets the output and then the inputs. */
static kiln__call make_example(const tuner *t, const float *data, float *out, kiln_array views[3])
{
    const kiln__op op = examples[t->kind].op;
    const bool by_rows = examples[t->kind].by_rows;
    const int64_t n = t->bytes / 4, rows = (int64_t)1 << (ceil_log2(n) / 2), cols = n / rows, third = n / 3 / 64 * 64;
    const kiln_array matrix = kiln_col_major(data, KILN_F32, rows, cols, 0);
    views[0] = kiln_vector(out, KILN_F32, op == OP_MUL ? third : by_rows ? rows : op == OP_GEMV ? cols : 1);
    views[1] = op == OP_MUL                ? kiln_vector(data, KILN_F32, third)
               : op == OP_GEMV && !by_rows ? kiln_transposed(matrix)
                                           : matrix;
    views[2] = op == OP_MUL ? kiln_vector(data + third, KILN_F32, third)
                            : kiln_vector(t->pool, KILN_F32, by_rows ? cols : rows);
    return (kiln__call){op,
                        NULL,
                        1,
                        views,
                        kiln__ops[op].inputs,
                        views + 1,
                        .reduction = KILN_SUM,
                        .axes = by_rows ? KILN_AXIS(1) : KILN_ALL_AXES,
                        .alpha = 1};
}

static kiln__planner planner_for(const tuner *t, int candidate)
{
    return (kiln__planner){.device = t->context->device, .settings = t->settings[candidate]};
}

static kiln_status run_example(const tuner *t, kiln_stream *s, int candidate, const float *data, float *out)
{
    kiln_array views[3];
    const kiln__call call = make_example(t, data, out, views);
    const kiln__planner planner = planner_for(t, candidate);
    kiln__program program;
    KILN_TRY(kiln__build_program(&program, &call));
    return KILN_OPERATION(s, kiln__submit(s, &program, &planner));
}

static kiln_status run_candidate(void *user, kiln_stream *s, int candidate)
{
    tuner *t = user;
    t->next = t->next + t->bytes / 2 > t->pool_elements ? 0 : t->next + t->bytes / 4;
    return run_example(t, s, candidate, t->pool + t->next, t->out);
}

static kiln_status compile_candidates(const tuner *t)
{
    kiln_array views[3];
    const kiln__call call = make_example(t, t->pool, t->out, views);
    kiln__key keys[MAX_CANDIDATES];
    kiln__plan *plans = calloc(MAX_CANDIDATES, sizeof *plans);
    kiln_status status = plans ? KILN_OK : KILN_NO_HOST_MEMORY();
    for (int i = 0; i < t->count && status == KILN_OK; i++) {
        const kiln__planner planner = planner_for(t, i);
        status = kiln__plan_call(&plans[i], &call, &planner);
        if (status == KILN_OK) keys[i] = kiln__plan_key(&plans[i]);
    }
    if (status == KILN_OK) status = kiln__preload_kernels(t->context, t->count, keys);
    free(plans);
    return status;
}

/* The data are positive, so a sum in any order is close to the default's. */
static kiln_status drop_wrong(tuner *t, kiln_stream *s)
{
    kiln_array views[3];
    const kiln_array out = *make_example(t, t->pool, t->out, views).out, count = kiln_vector(t->scalar, KILN_I64, 1);
    KILN_TRY(run_example(t, s, 0, t->pool, t->expected));
    for (int i = 0; i < t->count; i++) {
        int64_t wrong;
        KILN_TRY(kiln_fill(s, out, kiln_scalar(-1)));
        KILN_TRY(run_example(t, s, i, t->pool, t->out));
        KILN_TRY(KILN_MAP_REDUCE(s, count, KILN_COUNT, KILN_ALL_AXES, "!(fabsf(a - b) <= 1e-4f * b)", out,
                                 kiln_vector(t->expected, KILN_F32, out.shape[0])));
        KILN_TRY(kiln_read_int(s, &wrong, count));
        t->dropped[i] = wrong != 0;
    }
    return t->dropped[0]
               ? KILN_FAIL(KILN_ERR_DRIVER, "the default gives another result each time; the GPU may be faulty")
               : KILN_OK;
}

static void report_progress(void *user)
{
    tuner *t = user;
    t->report->progress(++t->done, t->total);
}

static kiln_status tune_one(tuner *t, kiln_stream *s)
{
    kiln__fastest fastest;
    KILN_TRY(compile_candidates(t));
    KILN_TRY(drop_wrong(t, s));
    KILN_TRY(kiln__compare_timings(s, &(kiln__candidates){t->count, t->dropped, run_candidate, report_progress, t},
                                   &fastest));
    t->report->result(t->kind, t->bytes, &fastest, t->settings[fastest.winner]);
    return kiln__remember_settings(&t->context->tuning, examples[t->kind].name, t->bytes, t->settings[fastest.winner]);
}

/* Twice the class's least, so that it stands for the whole class. */
static int64_t example_bytes(int size_class)
{
    return INT64_C(2) << 2 * size_class;
}

static kiln_status make_data(tuner *t, kiln_stream *s, int64_t largest_bytes)
{
    t->pool_elements = max64(largest_bytes, t->context->simulated ? 0 : 8 * t->context->device.l2_bytes) / 4;
    KILN_TRY(KILN_MALLOC(s, t->pool_elements, &t->pool));
    KILN_TRY(KILN_MALLOC(s, largest_bytes / 8, &t->out));
    KILN_TRY(KILN_MALLOC(s, largest_bytes / 8, &t->expected));
    KILN_TRY(KILN_MALLOC(s, 2, &t->scalar));
    kiln_expr *noise;
    KILN_TRY(kiln_expr_create(
        &(kiln_expr_desc){.code = "((uint32_t)i * 2654435761u >> 8) * 0x1p-24f + 0.5f", .index = "i"}, &noise));
    const kiln_status status =
        kiln_apply(s, KILN_ARRAYS(kiln_vector(t->pool, KILN_F32, t->pool_elements)), noise, 0, NULL);
    kiln_expr_destroy(noise);
    return status;
}

static kiln_status tune_all(tuner *t, kiln_stream *s, unsigned kinds, int last_class)
{
    KILN_TRY(make_data(t, s, example_bytes(last_class)));
    for (t->kind = 0; t->kind < KILN_TUNED_KINDS; t->kind++) {
        list_candidates(t);
        t->total += kinds >> t->kind & 1 ? t->count * (last_class - FIRST_CLASS + 1) : 0;
    }
    for (t->kind = 0; t->kind < KILN_TUNED_KINDS; t->kind++)
        for (int size_class = FIRST_CLASS; kinds >> t->kind & 1 && size_class <= last_class; size_class++) {
            list_candidates(t);
            t->bytes = example_bytes(size_class);
            t->next = 0;
            KILN_TRY(tune_one(t, s));
        }
    return KILN_OK;
}

kiln_status kiln__tune_built_in(kiln_context *ctx, unsigned kinds, int64_t most_bytes,
                                const kiln__tuning_report *report)
{
    int last_class = FIRST_CLASS;
    while (last_class < KILN_TOP_SIZE_CLASS && example_bytes(last_class + 1) <= most_bytes) last_class++;
    tuner t = {.context = ctx, .report = report};
    kiln_stream *s = kiln_default_stream(ctx);
    kiln__failure failure = {0};
    kiln__keep_failure(&failure, tune_all(&t, s, kinds, last_class));
    void *const buffers[] = {t.pool, t.out, t.expected, t.scalar};
    for (int i = 0; i < KILN_COUNT_OF(buffers); i++) kiln_free(s, buffers[i]);
    return kiln__raise(&failure);
}
