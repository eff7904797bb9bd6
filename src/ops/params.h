/* The kernels' parameters, as kernels_src/ declares them. Where a struct ends in an array, the kernel takes as much
 * of it as its rank needs. */
#pragma once

#include <kiln.h>

/* A reduction has two groups of axes, each padded to the rank that is compiled in. */
enum { KILN_KERNEL_AXES = 2 * KILN_MAX_AXES, KILN_TILE = 64, KILN_TILE_BLOCK = 256, KILN_ACCESS_BYTES = 16 };

/* These numbers are stored in bundles, so they never change. */
typedef enum {
    ACCESS_SCALAR = 0,
    ACCESS_INDEX = 1,
    ACCESS_REPEATED = 2,
    ACCESS_ALIGNED = 3,
    ACCESS_SHIFTED = 4,
    ACCESS_STRIDED = 5,
    ACCESS_TILED = 6,
    ACCESS_BITS = 7,
    ACCESS_WORDS = 8,
    ACCESS_STREAMED = 9,
    ACCESS_COUNT
} kiln__access;

typedef struct {
    uint64_t data;
    int64_t origin, detail, stride[KILN_KERNEL_AXES];
} kiln__view_param;

typedef struct {
    int64_t count, length, phase;
    struct {
        uint64_t size, magic;
        int shift, phase_step;
    } axis[KILN_MAX_AXES];
} kiln__axes_param;

typedef struct {
    int64_t tiles, height;
    int early_blocks, backwards;
} kiln__sweep_param;

typedef struct {
    int64_t tiles;
    uint64_t tickets, mail;
    int lane_bits, depth_bits, splits, early_tiles, early_steps;
} kiln__team_param;

typedef struct {
    int64_t first_tile;
    uint64_t ticket, progress, count, out;
    int64_t stride, capacity;
    int ahead;
} kiln__queue_param;

typedef struct {
    int64_t packs, steps;
    double alpha, beta;
    float retained;
} kiln__product_param;
