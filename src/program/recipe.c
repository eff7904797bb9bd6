#include "program/recipe.h"

#include "base/integers.h"
#include "program/recipe_format_1.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALL_SECTION "call"

/* ---- Writing ---- */

static void write_list(kiln__text *out, const char *key, int count, const int64_t *numbers)
{
    kiln__text_format(out, " %s=", key);
    for (int k = 0; k < count; k++) kiln__text_format(out, "%s%" PRId64, k ? "," : "", numbers[k]);
}

/* The first view of all these calls whose span meets that of `a`, which is one of them; and its number. */
static const kiln_array *first_to_meet(const kiln__call *call, const kiln_array *a, int *number)
{
    for (*number = 0; call; call = call->next)
        for (int i = 0; i < call->outputs + call->inputs; i++, ++*number) {
            const kiln_array *view = kiln__view_of_call(call, i);
            if (view == a || kiln__spans_meet(view, a)) return view;
        }
    return a;
}

/* A view's place is given from the first view whose span it meets, and that one's from an aligned address. */
static void write_view(kiln__text *out, const kiln__call *first, const kiln__call *call, int i)
{
    const kiln_array *a = kiln__view_of_call(call, i);
    kiln__text_format(out, "%s type=%s", i < call->outputs ? "out" : "in", kiln_dtype_name(a->dtype));
    if (kiln__is_scalar(a)) {
        write_list(out, kiln__is_weak(a) ? "weak" : "typed", 1, (const int64_t *)&a->private_[1]);
    } else if (kiln__is_range(a)) {
        write_list(out, "shape", a->ndim, a->shape);
        write_list(out, "strides", a->ndim, a->strides);
        write_list(out, "first", 1, (const int64_t *)&a->private_[1]);
    } else {
        int memory = 0;
        const kiln_array *base = a;
        for (const kiln_array *later = NULL; base != later;) later = base, base = first_to_meet(first, base, &memory);
        const int64_t offset = (int64_t)((uintptr_t)a->data - (uintptr_t)base->data / 256 * 256);
        write_list(out, "shape", a->ndim, a->shape);
        write_list(out, "strides", a->ndim, a->strides);
        kiln__text_format(out, " memory=%d offset=%" PRId64 " bit=%" PRId64, memory, offset, a->bit_offset);
    }
    if (first->next && i < call->outputs && call->readers[i]) kiln__text_format(out, " readers=%d", call->readers[i]);
    kiln__text_format(out, "\n");
}

static void write_call(kiln__text *out, const kiln__call *first, const kiln__call *call, const kiln__planner *planner)
{
    const kiln__device *device = &planner->device;
    const kiln__plan_settings *tuned = &planner->settings;
    kiln__text lines = {0};
    kiln__text_format(&lines, "call op=%s axes=%u axis=%d alpha=%d%s%s\n",
                      kiln__operation_name(call->op, call->reduction), call->axes, call->axis, call->alpha != 0,
                      call->beta != 0 ? " beta=1" : "", call != first && call->starts_phase ? " phase=1" : "");
    kiln__text_format(&lines, "device sms=%d threads=%d l2=%" PRId64 " shared=%d bandwidth=%d\n", device->sm_count,
                      device->threads_per_sm, device->l2_bytes, device->shared_bytes, device->bandwidth);
    kiln__text_format(&lines, "options width=%d block=%d general=%d%s\n", planner->width, planner->block,
                      planner->general, planner->is_evicted ? " evicted=1" : "");
    kiln__text_format(&lines, "tuned block=%d unroll=%d fill=%d\n", tuned->block, tuned->unroll, tuned->fill);
    for (int i = 0; i < call->outputs + call->inputs; i++) write_view(&lines, first, call, i);
    kiln__add_section(out, CALL_SECTION, kiln__span_of(&lines));
    out->failed |= lines.failed;
    kiln__text_free(&lines);
    for (int t = 0; call->expr && t < TEXT_COUNT; t++)
        if (call->expr->text[t]) kiln__add_string_section(out, kiln__expr_text_names[t], call->expr->text[t]);
}

void kiln__write_recipe(kiln__text *out, const kiln__call *first, const kiln__planner *planner)
{
    for (const kiln__call *call = first; call; call = call->next) write_call(out, first, call, planner);
}

/* ---- Reading ---- */

