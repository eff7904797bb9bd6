/* Matrix-vector products. */
#pragma once

#include "ops/layout.h"
#include "ops/team.h"

/* The order of these is stored in bundles: only add at the end. */
typedef struct {
    uint8_t a, x, y;       /* types */
    uint8_t across, along; /* the rows and the columns in a pack of A */
    uint8_t rows, unroll;  /* packs of rows, and steps of the sum, that a thread loads at a time */
    uint8_t wide_x, retains, rank;
    uint8_t packs, steps, lane_bits, depth_bits; /* compiled in, unless `packs` is 0 */
    uint8_t unsplit;
} kiln__gemv_params;

enum { GEMV_Y, GEMV_A, GEMV_X };

typedef struct {
    kiln__layout batch; /* of y, A and x; simplified */
    int64_t rows, cols;
    int64_t row_stride, col_stride, x_stride, y_stride;
    double alpha, beta;
} kiln__gemv_problem;

typedef struct {
    kiln__gemv_params params;
    kiln__team team;
    int64_t slots_per_matrix;
    float retained;
} kiln__gemv_plan;

/* Whether neighbouring rows, rather than columns, are neighbours in memory. */
bool kiln__rows_are_inner(const kiln__gemv_problem *problem);
int64_t kiln__gemv_bytes(const kiln__gemv_problem *problem);
kiln__gemv_plan kiln__plan_gemv(const kiln__site *site, const kiln__gemv_problem *problem);

void kiln__generalise_gemv(kiln__gemv_params *params);
kiln_status kiln__describe_gemv(const kiln__key *key, kiln__entry *entry);
/* Whether params that came from a file can be described. */
bool kiln__is_sound_gemv(const kiln__gemv_params *params);
kiln_status kiln__launch_gemv(kiln_stream *s, const kiln__gemv_problem *problem, const kiln__gemv_plan *plan);

kiln_status kiln__pose_gemv(const kiln_stream *s, const kiln_array *y, const kiln_array *a, const kiln_array *x,
                            kiln__gemv_problem *problem);
kiln_status kiln__gemv(kiln_stream *s, const kiln_array *y, double alpha, const kiln_array *a, const kiln_array *x,
                       double beta);
