#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "expect.cuh"

__global__ void check(int *failed_line)
{
    const float one = blockDim.x / 64;
    EXPECT(__half_as_ushort(__float2half(one)) == 0x3c00 && __bfloat16_as_ushort(__float2bfloat16(-one)) == 0xbf80);
    EXPECT((float)__float2half(2049 * one) == 2048 && (float)__float2half(2051 * one) == 2052);
    EXPECT((float)__float2half_ru(2049 * one) == 2050 && (float)__float2half_rd(-2049 * one) == -2050);
    EXPECT(__hisinf(__float2half(65520 * one)) == 1 && (float)__float2half_rz(1e6f * one) == 65504);
    EXPECT(__half_as_ushort(__float2half(0x1.8p-24f * one)) == 2 && __half2float(__ushort_as_half(1)) == 0x1p-24f);
    EXPECT(__half2int_rn(__float2half(2.5f * one)) == 2 && __half2ushort_rz(__float2half(-3 * one)) == 0);

    half h = 3 * one;
    h *= h;
    EXPECT(h == half(9) && hsqrt(h) == half(3) && (float)__hfma(h, h, -h) == 72 && __hmax(h, h / half(2)) > half(8));
    const half nan = __ushort_as_half(0x7fff);
    EXPECT(nan != nan && !__hne(nan, h) && __hltu(nan, h) && __hisnan(nan + h));
    const half2 pair = __hfma2(__floats2half2_rn(one, 2), __half2half2(h), __float2half2_rn(0.5f));
    EXPECT(__low2float(pair) == 9.5f && __half22float2(pair + pair).y == 37 && alignof(half2) == 4);

    const __nv_bfloat16 b = __float2bfloat16(256 * one) + __int2bfloat16_rn(1);
    EXPECT(__bfloat162float(b) == 256 && __bfloat1622float2(__hmul2(__halves2bfloat162(b, -b), {b, b})).y == -65536);

    __shared__ half sum;
    if (threadIdx.x == 0) sum = 0.f;
    __syncthreads();
    atomicAdd(&sum, __shfl_xor_sync(~0u, __int2half_rn(threadIdx.x % 2), 1));
    __syncthreads();
    EXPECT((float)sum == 32);
}
