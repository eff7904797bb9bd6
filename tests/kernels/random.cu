// cuRAND's device API.
#include <curand_kernel.h>

#include "expect.cuh"

__global__ void check(int *failed_line)
{
    // Philox4x32-10 of a zero counter under a zero key starts with this word.
    curandStatePhilox4_32_10_t state;
    curand_init(0, 0, 0, &state);
    EXPECT(curand(&state) == 0x6627e8d5);
    curand_init(1, threadIdx.x, 0, &state);
    float mean = 0;
    for (int i = 0; i < 4096; i++) mean += curand_uniform(&state) / 4096;
    EXPECT(fabsf(mean - 0.5f) < 0.05f);
}
