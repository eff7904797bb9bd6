// What the threads of a warp or a block do together. Every order is fixed, so the bits repeat from run to run.
#pragma once
#include "types.cuh"

namespace kiln {

constexpr u32 full_warp = 0xffffffff;

template <class Type> union Words {
    static constexpr int Count = (sizeof(Type) + 3) / 4;
    Type value;
    u32 word[Count];
};

// The value of lane `lane ^ step`, for any plain struct. The whole warp must call it.
template <class Type> __device__ inline Type shuffle_xor(Type value, int step)
{
    Words<Type> both = {value};
#pragma unroll
    for (int k = 0; k < both.Count; k++) both.word[k] = __shfl_xor_sync(full_warp, both.word[k], step);
    return both.value;
}

// Combines `value` over each Lanes neighbouring lanes, and all of them get the result. The whole warp must call it.
template <int Lanes = 32, class Type, class Combine> __device__ inline Type warp_reduce(Type value, Combine combine)
{
#pragma unroll
    for (int step = Lanes / 2; step > 0; step /= 2) value = combine(value, shuffle_xor(value, step));
    return value;
}

// The same over a block of whole warps. All its threads must call it.
template <class Type, class Combine> __device__ inline Type block_reduce(Type value, Combine combine)
{
    __shared__ Type of_warp[32];
    const int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    const int warps = blockDim.x * blockDim.y * blockDim.z / 32;
    value = warp_reduce(value, combine);
    __syncthreads(); // an earlier call may still be reading
    if (thread % 32 == 0) of_warp[thread / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < warps; warp++) value = combine(value, of_warp[warp]);
    return value;
}

struct Plus {
    template <class Type> __device__ Type operator()(Type a, Type b) const { return a + b; }
};

template <int Lanes = 32, class Type> __device__ inline Type warp_sum(Type value)
{
    return warp_reduce<Lanes>(value, Plus());
}

template <class Type> __device__ inline Type block_sum(Type value)
{
    return block_reduce(value, Plus());
}

} // namespace kiln
