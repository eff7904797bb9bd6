/* The model's arrays on the device, and the names of its weights. */
#include "llama.h"

#include <stdio.h>

#define NEW(t, ...) kiln_new(s, t, KILN_SHAPE(__VA_ARGS__))
#define OWNED(m)                                                                                                      \
    KILN_ARRAYS((m)->embedding, (m)->last_gain, (m)->attention_gain, (m)->qkv, (m)->output, (m)->mlp_gain, (m)->gate, \
                (m)->up, (m)->down, (m)->keys, (m)->values, (m)->frequencies, (m)->tokens, (m)->position, (m)->logits)

/* Rotations that turn less than `low_turns` times in the trained length are slowed by `stretch`, and those that turn
 * more than `high_turns` times are left alone. */
static kiln_status set_frequencies(const llama *m)
{
    const llama_config *c = &m->c;
    const kiln_array pair = kiln_arange(KILN_I32, c->head_width / 2), f = m->frequencies;
    const kiln_status status =
        KILN_MAP(m->s, f, "pow(b, -2 * a / c)", pair, kiln_scalar(c->theta), kiln_int(c->head_width));
    if (status != KILN_OK || c->stretch == 0) return status;
    return KILN_MAP(m->s, f, "a / b + (a - a / b) * __saturatef((a * e / (2 * M_PI) - c) / (d - c))", f,
                    kiln_scalar(c->stretch), kiln_scalar(c->low_turns), kiln_scalar(c->high_turns),
                    kiln_scalar(c->trained_length));
}

/* A view that kiln_new could not make fails here, with its reason. */
static kiln_status clear(kiln_stream *s, int count, const kiln_array *arrays)
{
    kiln_fuse_begin(s);
    for (int i = 0; i < count; i++) kiln_fill(s, arrays[i], kiln_int(0));
    return kiln_fuse_end(s);
}

kiln_status llama_create(llama *m, kiln_stream *s, const llama_config *c)
{
    const kiln_dtype t = c->type;
    *m = (llama){*c, s};
    m->embedding = NEW(t, c->vocabulary, c->width);
    m->unembedding = c->is_tied ? m->embedding : NEW(t, c->vocabulary, c->width);
    m->last_gain = NEW(t, c->width);
    m->attention_gain = NEW(t, c->layers, c->width);
    m->qkv = NEW(t, c->layers, (c->heads + 2 * c->kv_heads) * c->head_width, c->width);
    m->output = NEW(t, c->layers, c->width, c->heads * c->head_width);
    m->mlp_gain = NEW(t, c->layers, c->width);
    m->gate = NEW(t, c->layers, c->hidden, c->width);
    m->up = NEW(t, c->layers, c->hidden, c->width);
    m->down = NEW(t, c->layers, c->width, c->hidden);
    /* Each lies in memory along the axis that its product sums. */
    m->keys = kiln_permute(NEW(t, c->layers, c->kv_heads, c->length, c->head_width), KILN_LIST(int, 0, 2, 1, 3));
    m->values = kiln_permute(NEW(t, c->layers, c->kv_heads, c->head_width, c->length), KILN_LIST(int, 0, 3, 1, 2));
    m->frequencies = NEW(KILN_F32, c->head_width / 2);
    m->tokens = NEW(KILN_I32, c->length), m->position = NEW(KILN_I32, 1);
    m->logits = NEW(KILN_F32, c->vocabulary);
    const kiln_status status = clear(s, KILN_ARRAYS(m->keys, m->values, m->tokens, m->position));
    return status == KILN_OK ? set_frequencies(m) : status;
}

static void free_all(kiln_stream *s, int count, const kiln_array *arrays)
{
    for (int i = 0; i < count; i++) kiln_free(s, arrays[i].data);
}

void llama_destroy(const llama *m)
{
    free_all(m->s, OWNED(m));
    if (!m->c.is_tied) kiln_free(m->s, m->unembedding.data);
}

bool llama_weight(const llama *m, int64_t i, char name[80], kiln_array *weight)
{
    const llama_config *c = &m->c;
    const int64_t first_key = c->heads * c->head_width, first_value = first_key + c->kv_heads * c->head_width;
    const struct {
        const char *name;
        kiln_array weight;
    } whole[] = {{"model.embed_tokens", m->embedding}, {"model.norm", m->last_gain}, {"lm_head", m->unembedding}},
      of_layers[] = {{"input_layernorm", m->attention_gain},
                     {"self_attn.q_proj", kiln_slice(m->qkv, 1, 0, first_key, 1)},
                     {"self_attn.k_proj", kiln_slice(m->qkv, 1, first_key, first_value, 1)},
                     {"self_attn.v_proj", kiln_slice(m->qkv, 1, first_value, KILN_END, 1)},
                     {"self_attn.o_proj", m->output},
                     {"post_attention_layernorm", m->mlp_gain},
                     {"mlp.gate_proj", m->gate},
                     {"mlp.up_proj", m->up},
                     {"mlp.down_proj", m->down}};
    const int64_t each = sizeof of_layers / sizeof *of_layers, in_layers = i - (c->is_tied ? 2 : 3);
    if (in_layers >= each * c->layers) return false;
    if (in_layers < 0)
        snprintf(name, 80, "%s.weight", whole[i].name);
    else
        snprintf(name, 80, "model.layers.%d.%s.weight", (int)(in_layers / each), of_layers[in_layers % each].name);
    *weight = in_layers < 0 ? whole[i].weight : kiln_at(of_layers[in_layers % each].weight, 0, in_layers / each);
    return true;
}
