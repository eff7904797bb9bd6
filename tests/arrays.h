/* Test arrays, and the plain C that results are held against. They lie in one arena on the device, with random bytes
 * between them. The host has a model of the arena: a test changes the model as it expects the call to change the
 * device, and then the two must agree in every byte. */
#pragma once

#include "base/dtype.h"
#include "support.h"

#include <math.h>

/* It holds every element of every type exactly. */
typedef long double number;

/* Forgets all arrays. */
void new_arena(void);
/* `n` random elements that start `offset` elements past an aligned address. */
kiln_array new_vector(kiln_dtype t, int64_t n, int offset);
kiln_array new_matrix(kiln_dtype t, int64_t rows, int64_t cols, int64_t pitch, int offset);
kiln_array new_dense(kiln_dtype t, int ndim, const int64_t *shape);
/* With its axes in any order, and some of them padded, stepped or reversed. An input's may be broadcast. */
kiln_array new_scattered(kiln_dtype t, int ndim, const int64_t *shape, bool is_output);
kiln_array new_values(kiln_dtype t, int n, const number *values);
#define VALUES(t, ...) new_values(t, KILN_LIST(number, __VA_ARGS__))

/* Element `i`, in row-major order, of the model. */
number get(kiln_array a, int64_t i);
/* Rounds or wraps the value to a's type. */
void put(kiln_array a, int64_t i, number value);
/* Of `a` broadcast to the shape of `like`, or of a scalar. */
number get_as(kiln_array a, kiln_array like, int64_t i);
int64_t count_of(kiln_array a);
number rounded(number value, kiln_dtype t);
/* Uniform in [low, high). */
void fill_uniform(kiln_array a, double low, double high);
/* Any bits, and among them the ends of the range, zeros, infinities and NaN. */
void fill_special(kiln_array a);
void clear_spare_bits(kiln_array out);

/* Copies the model to the device. */
void upload_arena(void);
/* Downloads the device's arena, for the three functions that follow. */
void download_arena(void);
number got(kiln_array a, int64_t i);
/* The model takes the bits of a result. */
void take_result(kiln_array a, int64_t i);
/* The result is within `tolerance` of `wanted`, or both are NaN; the model then takes the result's bits. */
void expect_close(kiln_array out, int64_t i, number wanted, number tolerance, const char *what);
/* Downloads, and compares `out` value by value, any NaN being as good as another, and then every byte. */
void expect_model(kiln_array out, const char *what);
/* The same, for a call that must have written nothing. */
void expect_untouched(const char *what);
/* Expects the values of `out`. */
void expect_values(kiln_array out, int n, const number *values, const char *what);
#define EXPECT_VALUES(out, ...) expect_values(out, KILN_LIST(number, __VA_ARGS__), #out " = " #__VA_ARGS__)
/* Fills a and b, and checks kiln_sub on them. */
void check_sub(kiln_array out, kiln_array a, kiln_array b, const char *what);

/* For sizes that only a GPU can take. Free it with kiln_free. */
kiln_array new_huge(kiln_dtype t, int64_t n, kiln_array value);
/* The one result of reducing `a`. */
int64_t reduced(kiln_reduction op, kiln_array a);
