/* Creating and launching the user's kernels. */
#include "base/integers.h"
#include "jit/user_source.h"
#include "runtime/launch.h"

#include <inttypes.h>

enum { MAX_ARGUMENTS = 256 };

static kiln_status copy_description(const kiln__key *key, kiln__entry *entry)
{
    kiln__entry_copy(entry, key->origin, PART_NAME, PART_FIRST_OUTPUT);
    return KILN_OK;
}

static kiln_status create(kiln_context *ctx, const kiln_kernel_desc *desc, kiln_kernel **kernel)
{
    KILN_REQUIRE(kernel);
    *kernel = NULL;
    kiln__entry entry = {0};
    kiln_status status = kiln__describe_user_kernel(desc, ctx->jit->toolkit, &entry);
    const kiln__key key = {.describe = copy_description, .hash = kiln__entry_hash(&entry), .origin = &entry};
    if (status == KILN_OK) status = kiln__acquire_kernel(ctx, &key, kernel);
    kiln__entry_free(&entry);
    return status;
}

static kiln_status get_info(const kiln_kernel *kernel, kiln_kernel_info *info)
{
    KILN_REQUIRE(info);
    const int block = kiln__choose_block(kernel, INT32_MAX, 0), blocks_per_sm = kiln__blocks_per_sm(kernel, block, 0);
    *info = (kiln_kernel_info){.source = kiln__part_text(&kernel->module.entry, PART_SOURCE),
                               .ptx = kiln__part_text(&kernel->module.entry, PART_PTX),
                               .log = kiln__part_text(&kernel->module.entry, PART_LOG),
                               .registers = kernel->module.registers,
                               .local_bytes = kernel->module.local_bytes,
                               .shared_bytes = kernel->module.shared_bytes,
                               .max_block = kernel->module.max_block,
                               .block = block,
                               .blocks_per_sm = blocks_per_sm,
                               .occupancy = (double)blocks_per_sm * block / kernel->context->device.threads_per_sm};
    return KILN_OK;
}

static kiln_status check_arguments(const kiln_kernel *kernel, int count, const kiln_arg *args)
{
    const char *name = kiln__kernel_name(kernel);
    const bool known = kernel->context->cu.FuncGetParamInfo != NULL;
    const size_t *bytes = kernel->module.argument_bytes.item;
    const int taken = kernel->module.argument_bytes.count;
    if (count < 0 || count > MAX_ARGUMENTS)
        return KILN_BAD_ARG("`count` is %d; give 0 to %d arguments", count, MAX_ARGUMENTS);
    if (known && count != taken) return KILN_BAD_ARG("%s takes %d arguments, but %d were given", name, taken, count);
    if (count) KILN_REQUIRE(args);
    for (int i = 0; i < count; i++) {
        if (!args[i].value) return KILN_BAD_ARG("args[%d].value is NULL; it must point at the argument", i);
        KILN_TRY(kiln__check_reserved("an argument", args[i].reserved, sizeof args[i].reserved));
        if (known && args[i].bytes != bytes[i])
            return KILN_BAD_ARG("args[%d] has %zu bytes, but that parameter of %s has %zu; check its type", i,
                                args[i].bytes, name, bytes[i]);
    }
    return KILN_OK;
}

static kiln_status take_extents(const char *name, const int given[3], const int most[3], unsigned extents[3])
{
    for (int k = 0; k < 3; k++) {
        if (given[k] < 0 || given[k] > most[k])
            return KILN_BAD_ARG("%s[%d] is %d, and the limit is %d", name, k, given[k], most[k]);
        extents[k] = given[k] ? (unsigned)given[k] : 1;
    }
    return KILN_OK;
}

