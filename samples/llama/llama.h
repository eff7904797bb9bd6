/* A language model of the Llama architecture, in kiln's built-in calls. docs/llama.md says how to run it. */
#pragma once

#include <kiln.h>

#include <stdbool.h>

typedef struct {
    int64_t layers, width, hidden, vocabulary;
    int64_t heads, kv_heads, head_width;
    int64_t length; /* the most tokens, prompt included */
    double epsilon, theta;
    double stretch, low_turns, high_turns,
        trained_length; /* Llama 3's scaling of slow rotations, unless `stretch` is 0 */
    kiln_dtype type;    /* of the weights and the cache */
    bool is_tied;       /* the embedding also gives the logits */
} llama_config;

typedef struct {
    llama_config c;
    kiln_stream *s;
    kiln_array embedding, unembedding, last_gain;
    /* These have the layer as their first axis. The matrices of queries, keys and values are stacked. */
    kiln_array attention_gain, qkv, output, mlp_gain, gate, up, down;
    kiln_array keys, values; /* length x kv_heads x head_width */
    kiln_array frequencies;
    kiln_array tokens, position; /* the text so far, and how much of it the cache has */
    kiln_array logits;           /* for the token at `position` */
} llama;

/* ---- model.c ---- */

/* Allocates a model with no weights yet, at position 0. Destroy it either way. */
kiln_status llama_create(llama *m, kiln_stream *s, const llama_config *config);
void llama_destroy(const llama *m);
/* Weight number `i`, and its name in a Hugging Face file. False past the last. */
bool llama_weight(const llama *m, int64_t i, char name[80], kiln_array *weight);

/* ---- forward.c. Nothing here waits, so a graph can record it. ---- */

/* Reads the next `n` tokens, and gives the logits of the one after them. */
kiln_status llama_forward(const llama *m, int64_t n);
/* The same, and writes that token: the likeliest, or at a temperature above 0 a random one. */
kiln_status llama_advance(const llama *m, int64_t n, double temperature, uint64_t seed);

/* ---- load.c. These end the program, with a message, at any fault in a file. ---- */

enum { LLAMA_MOST_ENDS = 8 };
/* `ends` gets the tokens that end a text, and -1 for the rest. */
llama_config llama_read_config(const char *folder, int64_t ends[LLAMA_MOST_ENDS]);
/* Sets the configuration's type by the file's, creates the model, and loads it. */
void llama_load(llama *m, kiln_stream *s, llama_config config, const char *folder);

/* ---- reference.c ---- */

enum { LLAMA_REFERENCE_TOKENS = 32 };
/* The logits after `n` tokens, from 1 to that many, by plain C in double precision. The caller frees them. */
double *llama_reference(const llama *m, const int32_t *tokens, int64_t n);
