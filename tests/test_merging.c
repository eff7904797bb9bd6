/* Which calls share a kernel, and what they store. Nothing here is compiled or run. */
#include "fuse/groups.h"
#include "ops/call.h"
#include "ops/precompile.h"
#include "support.h"

bool shares_no_context(void)
{
    return true;
}

enum { SIDE = 200 };

/* A call is "OUT = OPERATION IN...", and a reduction's name ends in its axis. Arrays are f32, and SIDE x SIDE but for
 * r, s and m, which are columns, and k and v, which are vectors. t, u and m are temporaries, and w is one that outlives
 * the flush. A mark after a name changes the view. */
static const struct {
    const char *why, *calls;
    const char *kernels; /* the calls of each, and after a colon how many arrays it reads and writes */
    const char *refusal;
} cases[] = {
    {"a dead temporary is never stored", "t = mul a b; y = add t c", "1 2:4"},
    {"nor is one that is used again", "t = mul a b; y = add t c; t = sub y a; z = add t t", "1 2 3 4:5"},
    {"one that lives on is", "w = mul a b; y = add w c", "1 2:5"},
    {"and so is one that a later kernel reads", "t = mul a b; y = add t c; z = copy t'", "1 2:5, 3:2"},
    {"independent maps share their inputs", "y = add a b; z = mul b a", "1 2:4"},
    {"only the last of two writes is stored", "y = add a b; y = mul y c", "1 2:4"},
    {"a write may follow a read", "y = add a a; a = copy c; z = add y a", "1 2 3:6"},
    {"a dense reshape keeps the index space", "t = mul a k; y_ = add t_ c_", "1 2:4"},
    {"shapes differ", "y = add a b; r = add s s", "1:3, 2:3", "the shapes differ"},
    {"a reversed read", "t = add a b; y = copy t~", "1:3, 2:2", "at other places"},
    {"a transposed read", "t = add a b; y = add t t'", "1:3, 2:3", "at other places"},
    {"a shifted write", "y = add a b; a+ = copy c", "1:3, 2:2", "at other places"},
    {"a read as another type", "y = add a b; z# = copy y#", "1:3, 2:2", "as another type"},
    {"outputs in two orders", "y = add a b; z' = add a b", "1:3, 2:3", "different orders"},
    {"but inputs may be", "t = add a b'; y = add t c", "1 2:4"},
    {"a take is a map", "t = take a k#; y = add t b", "1 2:4"},
    {"its source must be stored", "t = add a b; y = take t k#", "1:3, 2:3", "at other places"},
    {"a map into a reduction", "t = mul a b; r = reduce_sum1 t", "1 2:3"},
    {"which stores what is still needed", "y = mul a b; r = reduce_sum1 y", "1 2:4"},
    {"but not across its input's rows", "t = mul a b'; r = reduce_sum1 t", "1:3, 2:2", "different orders"},
    {"siblings share a pass", "r = reduce_sum1 a; s = reduce_max1 a", "1 2:3"},
    {"if they reduce the same axes", "r = reduce_sum1 a; k = reduce_sum0 a", "1:2, 2:2", "different axes"},
    {"and have room", "r = reduce_norm21 a; s = reduce_norm21 b; m = reduce_sum1 c", "1 2:4, 3:2",
     "too many reductions"},
    {"an epilogue", "m = reduce_sum1 a; r = div m s", "1 2:3"},
    {"a sibling after an epilogue", "m = reduce_sum1 a; m = mul m m; s = reduce_max1 a; r = sub s m", "1 2 3 4:3"},
    {"an epilogue uses a result", "m = reduce_sum1 a; r = add s s", "1:2, 2:3", "does not use them"},
    {"results are not there for each element", "m = reduce_max1 a; y = sub a m", "1:2, 2:3", "for each element"},
    {"a call passes a kernel that it has nothing to do with", "t = mul a b; v = gemv c k; y = add t a", "1 3:3, 2:3"},
    {"but not one that writes its input", "y = mul a b; v = gemv c k; z = add y v", "1:3, 2:3, 3:3", "of its own"},
    {"or reads its output", "y = mul a b; v = gemv z k; z = add y a", "1:3, 2:3, 3:3"},
    {"temporaries move forward to their reader", "t = mul a b; v = gemv c k; y = add t v", "2:3, 1 3:4"},
    {"but not past a write to their input", "t = mul a k; k = gemv c v; y = add t k", "1:3, 2:3, 3:3"},
};

static kiln_array named(const char *word, kiln__held *held, kiln_array *temporaries)
{
    static const char temporary_names[] = "tumw";
    const bool is_column = strchr("rsm", *word), is_vector = strchr("kv", *word);
    kiln_array a = kiln_view((void *)((uintptr_t)*word << 30), KILN_F32, 2 - is_vector,
                             (const int64_t[]){SIDE, is_column ? 1 : SIDE}, NULL);
    const char *temporary = strchr(temporary_names, *word);
    if (temporary) {
        kiln_array *made = &temporaries[temporary - temporary_names];
        if (!made->data) *made = a, OK(kiln__add_temporary(&held->temporaries, *word == 'w', made));
        a = *made;
    }
    if (word[1] == '#') a.dtype = KILN_I32;
    if (word[1] == '+') a.data = (void *)((uintptr_t)a.data + sizeof(float));
    if (word[1] == '~') return kiln_slice(a, 1, -1, KILN_END, -1);
    return word[1] == '\'' ? kiln_transposed(a) : word[1] == '_' ? kiln_reshape(a, KILN_SHAPE(-1)) : a;
}

