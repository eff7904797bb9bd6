#include "ops/pass.h"

#include "jit/source.h"
#include "ops/recipe.h"

#include <string.h>

_Static_assert(sizeof(kiln__pass_params) <= KILN_KEY_BYTES, "the params must fit a key");

const kiln__op_facts kiln__ops[OP_COUNT] = {{"gt", "Gt", 2},
                                            {"lt", "Lt", 2},
                                            {"eq", "Eq", 2},
                                            {"ge", "Ge", 2},
                                            {"le", "Le", 2},
                                            {"ne", "Ne", 2},
                                            {"add", "Add", 2},
                                            {"sub", "Sub", 2},
                                            {"mul", "Mul", 2},
                                            {"div", "Div", 2},
                                            {"floor_div", "FloorDiv", 2},
                                            {"mod", "Mod", 2},
                                            {"min", "Min", 2},
                                            {"max", "Max", 2},
                                            {"and", "And", 2},
                                            {"or", "Or", 2},
                                            {"xor", "Xor", 2},
                                            {"not", "Not", 1},
                                            {"copy", "First", 1},
                                            {"cast", "First", 1},
                                            {"fill", "First", 1},
                                            {"select", "Select", 3},
                                            {"take", "Take", 2},
                                            {"map", "kiln_expression", 0},
                                            {"mask", "Second", 2}};

const kiln__op_facts kiln__reductions[KILN_COMBINE + 1] = {
    {"reduce_sum", "Sum", 1},       {"reduce_prod", "Prod", 1},   {"reduce_mean", "Mean", 1},
    {"reduce_min", "Least", 1},     {"reduce_max", "Most", 1},    {"reduce_argmin", "ArgMin", 1},
    {"reduce_argmax", "ArgMax", 1}, {"reduce_norm2", "Norm2", 1}, {"reduce_count", "Count", 1},
    {"reduce_any", "Any", 1},       {"reduce_all", "All", 1},     {"reduce_combine", "Custom<kiln_combiner>::Of", 1}};

/* In a kernel's name, the letter follows the operand's type. */
static const struct {
    const char *name, *letter;
} accesses[ACCESS_COUNT] = {{"SCALAR", "s"},  {"INDEX", "i"}, {"REPEATED", "r"}, {"ALIGNED", ""}, {"SHIFTED", "h"},
                            {"STRIDED", "g"}, {"TILED", "t"}, {"BITS", ""},      {"WORDS", "w"},  {"STREAMED", "o"}};

static kiln_dtype dtype_of(const kiln__pass_params *p, int i)
{
    return (kiln_dtype)(p->operand[i] % 16);
}

static kiln__access access_of(const kiln__pass_params *p, int i)
{
    return (kiln__access)(p->operand[i] / 16);
}

static bool reduces(const kiln__pass_params *p)
{
    return p->kind == PASS_REDUCE_ROWS || p->kind == PASS_REDUCE_COLUMNS;
}

static bool finds_place(const kiln__pass_params *p)
{
    return reduces(p) && (p->reduction == KILN_ARGMIN || p->reduction == KILN_ARGMAX);
}

static const char *type_name(int t)
{
    return kiln__dtypes[t].kernel_name;
}

void kiln__generalise_pass(kiln__pass_params *p)
{
    if (reduces(p)) p->kind = PASS_REDUCE_ROWS, p->kept_rank = KILN_MAX_AXES;
    p->width = p->unroll = 1;
    p->unsplit = 0;
    p->warps = KILN_DEFAULT_BLOCK / KILN_WARP;
    p->rank = KILN_MAX_AXES;
    for (int i = 0; i < p->count; i++)
        p->operand[i] =
            (uint8_t)(16 * kiln__general_access(access_of(p, i), dtype_of(p, i), i < p->outputs) + dtype_of(p, i));
}

kiln__key kiln__pass_key(kiln__pass *pass, bool general)
{
    kiln__pass_params *p = &pass->params;
    p->outputs = (uint8_t)pass->layout.outputs;
    p->count = (uint8_t)pass->layout.count;
    for (int i = 0; i < p->count; i++) {
        const kiln__operand *operand = &pass->layout.operand[i];
        p->operand[i] = (uint8_t)(16 * (reduces(p) && i == 0 ? ACCESS_STRIDED : operand->access) + operand->dtype);
    }
    if (general) kiln__generalise_pass(p);
    kiln__key key = {.describe = kiln__describe_pass, .detail = pass->expr};
    if (pass->expr) key.hash = pass->expr->hash;
    memcpy(key.params, p, sizeof *p);
    return key;
}

