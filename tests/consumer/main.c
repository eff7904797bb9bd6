/* A program outside kiln's tree. It is valid C99 and C++17, and uses each macro that takes a list. */
#include <kiln.h>
#include <kiln_dlpack.h>

#include <stdio.h>
#include <string.h>

static kiln_status dot(kiln_context *ctx, double *result)
{
    static const float host[] = {1, 2, 3, 4, 5, 6, 0};
    static kiln_kernel_desc desc;
    static kiln_grid grid;
    desc.name = "twice";
    desc.source = "__global__ void twice(float *x) { if (threadIdx.x == 0) *x *= 2; }";
    grid.threads = 1;

    kiln_stream *s = kiln_default_stream(ctx);
    kiln_kernel *twice = NULL;
    float *x = NULL;
    kiln_status status = KILN_MALLOC(s, 7, &x);
    if (status) return status;
    float *total = x + 6;
    const kiln_array rows = kiln_reshape(kiln_vector(x, KILN_F32, 6), KILN_SHAPE(2, 3));
    const kiln_array out = kiln_vector(total, KILN_F32, 1);
    status = kiln_upload(s, x, host, sizeof host);
    if (!status)
        status = KILN_MAP_REDUCE(s, out, KILN_SUM, KILN_AXIS(-1), "a * b", kiln_at(rows, 0, 0), kiln_at(rows, 0, 1));
    if (!status) status = kiln_kernel_create(ctx, &desc, &twice);
    if (!status) status = kiln_launch(s, twice, &grid, KILN_ARGS(KILN_ARG(total)));
    if (!status) status = kiln_read(s, result, out);
    kiln_kernel_destroy(twice);
    kiln_free(s, x);
    return status;
}

int main(void)
{
    kiln_context *ctx = NULL;
    double result = 0;
    if (kiln_open(NULL, &ctx) || dot(ctx, &result)) puts(kiln_last_error());
    kiln_close(ctx);
    return result == 64 && strcmp(kiln_version(), KILN_VERSION) == 0 ? 0 : 1;
}
