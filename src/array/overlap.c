#include "array/overlap.h"

#include "base/integers.h"

/* Steps through memory, in bits, longest first. */
typedef struct {
    int count;
    struct {
        int64_t bits, most; /* it can be taken 0 to `most` times */
    } step[2 * KILN_MAX_AXES];
} step_list;

static void add_steps(step_list *list, const kiln_array *a)
{
    for (int k = 0; k < a->ndim; k++) {
        if (a->shape[k] < 2) continue;
        const int64_t bits = abs64(a->strides[k]) * kiln__dtypes[a->dtype].bits;
        int at = list->count++;
        for (; at > 0 && list->step[at - 1].bits < bits; at--) list->step[at] = list->step[at - 1];
        list->step[at].bits = bits;
        list->step[at].most = a->shape[k] - 1;
    }
}

/* Whether the steps from `k` on can add up to something in [low, high]. NOLINTNEXTLINE(misc-no-recursion) */
static bool can_reach(const step_list *list, int k, int64_t low, int64_t high, int *budget)
{
    if (low <= 0) return high >= 0;
    if (k == list->count || list->step[k].bits == 0) return false;
    const int64_t bits = list->step[k].bits;
    int64_t most = 0, later = 0, divisor = bits;
    for (; k < list->count && list->step[k].bits == bits; k++) most += list->step[k].most;
    for (int j = k; j < list->count; j++) {
        later += list->step[j].bits * list->step[j].most;
        divisor = gcd(divisor, list->step[j].bits);
    }
    if (high / divisor * divisor < low) return false;
    for (int64_t n = ceil_div(max64(low - later, 0), bits); n <= min64(most, high / bits); n++)
        if (--*budget < 0 || can_reach(list, k, low - n * bits, high - n * bits, budget)) return true;
    return false;
}

/* Going up from a's lowest element and down from b's highest, can the two meet? */
bool kiln__may_overlap(const kiln_array *a, const kiln_array *b)
{
    if (!kiln__spans_meet(a, b)) return false;
    const int64_t apart_bytes = (int64_t)((uintptr_t)b->data - (uintptr_t)a->data);
    int64_t a_first, a_end, b_first, b_end;
    kiln__bit_span(a, &a_first, &a_end);
    kiln__bit_span(b, &b_first, &b_end);

    step_list list = {0};
    add_steps(&list, a);
    add_steps(&list, b);
    const int64_t high = 8 * apart_bytes + b_end - 1 - a_first;
    int budget = 4096;
    return can_reach(&list, 0, high - (kiln__dtypes[a->dtype].bits + kiln__dtypes[b->dtype].bits - 2), high, &budget);
}

/* Whether `a`, broadcast to out's shape, has each element where `out` has. */
static bool is_exactly(const kiln_array *out, const kiln_array *a)
{
    if ((uintptr_t)a->data + (uintptr_t)(a->bit_offset / 8) !=
            (uintptr_t)out->data + (uintptr_t)(out->bit_offset / 8) ||
        a->bit_offset % 8 != 0 || kiln__dtypes[a->dtype].bits != kiln__dtypes[out->dtype].bits)
        return false;
    for (int k = 0, j = a->ndim - out->ndim; k < out->ndim; k++, j++)
        if (out->shape[k] > 1 && (j < 0 || a->shape[j] != out->shape[k] || a->strides[j] != out->strides[k]))
            return false;
    return true;
}

/* All that writing bits touches: whole words. */
static kiln_array words_of(const kiln_array *out)
{
    kiln_array words = *out;
    if (words.ndim == 0) words.shape[words.ndim++] = 1;
    words.shape[words.ndim - 1] = round_up(words.shape[words.ndim - 1], 32);
    words.strides[words.ndim - 1] = 1;
    return words;
}

static kiln_status check_bit_rows(const char *name, const kiln_array *out)
{
    bool on_words = (8 * ((uintptr_t)out->data % 4) + (uintptr_t)out->bit_offset) % 32 == 0;
    for (int k = 0; k < out->ndim; k++)
        on_words &= out->shape[k] == 1 || (k == out->ndim - 1 ? out->strides[k] == 1 : out->strides[k] % 32 == 0);
    if (on_words) return KILN_OK;
    return KILN_BAD_ARG("%s holds bits, so its last stride must be 1 and each row must start on a 32-bit word; give it "
                        "a pitch that is a multiple of 32",
                        name);
}

static kiln_status check_written_once(const char *name, const kiln_array *out)
{
    if (kiln__element_count(out) == 0) return KILN_OK;
    step_list list;
    list.count = 0;
    add_steps(&list, out);
    int64_t covered = kiln__dtypes[out->dtype].bits;
    for (int k = list.count - 1; k >= 0; k--) {
        if (list.step[k].bits < covered)
            return KILN_BAD_ARG("the strides of %s may put two elements in one place; an output cannot be broadcast, "
                                "or have a pitch shorter than its rows",
                                name);
        covered += list.step[k].bits * list.step[k].most;
    }
    return KILN_OK;
}

kiln_status kiln__check_output(const char *name, const kiln_array *out)
{
    KILN_TRY(check_written_once(name, out));
    if (out->dtype != KILN_BIT || kiln__element_count(out) == 0) return KILN_OK;
    KILN_TRY(check_bit_rows(name, out));
    const kiln_array words = words_of(out);
    return check_written_once(name, &words);
}

kiln_status kiln__check_apart(const char *out_name, const kiln_array *out, const char *name, const kiln_array *a,
                              bool in_place)
{
    kiln_array words;
    if (out->dtype == KILN_BIT) words = words_of(out);
    if ((in_place && is_exactly(out, a)) || !kiln__may_overlap(out->dtype == KILN_BIT ? &words : out, a))
        return KILN_OK;
    return KILN_BAD_ARG("%s overlaps %s%s; write the result to other memory", out_name, name,
                        in_place ? " without being exactly it" : "");
}