bool kiln__is_sound_pass(const kiln__pass_params *p, const kiln_expr *expr)
{
    bool sound = p->kind < PASS_COUNT && p->op < OP_COUNT && p->reduction <= KILN_COMBINE && p->compute <= KILN_BIT &&
                 p->count <= KILN_COUNT_OF(p->operand) && p->outputs <= p->count && p->count > 0 &&
                 (p->op == OP_EXPR) == (expr != NULL) && (p->kind != PASS_COMPRESS || kiln__is_dtype(p->result)) &&
                 ((p->op != OP_SELECT && p->op != OP_TAKE) || p->compute) &&
                 (p->reduction != KILN_COMBINE || (expr && expr->text[TEXT_COMBINE]));
    for (int i = 0; sound && i < p->count; i++)
        sound = kiln__is_dtype(dtype_of(p, i)) && access_of(p, i) < ACCESS_COUNT;
    return sound;
}

void kiln__list_operands(kiln__layout *layout, int first, void **arguments)
{
    for (int i = first; i < layout->count; i++) *arguments++ = &layout->operand[i].view;
}

static void write_name(kiln__text *name, const kiln__pass_params *p, const kiln_expr *expr)
{
    if (p->kind == PASS_COMPRESS)
        kiln__text_format(name, "compress_%s", kiln_dtype_name(p->result));
    else
        kiln__text_format(name, "%s", reduces(p) ? kiln__reductions[p->reduction].name : kiln__ops[p->op].name);
    if (p->kind == PASS_REDUCE_COLUMNS) kiln__text_format(name, "_columns");
    for (int i = 0; i < p->count; i++)
        kiln__text_format(name, "_%s%s", kiln_dtype_name(dtype_of(p, i)),
                          reduces(p) && i == 0 ? "" : accesses[access_of(p, i)].letter);
    kiln__text_format(name, "_w%du%dr%d", p->width, p->unroll, p->rank);
    if (reduces(p)) kiln__text_format(name, "k%d", p->kept_rank);
    if (p->warps * KILN_WARP != KILN_DEFAULT_BLOCK) kiln__text_format(name, "b%d", p->warps * KILN_WARP);
    if (reduces(p) && !p->unsplit) kiln__text_format(name, "_split");
    if (expr) kiln__text_format(name, "_%08x", (unsigned)expr->hash.low);
}

/* The compiler's messages name the text, and count its lines from 1. */
static void write_user_text(kiln__text *out, const char *label, const char *text, const char *ending)
{
    kiln__text_format(out, "\n#line 1 \"%s\"\n", label);
    kiln__add_clean_source(out, text);
    kiln__text_format(out, "%s\n#line 1 \"kernel.cu\"\n", ending);
}

static void write_expression(kiln__text *out, const kiln__pass_params *p, const kiln_expr *expr)
{
    const char *const *text = expr->text;
    kiln__text_format(out, "#include \"expression.cuh\"\n");
    if (text[TEXT_PREAMBLE]) write_user_text(out, "preamble", text[TEXT_PREAMBLE], "");
    kiln__text_format(out, "struct kiln_expression {\n__device__ static %s(",
                      expr->outputs ? "void apply" : "auto value");
    const int first_input = p->outputs + finds_place(p), first = expr->outputs ? 0 : first_input;
    for (int i = first; i < p->count; i++) {
        kiln__text_format(out, "%s%skiln::Wide<kiln::%s> %s", i > first ? ", " : "", i < p->outputs ? "" : "const ",
                          type_name(dtype_of(p, i)), i < p->outputs ? "&" : "");
        if (i < first_input)
            kiln__add_name(out, text[TEXT_OUTPUTS], i);
        else if (access_of(p, i) == ACCESS_INDEX)
            kiln__add_name(out, text[TEXT_INDEX], 0);
        else
            kiln__add_name(out, text[TEXT_INPUTS], i - first_input);
    }
    kiln__text_format(out, ") {%s", expr->outputs ? "" : " return (");
    write_user_text(out, "expression", text[TEXT_CODE], expr->outputs ? "; } };" : "); } };");
    if (!reduces(p) || p->reduction != KILN_COMBINE) return;

    kiln__text_format(out,
                      "struct kiln_combiner {\nusing T = kiln::Wide<kiln::%s>;\n"
                      "__device__ static T combine(const T a, const T b) { return (",
                      type_name(dtype_of(p, 0)));
    write_user_text(out, "combine", text[TEXT_COMBINE], "); }");
    kiln__text_format(out, "__device__ static T identity() { return (");
    write_user_text(out, "identity", text[TEXT_IDENTITY], "); } };");
}

