/* Seeded random sequences of calls give the same results fused as they do one by one. SEQUENCES=n sets their number. */
#include "arrays.h"
#include "jit/jit.h"
#include "runtime/context.h"

enum { MATRICES = 7, BUFFERS = MATRICES + 6, MOST_CALLS = 8 };

typedef enum { WHOLE, ROWS, COLUMNS } extent; /* a matrix, or one value for each of its rows or columns */
typedef enum { PLAIN, REVERSED, SHIFTED, TRANSPOSED, AS_INTEGERS, VIEW_KINDS } view_kind;
typedef enum {
    BINARY,
    COMPARE,
    SELECT,
    CAST,
    FILL,
    EXPRESSION,
    RANDOM,
    RANGE,
    TWO_OUTPUTS,
    TAKE,
    REDUCE,
    MAP_REDUCE,
    GEMV,
    NESTED,
    SCAN,
    MATMUL,
    SCATTER,
    COMPRESS,
    SYNC
} call_kind;

typedef struct {
    int buffer; /* -1 for a scalar */
    view_kind kind;
} operand;

typedef struct {
    call_kind kind;
    int choice;
    extent of;
    bool is_flat;
    operand out[2], in[3];
} call;

static struct {
    extent of;
    kiln_dtype t;
    bool is_temporary, has_values;
    int64_t n;
    kiln_array memory, now; /* vectors; a temporary has memory only for the run one by one */
} buffers[BUFFERS];

static int64_t rows, cols;
static kiln_array indices, places, count; /* no two of `places` are the same */
/* Products and nested sums are of small integers, so that any order gives the same bits. Only they use these. */
static kiln_array factors, square, terms;
static kiln_expr *two_outputs;

static void make_buffers(void)
{
    static const int64_t sides[] = {1, 3, 8, 33, 50, 132};
    static const kiln_dtype others[] = {KILN_F32, KILN_F16, KILN_BF16, KILN_I32, KILN_F64, KILN_U8};
    const kiln_dtype other = others[random_below(KILN_COUNT_OF(others))];
    rows = sides[random_below(KILN_COUNT_OF(sides))], cols = sides[random_below(KILN_COUNT_OF(sides))];
    new_arena();
    for (int i = 0; i < BUFFERS; i++) {
        buffers[i].of = i < MATRICES ? WHOLE : i < MATRICES + 3 ? ROWS : COLUMNS;
        buffers[i].t = i == 1 ? KILN_BOOL : random_below(3) ? KILN_F32 : other;
        buffers[i].is_temporary = i % 3 == 1 || i == 2;
        buffers[i].has_values = !buffers[i].is_temporary;
        buffers[i].n = (buffers[i].of == COLUMNS ? 1 : rows) * (buffers[i].of == ROWS ? 1 : cols);
        buffers[i].now = buffers[i].memory = new_vector(buffers[i].t, buffers[i].n + !buffers[i].is_temporary, 0);
        fill_uniform(buffers[i].memory, buffers[i].t == KILN_U8 ? 0 : -9, 9);
    }
    indices = new_vector(KILN_I32, cols, 0), count = new_vector(KILN_I64, 1, 0);
    factors = new_matrix(KILN_F32, rows, cols, 0, 0);
    terms = new_vector(KILN_F32, rows * cols, 0);
    for (int64_t i = 0; i < rows * cols; i++) put(factors, i, random_below(5) - 2);
    square = new_matrix(KILN_F32, cols, cols, 0, 0), places = new_vector(KILN_I32, cols, 0);
    for (int64_t i = 0; i < cols * cols; i++) put(square, i, random_below(5) - 2);
    for (int64_t i = 0; i < cols; i++) put(places, i, random_below(4) ? cols - 1 - i : cols + i);
    fill_uniform(indices, (double)-cols, (double)cols + 1);
}

static kiln_array view_of(operand x, bool is_flat)
{
    if (x.buffer < 0) return kiln_int(3);
    const int64_t n = buffers[x.buffer].n, shift = x.kind == SHIFTED && !buffers[x.buffer].is_temporary;
    const int64_t height = buffers[x.buffer].of == COLUMNS ? 1 : rows;
    kiln_array a = kiln_slice(buffers[x.buffer].now, 0, shift, shift + n, 1);
    if (x.kind == REVERSED) a = kiln_slice(a, 0, -1, KILN_END, -1);
    if (x.kind == AS_INTEGERS && a.dtype == KILN_F32) a.dtype = KILN_I32;
    if (is_flat) return a;
    return x.kind == TRANSPOSED ? kiln_transposed(kiln_reshape(a, KILN_SHAPE(-1, height)))
                                : kiln_reshape(a, KILN_SHAPE(height, -1));
}

