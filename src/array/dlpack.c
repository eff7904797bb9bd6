#include "array/view.h"
#include "runtime/pointer.h"

#include <kiln_dlpack.h>

/* The layout of DLPack's DLTensor, and its codes. */
typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} tensor;

enum { DEVICE_CUDA = 2, DEVICE_PINNED = 3, DEVICE_MANAGED = 13 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_BOOL = 6 };

static uint8_t code_of(kiln_dtype t)
{
    if (t == KILN_BOOL || t == KILN_BF16) return t == KILN_BOOL ? CODE_BOOL : CODE_BFLOAT;
    return kiln__dtypes[t].kind == KIND_FLOAT ? CODE_FLOAT : kiln__dtypes[t].is_signed ? CODE_INT : CODE_UINT;
}

static kiln_array view_of(const tensor *t, kiln_dtype type)
{
    kiln_array a = kiln_view((void *)((uintptr_t)t->data + t->byte_offset), type, t->ndim, t->shape, t->strides);
    if (t->device_type == DEVICE_CUDA && !kiln__is_invalid(&a)) a.private_[2] = (uint64_t)(uint32_t)t->device_id + 1;
    return a;
}

kiln_array kiln_from_dlpack(const void *dl_tensor)
{
    const tensor *t = dl_tensor;
    if (!t) return kiln__invalid_view(FLAW_DLPACK_NULL, 0, 0);
    if (t->device_type != DEVICE_CUDA && t->device_type != DEVICE_PINNED && t->device_type != DEVICE_MANAGED)
        return kiln__invalid_view(FLAW_DLPACK_DEVICE, t->device_type, 0);
    for (kiln_dtype type = KILN_F32; type <= KILN_BOOL && t->lanes == 1; type++)
        if (t->code == code_of(type) && t->bits == kiln__dtypes[type].bits) return view_of(t, type);
    return kiln__invalid_view(FLAW_DLPACK_TYPE, t->code, (int64_t)t->bits * t->lanes);
}

static kiln_status describe(const kiln_context *ctx, tensor *dl_tensor, kiln_array *a)
{
    KILN_REQUIRE(dl_tensor);
    KILN_REQUIRE(a);
    KILN_TRY(kiln__check_view("a", a));
    if (!kiln__has_memory(a) || a->dtype == KILN_BIT)
        return KILN_BAD_ARG(
            "DLPack cannot describe a scalar or bits, nor a range; kiln_copy it to an array of another type first");
    KILN_TRY(kiln__check_address(ctx, "a", a));
    kiln__allocation memory;
    KILN_TRY(kiln__find_allocation(ctx, (uintptr_t)a->data, &memory));
    const bool pinned = memory.kind == MEMORY_PINNED;
    *dl_tensor = (tensor){.data = a->data,
                          .device_type = pinned ? DEVICE_PINNED : DEVICE_CUDA,
                          .device_id = pinned ? 0 : ctx->ordinal,
                          .ndim = a->ndim,
                          .code = code_of(a->dtype),
                          .bits = (uint8_t)kiln__dtypes[a->dtype].bits,
                          .lanes = 1,
                          .shape = a->shape,
                          .strides = a->strides};
    return KILN_OK;
}

kiln_status kiln_to_dlpack(kiln_context *ctx, void *dl_tensor, kiln_array *a)
{
    return KILN_IN_CONTEXT(ctx, describe(ctx, dl_tensor, a));
}
