/* The forward pass. Each function queues plain calls into the bracket of llama_forward, whose end reports any failure.
 */
#include "llama.h"

#include <math.h>

#define TEMP(...) kiln_temp(s, KILN_F32, KILN_SHAPE(__VA_ARGS__))
#define RESHAPE(a, ...) kiln_reshape(a, KILN_SHAPE(__VA_ARGS__))
#define PERMUTE(a, ...) kiln_permute(a, KILN_LIST(int, __VA_ARGS__))
#define LAYER(weights) kiln_at(m->weights, 0, layer)

/* The tokens' positions, the rotations that those give, and what hides later tokens from each. */
typedef struct {
    kiln_array places, cos, sin, mask;
} positions;

static kiln_array rms_norm(kiln_stream *s, kiln_array x, kiln_array gain, double epsilon)
{
    const kiln_array square = TEMP(x.shape[0], 1), y = kiln_temp(s, KILN_F32, x.ndim, x.shape);
    KILN_MAP_REDUCE(s, square, KILN_MEAN, KILN_AXIS(-1), "a * a", x);
    KILN_MAP(s, y, "a * rsqrtf(b + c) * d", x, square, kiln_scalar(epsilon), gain);
    return y;
}

static kiln_array linear(kiln_stream *s, kiln_array x, kiln_array weights)
{
    const kiln_array y = TEMP(x.shape[0], weights.shape[0]);
    kiln_matmul(s, y, 1, x, kiln_transposed(weights), 0);
    return y;
}

/* Each element of a head's first half turns together with its partner in the second. */
static kiln_array rotate(kiln_stream *s, kiln_array heads, const positions *at)
{
    const kiln_array halves = RESHAPE(heads, heads.shape[0], heads.shape[1], 2, -1);
    const kiln_array turned = kiln_temp(s, KILN_F32, halves.ndim, halves.shape);
    KILN_MAP(s, turned, "a * c + b * d", halves, kiln_slice(halves, 2, 1, KILN_END, -1), at->cos, at->sin);
    return kiln_reshape(turned, heads.ndim, heads.shape);
}

static void softmax(kiln_stream *s, kiln_array scores, kiln_array mask)
{
    const int64_t *shape = scores.shape;
    const kiln_array top = TEMP(shape[0], shape[1], shape[2], 1), sum = TEMP(shape[0], shape[1], shape[2], 1);
    KILN_MAP_REDUCE(s, top, KILN_MAX, KILN_AXIS(-1), "a + b", scores, mask);
    KILN_MAP(s, scores, "expf(a + b - c)", scores, mask, top);
    kiln_reduce(s, sum, KILN_SUM, scores, KILN_AXIS(-1));
    KILN_MAP(s, scores, "a * (1 / b)", scores, sum);
}

/* From tokens x heads x head_width, to kv_heads x the heads that share one x tokens x head_width. */
static kiln_array by_head(const llama_config *c, kiln_array a)
{
    return PERMUTE(RESHAPE(a, a.shape[0], c->kv_heads, -1, c->head_width), 1, 2, 0, 3);
}

static void attend(kiln_stream *s, const llama *m, int64_t layer, kiln_array x, const positions *at)
{
    const llama_config *c = &m->c;
    const int64_t n = x.shape[0], first_key = c->heads, first_value = c->heads + c->kv_heads;
    const kiln_array qkv =
        RESHAPE(linear(s, rms_norm(s, x, LAYER(attention_gain), c->epsilon), LAYER(qkv)), n, -1, c->head_width);
    kiln_put(s, LAYER(keys), 0, at->places, rotate(s, kiln_slice(qkv, 1, first_key, first_value, 1), at));
    kiln_put(s, LAYER(values), 0, at->places, kiln_slice(qkv, 1, first_value, KILN_END, 1));

    const kiln_array queries = rotate(s, kiln_slice(qkv, 1, 0, first_key, 1), at);
    const kiln_array scores = TEMP(c->kv_heads, c->heads / c->kv_heads, n, c->length),
                     mixed = TEMP(n, c->heads * c->head_width);
    kiln_matmul(s, scores, 1 / sqrt((double)c->head_width), by_head(c, queries),
                kiln_transposed(by_head(c, LAYER(keys))), 0);
    softmax(s, scores, at->mask);
    kiln_matmul(s, by_head(c, mixed), 1, scores, by_head(c, LAYER(values)), 0);
    kiln_matmul(s, x, 1, mixed, kiln_transposed(LAYER(output)), 1);
}

