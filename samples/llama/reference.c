/* The same model in plain loops, a token at a time, to check a small one against. */
#include "llama.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double *zeros(int64_t n)
{
    double *x = calloc((size_t)n, sizeof *x);
    if (!x) fputs("the host is out of memory\n", stderr), exit(1);
    return x;
}

static double *fetch(const llama *m, kiln_array a)
{
    double *x = zeros(kiln_size(a));
    if (kiln_download_array(m->s, x, KILN_F64, kiln_size(a), a)) fprintf(stderr, "%s\n", kiln_last_error()), exit(1);
    return x;
}

/* y += weights x */
static void add_product(const llama *m, double *y, kiln_array weights, const double *x)
{
    double *w = fetch(m, weights);
    for (int64_t i = 0; i < kiln_size(weights); i++) y[i / weights.shape[1]] += w[i] * x[i % weights.shape[1]];
    free(w);
}

static double *product_of_norm(const llama *m, kiln_array weights, kiln_array gain, const double *x)
{
    double *scaled = fetch(m, gain), *y = zeros(weights.shape[0]), square = 0;
    for (int64_t i = 0; i < m->c.width; i++) square += x[i] * x[i] / (double)m->c.width;
    for (int64_t i = 0; i < m->c.width; i++) scaled[i] *= x[i] / sqrt(square + m->c.epsilon);
    add_product(m, y, weights, scaled);
    free(scaled);
    return y;
}

static void rotate(const llama_config *c, double *head, int64_t place)
{
    for (int64_t i = 0, half = c->head_width / 2; i < half; i++) {
        const double angle = (double)place * pow(c->theta, -(double)i / (double)half), a = head[i], b = head[half + i];
        head[i] = a * cos(angle) - b * sin(angle), head[half + i] = b * cos(angle) + a * sin(angle);
    }
}

/* `qkv` has each token's queries, keys and values, up to this one's. */
static void attend(const llama *m, int64_t layer, double *x, double *const *qkv, int64_t place)
{
    const llama_config *c = &m->c;
    const int64_t width = c->head_width;
    double *mixed = zeros(c->heads * width);
    for (int64_t head = 0; head < c->heads; head++) {
        const int64_t key = c->heads + head / (c->heads / c->kv_heads), value = key + c->kv_heads;
        double total = 0;
        for (int64_t earlier = 0; earlier <= place; earlier++) {
            double score = 0;
            for (int64_t i = 0; i < width; i++) score += qkv[place][head * width + i] * qkv[earlier][key * width + i];
            const double weight = exp(score / sqrt((double)width));
            for (int64_t i = 0; i < width; i++) mixed[head * width + i] += weight * qkv[earlier][value * width + i];
            total += weight;
        }
        for (int64_t i = 0; i < width; i++) mixed[head * width + i] /= total;
    }
    add_product(m, x, kiln_at(m->output, 0, layer), mixed);
    free(mixed);
}

static void feed_forward(const llama *m, int64_t layer, double *x)
{
    const kiln_array gain = kiln_at(m->mlp_gain, 0, layer);
    double *gate = product_of_norm(m, kiln_at(m->gate, 0, layer), gain, x),
           *up = product_of_norm(m, kiln_at(m->up, 0, layer), gain, x);
    for (int64_t i = 0; i < m->c.hidden; i++) up[i] *= gate[i] / (1 + exp(-gate[i]));
    add_product(m, x, kiln_at(m->down, 0, layer), up);
    free(gate);
    free(up);
}

double *llama_reference(const llama *m, const int32_t *tokens, int64_t n)
{
    const llama_config *c = &m->c;
    double *x[LLAMA_REFERENCE_TOKENS] = {0}, *qkv[LLAMA_REFERENCE_TOKENS] = {0};
    for (int64_t t = 0; t < n; t++) x[t] = fetch(m, kiln_at(m->embedding, 0, tokens[t]));
    for (int64_t layer = 0; layer < c->layers; layer++) {
        for (int64_t t = 0; t < n; t++) {
            qkv[t] = product_of_norm(m, kiln_at(m->qkv, 0, layer), kiln_at(m->attention_gain, 0, layer), x[t]);
            for (int64_t head = 0; head < c->heads + c->kv_heads; head++) rotate(c, qkv[t] + head * c->head_width, t);
            attend(m, layer, x[t], qkv, t);
            feed_forward(m, layer, x[t]);
        }
        for (int64_t t = 0; t < n; t++) free(qkv[t]);
    }
    double *logits = product_of_norm(m, m->unembedding, m->last_gain, x[n - 1]);
    for (int64_t t = 0; t < n; t++) free(x[t]);
    return logits;
}
