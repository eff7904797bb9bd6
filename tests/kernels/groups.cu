#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "expect.cuh"

namespace cg = cooperative_groups;

__global__ void check(int *failed_line)
{
    const cg::thread_block block = cg::this_thread_block();
    const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    const auto tile = cg::tiled_partition<8>(warp);
    const int t = block.thread_rank(), first = t / 8 * 8;
    __shared__ int mirror[64];
    mirror[63 - t] = t;
    cg::sync(block);
    EXPECT(mirror[t] == 63 - t && block.size() == 64 && cg::this_grid().thread_rank() == t);
    EXPECT(tile.thread_rank() == t % 8 && tile.meta_group_size() == 4 && tile.meta_group_rank() == t % 32 / 8);
    EXPECT(tile.shfl(t, 3) == first + 3);
    EXPECT(tile.shfl_down(t, 2) == (t % 8 < 6 ? t + 2 : t));
    EXPECT(tile.ballot(t % 8 < 2) == 3);
    EXPECT(cg::reduce(tile, t, cg::plus<int>()) == 8 * first + 28);
    EXPECT(cg::reduce(warp, t, cg::greater<int>()) == (t | 31));
    EXPECT(cg::exclusive_scan(tile, 2) == t % 8 * 2);
    const cg::thread_group four = cg::tiled_partition(block, 4);
    four.sync();
    EXPECT(four.thread_rank() == t % 4);
}
