#include "arrays.h"

#include "array/view.h"
#include "base/integers.h"

enum { GUARD_BYTES = 256 };

static char *device;
static unsigned char *model, *result;
static size_t used, capacity;

void new_arena(void)
{
    if (!device) {
        capacity = (size_t)(on_gpu ? 512 : 48) << 20;
        OK(kiln_malloc(s, capacity, (void **)&device));
        model = malloc(capacity);
        result = malloc(capacity);
    }
    used = 0;
}

kiln_array new_vector(kiln_dtype t, int64_t n, int offset)
{
    const size_t start = used + GUARD_BYTES;
    const size_t end = start + (size_t)round_up(((n + offset) * kiln_dtype_bits(t) + 7) / 8 + GUARD_BYTES, GUARD_BYTES);
    EXPECT(end <= capacity, "the arena is full");
    for (; used < end; used += sizeof(uint64_t)) memcpy(model + used, &(uint64_t){random_bits()}, sizeof(uint64_t));
    return kiln_slice(kiln_vector(device + start, t, n + offset), 0, offset, KILN_END, 1);
}

kiln_array new_matrix(kiln_dtype t, int64_t rows, int64_t cols, int64_t pitch, int offset)
{
    pitch = pitch ? pitch : cols;
    return kiln_slice(kiln_reshape(new_vector(t, rows * pitch, offset), KILN_SHAPE(rows, pitch)), 1, 0, cols, 1);
}

kiln_array new_dense(kiln_dtype t, int ndim, const int64_t *shape)
{
    return kiln_reshape(new_vector(t, count_of(kiln_view(NULL, t, ndim, shape, NULL)), 0), ndim, shape);
}

kiln_array new_scattered(kiln_dtype t, int ndim, const int64_t *shape, bool is_output)
{
    const bool bit_rows = is_output && t == KILN_BIT;
    int order[KILN_MAX_AXES] = {0, 1, 2, 3, 4, 5, 6, 7};
    for (int k = ndim - 1 - bit_rows; k > 0; k--) {
        const int other = random_below(3) ? k : (int)random_below(k + 1), axis = order[k];
        order[k] = order[other];
        order[other] = axis;
    }
    int64_t strides[KILN_MAX_AXES] = {0}, size = 1, start = 0;
    for (int k = ndim - 1; k >= 0; k--) {
        const int axis = order[k];
        const bool plain = bit_rows && k == ndim - 1;
        if (!is_output && random_below(8) == 0) continue;
        strides[axis] = size * (plain || random_below(6) ? 1 : 2);
        size = plain ? round_up(shape[axis], 32) : strides[axis] * (shape[axis] + (random_below(4) == 0));
        if (plain || random_below(6)) continue;
        start += max64(shape[axis] - 1, 0) * strides[axis];
        strides[axis] *= -1;
    }
    const kiln_array first =
        kiln_slice(new_vector(t, size + start + 32, bit_rows ? 0 : (int)random_below(4)), 0, start, KILN_END, 1);
    kiln_array a = kiln_view(first.data, t, ndim, shape, strides);
    a.bit_offset = first.bit_offset;
    return a;
}

kiln_array new_values(kiln_dtype t, int n, const number *values)
{
    const kiln_array a = new_vector(t, n, 0);
    for (int i = 0; i < n; i++) put(a, i, values[i]);
    return a;
}

int64_t count_of(kiln_array a)
{
    return kiln__element_count(&a);
}

static int64_t bit_of(const kiln_array *a, int64_t i)
{
    int64_t offset = 0;
    for (int k = a->ndim - 1; k >= 0; i /= a->shape[k--]) offset += i % a->shape[k] * a->strides[k];
    return 8 * ((char *)a->data - device) + a->bit_offset + offset * kiln_dtype_bits(a->dtype);
}

static int fraction_bits(kiln_dtype t)
{
    return t == KILN_F16 ? 10 : t == KILN_BF16 ? 7 : t == KILN_F32 ? 23 : 52;
}

