#include "runtime/user_kernel.h"

#include "jit/user_source.h"
#include "runtime/launch.h"
#include "runtime/user_grid.h"
#include "runtime/wait.h"

enum { MAX_ARGUMENTS = 256 };

static kiln_status copy_description(const kiln__key *key, kiln__entry *entry)
{
    kiln__entry_copy(entry, key->origin, PART_NAME, PART_FIRST_OUTPUT);
    return KILN_OK;
}

kiln_status kiln__load_user_source(kiln_context *ctx, const kiln_kernel_desc *desc, const char *const *names,
                                   bool is_module, kiln_kernel **loaded)
{
    static atomic_uint_fast64_t unshared;
    kiln__entry entry = {0};
    kiln_status status = kiln__describe_user_source(desc, names, ctx->jit->toolkit, &entry);
    const bool is_shared = !is_module && !kiln__searched_folders(&entry).length;
    const kiln__key key = {.describe = copy_description,
                           .hash = is_shared ? kiln__entry_hash(&entry) : (kiln__hash){++unshared, 0},
                           .origin = &entry,
                           .is_module = is_module};
    if (status == KILN_OK) status = kiln__acquire_kernel(ctx, &key, loaded);
    kiln__entry_free(&entry);
    return status;
}

static kiln_status create(kiln_context *ctx, const kiln_kernel_desc *desc, kiln_kernel **kernel)
{
    KILN_REQUIRE(kernel);
    *kernel = NULL;
    KILN_REQUIRE(desc);
    if (!desc->name || !*desc->name)
        return KILN_BAD_ARG("desc.name is not set; name a __global__ function of the source");
    return kiln__load_user_source(ctx, desc, (const char *const[]){desc->name, NULL}, false, kernel);
}

static kiln_status get_info(const kiln_kernel *kernel, kiln_kernel_info *info)
{
    KILN_REQUIRE(info);
    const int block = kiln__choose_block(kernel, INT32_MAX, 0), blocks_per_sm = kiln__blocks_per_sm(kernel, block, 0);
    *info = (kiln_kernel_info){.source = kiln__part_text(&kiln__code_of(kernel)->entry, PART_SOURCE),
                               .ptx = kiln__part_text(&kiln__code_of(kernel)->entry, PART_PTX),
                               .log = kiln__part_text(&kiln__code_of(kernel)->entry, PART_LOG),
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

static kiln_status launch(kiln_stream *s, kiln_kernel *kernel, const kiln_grid *grid, int count, const kiln_arg *args)
{
    KILN_TRY(kiln__flush(s));
    s->last = (kiln__launch_shape){0};
    KILN_REQUIRE(kernel);
    KILN_REQUIRE(grid);
    if (kernel->context != s->context) return KILN_BAD_ARG("the kernel is another context's; create it in this one");
    kiln__launch_shape shape = {.width = 1};
    KILN_TRY(check_arguments(kernel, count, args));
    KILN_TRY(kiln__shape_of_grid(kernel, grid, &shape));
    if (shape.grid[0] == 0) return KILN_OK;

    void *values[MAX_ARGUMENTS];
    for (int i = 0; i < count; i++) values[i] = (void *)args[i].value;
    kiln__use_held_kernel(s, kernel);
    return kiln__launch(s, &shape, values);
}

kiln_status kiln_kernel_create(kiln_context *ctx, const kiln_kernel_desc *desc, kiln_kernel **kernel)
{
    return KILN_IN_CONTEXT(ctx, create(ctx, desc, kernel));
}

void kiln_kernel_destroy(kiln_kernel *kernel)
{
    if (!kernel || kiln__is_forked(kernel->context)) return;
    kiln_context *ctx = kernel->context;
    const bool holds_module = kernel->owner || kernel->key.is_module;
    const bool entered = holds_module && kiln__enter(ctx);
    if (entered) kiln__flush_own_brackets(ctx); /* they may use its variables */
    kiln__release_kernel(kernel);
    if (entered) kiln__unload_abandoned(ctx);
    kiln__restore_current();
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
