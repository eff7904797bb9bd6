/* Which calls share a kernel, and what they store. Nothing here is compiled or run. */
#include "fuse/groups.h"
#include "ops/call.h"
#include "ops/precompile.h"
#include "support.h"

#include <ctype.h>

bool shares_no_context(void)
{
    return true;
}

enum { SIDE = 200, LARGE_SIDE = 4096 };

/* A call is "OUT = OPERATION IN...", and a reduction's name ends in its axis. Arrays are f32, and SIDE x SIDE but for
 * r, s and m, which are columns, and k and v, which are vectors. t, u and m are temporaries, and w is one that outlives
 * the flush. n is a temporary vector. A mark after a name changes the view. A capital
 * has LARGE_SIDE instead. */
static const struct {
    const char *why, *calls;
    const char *kernels; /* the calls of each, and after a colon how many arrays it has; + is between phases */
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
    {"a read that is reversed within each row", "t = add a b; y = copy t~", "1:3 + 2:2", "at other places"},
    {"a transposed read", "t = add a b; y = add t t'", "1:3, 2:3", "at other places"},
    {"a shifted write", "y = add a b; a+ = copy c", "1:3, 2:2", "at other places"},
    {"a read as another type", "y = add a b; z# = copy y#", "1:3, 2:2", "as another type"},
    {"outputs in two orders", "y = add a b; z' = add a b", "1:3, 2:3", "different orders"},
    {"but inputs may be", "t = add a b'; y = add t c", "1 2:4"},
    {"a take is a map", "t = take a k#; y = add t b", "1 2:4"},
    {"its source must be stored", "t = add a b; y = take t k#", "1:3, 2:3", "at other places"},
    {"a map into a reduction", "t = mul a b; r = reduce_sum1 t", "1 2:3"},
    {"which stores what is still needed", "y = mul a b; r = reduce_sum1 y", "1 2:4"},
    {"but not across its input's rows", "T = mul A B'; R = reduce_sum1 T", "1:3, 2:2", "different orders"},
    {"siblings share a pass", "r = reduce_sum1 a; s = reduce_max1 a", "1 2:3"},
    {"if it has room", "r = reduce_norm21 a; s = reduce_norm21 b; m = reduce_sum1 c", "1 2:4, 3:2",
     "too many reductions"},
    {"an epilogue", "m = reduce_sum1 a; r = div m s", "1 2:3"},
    {"a sibling after an epilogue", "m = reduce_sum1 a; m = mul m m; s = reduce_max1 a; r = sub s m", "1 2 3 4:3"},
    {"an epilogue uses a result", "m = reduce_sum1 a; r = add s s", "1:2, 2:3", "does not use them"},
    {"rows", "m = reduce_max1 a; t = sub a m; m = reduce_sum1 t; y = div t m", "1 2 3 4:2"},
    {"a row's value may be read and then written", "y = mul a r; r = reduce_sum1 y", "1 2:4"},
    {"a result is not there for another row", "m = reduce_max1 a; y = sub a m'", "1:2, 2:3", "at other places"},
    {"short rows may lie across memory", "n = reduce_max0 a; y = sub a n", "1 2:2"},
    {"but not long ones", "N = reduce_max0 A; Y = sub A N", "1:2, 2:3", "lie across memory"},
    {"a vector is one row", "m1 = reduce_sum0 k; v = div k m1", "1 2:2"},
    {"unless it is long", "m1 = reduce_sum0 A_; Y_ = div A_ m1", "1:2, 2:3", "a row is too long"},
    {"a short reduction nests", "m = reduce_sum1 a4; r1 = reduce_max0 m", "1 2:2"},
    {"a long one does not", "m = reduce_sum1 a; r1 = reduce_max0 m", "1:2, 2:2", "one short axis"},
    {"nor one that stores", "y4 = copy a4; m = reduce_sum1 y4; r1 = reduce_max0 m", "1 2:3, 3:2", "stores elements"},
    {"nor one of a single element", "r = mul s s; m = reduce_sum1 r; k1 = reduce_max0 m", "1 2:4, 3:2"},
    {"a product's epilogue", "n = gemv a k; v = add n v", "1 2:4"},
    {"a map into a product", "a = add a b; v = gemv a' k", "1 2:5"},
    {"but not beside one", "y = add a b; v = gemv c k", "1:3, 2:3", "no array in common"},
    {"a product makes its x", "m1 = reduce_norm20 k; n = div k m1; v = gemv a n", "1 2:2 + 3:3"},
    {"twins make it once", "n = add k k; v = gemv a n; r_ = gemv b n", "1:3 + 2 3:5"},
    {"unless others need that", "n = add k k; v = gemv a n; k = add v n", "1:3, 2 3:5"},
    {"or it writes what x is made from", "n = add k k; k = gemv a n", "1:3, 2:3"},
    {"rows end in column sums", "N = gemv A K; V = gemv A' N; V = add V K", "1 2 3:4"},
    {"whichever comes first", "V = reduce_sum0 A; R = reduce_max1 A", "1 2:3"},
    {"but only rows in memory", "N = gemv A' K; V = gemv A N", "1:3, 2:3"},
    {"and the sums are known only at the end", "N = gemv A K; V = gemv A' N; Y = sub A V", "1 2:3, 3:3",
     "all the rows"},
    {"and not in a small matrix", "n = gemv a k; v = gemv a' n", "1:3, 2:3", "read twice"},
    {"maps around a scan", "t = mul a b; u = scan_sum1 t; y = div u a", "1 2 3:3"},
    {"but no second scan", "T = scan_sum1 A; Y = scan_max1 T", "1:2, 2:2", "only with maps"},
    {"nor a reduction", "T = scan_sum1 A; R = reduce_max1 T", "1:2, 2:2", "only with maps"},
    {"nor a map that splits its axis", "t_ = scan_sum0 a_; y = add t k", "1:2, 2:3", "to be several"},
    {"scatters share their indices", "v = scatter_sum k# k; n = scatter_max k# k", "1 2:4"},
    {"but not their target", "v = scatter_sum k# k; v = scatter_max k# k", "1:3, 2:3", "at other places"},
    {"what a put goes into is stored first", "n = add k k; n = put k# k; v = copy n", "1:3, 2:3, 3:2"},
    {"a put is an epilogue", "n = gemv a k; v = put k# n", "1 2:4"},
    {"a scatter is not", "n = gemv a k; v = scatter_sum k# n", "1:3, 2:3", "only with maps"},
    {"a matrix product's epilogue", "t = matmul a b; y = add t k", "1 2:4"},
    {"but not if arithmetic bounds it", "T = matmul A B; Y = add T K", "1:3, 2:3", "left to cuBLAS"},
    {"nor a sibling", "y = matmul a b; z = matmul a c", "1:3, 2:3", "only maps of its results"},
    {"phases need little work", "T = add A B; Y = copy T~", "1:3, 2:2"},
    {"a call passes a kernel that it has nothing to do with", "t = mul a b; v = add k k; y = add t a", "1 3:3, 2:3"},
    {"but not one that writes its input", "y = mul a b; v = add k k; z = add y v", "1:3, 2:3, 3:3", "shapes differ"},
    {"or reads its output", "y = mul a b; v = add k k; k^ = copy y", "1:3, 2:3, 3:2"},
    {"temporaries move forward to their reader", "t = mul a b; v = add k k; y = add t v", "2:3, 1 3:4"},
    {"but not past a write to their input", "t = mul a k; k = add v v; y = add t k", "1:3, 2:3, 3:3"},
};