static void hold_all(kiln__held *held, const char *calls)
{
    kiln_array temporaries[4] = {0};
    char text[200];
    snprintf(text, sizeof text, "%s", calls);
    for (char *rest = text; rest;) {
        char words[3][8], op[32];
        kiln_array views[3];
        const int count = sscanf(strsep(&rest, ";"), "%7s = %31s %7s %7s", words[0], op, words[1], words[2]) - 1;
        for (int i = 0; i < count; i++) views[i] = named(words[i], held, temporaries);
        kiln__call call = {.outputs = 1, .out = views, .inputs = count - 1, .in = views + 1, .alpha = 1};
        char *last = op + strlen(op) - 1;
        if (strchr("01", *last)) call.axes = KILN_AXIS(*last - '0'), *last = '\0';
        ck_assert(kiln__find_operation(op, &call.op, &call.reduction));
        kiln__program program;
        OK(kiln__build_program(&program, &call));
        OK(kiln__hold(held, &call, kiln__build_program, (kiln_launch_options){0}));
    }
    kiln__ready_calls(held);
}

static void expect_recipe_to_give_the_kernel(const kiln__program *program)
{
    kiln__plan plan;
    kiln__entry entry = {0}, again = {0};
    kiln__recipe recipe = {0};
    kiln__plan_program(&plan, program, &(kiln__planner){KILN_REFERENCE_DEVICE});
    OK(kiln__describe_plan(&plan, &entry));
    OK(kiln__read_recipe(&entry, &recipe));
    OK(kiln__describe_call(&recipe.call, &recipe.planner, &again));
    for (int part = 0; part < PART_FIRST_OUTPUT; part++)
        EXPECT(strcmp(kiln__part_text(&entry, part), kiln__part_text(&again, part)) == 0, "part %d of %s differs", part,
               kiln__part_text(&entry, PART_NAME));
    kiln__recipe_free(&recipe);
    kiln__entry_free(&entry);
    kiln__entry_free(&again);
}

START_TEST(calls_share_kernels_by_the_rules)
{
    kiln__held held = {0};
    kiln__groups groups = {0};
    kiln__text found = {0};
    hold_all(&held, cases[_i].calls);
    OK(kiln__group_calls(&groups, &held, NULL));
    for (const kiln__group *group = groups.item; group < groups.item + groups.count; group++) {
        kiln__program program;
        kiln__program_of_group(&program, group);
        for (const kiln__held_call *call = group->first; call; call = kiln__next_held(call))
            kiln__text_format(&found, "%s%d", call != group->first ? " " : found.length ? ", " : "", call->number);
        int arrays = 0;
        for (int i = 0; i < program.layout.count; i++) arrays += program.layout.operand[i].view.data != NULL;
        kiln__text_format(&found, ":%d", arrays);
        expect_recipe_to_give_the_kernel(&program);
    }
    const char *why = groups.item[groups.count - 1].why;
    EXPECT(strcmp(kiln__string(&found), cases[_i].kernels) == 0, "%s: %s, not %s", cases[_i].why, found.data,
           cases[_i].kernels);
    EXPECT(!cases[_i].refusal || (why && strstr(why, cases[_i].refusal)), "%s: %s", cases[_i].why, why);
    kiln__text_free(&found);
    KILN_FREE_LIST(&groups);
    kiln__free_held(&held);
}
END_TEST

START_TEST(temporaries_that_are_needed_at_once_lie_apart)
{
    enum { COUNT = 300, MOST_BYTES = 5000, LONGEST = 4 };
    kiln__temporaries list = {0};
    for (int i = 0; i < COUNT; i++) {
        const int first = (int)random_below(COUNT);
        KILN_APPEND(&list, (kiln__temporary){.bytes = 1 + random_below(MOST_BYTES),
                                             .first = first,
                                             .last = first + (int)random_below(LONGEST)});
    }
    int64_t bytes = 0;
    OK(kiln__lay_out_temporaries(&list, &bytes));
    for (const kiln__temporary *a = list.item; a < list.item + list.count; a++) {
        EXPECT(a->offset % 256 == 0 && a->offset + a->bytes <= bytes, "one lies at %" PRId64, a->offset);
        for (const kiln__temporary *b = list.item; b < a; b++)
            EXPECT(a->last < b->first || b->last < a->first || a->offset + a->bytes <= b->offset ||
                       b->offset + b->bytes <= a->offset,
                   "two meet at %" PRId64, a->offset);
    }
    ck_assert_int_lt(bytes, 12L * MOST_BYTES);
    KILN_FREE_LIST(&list);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(calls_share_kernels_by_the_rules, cases);
    ADD(temporaries_that_are_needed_at_once_lie_apart);
}