typedef struct {
    const char *line;
    bool sound; /* until something is missing or out of range */
} reader;

/* What follows " KEY=" in the line, or NULL. */
static const char *value_of(const reader *r, const char *key)
{
    const size_t length = strlen(key);
    for (const char *at = strchr(r->line, ' '); at; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, key, length) == 0 && at[1 + length] == '=') return at + length + 2;
    return NULL;
}

/* Returns how many numbers there are. */
static int read_list(reader *r, const char *key, int most, int64_t *numbers)
{
    const char *at = value_of(r, key);
    int count = 0;
    r->sound &= at != NULL;
    while (r->sound && *at && *at != ' ') {
        char *end;
        errno = 0;
        const int64_t number = strtoll(at, &end, 10);
        r->sound = count < most && end != at && errno == 0;
        if (r->sound) numbers[count++] = number;
        at = end + (*end == ',');
    }
    return count;
}

static int64_t read_number(reader *r, const char *key, int64_t least, int64_t most)
{
    int64_t number = least;
    r->sound &= read_list(r, key, 1, &number) == 1 && number >= least && number <= most;
    return r->sound ? number : least;
}

static int read_power_of_two(reader *r, const char *key, int least, int most)
{
    const int number = (int)read_number(r, key, 0, most);
    r->sound &= number == 0 || (number >= least && number == floor_pow2(number));
    return number;
}

static const char *read_word(const reader *r, const char *key, char word[32])
{
    const char *at = value_of(r, key);
    snprintf(word, 32, "%.*s", at ? (int)strcspn(at, " ") : 0, at ? at : "");
    return word;
}

static kiln_array read_view(reader *r)
{
    char word[32];
    kiln_array a = {.dtype = KILN_BIT};
    while (a.dtype && strcmp(kiln_dtype_name(a.dtype), read_word(r, "type", word)) != 0) a.dtype--;
    if (!value_of(r, "shape")) {
        const bool weak = value_of(r, "weak") != NULL;
        a.private_[0] = weak ? VIEW_WEAK_SCALAR : VIEW_TYPED_SCALAR;
        a.private_[1] = (uint64_t)read_number(r, weak ? "weak" : "typed", INT64_MIN, INT64_MAX);
        r->sound &= !weak || a.dtype == KILN_F64 || a.dtype == KILN_I64 || a.dtype == KILN_U64;
        return a;
    }
    a.ndim = read_list(r, "shape", KILN_MAX_AXES, a.shape);
    r->sound &= read_list(r, "strides", KILN_MAX_AXES, a.strides) == a.ndim;
    if (value_of(r, "first")) {
        a.private_[0] = VIEW_RANGE;
        a.private_[1] = (uint64_t)read_number(r, "first", 0, INT64_C(1) << 58);
        r->sound &= a.dtype && kiln__dtypes[a.dtype].kind == KIND_INTEGER;
        return a;
    }
    a.bit_offset = read_number(r, "bit", 0, INT64_MAX);
    const int64_t reach = INT64_C(1) << 49,
                  memory = read_number(r, "memory", 0, (int64_t)KILN_MAX_STEPS * KILN_LAYOUT_OPERANDS);
    a.data = (void *)(uintptr_t)(4 * reach * memory + reach + read_number(r, "offset", -reach, reach));
    return a;
}

static bool starts_with(const reader *r, const char *word)
{
    return strncmp(r->line, word, strlen(word)) == 0;
}

