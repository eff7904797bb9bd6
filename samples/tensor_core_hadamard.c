/* Can tensor cores do an element-wise product? Yes, as diag(a) times b; but nearly all their work is on zeros. */
#include "sample.h"

/* One instruction multiplies a 16 x 8 matrix by an 8 x 8 one. The first is two diagonal matrices, one above the other,
 * with 16 elements of a. The first two columns of the second are 16 of b. */
enum { USEFUL = 16, MULTIPLICATIONS = 16 * 8 * 8, TILES = 8 };

static const char source[] =
    "#include \"kiln.cuh\"\n"
    "using namespace kiln;\n"
    "template <int TILES> __global__ void hadamard(f16 *out, const u16 *a, const u32 *b) {\n"
    "    const int row = threadIdx.x % 32 / 4, pair = threadIdx.x % 4; // the lane's place in each matrix\n"
    "    const i64 start = (blockIdx.x * (i64)blockDim.x + threadIdx.x) / 32 * TILES * 16;\n"
    "    u32 upper[TILES], lower[TILES], column[TILES];\n"
    "    for (int t = 0; t < TILES; t++) {\n"
    "        upper[t] = pair == row / 2 ? (u32)a[start + 16 * t + row] << row % 2 * 16 : 0;\n"
    "        lower[t] = pair == row / 2 ? (u32)a[start + 16 * t + 8 + row] << row % 2 * 16 : 0;\n"
    "        column[t] = row < 2 ? b[start / 2 + 8 * t + 4 * row + pair] : 0;\n"
    "    }\n"
    "    for (int t = 0; t < TILES; t++) {\n"
    "        float d[4] = {};\n"
    "        asm volatile(\"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 \"\n"
    "            \"{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};\"\n"
    "            : \"+f\"(d[0]), \"+f\"(d[1]), \"+f\"(d[2]), \"+f\"(d[3])\n"
    "            : \"r\"(upper[t]), \"r\"(lower[t]), \"r\"(column[t]));\n"
    "        if (pair == 0) out[start + 16 * t + row] = narrow<f16>(d[0]);\n"
    "        if (pair == 0) out[start + 16 * t + 8 + row] = narrow<f16>(d[3]);\n"
    "    }\n"
    "}\n";

int main(void)
{
    open_kiln(NULL);
    if (device.simulated || device.capability < 75) {
        puts("Skipped: this needs a GPU with tensor cores, from sm_75 on.");
        kiln_close(ctx);
        return 0;
    }
    const int64_t n = 1 << 25;
    float *host = random_floats(2 * n), *floats = to_device(host, 2 * n);
    uint16_t *a;
    CHECK(KILN_MALLOC(s, 4 * n, &a));
    uint16_t *b = a + n, *plain = b + n, *tensor = plain + n;
    CHECK(kiln_copy(s, kiln_vector(a, KILN_F16, 2 * n), kiln_vector(floats, KILN_F32, 2 * n)));

    kiln_kernel *kernel;
    double plain_us, tensor_us;
    CHECK(kiln_kernel_create(ctx, &(kiln_kernel_desc){"hadamard<8>", source}, &kernel));
    const kiln_grid grid = {.threads = n / USEFUL / TILES * 32};
    GPU_TIME(tensor_us) CHECK(kiln_launch(s, kernel, &grid, KILN_ARGS(KILN_ARG(tensor), KILN_ARG(a), KILN_ARG(b))));
    GPU_TIME(plain_us)
        CHECK(kiln_mul(s, kiln_vector(plain, KILN_F16, n), kiln_vector(a, KILN_F16, n), kiln_vector(b, KILN_F16, n)));

    int64_t differing;
    const kiln_array count = kiln_vector(floats, KILN_I64, 1);
    CHECK(KILN_MAP_REDUCE(s, count, KILN_COUNT, KILN_ALL_AXES, "a != b", kiln_vector(plain, KILN_F16, n),
                          kiln_vector(tensor, KILN_F16, n)));
    CHECK(kiln_read_int(s, &differing, count));
    require(differing == 0, "the two products differ");
    printf("%ld f16 elements: kiln_mul takes %s us, and tensor cores %s us for the same values.\n"
           "%d of each %d multiplications were useful: %.1f%%.\n",
           (long)n, figure(plain_us), figure(tensor_us), USEFUL, MULTIPLICATIONS, 100.0 * USEFUL / MULTIPLICATIONS);
    kiln_kernel_destroy(kernel);
    CHECK(kiln_free(s, a));
    CHECK(kiln_free(s, floats));
    free(host);
    kiln_close(ctx);
    return 0;
}