static kiln_status take_shape(const kiln_kernel *kernel, const kiln_grid *grid, kiln__launch_shape *shape)
{
    const char *name = kiln__kernel_name(kernel);
    const int most_shared = kernel->context->max_shared_bytes;
    KILN_TRY(kiln__check_reserved("grid", grid->reserved, sizeof grid->reserved));
    KILN_TRY(take_extents("grid", grid->grid, (const int[]){INT32_MAX, 65535, 65535}, shape->grid));
    KILN_TRY(take_extents("block", grid->block, (const int[]){1024, 1024, 64}, shape->block));
    if (grid->threads < 0 || grid->waves < 0 || (grid->threads && grid->grid[0]))
        return KILN_BAD_ARG("threads is %" PRId64
                            ", grid[0] %d and waves %d; give threads or a grid, and nothing negative",
                            grid->threads, grid->grid[0], grid->waves);
    if (grid->grid[0] && !grid->block[0]) return KILN_BAD_ARG("grid[0] is set, so block[0] must be too");
    if (grid->shared_bytes > (size_t)(most_shared - kernel->module.shared_bytes))
        return KILN_BAD_ARG("%s asks for %zu bytes of dynamic shared memory besides %d static, but a block of this "
                            "device has at most %d; work in smaller tiles",
                            name, grid->shared_bytes, kernel->module.shared_bytes, most_shared);
    shape->shared_bytes = (unsigned)grid->shared_bytes;
    if (!grid->block[0]) shape->block[0] = (unsigned)kiln__choose_block(kernel, grid->threads, grid->shared_bytes);
    const int block = kiln__block_threads(shape);
    if (block > kernel->module.max_block)
        return KILN_BAD_ARG("the block has %d threads, but %s can have at most %d", block, name,
                            kernel->module.max_block);
    if (grid->grid[0]) return KILN_OK;

    const int64_t blocks = grid->threads ? (grid->threads - 1) / shape->block[0] + 1 : 0;
    if (blocks > INT32_MAX && !grid->waves)
        return KILN_BAD_ARG("%" PRId64 " threads need more than 2^31 - 1 blocks; use a grid-stride loop, and set waves",
                            grid->threads);
    shape->grid[0] =
        kiln__bounded_grid(blocks, grid->waves ? kiln__wave(kernel, block, grid->shared_bytes) : 0, grid->waves);
    return KILN_OK;
}

static kiln_status launch(kiln_stream *s, kiln_kernel *kernel, const kiln_grid *grid, int count, const kiln_arg *args)
{
    KILN_REQUIRE(kernel);
    KILN_REQUIRE(grid);
    if (kernel->context != s->context) return KILN_BAD_ARG("the kernel is another context's; create it in this one");
    kiln__launch_shape shape = {.width = 1};
    KILN_TRY(check_arguments(kernel, count, args));
    KILN_TRY(take_shape(kernel, grid, &shape));
    if (shape.grid[0] == 0) return KILN_OK;

    void *values[MAX_ARGUMENTS];
    for (int i = 0; i < count; i++) values[i] = (void *)args[i].value;
    KILN_TRY(kiln__use_kernel(s, &kernel->key));
    return kiln__launch(s, &shape, values);
}

kiln_status kiln_kernel_create(kiln_context *ctx, const kiln_kernel_desc *desc, kiln_kernel **kernel)
{
    return KILN_IN_CONTEXT(ctx, create(ctx, desc, kernel));
}

void kiln_kernel_destroy(kiln_kernel *kernel)
{
    if (kernel && !kiln__is_forked(kernel->context)) kiln__release_kernel(kernel);
}

kiln_status kiln_get_kernel_info(kiln_kernel *kernel, kiln_kernel_info *info)
{
    if (!kernel) return kiln__named(__func__, KILN_BAD_ARG("`kernel` is NULL"));
    return KILN_IN_CONTEXT(kernel->context, get_info(kernel, info));
}

kiln_status kiln_launch(kiln_stream *s, kiln_kernel *kernel, const kiln_grid *grid, int count, const kiln_arg *args)
{
    return KILN_OPERATION(s, launch(s, kernel, grid, count, args));
}
