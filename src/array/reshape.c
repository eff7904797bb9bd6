/* Views made from other views. Each passes an invalid view on, so that the first mistake is the one reported. */
#include "array/view.h"
#include "base/integers.h"

#include <string.h>

/* False, with `*a` invalid, unless it is a sound view of memory or of a range. */
static bool has_axes(kiln_array *a)
{
    *a = kiln__is_scalar(a) ? kiln__invalid_view(FLAW_SCALAR, 0, 0) : kiln__inspect_view(*a);
    return !kiln__is_invalid(a);
}

static bool find_axis(kiln_array *a, int *axis)
{
    if (!has_axes(a)) return false;
    if (*axis < -a->ndim || *axis >= a->ndim)
        *a = kiln__invalid_view(FLAW_AXIS, *axis, a->ndim);
    else if (*axis < 0)
        *axis += a->ndim;
    return !kiln__is_invalid(a);
}

static void advance(kiln_array *a, int64_t elements)
{
    const int64_t bits = a->bit_offset + elements * kiln__dtypes[a->dtype].bits;
    if (kiln__is_range(a)) a->private_[1] += (uint64_t)elements;
    if (!a->data) return;
    a->data = (void *)((uintptr_t)a->data + (uintptr_t)(bits >> 3));
    a->bit_offset = bits & 7;
}

/* The view `like`, which has only a shape and strides, moved onto a's memory. */
static kiln_array onto(const kiln_array *a, kiln_array like)
{
    if (kiln__is_invalid(&like)) return like;
    like.bit_offset = a->bit_offset;
    memcpy(like.private_, a->private_, sizeof like.private_);
    return like;
}

kiln_array kiln_slice(kiln_array a, int axis, int64_t start, int64_t stop, int64_t step)
{
    if (!find_axis(&a, &axis)) return a;
    if (step == 0) return kiln__invalid_view(FLAW_STEP, 0, 0);
    const int64_t n = a.shape[axis], lowest = step < 0 ? -1 : 0;
    step = max64(-max64(n, 1), min64(step, max64(n, 1)));
    start = max64(lowest, min64(start < 0 ? start + n : start, n + lowest));
    stop = stop == KILN_END && step < 0 ? -1 : max64(lowest, min64(stop < 0 ? stop + n : stop, n + lowest));
    a.shape[axis] = ceil_div(max64(step < 0 ? start - stop : stop - start, 0), abs64(step));
    if (a.shape[axis] > 0) advance(&a, start * a.strides[axis]);
    if (a.shape[axis] > 1) a.strides[axis] *= step;
    return a;
}

kiln_array kiln_at(kiln_array a, int axis, int64_t index)
{
    if (!find_axis(&a, &axis)) return a;
    if (index < -a.shape[axis] || index >= a.shape[axis]) return kiln__invalid_view(FLAW_INDEX, index, a.shape[axis]);
    advance(&a, (index < 0 ? index + a.shape[axis] : index) * a.strides[axis]);
    for (int k = axis; k < a.ndim; k++) {
        a.shape[k] = k + 1 < a.ndim ? a.shape[k + 1] : 0;
        a.strides[k] = k + 1 < a.ndim ? a.strides[k + 1] : 0;
    }
    a.ndim--;
    return a;
}

kiln_array kiln_new_axis(kiln_array a, int axis)
{
    if (!has_axes(&a)) return a;
    if (axis < -a.ndim - 1 || axis > a.ndim) return kiln__invalid_view(FLAW_AXIS, axis, a.ndim);
    if (++a.ndim > KILN_MAX_AXES) return kiln__invalid_view(FLAW_NDIM, a.ndim, 0);
    if (axis < 0) axis += a.ndim;
    for (int k = a.ndim - 1; k > axis; k--) a.shape[k] = a.shape[k - 1], a.strides[k] = a.strides[k - 1];
    a.shape[axis] = 1, a.strides[axis] = 0;
    return a;
}