static int bias_of(kiln_dtype t)
{
    return (1 << (kiln_dtype_bits(t) - 2 - fraction_bits(t))) - 1;
}

static number decode(uint64_t bits, kiln_dtype t)
{
    const kiln__dtype_facts *facts = &kiln__dtypes[t];
    const bool negative = bits >> (facts->bits - 1);
    if (facts->kind == KIND_MASK) return bits != 0;
    if (facts->kind == KIND_INTEGER) return (number)bits - (negative && facts->is_signed ? ldexpl(1, facts->bits) : 0);
    const int kept = fraction_bits(t), bias = bias_of(t), exponent = (int)(bits >> kept) & (2 * bias + 1);
    const uint64_t fraction = bits & ((UINT64_C(1) << kept) - 1);
    if (exponent == 2 * bias + 1) return fraction ? NAN : negative ? -INFINITY : INFINITY;
    const number size =
        ldexpl((number)(fraction | (uint64_t)(exponent > 0) << kept), (int)max64(exponent, 1) - bias - kept);
    return negative ? -size : size;
}

static uint64_t encode(number value, kiln_dtype t)
{
    const kiln__dtype_facts *facts = &kiln__dtypes[t];
    if (facts->kind == KIND_MASK) return value != 0;
    if (facts->kind == KIND_INTEGER)
        return (value < 0 ? 0 - (uint64_t)-value : (uint64_t)value) & UINT64_MAX >> (64 - facts->bits);
    const int kept = fraction_bits(t), bias = bias_of(t);
    const uint64_t sign = (uint64_t)(signbit(value) != 0) << (facts->bits - 1), infinity = (uint64_t)(2 * bias + 1)
                                                                                           << kept;
    if (isnan(value)) return infinity | 1;
    if (isinf(value) || value == 0 || ilogbl(value) > bias) return sign | (value == 0 ? 0 : infinity);
    const int exponent = (int)max64(ilogbl(value), 1 - bias);
    return sign | (((uint64_t)(exponent + bias - 1) << kept) + (uint64_t)rintl(ldexpl(fabsl(value), kept - exponent)));
}

number rounded(number value, kiln_dtype t)
{
    return decode(encode(value, t), t);
}

static uint64_t load(const unsigned char *arena, const kiln_array *a, int64_t i)
{
    const int64_t bit = bit_of(a, i);
    uint64_t bits = 0;
    memcpy(&bits, arena + bit / 8, (size_t)kiln__dtype_bytes(a->dtype));
    return a->dtype == KILN_BIT ? bits >> bit % 8 & 1 : bits;
}

static void store(const kiln_array *a, int64_t i, uint64_t bits)
{
    const int64_t bit = bit_of(a, i);
    if (a->dtype == KILN_BIT) bits = (model[bit / 8] & ~(1U << bit % 8)) | (bits & 1) << bit % 8;
    memcpy(model + bit / 8, &bits, (size_t)kiln__dtype_bytes(a->dtype));
}

number get(kiln_array a, int64_t i)
{
    return decode(kiln__is_scalar(&a) ? a.private_[1] : load(model, &a, i), a.dtype);
}

number get_as(kiln_array a, kiln_array like, int64_t i)
{
    return get(kiln__is_scalar(&a) ? a : kiln_broadcast(a, like.ndim, like.shape), i);
}

number got(kiln_array a, int64_t i)
{
    return decode(load(result, &a, i), a.dtype);
}

void put(kiln_array a, int64_t i, number value)
{
    store(&a, i, encode(value, a.dtype));
}

void fill_uniform(kiln_array a, double low, double high)
{
    for (int64_t i = 0, n = count_of(a); i < n; i++) {
        const double value = low + (high - low) * (double)(random_bits() >> 11) * 0x1p-53;
        const bool is_float = kiln__dtypes[a.dtype].kind == KIND_FLOAT;
        store(&a, i, is_float ? kiln__float_bits(value, a.dtype) : encode(floor(value), a.dtype));
    }
}

