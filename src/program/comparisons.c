#include "program/comparisons.h"

#include "base/dtype.h"
#include "program/tokens.h"

#include <string.h>

#define COMPARISONS "< > <= >= == != "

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
        if (input->name.length == token.length && memcmp(input->name.data, token.data, token.length) == 0) return input;
    return NULL;
}

static bool ends_value(const scan *code, int i)
{
    return kiln__token_is_word(&code->tokens, i) || kiln__token_is(&code->tokens, i, ") ] ");
}

/* Whether the bracket at `i` only groups. After a `>` it may hold a template's arguments instead. */
static bool only_groups(const scan *code, int i)
{
    return kiln__token_is(&code->tokens, i - 1, "> ") ? input_at(code, i - 2) != NULL : !ends_value(code, i - 1);
}

/* The promoted type of the arrays named on one side of a comparison, which runs from `i` in `direction`. */
static kiln_dtype type_of_side(const scan *code, int i, int direction)
{
    kiln_dtype promoted = KILN_BOOL;
    for (int depth = 0; i >= 0 && i < code->tokens.count; i += direction) {
        depth += direction * (kiln__token_is(&code->tokens, i, "( [ ") - kiln__token_is(&code->tokens, i, ") ] "));
        if (depth < 0 || (depth == 0 && kiln__token_is(&code->tokens, i, COMPARISONS ", ; ? : = { } && || & | ^ ")))
            break;
        const kiln__named_input *input = input_at(code, i);
        if (input && !input->is_weak) promoted = kiln__promote(promoted, input->dtype);
    }
    return promoted;
}

/* If the name at `i`, with its signs and brackets, is beside a comparison: how a float that it meets was stored. */
static kiln_dtype compared_with(const scan *code, int i)
{
    const kiln__tokens *tokens = &code->tokens;
    int left = i - 1, right = i + 1;
    for (;; left--) {
        if (kiln__token_is(tokens, left, "( ") && kiln__token_is(tokens, right, ") ") && only_groups(code, left))
            right++;
        else if (!kiln__token_is(tokens, left, "- + ") || ends_value(code, left - 1))
            break;
    }
    const bool declared = kiln__token_is(tokens, right, "= { ( ");
    const bool unevaluated =
        kiln__token_is(tokens, left, "sizeof ") || (kiln__token_is(tokens, left, "& ") && !ends_value(code, left - 1));
    /* In `x == b < y`, it is the second that takes b. */
    const bool on_left = kiln__token_is(tokens, right, "< > <= >= ") ||
                         (kiln__token_is(tokens, right, COMPARISONS) && !kiln__token_is(tokens, left, COMPARISONS));
    if (declared || unevaluated || (!on_left && !kiln__token_is(tokens, left, COMPARISONS))) return 0;
    const kiln_dtype other = on_left ? type_of_side(code, right + 1, 1) : type_of_side(code, left - 1, -1);
    return other == KILN_F16 || other == KILN_BF16 ? other : KILN_F32;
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