static void read_line(reader *r, kiln__recipe *recipe)
{
    kiln__call *call = &recipe->call;
    kiln__planner *planner = &recipe->planner;
    char word[32];
    if (starts_with(r, "call ")) {
        r->sound &= kiln__find_operation(read_word(r, "op", word), &call->op, &call->reduction);
        call->axes = (unsigned)read_number(r, "axes", 0, UINT32_MAX);
        call->axis = (int)read_number(r, "axis", -KILN_MAX_AXES, KILN_MAX_AXES);
        call->alpha = (double)read_number(r, "alpha", 0, 1);
        call->beta = value_of(r, "beta") != NULL;
        call->starts_phase = value_of(r, "phase") != NULL;
    } else if (starts_with(r, "device ")) {
        planner->device.sm_count = (int)read_number(r, "sms", 1, INT16_MAX);
        planner->device.threads_per_sm = (int)read_number(r, "threads", 1, INT16_MAX);
        planner->device.l2_bytes = read_number(r, "l2", 0, INT32_MAX);
        planner->device.shared_bytes = (int)read_number(r, "shared", 0, INT32_MAX);
        planner->device.bandwidth = (int)read_number(r, "bandwidth", 0, 1 << 20);
    } else if (starts_with(r, "options ")) {
        planner->width = read_power_of_two(r, "width", 1, KILN_ACCESS_BYTES);
        planner->block = (int)read_number(r, "block", 0, 1024) / 32 * 32;
        planner->general = read_number(r, "general", 0, 1);
        planner->is_evicted = value_of(r, "evicted") && read_number(r, "evicted", 0, 1);
    } else if (starts_with(r, "tuned ")) {
        planner->settings.block = read_power_of_two(r, "block", 32, 1024);
        planner->settings.unroll = read_power_of_two(r, "unroll", 1, 8);
        planner->settings.fill = read_power_of_two(r, "fill", 32, 1 << 16);
    } else {
        const bool is_input = starts_with(r, "in ");
        const int count = call->outputs + call->inputs;
        r->sound &= count < KILN_COUNT_OF(recipe->views) && (is_input || (starts_with(r, "out ") && !call->inputs));
        if (r->sound && value_of(r, "readers")) recipe->readers[count] = (int)read_number(r, "readers", 0, INT32_MAX);
        if (r->sound) recipe->views[count] = read_view(r), ++*(is_input ? &call->inputs : &call->outputs);
    }
}

static bool read_call(kiln__span section, kiln__recipe *recipe)
{
    kiln__text lines = {0};
    kiln__text_add(&lines, section.data, section.length);
    reader r = {.sound = !lines.failed && strncmp(lines.data, "call ", 5) == 0};
    for (char *rest = lines.data; r.sound && rest && *rest;) {
        r.line = strsep(&rest, "\n");
        read_line(&r, recipe);
    }
    kiln__text_free(&lines);
    return r.sound;
}

static bool read_texts(kiln__span *rest, kiln__recipe *recipe)
{
    kiln__span name, body;
    for (int t = 0; t < TEXT_COUNT; t++) {
        kiln__span after = *rest;
        if (!kiln__next_section(&after, &name, &body) || !kiln__span_is(name, kiln__expr_text_names[t])) continue;
        kiln__text_add(&recipe->texts[t], body.data, body.length);
        if (recipe->texts[t].failed) return false;
        recipe->expr.text[t] = recipe->texts[t].data;
        *rest = after;
    }
    if (!recipe->expr.text[TEXT_CODE]) return true;
    recipe->call.expr = &recipe->expr;
    return kiln__finish_expr(&recipe->expr) == KILN_OK;
}

static bool read_one(kiln__span *rest, kiln__recipe *recipe)
{
    kiln__span kind, body;
    kiln__call *call = &recipe->call;
    recipe->planner.device = KILN_REFERENCE_DEVICE;
    const bool sound =
        kiln__next_section(rest, &kind, &body) && read_texts(rest, recipe) &&
        (kiln__span_is(kind, CALL_SECTION) ? read_call(body, recipe)
                                           : kiln__call_of_format_1(kind, body, call, recipe->views, &recipe->planner));
    call->out = recipe->views;
    call->in = recipe->views + call->outputs;
    call->readers = recipe->readers;
    return sound;
}

kiln_status kiln__read_recipe(const kiln__entry *entry, kiln__recipe *recipe)
{
    kiln__span rest = kiln__span_of(&entry->part[PART_RECIPE]);
    for (int calls = 0; calls < KILN_MAX_STEPS && read_one(&rest, recipe); calls++, recipe = recipe->next) {
        if (rest.length == 0) return KILN_OK;
        recipe->next = calloc(1, sizeof *recipe);
        if (!recipe->next) return KILN_NO_HOST_MEMORY();
        recipe->call.next = &recipe->next->call;
    }
    return KILN_FAIL(KILN_ERR_FILE, "this kiln cannot read the recipe of %s; it may be from a later one",
                     kiln__part_text(entry, PART_NAME));
}

void kiln__recipe_free(kiln__recipe *recipe)
{
    for (kiln__recipe *one = recipe, *next; one; one = next) {
        for (int t = 0; t < TEXT_COUNT; t++) kiln__text_free(&one->texts[t]);
        next = one->next;
        if (one != recipe) free(one);
    }
}
