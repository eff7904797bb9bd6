#include "program/expression.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define BLANKS " \t\r\n"

const char *const kiln__expr_text_names[TEXT_COUNT] = {"code",     "inputs",  "outputs", "index",
                                                       "preamble", "combine", "identity"};

/* Takes a name off the list. It is empty at the end, and at anything else. */
static kiln__span next_name(const char **list)
{
    const char *start = *list + strspn(*list, "," BLANKS);
    const kiln__span name = {start, strspn(start, DIGITS) ? 0 : strspn(start, NAME_CHARACTERS)};
    *list = start + name.length;
    return name;
}

static kiln_status count_names(kiln_expr *expr)
{
    kiln__span names[KILN_MAX_OPERANDS];
    int total = 0, counts[TEXT_COUNT] = {0};
    for (int t = TEXT_INPUTS; t <= TEXT_INDEX; t++) {
        const char *list = expr->text[t];
        if (!list) continue;
        for (kiln__span name = next_name(&list); name.length; name = next_name(&list), counts[t]++) {
            if (total == KILN_MAX_OPERANDS)
                return KILN_BAD_ARG("there are more than %d names, which is the limit", KILN_MAX_OPERANDS);
            for (int i = 0; i < total; i++)
                if (kiln__same_span(names[i], name))
                    return KILN_BAD_ARG("the name %.*s is given twice", (int)name.length, name.data);
            names[total++] = name;
        }
        if (*list || counts[t] == 0 || (t == TEXT_INDEX && counts[t] > 1))
            return KILN_BAD_ARG("desc.%s is \"%s\"; give %s", kiln__expr_text_names[t], expr->text[t],
                                t == TEXT_INDEX ? "one C name" : "C names with commas between");
    }
    expr->inputs = counts[TEXT_INPUTS];
    expr->outputs = counts[TEXT_OUTPUTS];
    return KILN_OK;
}

kiln_status kiln__finish_expr(kiln_expr *expr)
{
    const char *code = expr->text[TEXT_CODE];
    if (!code || !code[strspn(code, BLANKS)])
        return KILN_BAD_ARG("the expression is NULL or empty; give one, such as \"a*b + c\"");
    if (!expr->text[TEXT_COMBINE] != !expr->text[TEXT_IDENTITY])
        return KILN_BAD_ARG("give desc.combine and desc.identity together");
    kiln__hash hashes[TEXT_COUNT] = {0};
    for (int t = 0; t < TEXT_COUNT; t++) {
        if (!expr->text[t]) continue;
        const size_t length = strnlen(expr->text[t], KILN_MAX_SOURCE_BYTES);
        if (length == KILN_MAX_SOURCE_BYTES)
            return KILN_BAD_ARG("the %s is longer than the limit of %ld MiB", kiln__expr_text_names[t],
                                KILN_MAX_SOURCE_BYTES >> 20);
        hashes[t] = kiln__hash_of(expr->text[t], length);
    }
    expr->compares = strpbrk(code, "<>") || strstr(code, "==") || strstr(code, "!=");
    expr->hash = kiln__hash_of(hashes, sizeof hashes);
    return count_names(expr);
}

kiln_status kiln__plain_expr(const char *code, kiln_expr *expr)
{
    *expr = (kiln_expr){.text = {code}};
    return kiln__finish_expr(expr);
}

kiln__span kiln__listed_name(const char *list, int index)
{
    kiln__span name = {&NAME_CHARACTERS[index], 1};
    for (int i = 0; list && i <= index; i++) name = next_name(&list);
    return name;
}

int kiln__inputs_named(const char *code)
{
    int count = 0;
    for (const char *at = code; *at;) {
        const size_t length = strspn(at, NAME_CHARACTERS ".");
        if (length == 1 && *at - 'a' >= count && *at - 'a' < KILN_MAX_OPERANDS - 1) count = *at - 'a' + 1;
        at += length ? length : 1;
    }
    return count;
}

static kiln_status create(const kiln_expr_desc *desc, kiln_expr **expr)
{
    KILN_REQUIRE(expr);
    *expr = NULL;
    KILN_REQUIRE(desc);
    KILN_TRY(kiln__check_reserved("desc", desc->reserved, sizeof desc->reserved));
    kiln_expr given = {
        .text = {desc->code, desc->inputs, desc->outputs, desc->index, desc->preamble, desc->combine, desc->identity}};
    KILN_TRY(kiln__finish_expr(&given));

    size_t bytes = sizeof given;
    for (int t = 0; t < TEXT_COUNT; t++) bytes += given.text[t] ? strlen(given.text[t]) + 1 : 0;
    kiln_expr *made = malloc(bytes);
    if (!made) return KILN_NO_HOST_MEMORY();
    *made = given;
    char *space = (char *)(made + 1);
    for (int t = 0; t < TEXT_COUNT; t++) {
        if (!given.text[t]) continue;
        made->text[t] = space;
        space = stpcpy(space, given.text[t]) + 1;
    }
    *expr = made;
    return KILN_OK;
}

kiln_status kiln_expr_create(const kiln_expr_desc *desc, kiln_expr **expr)
{
    return kiln__named(__func__, create(desc, expr));
}

void kiln_expr_destroy(kiln_expr *expr)
{
    free(expr);
}
