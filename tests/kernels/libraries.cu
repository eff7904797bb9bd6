// CUB and libcu++, beside the standard headers that stand on them.
#include <cstdint>
#include <limits>
#include <math.h>
#include <type_traits>
#include <utility>

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/std/array>
#include <cuda/std/complex>

#include "expect.cuh"

#if !__has_include(<cuda_fp16.h>) || __has_include(<cub/no_such_header.cuh>)
#error __has_include sees the toolkit
#endif

__global__ void check(int *failed_line)
{
    using Reduce = cub::BlockReduce<std::conditional_t<true, std::int32_t, char>, 64>;
    using Scan = cub::BlockScan<int, 64>;
    using WarpReduce = cub::WarpReduce<int>;
    __shared__ Reduce::TempStorage for_reduce;
    __shared__ Scan::TempStorage for_scan;
    __shared__ WarpReduce::TempStorage for_warp[2];
    const int t = threadIdx.x, sum = Reduce(for_reduce).Sum(t), of_warp = WarpReduce(for_warp[t / 32]).Sum(t);
    int before;
    Scan(for_scan).ExclusiveSum(t, before);
    EXPECT(t != 0 || sum == 2016);
    EXPECT(t != 32 || of_warp == 1520);
    EXPECT(before == t * (t - 1) / 2);

    const cuda::std::array<cuda::std::complex<float>, 2> z = {{{1.f * t, 1.f}, {0.f, 1.f}}};
    EXPECT((z[0] * z[1]).imag() == t && std::numeric_limits<float>::infinity() == INFINITY);
}