/* Integers are never written over floats, and a temporary's first write is whole. */
static operand draw_output(extent of)
{
    for (;;) {
        const int i = (int)random_below(BUFFERS);
        if (buffers[i].of == of) return (operand){i, random_below(6) ? PLAIN : (view_kind)random_below(AS_INTEGERS)};
    }
}

/* Half of them are what the last call wrote. */
static operand draw_input(extent of, bool may_broadcast, int latest)
{
    for (;;) {
        const int i = latest >= 0 && random_below(2) ? latest : (int)random_below(BUFFERS);
        if (may_broadcast && random_below(8) == 0) return (operand){-1};
        if (buffers[i].has_values && (buffers[i].of == of || (may_broadcast && of == WHOLE && random_below(2))))
            return (operand){i, random_below(6) ? PLAIN : (view_kind)random_below(VIEW_KINDS)};
    }
}

static call draw_call(int latest)
{
    static const call_kind kinds[] = {BINARY, BINARY,     BINARY,     BINARY,      COMPARE, SELECT, CAST,
                                      FILL,   EXPRESSION, EXPRESSION, TWO_OUTPUTS, TAKE,    REDUCE, REDUCE,
                                      REDUCE, MAP_REDUCE, MAP_REDUCE, MAP_REDUCE,  GEMV,    GEMV,   GEMV,
                                      NESTED, COMPRESS,   SYNC,       RANDOM,      RANGE,   SCAN,   SCAN,
                                      MATMUL, SCATTER,    SCATTER};
    call c = {kinds[random_below(KILN_COUNT_OF(kinds))], (int)random_below(840)};
    const bool is_map = c.kind <= TWO_OUTPUTS, reduces = c.kind == REDUCE || c.kind == MAP_REDUCE;
    const extent before = latest >= 0 ? buffers[latest].of : WHOLE;
    c.of = is_map                               ? (random_below(4) ? before : WHOLE)
           : c.kind == GEMV || c.kind == NESTED ? (c.choice % 3 ? ROWS : COLUMNS)
           : !reduces                           ? WHOLE
           : before != WHOLE                    ? before
           : random_below(2)                    ? ROWS
                                                : COLUMNS;
    c.is_flat = is_map && random_below(8) == 0;
    for (int i = 0; i < 2; i++) c.out[i] = draw_output(c.of);
    for (int i = 0; i < 3; i++) c.in[i] = draw_input(is_map ? c.of : WHOLE, i > 0 && !c.is_flat, latest);
    if (c.kind == COMPARE && c.of == WHOLE) c.out->buffer = 1;
    if (c.kind == SELECT && buffers[1].has_values) c.in[2].buffer = 1;
    if (c.kind == GEMV) c.in[1] = draw_input(c.of == ROWS ? COLUMNS : ROWS, false, latest);
    return c;
}

/* The values that are added up are small integers, and extremes are never zeros of both signs. So any order gives the
 * same bits. */
static kiln_status reduce(const call *c, kiln_array out, kiln_array a, kiln_array b)
{
    static const kiln_reduction plain[] = {KILN_ARGMAX, KILN_ARGMIN, KILN_COUNT, KILN_ANY},
                                adding[] = {KILN_SUM, KILN_MEAN, KILN_NORM2};
    const unsigned axes = KILN_AXIS(c->of == ROWS);
    if (c->kind == REDUCE) return kiln_reduce(s, out, plain[c->choice % 4], a, axes);
    if (c->choice % 5 < 3) return KILN_MAP_REDUCE(s, out, adding[c->choice % 5], axes, "a > b ? 3 : 1", a, b);
    return KILN_MAP_REDUCE(s, out, c->choice % 5 == 3 ? KILN_MIN : KILN_MAX, axes, "a + 1", a);
}

/* A map makes A, or x, or neither. */
static kiln_status multiply(const call *c, kiln_array out, kiln_array a, kiln_array b)
{
    const bool is_turned = c->of == COLUMNS;
    const int made = c->choice / 3 % 4;
    kiln_array A = factors, x = kiln_at(factors, is_turned, 0);
    if (made == 0) KILN_TRY(KILN_MAP(s, A = kiln_reshape(terms, KILN_SHAPE(rows, cols)), "a > 0 ? 2 : -1", a));
    if (made >= 2) {
        x = kiln_slice(terms, 0, 0, count_of(b), 1);
        KILN_TRY(KILN_MAP(s, x, "a > 0 ? 2 : -1", kiln_at(b, is_turned, 0)));
    }
    return kiln_gemv(s, kiln_at(out, !is_turned, 0), 1, is_turned ? kiln_transposed(A) : A, x,
                     buffers[c->out->buffer].has_values && c->choice / 12 % 2);
}

