#include "program/comparisons.h"

#include "program/tokens.h"

#include <string.h>

#define COMPARISONS "< > <= >= == != "
#define ARITHMETIC "+ - * / "

typedef struct {
    kiln__tokens tokens;
    int count;
    const kiln__named_input *inputs;
} scan;

/* The input that token `i` names, or NULL. */
static const kiln__named_input *input_at(const scan *code, int i)
{
    if (i < 0 || i >= code->tokens.count || kiln__token_is(&code->tokens, i - 1, ". -> :: ")) return NULL;
    const kiln__span token = code->tokens.item[i];
    for (const kiln__named_input *input = code->inputs; input < code->inputs + code->count; input++)
        if (kiln__same_span(input->name, token)) return input;
    return NULL;
}

static bool ends_value(const scan *code, int i)
{
    if (kiln__token_is(&code->tokens, i, "return else ")) return false;
    return kiln__token_is_word(&code->tokens, i) || kiln__token_is(&code->tokens, i, ") ] ");
}

/* Whether the `>` at `i` has a `<` to match, which follows a name that could be a template's. */
static bool ends_template_arguments(const scan *code, int i)
{
    const kiln__tokens *tokens = &code->tokens;
    for (int depth = 0; --i > 0;) {
        depth += kiln__token_is(tokens, i, ") ] ") - kiln__token_is(tokens, i, "( [ ");
        if (depth < 0 || (depth == 0 && kiln__token_is(tokens, i, "; ? : = { } && || "))) break;
        if (depth == 0 && kiln__token_is(tokens, i, "< ") && kiln__token_is_word(tokens, i - 1) &&
            !input_at(code, i - 1))
            return true;
    }
    return false;
}

/* Whether the bracket at `i` only groups, and is not that of a call or a cast. */
static bool only_groups(const scan *code, int i)
{
    return kiln__token_is(&code->tokens, i - 1, "> ") ? !ends_template_arguments(code, i - 1)
                                                      : !ends_value(code, i - 1);
}

/* The tokens on either side of a value. */
typedef struct {
    int left, right;
} neighbours;

/* Those of the name at `i`, past its signs and brackets. */
static neighbours neighbours_of(const scan *code, int i)
{
    const kiln__tokens *tokens = &code->tokens;
    for (int left = i - 1, right = i + 1;; left--) {
        if (kiln__token_is(tokens, left, "( ") && kiln__token_is(tokens, right, ") ") && only_groups(code, left))
            right++;
        else if (!kiln__token_is(tokens, left, "- + ") || ends_value(code, left - 1))
            return (neighbours){left, right};
    }
}

/* Whether the code gives an input's name to a variable of its own, anywhere. */
static bool is_redeclared(const scan *code, const kiln__named_input *input)
{
    for (int i = 0; i < code->tokens.count; i++)
        if (input_at(code, i) == input &&
            (kiln__token_is(&code->tokens, i - 1, "float auto ") || kiln__token_is(&code->tokens, i + 1, "= ")))
            return true;
    return false;
}

/* How a float on one side of the comparison at `i` was stored. Only a bare name can have had 16 bits: whatever is
 * computed from it has a float's range and precision. */
static kiln_dtype stored_type(const scan *code, int i, int direction)
{
    int name = i + direction;
    while (kiln__token_is(&code->tokens, name, direction > 0 ? "( - + " : ") ")) name += direction;
    const kiln__named_input *input = input_at(code, name);
    if (!input || input->is_weak || (input->dtype != KILN_F16 && input->dtype != KILN_BF16)) return KILN_F32;
    const neighbours around = neighbours_of(code, name);
    const bool is_bare = direction > 0
                             ? around.left == i && !kiln__token_is(&code->tokens, around.right, ARITHMETIC)
                             : around.right == i && !kiln__token_is(&code->tokens, around.left, ARITHMETIC ") ");
    return is_bare && !is_redeclared(code, input) ? input->dtype : KILN_F32;
}

/* If the name at `i`, with its signs and brackets, is beside a comparison: how a float that it meets was stored. */
static kiln_dtype compared_with(const scan *code, int i)
{
    const kiln__tokens *tokens = &code->tokens;
    const neighbours around = neighbours_of(code, i);
    const int left = around.left, right = around.right;
    const bool declared = kiln__token_is(tokens, right, "= { ( ");
    const bool unevaluated =
        kiln__token_is(tokens, left, "sizeof ") || (kiln__token_is(tokens, left, "& ") && !ends_value(code, left - 1));
    /* In `x == b < y`, it is the second that takes b. */
    const bool on_left = kiln__token_is(tokens, right, "< > <= >= ") ||
                         (kiln__token_is(tokens, right, COMPARISONS) && !kiln__token_is(tokens, left, COMPARISONS));
    if (declared || unevaluated || (!on_left && !kiln__token_is(tokens, left, COMPARISONS))) return 0;
    return on_left ? stored_type(code, right, 1) : stored_type(code, left, -1);
}

void kiln__wrap_comparisons(kiln__text *out, const char *code, int count, const kiln__named_input *inputs)
{
    scan found = {.count = count, .inputs = inputs};
    kiln__tokenise(&found.tokens, code);
    const char *copied = code;
    for (int i = 0; i < found.tokens.count; i++) {
        const kiln__named_input *input = input_at(&found, i);
        const kiln_dtype stored = input && input->is_weak ? compared_with(&found, i) : 0;
        if (!stored) continue;
        const kiln__span name = found.tokens.item[i];
        const int k = (int)(input - inputs);
        kiln__text_add(out, copied, (size_t)(name.data - copied));
        kiln__text_format(out, "kiln::compared<kiln::%s>(kiln_weak_%d, kiln_scalar_%d, %.*s)", kiln_dtype_name(stored),
                          k, k, (int)name.length, name.data);
        copied = name.data + name.length;
    }
    kiln__text_add(out, copied, strlen(copied));
    out->failed |= found.tokens.failed;
    KILN_FREE_LIST(&found.tokens);
}
