#include "families/matrices.h"

#include "base/integers.h"

/* The longest axis along which one operand changes and the other does not; or -1. */
static int own_axis(const kiln__layout *layout, int changing, int constant)
{
    int found = -1;
    for (int k = 0; k < layout->rank; k++)
        if (!layout->reduced[k] && layout->operand[changing].view.stride[k] &&
            !layout->operand[constant].view.stride[k] && layout->extent[k] > (found < 0 ? 1 : layout->extent[found]))
            found = k;
    return found;
}

bool kiln__multiplies_matrices(const kiln__program *program)
{
    const kiln__layout *layout = &program->layout;
    const uint8_t *value = program->step->value;
    return program->work == WORK_PRODUCT && own_axis(layout, value[GEMV_X], value[GEMV_A]) >= 0 &&
           own_axis(layout, value[GEMV_A], value[GEMV_X]) >= 0 && kiln__layout_elements(layout) > 0;
}

void kiln__find_matrices(kiln__matrices *found, const kiln__program *program, bool positions)
{
    kiln__layout *layout = &found->layout;
    kiln__operand *operand = layout->operand;
    kiln__take_product(layout, program, positions);
    found->depth = layout->extent[0];
    for (int i = GEMV_A; i <= GEMV_X; i++) operand[i].view.line_stride = operand[i].view.stride[0];
    kiln__arrange(layout, layout->rank - 1, (const int[]){1, 2, 3, 4, 5, 6, 7, 8});
    kiln__simplify(layout, GEMV_Y);

    if (own_axis(layout, GEMV_A, GEMV_X) > own_axis(layout, GEMV_X, GEMV_A)) {
        const kiln__operand first = operand[1];
        operand[1] = operand[2], operand[2] = first;
    }
    int order[KILN_MAX_AXES + 1] = {own_axis(layout, 1, 2), own_axis(layout, 2, 1), -1}, rank = 3;
    for (int k = 0; k < layout->rank; k++)
        if (k != order[0] && k != order[1] && (order[2] < 0 || layout->extent[k] > layout->extent[order[2]]))
            order[2] = k;
    for (int k = 0; k < layout->rank; k++)
        if (k != order[0] && k != order[1] && k != order[2]) order[rank++] = k;
    kiln__arrange(layout, rank, order);
}

/* Where kiln's kernel and cuBLAS cross, on the benchmark's random products. Small work is bound by latency instead. */
static bool is_bound_by_arithmetic(const kiln__matrices *m, const kiln__device *device)
{
    const kiln__layout *layout = &m->layout;
    const int bytes = kiln__dtype_bytes(layout->operand[1].dtype);
    const double matrices = (double)layout->extent[2], sides = (double)(layout->extent[0] + layout->extent[1]);
    const double results = (double)kiln__layout_elements(layout), products = results * (double)m->depth;
    const double moved = (matrices * sides * (double)m->depth + results) * bytes;
    return products > (bytes == 8 ? 1.25 : bytes == 4 ? 5.5 : 4.2) * moved && products > 65536.0 * device->sm_count;
}

/* As a column-major matrix with these extents and strides, or as the transpose of one. */
static bool as_blas_matrix(kiln__gemm_matrix *to, const kiln__operand *from, const int64_t extent[2],
                           const int64_t stride[2])
{
    const bool transposed = stride[0] != 1;
    *to = (kiln__gemm_matrix){from->view.data, from->dtype, transposed, (int)stride[!transposed], from->view.stride[2]};
    return stride[transposed] == 1 && stride[!transposed] >= extent[transposed] && stride[!transposed] <= INT32_MAX &&
           max64(extent[0], extent[1]) <= INT32_MAX && to->batch_stride >= 0;
}

bool kiln__suits_cublas(const kiln__program *program, const kiln__device *device, kiln__gemm *gemm)
{
    if (program->step_count > 1 || !kiln__multiplies_matrices(program)) return false;
    kiln__matrices m;
    kiln__find_matrices(&m, program, false);
    const kiln__operand *c = m.layout.operand, *b = c + 1, *a = c + 2;
    const int64_t *extent = m.layout.extent;
    if (m.layout.rank > 3 || extent[2] > INT32_MAX || !is_bound_by_arithmetic(&m, device)) return false;
    /* To BLAS, a row-major C is C' = B' A'. */
    *gemm = (kiln__gemm){(int)extent[0], (int)extent[1], (int)m.depth, (int)extent[2], program->alpha, program->beta};
    return a->dtype == b->dtype && (c->dtype == a->dtype || c->dtype == KILN_F32) &&
           as_blas_matrix(&gemm->a, b, (const int64_t[]){extent[0], m.depth},
                          (const int64_t[]){b->view.stride[0], b->view.line_stride}) &&
           as_blas_matrix(&gemm->b, a, (const int64_t[]){m.depth, extent[1]},
                          (const int64_t[]){a->view.line_stride, a->view.stride[1]}) &&
           as_blas_matrix(&gemm->c, c, extent, (const int64_t[]){c->view.stride[0], c->view.stride[1]}) &&
           !gemm->c.transposed;
}
