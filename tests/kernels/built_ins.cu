// It needs 256 bytes of dynamic shared memory.
#include "expect.cuh"

#define DYNAMIC(type, name) extern __shared__ type name[]
#define SHARED extern __shared__

int unannotated(int x)
{
    return x + 1;
}

__global__ void check(int *failed_line)
{
    // clang-format off
    extern volatile __shared__ int first[];
    __shared__ extern int second[];
    extern
    __shared__ int
    third[];
    // clang-format on
    DYNAMIC(int, fourth);
    SHARED int fifth[];
    const dim3 size = blockDim;
    const int t = threadIdx.x, other = size.x - 1 - t;
    first[other] = t;
    __syncthreads();
    EXPECT(second[t] == other && third[t] == other && fourth[t] == other && fifth[t] == other);

    EXPECT(__umul24(0x1000003, t) == 3 * t && __brev(1) == 1u << 31 && unannotated(t) == t + 1);
    EXPECT(__match_any_sync(~0u, t % 32 / 4) == 15u << t % 32 / 4 * 4);
    const long long start = clock64();
    while (clock64() < start + 1000) (void)clock();
    const uint32_t most = UINT_MAX;
    EXPECT(INFINITY > FLT_MAX && most + 1 == 0);
}
