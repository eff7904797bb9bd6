// Products of 16-bit floats on the tensor cores. Older GPUs and the simulator get the portable twins.
#pragma once
#include "arch.cuh"

namespace kiln {

// A warp's operand: 8 lines of 16 halves in shared memory. The lines are PITCH apart; or, unless
// `ALONG`, side by side in 16 rows that are. Each starts on a multiple of 16 bytes.
template <bool ALONG, int PITCH> struct Fragment {
#if __CUDA_ARCH__ >= 800
    u32 word[2];

    __device__ void load(const u16 *corner)
    {
        const u32 lane = threadIdx.x % 16,
                  row =
                      (u32)__cvta_generic_to_shared(corner + (ALONG ? lane % 8 * PITCH + lane / 8 * 8 : lane * PITCH));
#define KILN_LOAD(how)                                                             \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" how ".shared.b16 {%0, %1}, [%2];" \
                 : "=r"(word[0]), "=r"(word[1])                                    \
                 : "r"(row)                                                        \
                 : "memory")
        if constexpr (ALONG) KILN_LOAD("");
        if constexpr (!ALONG) KILN_LOAD(".trans");
#undef KILN_LOAD
    }
#else
    const u16 *first;

    __device__ void load(const u16 *corner)
    {
        first = corner;
    }

    template <bool BFLOAT> __device__ f32 get(int line, int step) const
    {
        const u16 half = first[ALONG ? line * PITCH + step : step * PITCH + line];
        return BFLOAT ? bit_cast<f32>((u32)half << 16) : half_to_float(half);
    }
#endif
};

// The whole warp calls this. Lane i adds the products of a's line i / 4 with b's lines i % 4 * 2 and the next. Tensor
// cores truncate their sums, so each starts from zero; half of their rows stay idle, since memory bounds the work.
template <bool BFLOAT, class A, class B> __device__ inline void add_products(f32 *sum, const A &a, const B &b)
{
    f32 product[4] = {};
#if __CUDA_ARCH__ >= 800
#define KILN_MULTIPLY(type)                                                               \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "           \
                 "{%0, %1, %2, %3}, {%4, %8, %5, %8}, {%6, %7}, {%0, %1, %2, %3};"        \
                 : "+f"(product[0]), "+f"(product[1]), "+f"(product[2]), "+f"(product[3]) \
                 : "r"(a.word[0]), "r"(a.word[1]), "r"(b.word[0]), "r"(b.word[1]), "r"(0))
    if constexpr (BFLOAT) KILN_MULTIPLY("bf16");
    if constexpr (!BFLOAT) KILN_MULTIPLY("f16");
#undef KILN_MULTIPLY
#else
    const int lane = threadIdx.x % 32;
    for (int k = 0; k < 32; k++)
        product[k % 2] += a.template get<BFLOAT>(lane / 4, k / 2) * b.template get<BFLOAT>(lane % 4 * 2 + k % 2, k / 2);
#endif
    sum[0] += product[0], sum[1] += product[1];
}

} // namespace kiln
