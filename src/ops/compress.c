#include "ops/compress.h"

#include "base/integers.h"
#include "ops/overlap.h"
#include "ops/site.h"
#include "runtime/scratch.h"

enum {
    BYTES_IN_FLIGHT = 128, /* for each thread: compress. A large tile pays for its wait on the earlier ones */
    MOST_UNROLL = 8,
    TILES_IN_A_LAUNCH = KILN_SCRATCH_SPACE_BYTES / sizeof(uint64_t),
};

static kiln__key plan(const kiln__site *site, kiln__pass *pass, kiln__axes_param *axes)
{
    kiln__layout *layout = &pass->layout;
    kiln__pass_params *params = &pass->params;
    kiln__simplify(layout, -1);
    kiln__pad(layout, site->general ? KILN_MAX_AXES : kiln__kernel_rank(layout->rank));
    /* What a thread keeps is staged in shared memory, in out's type. */
    const int width =
        (int)min64(kiln__widest(layout, site->width), KILN_ACCESS_BYTES / kiln__dtype_bytes(params->result));
    const kiln__packing packing = site->general
                                      ? kiln__choose_general_access(layout)
                                      : kiln__choose_access(layout, kiln__heaviest_input(layout), width, layout->rank);
    params->width = (uint8_t)packing.width;
    params->unroll = (uint8_t)min64(MOST_UNROLL / layout->rank,
                                    floor_pow2(BYTES_IN_FLIGHT / kiln__pack_bytes(layout, packing.width)));
    params->warps = KILN_DEFAULT_BLOCK / KILN_WARP;
    params->rank = (uint8_t)layout->rank;

    kiln__set_packed_axes(axes, layout, &packing, 0, layout->rank);
    return kiln__pass_key(pass, site->general);
}

static kiln_status clear(const kiln_stream *s, CUdeviceptr address, int64_t bytes)
{
    return s->options.dry_run ? KILN_OK : KILN_CU(&s->context->cu, MemsetD8Async, address, 0, (size_t)bytes, s->cuda);
}

static kiln_status run(kiln_stream *s, kiln__pass *pass, const kiln_array *out, const kiln_array *count)
{
    if (kiln__layout_elements(&pass->layout) == 0) return clear(s, (uintptr_t)count->data, sizeof(int64_t));
    const kiln__site site = kiln__site_of(s, TUNE_COUNT, 0);
    kiln__axes_param axes;
    const kiln__key key = plan(&site, pass, &axes);
    kiln_status status;
    if (!kiln__get_ready(s, &key, &status)) return status;

    kiln__scratch scratch = {0};
    if (!s->options.dry_run) KILN_TRY(kiln__get_scratch(s, &scratch));
    kiln__queue_param queue = {0,
                               scratch.tickets,
                               scratch.space,
                               (uintptr_t)count->data,
                               (uintptr_t)out->data,
                               out->strides[0],
                               out->shape[0],
                               site.device->sm_count / 2 /* compress */};
    void *arguments[3 + KILN_MAX_OPERANDS] = {&queue, &axes};
    kiln__list_operands(&pass->layout, 0, arguments + 2);
    const unsigned block = pass->params.warps * KILN_WARP;
    for (const int64_t tiles = ceil_div(axes.count, (int64_t)block * pass->params.unroll); queue.first_tile < tiles;
         queue.first_tile += TILES_IN_A_LAUNCH) {
        const int64_t grid = min64(tiles - queue.first_tile, TILES_IN_A_LAUNCH);
        KILN_TRY(clear(s, scratch.space, grid * (int64_t)sizeof(uint64_t)));
        KILN_TRY(kiln__launch(s, &(kiln__launch_shape){{(unsigned)grid, 1, 1}, {block, 1, 1}, 0, pass->params.width},
                              arguments));
    }
    return KILN_OK;
}

static kiln_status check_outputs(const kiln_stream *s, const kiln_array *out, const kiln_array *count,
                                 const kiln__inputs *inputs)
{
    if (out->dtype == KILN_BIT) return KILN_BAD_ARG("a compression cannot write bits; make out KILN_BOOL");
    KILN_TRY(kiln__check_output(s, "out", out));
    KILN_TRY(kiln__check_output(s, "the count", count));
    if (out->ndim != 1) return KILN_BAD_ARG("out is %s, but must be a vector", KILN_SHOWN(out));
    if (count->dtype != KILN_I64 || kiln__element_count(count) != 1)
        return KILN_BAD_ARG("the count is %s of %s, but must be one KILN_I64", KILN_SHOWN(count),
                            kiln_dtype_name(count->dtype));
    KILN_TRY(kiln__check_apart("out", out, "the count", count, false));
    KILN_TRY(kiln__check_inputs_apart(inputs, "out", out, false));
    return kiln__check_inputs_apart(inputs, "the count", count, false);
}

