/* Launching the stream's kernel, and choosing its block by occupancy. */
#pragma once

#include "runtime/kernel.h"

/* The body of a public operation. Whatever it does besides launching must call kiln__relax_capture first, as getting a
 * kernel, getting scratch memory and waiting do. */
#define KILN_OPERATION(s, work)            \
    KILN_ENTER_STREAM(                     \
        __func__, kiln__enter_to_queue, s, \
        ((s)->last = (kiln__launch_shape){0}, kiln__bracket_status(s) == KILN_OK ? (work) : kiln__last_status()))

/* Refuses a width or a block that kiln_launch_options does not allow. */
kiln_status kiln__check_overrides(int width, int block);

/* How many such blocks fit on an SM at once, by the driver's figures. */
int kiln__blocks_per_sm(const kiln_kernel *kernel, int block, size_t shared_bytes);
/* The power of two that fills an SM best, halved while `threads` would leave SMs without a block. */
int kiln__choose_block(const kiln_kernel *kernel, int64_t threads, size_t shared_bytes);
/* The blocks that the whole GPU holds at once; at least 1. */
int64_t kiln__wave(const kiln_kernel *kernel, int block, size_t shared_bytes);
/* The grid for `blocks` of work: all of it, unless `waves`, if not 0, or the hardware allows fewer. */
unsigned kiln__bounded_grid(int64_t blocks, int64_t wave, int waves);

enum { KILN_MAX_LAUNCH_ATTRIBUTES = 3 };
/* The shape as the driver takes it, with no stream. `attributes` gets its cluster and whether it is cooperative. */
CUlaunchConfig kiln__launch_config(const kiln__launch_shape *shape, CUlaunchAttribute *attributes);

/* Queues the zeroing of device memory, unless the stream is on a dry run. */
kiln_status kiln__clear(const kiln_stream *s, void *device, size_t bytes);
/* Launches `s->kernel`. `arguments` point at its parameters. The driver copies as many bytes of each as the kernel
 * takes, so a parameter may be just the start of the struct that is passed for it. */
kiln_status kiln__launch(kiln_stream *s, const kiln__launch_shape *shape, void **arguments);
