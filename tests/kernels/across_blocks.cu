// Kernels whose blocks work together.
#include <cooperative_groups.h>

#include "expect.cuh"

namespace cg = cooperative_groups;

__device__ unsigned arrived;

// For a cooperative launch.
__global__ void whole_grid(int *failed_line)
{
    const cg::grid_group grid = cg::this_grid();
    atomicAdd(&arrived, 1);
    grid.sync();
    EXPECT(atomicAdd(&arrived, 0) == grid.size() && gridDim.x > 1);
}

#if __CUDA_ARCH__ >= 900
// Reads the shared memory of the cluster's next block.
__device__ void pass_ranks(int *failed_line, unsigned blocks)
{
    const cg::cluster_group cluster = cg::this_cluster();
    const unsigned next = (cluster.block_rank() + 1) % cluster.num_blocks();
    __shared__ unsigned rank;
    if (threadIdx.x == 0) rank = cluster.block_rank();
    cluster.sync();
    EXPECT(*cluster.map_shared_rank(&rank, next) == next && cluster.num_blocks() == blocks);
    cluster.sync(); // no block may end while another reads it
}

__global__ void cluster_of_4(int *failed_line)
{
    pass_ranks(failed_line, 4);
}

__global__ void __cluster_dims__(2, 1, 1) always_in_pairs(int *failed_line)
{
    pass_ranks(failed_line, 2);
}
#endif