static void write_operation(kiln__text *out, const kiln__pass_params *p, const kiln_expr *expr)
{
    const char *functor = kiln__ops[p->op].functor;
    const bool assigns = p->kind == PASS_MAP && !(expr && expr->outputs);
    if (assigns) kiln__text_format(out, "Assign%s<%s, ", expr ? "Checked" : "", type_name(dtype_of(p, 0)));
    if (finds_place(p)) kiln__text_format(out, "WithIndex<");
    if (p->op == OP_SELECT || p->op == OP_TAKE)
        kiln__text_format(out, "%s<%s>", functor, p->compute == KILN_BIT ? "bit" : type_name(p->compute));
    else if (p->compute)
        kiln__text_format(out, "As<%s, %s>", type_name(p->compute), functor);
    else
        kiln__text_format(out, p->op <= OP_NE ? "MixedSign<%s>" : "%s", functor);
    if (assigns || finds_place(p)) kiln__text_format(out, ">");
}

static void write_operand(kiln__text *out, const kiln__pass_params *p, int i)
{
    const int rank = p->rank + p->kept_rank;
    const char *type = type_name(dtype_of(p, i)), *access = accesses[access_of(p, i)].name;
    kiln__text_format(out, ",\n    ");
    if (access_of(p, i) == ACCESS_SCALAR)
        kiln__text_format(out, "Scalar<%s, %d>", type, rank);
    else if (access_of(p, i) == ACCESS_INDEX)
        kiln__text_format(out, "Index<%d>", rank);
    else if (i >= p->outputs && dtype_of(p, i) == KILN_BIT)
        kiln__text_format(out, "BitInput<%s, %d, %d>", access, p->width, rank);
    else
        kiln__text_format(out, "%s<%s, %s, %d, %d>", i < p->outputs ? "Output" : "Input", access, type, p->width, rank);
    kiln__text_format(out, " x%d", i);
}

/* Whether a reduction fits in 64 registers. */
static bool is_light(const kiln__pass_params *p)
{
    const bool large_state = p->reduction == KILN_NORM2 || (finds_place(p) && p->kind == PASS_REDUCE_COLUMNS);
    return p->count <= 4 && p->rank + p->kept_rank == 2 && p->unroll * p->width <= 16 && !large_state;
}

static void write_kernel(kiln__text *out, const char *name, const kiln__pass_params *p, const kiln_expr *expr)
{
    const int first = reduces(p), block = p->warps * KILN_WARP;
    const char *template = reduces(p) ? "reduce" : p->kind == PASS_MAP ? "map" : "compress";

    kiln__text_format(out, "#include \"%s.cu\"\n", template);
    if (expr) write_expression(out, p, expr);
    /* Without a second bound, the assembler saves registers by using each load before it issues the next. */
    kiln__text_format(out, "namespace kiln {\nextern \"C\" __global__ void __launch_bounds__(%d", block);
    if (reduces(p)) kiln__text_format(out, ", resident_blocks<%d>", block && is_light(p) ? KILN_MAX_BLOCK / block : 1);
    kiln__text_format(out, ") %s(\n    ", name);
    if (reduces(p))
        kiln__text_format(out, "Team team, Axes<%d> reduced, Axes<%d> kept, View<%d> out", p->rank, p->kept_rank,
                          p->kept_rank);
    else
        kiln__text_format(out, "%s, Axes<%d> axes", p->kind == PASS_MAP ? "Sweep sweep" : "Queue queue", p->rank);
    for (int i = first; i < p->count; i++) write_operand(out, p, i);

    kiln__text_format(out, ")\n{\n    %s<", template);
    write_operation(out, p, expr);
    if (reduces(p))
        kiln__text_format(out, ", %s, %s, %s, %s, %d, %d>(team, reduced, kept, out",
                          kiln__reductions[p->reduction].functor, type_name(dtype_of(p, 0)),
                          p->kind == PASS_REDUCE_COLUMNS ? "true" : "false", p->unsplit ? "false" : "true", p->width,
                          p->unroll);
    else if (p->kind == PASS_MAP)
        kiln__text_format(out, ", %d, %d>(sweep, axes", p->width, p->unroll);
    else
        kiln__text_format(out, ", %s, %d, %d, %d>(queue, axes", type_name(p->result), p->width, p->unroll, block);
    for (int i = first; i < p->count; i++) kiln__text_format(out, ", x%d", i);
    kiln__text_format(out, ");\n}\n}\nusing kiln::%s;\n", name);
}

kiln_status kiln__describe_pass(const kiln__key *key, kiln__entry *entry)
{
    kiln__pass_params params;
    memcpy(&params, key->params, sizeof params);
    kiln__text source = {0};
    write_name(&entry->part[PART_NAME], &params, key->detail);
    write_kernel(&source, kiln__part_text(entry, PART_NAME), &params, key->detail);
    return kiln__finish_description(key, &source, entry);
}