/* A sum over a third axis, and then an extreme of those. */
static kiln_status nest(const call *c, kiln_array out, kiln_array a)
{
    const kiln_array sums = kiln_reshape(terms, KILN_SHAPE(rows, cols));
    const kiln_array line = kiln_slice(kiln_at(factors, 0, 0), 0, 0, 1 + c->choice % 8, 1);
    KILN_TRY(KILN_MAP_REDUCE(s, sums, KILN_SUM, KILN_AXIS(2), "a > b ? 3 : 1",
                             kiln_reshape(a, KILN_SHAPE(rows, cols, 1)), line));
    return kiln_reduce(s, out, c->choice / 8 % 2 ? KILN_ARGMIN : KILN_MAX, sums, KILN_AXIS(c->of == ROWS));
}

/* These three start with a map that makes small integers. */
static kiln_status scan_multiply_or_scatter(const call *c, kiln_array out, kiln_array a)
{
    static const kiln_reduction ops[] = {KILN_SUM, KILN_MAX, KILN_MIN};
    const kiln_array made = kiln_reshape(terms, KILN_SHAPE(rows, cols));
    const int op = c->choice % 4, axis = c->choice / 4 % 2;
    KILN_TRY(KILN_MAP(s, made, "a > 0 ? 1 : -1", a));
    if (c->kind == MATMUL) return kiln_matmul(s, out, 1, made, axis ? square : kiln_transposed(square), 0);
    if (c->kind == SCAN)
        return op < 3 ? kiln_scan(s, out, ops[op], made, axis) : kiln_recurrence(s, out, made, made, axis);
    return op < 3 && axis ? kiln_scatter(s, out, ops[op], 1, places, made)
                          : kiln_put(s, out, 1, places, op % 2 ? made : a);
}

static kiln_status run(const call *c)
{
    static kiln_status (*const binary[])(kiln_stream *, kiln_array, kiln_array, kiln_array) = {
        kiln_add, kiln_mul, kiln_add, kiln_mul, kiln_sub, kiln_div, kiln_max, kiln_mod};
    const kiln_array out = view_of(c->out[0], c->is_flat), a = view_of(c->in[0], c->is_flat),
                     b = view_of(c->in[1], c->is_flat), third = view_of(c->in[2], c->is_flat);
    switch (c->kind) {
    case BINARY: return binary[c->choice % KILN_COUNT_OF(binary)](s, out, a, b);
    case COMPARE: return kiln_compare(s, out, a, c->choice % 2 ? KILN_GT : KILN_LE, b);
    case SELECT: return kiln_select(s, out, third, a, b);
    case CAST: return kiln_cast(s, out, a);
    case FILL: return kiln_fill(s, out, kiln_int(c->choice % 7));
    case EXPRESSION: return KILN_MAP(s, out, "a > b ? (a > c) : 2 + (b < c)", a, b, third);
    case TWO_OUTPUTS:
        return kiln_apply(s, KILN_ARRAYS(out, view_of(c->out[1], c->is_flat)), two_outputs, KILN_ARRAYS(a, b));
    case RANDOM:
        return kiln_random(s, out, kiln__dtypes[out.dtype].kind == KIND_FLOAT ? c->choice % 2 : KILN_RANDOM_BITS, 1,
                           kiln_int(c->choice));
    case RANGE: return kiln_add(s, out, a, kiln_reshape(kiln_arange(KILN_I16, count_of(out)), out.ndim, out.shape));
    case SCAN:
    case MATMUL:
    case SCATTER: return scan_multiply_or_scatter(c, out, a);
    case TAKE: return kiln_take(s, out, a, 1, indices);
    case GEMV: return multiply(c, out, a, b);
    case NESTED: return nest(c, out, a);
    case COMPRESS: return KILN_MAP_COMPRESS(s, view_of(c->out[0], true), count, "a > 1", a);
    case SYNC: return kiln_sync(s);
    default: return reduce(c, out, a, b);
    }
}

/* Draws calls and runs them, keeping those that are not refused. Narrow packs keep their kernels few. */
static void run_one_by_one(call *calls)
{
    OK(kiln_set_launch_options(s, &(kiln_launch_options){.width = 1}));
    for (int kept = 0, latest = -1; kept < MOST_CALLS;) {
        call *c = &calls[kept];
        *c = draw_call(latest);
        if ((c->kind == COMPRESS || c->kind == SCATTER) && !buffers[c->out->buffer].has_values) continue;
        const kiln_status status = run(c);
        EXPECT(status == KILN_OK || status == KILN_ERR_ARG || strstr(kiln_last_error(), "gives a float"), "%s",
               kiln_last_error());
        kept += status == KILN_OK;
        if (status != KILN_OK || c->kind == SYNC) continue;
        buffers[latest = c->out->buffer].has_values = true;
        if (c->kind == TWO_OUTPUTS) buffers[c->out[1].buffer].has_values = true;
    }
    OK(kiln_set_launch_options(s, NULL));
}