static kiln_status check_types(const kiln_array *out, const kiln_array *whole, const kiln__inputs *inputs,
                               bool positions)
{
    const kiln_array last = kiln_int(max64(kiln__element_count(whole) - 1, 0));
    if (positions && (kiln__dtypes[out->dtype].kind != KIND_INTEGER || !kiln__scalar_fits(&last, out->dtype)))
        return KILN_BAD_ARG("out is %s, which cannot hold every position in %s; use KILN_I64",
                            kiln_dtype_name(out->dtype), KILN_SHOWN(whole));
    if (positions) return KILN_OK;
    if (inputs->expr && inputs->expr->outputs)
        return KILN_BAD_ARG("the expression names outputs, but a compression takes a condition");
    if (!inputs->expr && kiln__dtypes[inputs->in[1].dtype].kind != KIND_MASK)
        return KILN_BAD_ARG("mask is %s, but must be KILN_BOOL or KILN_BIT; kiln_map_compress takes a condition",
                            kiln_dtype_name(inputs->in[1].dtype));
    if (kiln__is_scalar(inputs->in))
        return KILN_BAD_ARG("%s is a scalar, but it is the array to keep elements of", kiln__input_name(inputs, 0));
    return kiln__check_kind(inputs->in->dtype, out->dtype);
}

kiln_status kiln__compress(kiln_stream *s, const kiln_array *out, const kiln_array *count, const kiln__inputs *inputs)
{
    const bool positions = inputs->op == OP_SECOND && inputs->count == 1;
    kiln_array whole;
    KILN_TRY(kiln__check_inputs(s, inputs, 1));
    KILN_TRY(check_outputs(s, out, count, inputs));
    KILN_TRY(kiln__common_shape(inputs, &whole));
    KILN_TRY(check_types(out, &whole, inputs, positions));

    kiln__pass pass;
    kiln__begin_pass(&pass, PASS_COMPRESS, inputs, &whole, 0);
    pass.params.result = (uint8_t)out->dtype;
    if (positions) kiln__add_index(&pass.layout, false);
    KILN_TRY(kiln__add_inputs(&pass.layout, inputs, kiln__promoted_type(inputs, 0)));
    return run(s, &pass, out, count);
}

static kiln_status map_compress(kiln_stream *s, const kiln_array *out, const kiln_array *selected, const char *code,
                                int count, const kiln_array *in)
{
    kiln_expr expr;
    KILN_TRY(kiln__plain_expr(code, &expr));
    return kiln__compress(s, out, selected, &(kiln__inputs){OP_EXPR, &expr, count, in, NULL});
}

static const char *const names[] = {"a", "mask"};

kiln_status kiln_compress(kiln_stream *s, kiln_array out, kiln_array count, kiln_array a, kiln_array mask)
{
    const kiln__inputs inputs = {OP_SECOND, NULL, KILN_ARRAYS(a, mask), names};
    return KILN_BUILT_IN(s, kiln__compress(s, &out, &count, &inputs));
}

kiln_status kiln_nonzero(kiln_stream *s, kiln_array out, kiln_array count, kiln_array a)
{
    return KILN_BUILT_IN(s, kiln__compress(s, &out, &count, &(kiln__inputs){OP_SECOND, NULL, 1, &a, names}));
}

kiln_status kiln_map_compress(kiln_stream *s, kiln_array out, kiln_array selected, const char *expr, int count,
                              const kiln_array *in)
{
    return KILN_BUILT_IN(s, map_compress(s, &out, &selected, expr, count, in));
}

kiln_status kiln_apply_compress(kiln_stream *s, kiln_array out, kiln_array selected, const kiln_expr *expr, int count,
                                const kiln_array *in)
{
    return KILN_BUILT_IN(s, kiln__compress(s, &out, &selected, &(kiln__inputs){OP_EXPR, expr, count, in, NULL}));
}
