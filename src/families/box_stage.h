/* The arrays that go through shared memory, and how they lie there. kernels_src/box.cuh explains the terms. */
#pragma once

#include "program/layout.h"

typedef struct {
    int operand;                     /* the first that it serves, whose type and strides it has */
    int views;                       /* how many it serves */
    int low[KILN_BOX_AXES];          /* the least shift of those from that operand, in steps of each axis */
    int halo[KILN_BOX_AXES];         /* from the least shift to the greatest */
    int order[KILN_BOX_AXES], count; /* the axes that it is not broadcast on, by rising stride */
    unsigned padded;                 /* a bit for each axis whose steps should fall on different banks */
    bool is_output;
} kiln__stage;

/* A stage, for a box of given extents. */
typedef struct {
    int inner;              /* how many axes of its order lie within a run */
    int64_t run_bytes;      /* with the halo */
    int64_t unbroken_bytes; /* that lie together in memory, whether or not padding cuts them into runs */
    int64_t runs, shared_bytes;
    bool is_aligned; /* every run of every box starts on a multiple of 16 bytes */
    int shared_stride[KILN_BOX_AXES];
} kiln__stage_shape;

/* False if operand `i` cannot be staged. */
bool kiln__begin_stage(kiln__stage *stage, const kiln__layout *layout, int i);
/* Lets the stage serve input `i` too, if that is its operand moved by a few steps of each axis. `shift` becomes those.
 */
bool kiln__join_stage(kiln__stage *stage, const kiln__layout *layout, int i, int shift[KILN_BOX_AXES]);
kiln__stage_shape kiln__shape_stage(const kiln__stage *stage, const kiln__layout *layout, const int *extent);
