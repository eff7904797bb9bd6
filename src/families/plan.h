/* A plan: which kernel runs a program, and with what arguments. A family makes plans for one template. */
#pragma once

#include "families/box_args.h"
#include "families/sum_split.h"
#include "program/access.h"
#include "program/planner.h"
#include "program/program.h"

enum { KILN_DEFAULT_BLOCK = 256 };

/* Of a matrix product. Index 0 is for C's columns and B, and 1 for its rows and A. */
typedef struct {
    uint16_t tile[3]; /* and the matrices */
    uint16_t depth, slices;
    uint8_t chunk[3]; /* and that of C */
    uint8_t each[2], step, stages, group_threads;
    bool along_depth[2], is_gram, adds;
} kiln__matmul_variant;

/* What is compiled in, besides the program's steps and its operands' types and accesses. Unused fields stay zero. */
typedef struct {
    uint8_t width;  /* elements in an access */
    uint8_t unroll; /* accesses that a thread has in flight, for each operand */
    uint8_t warps;  /* the most in a block */
    uint8_t rank;   /* of a reduction, that of the reduced axes */
    uint8_t kept_rank;
    bool columns; /* packs lie along kept axes, so a thread has several results */
    bool splits;  /* several blocks share each sum */
    struct {
        uint8_t rows; /* packs of rows that a thread takes */
        bool wide_x, retains, has_twin;
        bool is_one_round;                           /* then it has `depth_bits` */
        uint8_t packs, steps, lane_bits, depth_bits; /* the size, unless `packs` is 0 */
    } gemv;
    struct {
        uint8_t count;    /* that a thread has at once */
        uint8_t lanes;    /* of a group */
        uint16_t threads; /* likewise; 0 for more than a warp, unless: */
        bool is_alone;    /* a block has one row */
        bool loops;       /* they are too long to stay in registers */
    } rows;
    uint16_t sharing; /* a kiln__sharing */
    kiln__matmul_variant matmul;
} kiln__variant;
_Static_assert(sizeof(kiln__variant) == 46, "its bytes are hashed, so it may have no padding");

typedef struct {
    kiln__gemv_args scalars;
    kiln__operand operand[3]; /* y, A and x, as the kernel's views; in a fused one, y gives each result's position */
} kiln__gemv_plan;

typedef struct {
    kiln__matmul_args scalars;
    kiln__operand operand[3]; /* C, B and A, likewise */
    int joiners;              /* the blocks of a tile that only join its splits */
} kiln__matmul_plan;

typedef struct {
    kiln__table_args table[KILN_LAYOUT_OPERANDS]; /* for each output that has one */
    int64_t most_blocks;                          /* for which those pay; 0 if there are none */
} kiln__scatter_plan;

typedef struct kiln__family kiln__family;

typedef struct {
    const kiln__family *family;
    kiln__planner planner; /* with the settings that were looked up */
    kiln__variant variant;
    int64_t bytes; /* that the work moves */
    int block;     /* threads, or 0 to choose them by occupancy; `split` has its own */
    int shared_bytes;
    kiln__axes_args axes, kept_axes;
    kiln__sum_split split;
    union {
        kiln__map_args map;
        kiln__rows_args rows;
        kiln__gemv_plan gemv;
        kiln__matmul_plan matmul;
        kiln__scatter_plan scatter;
        kiln__box_plan boxes;
    } args;
    kiln__program program; /* a copy, whose layout the family rearranges, and whose accesses it chooses */
} kiln__plan;

struct kiln__family {
    /* If it is set, a quick test that spares most programs the copy that `plan` works on. */
    bool (*may_suit)(const kiln__program *program, const kiln__planner *planner);
    /* Completes a plan that has its planner and program. False if the family leaves this one to the next. With
     * `planner.general`, the last family for a kind of work gives a kernel that depends only on the types. */
    bool (*plan)(kiln__plan *plan);
    /* The kernel's name; and then its source, in which namespace kiln is left open. */
    void (*write_name)(kiln__text *name, const kiln__plan *plan);
    void (*write_source)(kiln__text *source, const char *name, const kiln__plan *plan);
    /* Launches the stream's kernel, which is the plan's. */
    kiln_status (*launch)(kiln_stream *s, kiln__plan *plan);
};

extern const kiln__family kiln__map_family, kiln__reduce_family, kiln__compress_family, kiln__gemv_family,
    kiln__box_map_family, kiln__box_reduce_family, kiln__rows_family, kiln__scatter_family, kiln__scan_family,
    kiln__matmul_family;

/* A program's `before` is that of another plan. */
static inline const kiln__plan *kiln__plan_of(const kiln__program *program)
{
    return (const kiln__plan *)((const char *)program - offsetof(kiln__plan, program));
}

/* The plans of the phases before this one, from the first on. Returns their number. */
int kiln__earlier_phases(const kiln__plan *plan, const kiln__plan **phase);
/* Sets `plan->bytes`, and looks up the settings for that size under `name` in the tuning file. They are returned with
 * the caller's block, if one was asked for. */
kiln__plan_settings kiln__settings_for(kiln__plan *plan, const char *name, int64_t bytes);
/* The bytes that each of an SM's threads should have on their way, to hide the memory's latency. */
int kiln__bytes_in_flight(const kiln__device *device);
/* Whether an element-wise kernel should walk its tiles backwards. Large ones take turns, so that each starts on what
 * the last one left in the L2 (bench: chain-reused). */
bool kiln__turn_around(kiln_stream *s, const kiln__plan *plan);
/* Points `arguments` at the operands from `first` on. */
void kiln__list_operands(kiln__plan *plan, int first, void **arguments);
/* Appends the operands, and then the variant's width, unroll and rank, to a kernel's name. */
void kiln__name_variant(kiln__text *name, const kiln__plan *plan);
/* The whole name, for a family that has nothing to add. */
void kiln__name_plan(kiln__text *name, const kiln__plan *plan);
/* Dynamic shared memory, of at least `shared_bytes`, with which no SM can take more than its share of a few blocks. A
 * kernel that starts early would else crowd them onto the SMs that have room first (bench: matmul-few). */
int kiln__spread_evenly(const kiln__device *device, int64_t blocks, int shared_bytes);
