/* An array as text. It is read an element at a time, which needs no kernel. */
#include "array/scalar.h"
#include "base/integers.h"
#include "ops/read.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_IN_FULL = 1000, EDGE = 3, NUMBER_BYTES = 32 };

typedef struct {
    char text[NUMBER_BYTES];
} number;

typedef struct {
    kiln_array a;
    int64_t shown[KILN_MAX_AXES]; /* of each axis. Where that is not all, it is both edges */
    KILN_LIST_OF(number) numbers;
    int width, next;
    kiln__text text;
} printer;

/* A float gets the fewest digits that tell it from its neighbours, but no more than NumPy's eight. */
static number format_number(const kiln_array *weak, kiln_dtype t)
{
    number n;
    const double value = kiln__scalar_value(weak);
    if (kiln__dtypes[t].kind == KIND_MASK && value != 0) return (number){"true"};
    if (kiln__dtypes[t].kind == KIND_MASK) return (number){"false"};
    if (isnan(value)) return (number){"nan"};
    snprintf(n.text, sizeof n.text, weak->dtype == KILN_I64 ? "%" PRId64 : "%" PRIu64, weak->private_[1]);
    for (int digits = 1; weak->dtype == KILN_F64 && digits <= 8; digits++) {
        snprintf(n.text, sizeof n.text, "%.*g", digits, value);
        const bool hides_digits = strstr(n.text, "e+") != NULL && value < 1e8 && value > -1e8;
        if (!hides_digits && kiln__float_bits(strtod(n.text, NULL), t) == kiln__float_bits(value, t)) break;
    }
    return n;
}

static kiln_status read_numbers(kiln_stream *s, printer *p, int64_t count)
{
    int64_t at[KILN_MAX_AXES] = {0};
    for (int64_t i = 0; i < count; i++) {
        kiln_array element = p->a, weak;
        for (int k = 0; k < p->a.ndim; k++) element = kiln_at(element, 0, at[k] < EDGE ? at[k] : at[k] - p->shown[k]);
        for (int k = p->a.ndim - 1; k >= 0 && ++at[k] == p->shown[k]; k--) at[k] = 0;
        KILN_TRY(kiln__read_element(s, &element, &weak));
        const number n = format_number(&weak, p->a.dtype);
        p->width = (int)max64(p->width, (int64_t)strlen(n.text));
        KILN_APPEND(&p->numbers, n);
    }
    return KILN_LIST_STATUS(&p->numbers);
}

static void separate(printer *p, int axis)
{
    for (int k = axis + 1; k < p->a.ndim; k++) kiln__text_format(&p->text, "\n");
    kiln__text_format(&p->text, "%*s", axis == p->a.ndim - 1 ? 1 : axis + 1, "");
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void write_axis(printer *p, int axis)
{
    if (axis == p->a.ndim) {
        kiln__text_format(&p->text, "%*s", p->width, p->numbers.item[p->next++].text);
        return;
    }
    kiln__text_format(&p->text, "[");
    for (int64_t i = 0; i < p->shown[axis] && p->numbers.count; i++) {
        if (i) separate(p, axis);
        if (i == EDGE && p->shown[axis] < p->a.shape[axis]) kiln__text_format(&p->text, "..."), separate(p, axis);
        write_axis(p, axis + 1);
    }
    kiln__text_format(&p->text, "]");
}

static kiln_status too_short(size_t bytes, const char *at_least, int64_t needed)
{
    return KILN_BAD_ARG("`bytes` is %zu, but the text needs %s%" PRId64 "; give more, or a slice", bytes, at_least,
                        needed);
}

static kiln_status format(kiln_stream *s, printer *p, char *text, size_t bytes)
{
    KILN_REQUIRE(text);
    if (bytes) *text = '\0';
    if (!s) return KILN_BAD_ARG("the stream is NULL");
    KILN_TRY(kiln__check_view("a", &p->a));
    int64_t count = 1;
    for (int k = 0; k < p->a.ndim; k++)
        count *= p->shown[k] = min64(p->a.shape[k], kiln__element_count(&p->a) > MOST_IN_FULL ? 2L * EDGE : INT64_MAX);
    if ((size_t)count > bytes / 2) return too_short(bytes, "at least ", 2 * count);
    KILN_TRY(read_numbers(s, p, count));
    write_axis(p, 0);
    KILN_TRY(kiln__text_status(&p->text));
    if (p->text.length >= bytes) return too_short(bytes, "", (int64_t)p->text.length + 1);
    memcpy(text, p->text.data, p->text.length + 1);
    return KILN_OK;
}

kiln_status kiln_format(kiln_stream *s, char *text, size_t bytes, kiln_array a)
{
    printer p = {a};
    const kiln_status status = format(s, &p, text, bytes);
    KILN_FREE_LIST(&p.numbers);
    kiln__text_free(&p.text);
    return kiln__leave_stream(__func__, s, status);
}
