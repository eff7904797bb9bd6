#include "ops/recipe.h"

#include "jit/source.h"
#include "ops/gemv.h"
#include "ops/pass.h"

#include <stdlib.h>
#include <string.h>

typedef union {
    uint8_t bytes[KILN_KEY_BYTES];
    kiln__pass_params pass;
    kiln__gemv_params gemv;
} any_params;

kiln_status kiln__finish_description(const kiln__key *key, kiln__text *lines, kiln__entry *entry)
{
    kiln__text *recipe = &entry->part[PART_RECIPE], numbers = {0};
    int used = KILN_KEY_BYTES; /* without the last zeros, so that the params can grow */
    while (used > 0 && key->params[used - 1] == 0) used--;
    for (int i = 0; i < used; i++) kiln__text_format(&numbers, "%s%d", i ? " " : "", key->params[i]);
    kiln__add_section(recipe, key->describe == kiln__describe_gemv ? "gemv" : "pass", kiln__span_of(&numbers));
    const kiln_expr *expr = key->detail;
    for (int t = 0; expr && t < TEXT_COUNT; t++)
        if (expr->text[t]) kiln__add_string_section(recipe, kiln__expr_text_names[t], expr->text[t]);

    const kiln_status status = numbers.failed || lines->failed
                                   ? KILN_NO_HOST_MEMORY()
                                   : kiln__gather_source(&entry->part[PART_SOURCE], lines->data, &(kiln__search){0});
    kiln__text_free(&numbers);
    kiln__text_free(lines);
    KILN_TRY(status);
    return kiln__entry_status(entry);
}

/* A line end follows the span, so strtol stops there at the latest. */
static bool read_numbers(kiln__span text, any_params *params)
{
    const char *at = text.data, *end = text.data + text.length;
    for (int i = 0; at < end; i++) {
        char *next;
        const long value = *at >= '0' && *at <= '9' ? strtol(at, &next, 10) : -1;
        if (i == KILN_KEY_BYTES || value < 0 || value > UINT8_MAX) return false;
        params->bytes[i] = (uint8_t)value;
        at = next + 1;
    }
    return true;
}

static bool read_texts(kiln__span rest, kiln__recipe *recipe)
{
    kiln__span name, body;
    for (int t = 0; t < TEXT_COUNT; t++) {
        kiln__span after = rest;
        if (!kiln__next_section(&after, &name, &body) || !kiln__span_is(name, kiln__expr_text_names[t])) continue;
        kiln__text_add(&recipe->texts[t], body.data, body.length);
        if (recipe->texts[t].failed) return false;
        recipe->expr.text[t] = recipe->texts[t].data;
        rest = after;
    }
    if (rest.length || !recipe->expr.text[TEXT_CODE]) return rest.length == 0;
    recipe->key.detail = &recipe->expr;
    const bool sound = kiln__finish_expr(&recipe->expr) == KILN_OK;
    recipe->key.hash = recipe->expr.hash;
    return sound;
}

kiln_status kiln__read_recipe(const kiln__entry *entry, kiln__recipe *recipe)
{
    kiln__span rest = kiln__span_of(&entry->part[PART_RECIPE]), family, numbers;
    any_params params = {0};
    if (kiln__next_section(&rest, &family, &numbers) && read_numbers(numbers, &params) && read_texts(rest, recipe)) {
        memcpy(recipe->key.params, params.bytes, sizeof params.bytes);
        if (kiln__span_is(family, "pass") && kiln__is_sound_pass(&params.pass, recipe->key.detail))
            recipe->key.describe = kiln__describe_pass;
        if (kiln__span_is(family, "gemv") && kiln__is_sound_gemv(&params.gemv))
            recipe->key.describe = kiln__describe_gemv;
    }
    if (recipe->key.describe) return KILN_OK;
    return KILN_FAIL(KILN_ERR_FILE, "this kiln cannot read the recipe of %s; it may be from a later one",
                     kiln__part_text(entry, PART_NAME));
}

void kiln__recipe_free(kiln__recipe *recipe)
{
    for (int t = 0; t < TEXT_COUNT; t++) kiln__text_free(&recipe->texts[t]);
}

kiln__key kiln__general_key(const kiln__key *key)
{
    kiln__key general = *key;
    any_params params;
    memcpy(params.bytes, key->params, sizeof params.bytes);
    if (key->describe == kiln__describe_gemv)
        kiln__generalise_gemv(&params.gemv);
    else
        kiln__generalise_pass(&params.pass);
    memcpy(general.params, params.bytes, sizeof params.bytes);
    return general;
}