static kiln_array named(const char *word, kiln__held *held, kiln_array *temporaries)
{
    static const char temporary_names[] = "tumwn";
    const char letter = (char)tolower(*word);
    const bool is_column = strchr("rsm", letter), is_vector = strchr("kvn", letter);
    const int64_t side = isupper(*word) ? LARGE_SIDE : SIDE;
    kiln_array a = kiln_view((void *)((uintptr_t)letter << 30), KILN_F32, is_vector && word[1] != '^' ? 1 : 2,
                             (const int64_t[]){word[1] == '1' ? 1 : side, is_column        ? 1
                                                                          : word[1] == '4' ? 4
                                                                                           : side},
                             NULL);
    const char *temporary = strchr(temporary_names, letter);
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
    kiln_array temporaries[5] = {0};
    char text[200];
    snprintf(text, sizeof text, "%s", calls);
    for (char *rest = text; rest;) {
        char words[3][8], op[32];
        kiln_array views[3];
        const int count = sscanf(strsep(&rest, ";"), "%7s = %31s %7s %7s", words[0], op, words[1], words[2]) - 1;
        for (int i = 0; i < count; i++) views[i] = named(words[i], held, temporaries);
        kiln__call call = {.outputs = 1, .out = views, .inputs = count - 1, .in = views + 1, .alpha = 1};
        char *last = op + strlen(op) - 1;
        if (strchr("01", *last)) call.axes = KILN_AXIS(call.axis = *last - '0'), *last = '\0';
        ck_assert(kiln__find_operation(op, &call.op, &call.reduction));
        kiln__program program;
        OK(kiln__build_program(&program, &call));
        OK(kiln__hold(held, &call, kiln__build_program, (kiln_launch_options){0}));
    }
    kiln__ready_calls(held);
}

static void expect_recipe_to_give_the_kernel(const kiln__plan *plan)
{
    kiln__entry entry = {0}, again = {0};
    kiln__recipe recipe = {0};
    OK(kiln__describe_plan(plan, &entry));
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
    OK(kiln__group_calls(&groups, &held, &KILN_REFERENCE_DEVICE, NULL));
    for (kiln__group *group = groups.item; group < groups.item + groups.count; group++) {
        kiln__program program;
        kiln__program_of_group(&program, group);
        kiln__text_format(&found, "%s%d", group->phase ? " + " : found.length ? ", " : "", group->first->number);
        for (const kiln__held_call *call = group->first; call != group->last;)
            kiln__text_format(&found, " %d", (call = kiln__next_held(call))->number);
        int arrays = 0;
        for (int i = 0; i < program.layout.count; i++) arrays += program.layout.operand[i].view.data != NULL;
        kiln__text_format(&found, ":%d", arrays);
        kiln__plan_program(&group->plan, &program, &(kiln__planner){KILN_REFERENCE_DEVICE});
        if (group->ends_kernel) expect_recipe_to_give_the_kernel(&group->plan);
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