void fill_special(kiln_array a)
{
    const uint64_t top = UINT64_C(1) << (kiln_dtype_bits(a.dtype) - 1), patterns[] = {0, 1, top, top - 1, UINT64_MAX};
    static const number floats[] = {INFINITY, -INFINITY, 0.5, -2.5};
    for (int64_t i = 0, n = count_of(a); i < n; i++) {
        const int64_t choice = random_below(16);
        if (choice < 5)
            store(&a, i, patterns[choice]);
        else if (choice < 7 && kiln__dtypes[a.dtype].kind == KIND_FLOAT)
            put(a, i, floats[random_below(4)]);
        else if (choice < 12)
            put(a, i, (number)(random_below(15) - 7));
    }
}

void clear_spare_bits(kiln_array out)
{
    if (out.dtype != KILN_BIT || count_of(out) == 0) return;
    if (out.ndim == 0) out = kiln_reshape(out, KILN_SHAPE(1));
    const int64_t length = out.shape[out.ndim - 1];
    out.shape[out.ndim - 1] = round_up(length, 32);
    out.strides[out.ndim - 1] = 1;
    for (int64_t i = 0; i < count_of(out); i++)
        if (i % out.shape[out.ndim - 1] >= length) put(out, i, 0);
}

void upload_arena(void)
{
    OK(kiln_upload(s, device, model, used));
}

void download_arena(void)
{
    OK(kiln_download(s, result, device, used));
}

void take_result(kiln_array a, int64_t i)
{
    store(&a, i, load(result, &a, i));
}

void expect_close(kiln_array out, int64_t i, number wanted, number tolerance, const char *what)
{
    const number value = got(out, i);
    EXPECT(isnan(wanted) ? isnan(value) : value == wanted || fabsl(value - wanted) <= tolerance,
           "%s, by %s: element %" PRId64 " of %s is %.21Lg, not %.21Lg within %Lg", what, last_launch().kernel, i,
           KILN_SHOWN(&out), value, wanted, tolerance);
    take_result(out, i);
}

void expect_model(kiln_array out, const char *what)
{
    download_arena();
    clear_spare_bits(out);
    if (memcmp(model, result, used) == 0) return;
    for (int64_t i = 0, n = count_of(out); i < n; i++)
        if (isnan(get(out, i)) || get(out, i) != got(out, i)) expect_close(out, i, get(out, i), 0, what);
    for (size_t at = 0; at < used; at++)
        EXPECT(model[at] == result[at], "%s, by %s: the byte %td past out is 0x%02x, not 0x%02x", what,
               last_launch().kernel, device + at - (char *)out.data, result[at], model[at]);
}

void expect_untouched(const char *what)
{
    expect_model(kiln_vector(device, KILN_U8, 0), what);
}

void expect_values(kiln_array out, int n, const number *values, const char *what)
{
    for (int i = 0; i < n; i++) put(out, i, values[i]);
    expect_model(out, what);
}

void check_sub(kiln_array out, kiln_array a, kiln_array b, const char *what)
{
    fill_uniform(a, 0, 100);
    fill_uniform(b, 0, 100);
    upload_arena();
    OK(kiln_sub(s, out, a, b));
    for (int64_t i = 0, n = count_of(out); i < n; i++) put(out, i, get_as(a, out, i) - get_as(b, out, i));
    expect_model(out, what);
}

kiln_array new_huge(kiln_dtype t, int64_t n, kiln_array value)
{
    void *data = NULL;
    OK(kiln_malloc_array(s, (size_t)n, (size_t)kiln__dtype_bytes(t), &data));
    OK(kiln_fill(s, kiln_vector(data, t, n), value));
    return kiln_vector(data, t, n);
}

int64_t reduced(kiln_reduction op, kiln_array a)
{
    const kiln_array out = new_huge(KILN_I64, 1, kiln_int(-1));
    int64_t value = 0;
    OK(kiln_reduce(s, out, op, a, KILN_ALL_AXES));
    OK(kiln_read_int(s, &value, out));
    OK(kiln_free(s, out.data));
    return value;
}