static void run_fused(call *calls, const bool *had_values)
{
    OK(kiln_fuse_begin(s));
    for (int i = 0; i < BUFFERS; i++) {
        if (buffers[i].is_temporary) buffers[i].now = kiln_temp(s, buffers[i].t, 1, &buffers[i].n);
        buffers[i].has_values = had_values[i];
    }
    for (const call *c = calls; c < calls + MOST_CALLS; c++) {
        if (c->kind >= GEMV && c->kind <= SCATTER) {
            const bool is_x = c->kind == GEMV && c->choice / 3 % 4;
            terms = kiln_temp(s, KILN_F32, KILN_SHAPE(!is_x ? rows * cols : c->of == ROWS ? cols : rows));
        }
        run(c);
        if (c->kind != SYNC) buffers[c->out->buffer].has_values = true;
        if (c->kind == TWO_OUTPUTS) buffers[c->out[1].buffer].has_values = true;
    }
    OK(kiln_fuse_end(s));
}

/* Returns whether any calls merged. */
static bool check_sequence(int seed)
{
    char what[32];
    call calls[MOST_CALLS];
    bool had_values[BUFFERS];
    snprintf(what, sizeof what, "sequence %d", seed);
    seed_random((uint64_t)seed + 1);
    make_buffers();
    for (int i = 0; i < BUFFERS; i++) had_values[i] = buffers[i].has_values;

    upload_arena();
    const uint64_t at_start = stats_of(ctx).launches;
    run_one_by_one(calls);
    const uint64_t one_by_one = stats_of(ctx).launches - at_start;
    download_arena();
    upload_arena();
    for (int i = 0; i < BUFFERS; i++)
        for (int64_t k = 0; k <= buffers[i].n && !buffers[i].is_temporary; k++) take_result(buffers[i].memory, k);
    take_result(count, 0);

    run_fused(calls, had_values);
    download_arena();
    for (int i = 0; i < BUFFERS; i++)
        for (int64_t k = 0; k <= buffers[i].n && !buffers[i].is_temporary; k++)
            if (isnan(get(buffers[i].memory, k)) || get(buffers[i].memory, k) != got(buffers[i].memory, k))
                expect_close(buffers[i].memory, k, get(buffers[i].memory, k), 0, what);
    expect_untouched(what);
    return stats_of(ctx).launches - at_start < 2 * one_by_one;
}

enum { SEQUENCES_IN_TEST = 8 };

/* A fused kernel that does not compile would otherwise pass unseen, since the calls then run separately. */
static void note_fallback(void *fell_back, int level, const char *line)
{
    if (level == KILN_LOG_COMPILES && strstr(line, "running the calls separately")) *(bool *)fell_back = true;
}

/* For half of them the context is told of a tiny GPU, so that some go in boxes, or sum columns beside their rows. */
START_TEST(fused_calls_give_what_they_do_one_by_one)
{
    const kiln__device device = ctx->device;
    const kiln__logger logger = ctx->jit->logger;
    static bool fell_back;
    int merged = 0;
    ctx->jit->logger = (kiln__logger){KILN_LOG_COMPILES, note_fallback, &fell_back};
    OK(kiln_expr_create(&(kiln_expr_desc){.code = "p = i % 5 + (a > b); q = a < b;", .outputs = "p, q", .index = "i"},
                        &two_outputs));
    for (int seed = _i * SEQUENCES_IN_TEST; seed < (_i + 1) * SEQUENCES_IN_TEST; seed++) {
        ctx->device.l2_bytes = seed % 2 ? 16 << 10 : device.l2_bytes;
        ctx->device.sm_count = seed % 2 ? 2 : device.sm_count;
        fell_back = false;
        merged += check_sequence(seed);
        EXPECT(!fell_back, "a fused kernel of sequence %d does not compile", seed);
    }
    ctx->device = device;
    ctx->jit->logger = logger;
    kiln_expr_destroy(two_outputs);
    ck_assert_int_gt(merged, SEQUENCES_IN_TEST / 2);
}
END_TEST

void add_tests(TCase *tests)
{
    const char *wanted = getenv("SEQUENCES");
    const long sequences = wanted ? strtol(wanted, NULL, 10) : on_gpu ? 64 : 16;
    ADD_TIMES(fused_calls_give_what_they_do_one_by_one, (int)(sequences / SEQUENCES_IN_TEST));
}
