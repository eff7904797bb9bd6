// For one block of 128 threads, and sm_90a: a 64 x 16 matrix of ones times a 16 x 8 one.
#include "expect.cuh"

__global__ void check(int *failed_line)
{
    __shared__ alignas(128) unsigned ones[1024];
    for (int i = threadIdx.x; i < 1024; i += blockDim.x) ones[i] = 0x3c003c00;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    const unsigned long long matrix = (__cvta_generic_to_shared(ones) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32;
    float d[4] = {};
    asm volatile("wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;\n"
                 "wgmma.commit_group.sync.aligned;\n"
                 "wgmma.wait_group.sync.aligned 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "l"(matrix)
                 : "memory");
    EXPECT(d[0] == 16 && d[1] == 16 && d[2] == 16 && d[3] == 16);
}