kiln_array kiln_permute(kiln_array a, int ndim, const int *axes)
{
    if (!has_axes(&a)) return a;
    if (ndim != a.ndim) return kiln__invalid_view(FLAW_PERMUTATION, a.ndim, 0);
    if (ndim && !axes) return kiln__invalid_view(FLAW_NULL_LIST, 0, 0);
    kiln_array result = a;
    unsigned seen = 0;
    for (int k = 0; k < ndim; k++) {
        int axis = axes[k];
        if (!find_axis(&a, &axis)) return a;
        if (seen >> axis & 1) return kiln__invalid_view(FLAW_PERMUTATION, ndim, 0);
        seen |= 1U << axis;
        result.shape[k] = a.shape[axis];
        result.strides[k] = a.strides[axis];
    }
    return result;
}

kiln_array kiln_transposed(kiln_array a)
{
    int axis = -2, axes[KILN_MAX_AXES] = {0, 1, 2, 3, 4, 5, 6, 7};
    if (!find_axis(&a, &axis)) return a;
    axes[axis] = axis + 1;
    axes[axis + 1] = axis;
    return kiln_permute(a, a.ndim, axes);
}

kiln_array kiln_broadcast(kiln_array a, int ndim, const int64_t *shape)
{
    if (!has_axes(&a)) return a;
    kiln_array result = kiln_view(a.data, a.dtype, ndim, shape, (const int64_t[KILN_MAX_AXES]){0});
    if (kiln__is_invalid(&result)) return result;
    if (ndim < a.ndim) return kiln__invalid_view(FLAW_BROADCAST_NDIM, a.ndim, ndim);
    for (int k = 0, to = ndim - a.ndim; k < a.ndim; k++, to++) {
        if (a.shape[k] == shape[to])
            result.strides[to] = a.strides[k];
        else if (a.shape[k] != 1)
            return kiln__invalid_view(FLAW_BROADCAST, a.shape[k], shape[to]);
    }
    return onto(&a, result);
}

/* From the last axis on, each new one is cut from a run of old axes that follow each other in memory. */
static bool find_strides(const kiln_array *a, kiln_array *result)
{
    int old = a->ndim;
    int64_t left = 1, stride = 1; /* of the run */
    for (int k = result->ndim - 1; k >= 0; k--) {
        while (left % result->shape[k] != 0) {
            if (a->shape[--old] == 1) continue;
            if (left == 1)
                stride = a->strides[old];
            else if (a->strides[old] != stride * left)
                return false;
            left *= a->shape[old];
        }
        result->strides[k] = stride;
        left /= result->shape[k];
        stride *= result->shape[k];
    }
    return true;
}

kiln_array kiln_reshape(kiln_array a, int ndim, const int64_t *shape)
{
    if (!has_axes(&a)) return a;
    if (ndim < 0 || ndim > KILN_MAX_AXES || (ndim && !shape)) return kiln_view(a.data, a.dtype, ndim, shape, NULL);
    int64_t extents[KILN_MAX_AXES] = {0};
    int open_axis = -1;
    for (int k = 0; k < ndim; k++) {
        if (shape[k] == -1 && open_axis < 0) open_axis = k;
        extents[k] = k == open_axis ? 1 : shape[k];
    }
    kiln_array result = kiln_view(a.data, a.dtype, ndim, extents, (const int64_t[KILN_MAX_AXES]){0});
    if (kiln__is_invalid(&result)) return result;
    const int64_t count = kiln__element_count(&a), given = kiln__element_count(&result);
    if (open_axis >= 0 && given > 0) result.shape[open_axis] = count / given;
    if (kiln__element_count(&result) != count) return kiln__invalid_view(FLAW_RESHAPE_COUNT, count, 0);
    if (count > 0 && !find_strides(&a, &result)) return kiln__invalid_view(FLAW_RESHAPE_COPY, 0, 0);
    return onto(&a, result);
}