static void feed_forward(kiln_stream *s, const llama *m, int64_t layer, kiln_array x)
{
    const kiln_array y = rms_norm(s, x, LAYER(mlp_gain), m->c.epsilon), hidden = TEMP(x.shape[0], m->c.hidden);
    const kiln_array gate = linear(s, y, LAYER(gate)), up = linear(s, y, LAYER(up));
    KILN_MAP(s, hidden, "a / (1 + expf(-a)) * b", gate, up);
    kiln_matmul(s, x, 1, hidden, kiln_transposed(LAYER(down)), 1);
}

kiln_status llama_forward(const llama *m, int64_t n)
{
    kiln_stream *s = m->s;
    const llama_config *c = &m->c;
    kiln_fuse_begin(s);
    const positions at = {kiln_temp(s, KILN_I32, KILN_SHAPE(n)), TEMP(n, 1, 2, c->head_width / 2),
                          TEMP(n, 1, 2, c->head_width / 2), TEMP(n, c->length)};
    const kiln_array tokens = kiln_temp(s, KILN_I32, KILN_SHAPE(n)), x = TEMP(n, c->width),
                     places = RESHAPE(at.places, n, 1, 1, 1);
    kiln_add(s, at.places, m->position, kiln_arange(KILN_I32, n));
    kiln_take(s, tokens, m->tokens, 0, at.places);
    kiln_take(s, x, m->embedding, 0, tokens);
    KILN_MAP(s, at.cos, "cosf(a * b)", places, m->frequencies);
    KILN_MAP(s, at.sin, "sinf(a * b) * (c ? 1 : -1)", places, m->frequencies, RESHAPE(kiln_arange(KILN_I32, 2), 2, 1));
    KILN_MAP(s, at.mask, "a <= b ? 0 : -INFINITY", kiln_arange(KILN_I32, c->length), RESHAPE(places, n, 1));
    kiln_add(s, m->position, m->position, kiln_int(n));
    for (int64_t layer = 0; layer < c->layers; layer++) {
        attend(s, m, layer, x, &at);
        feed_forward(s, m, layer, x);
    }
    const kiln_array last = rms_norm(s, kiln_slice(x, 0, n - 1, n, 1), m->last_gain, c->epsilon);
    kiln_gemv(s, m->logits, 1, m->unembedding, kiln_at(last, 0, 0), 0);
    return kiln_fuse_end(s);
}

/* With Gumbel's noise added, each logit is the greatest as often as its softmax says. */
kiln_status llama_advance(const llama *m, int64_t n, double temperature, uint64_t seed)
{
    kiln_stream *s = m->s;
    kiln_fuse_begin(s);
    llama_forward(m, n);
    const kiln_array chosen = kiln_temp(s, KILN_I32, KILN_SHAPE(1)), uniform = TEMP(m->c.vocabulary);
    if (temperature > 0) {
        kiln_random(s, uniform, KILN_UNIFORM, seed, m->position);
        KILN_MAP_REDUCE(s, chosen, KILN_ARGMAX, KILN_ALL_AXES, "a - c * logf(-logf(b))", m->logits, uniform,
                        kiln_scalar(temperature));
    } else {
        kiln_reduce(s, chosen, KILN_ARGMAX, m->logits, KILN_ALL_AXES);
    }
    kiln_put(s, m->tokens, 0, m->position, chosen);
    return kiln_fuse_end(s);
}
