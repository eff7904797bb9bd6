// The simulator's version of the toolkit's header: a block, its tiles of up to a warp, and their reductions and scans.
// No name in it is all capitals, so a user's macros cannot replace one.
#pragma once

namespace cooperative_groups {

// clang-format off
// The block, or a tile of it.
class thread_group {
  protected:
    unsigned tile; // its threads; 0 for the whole block
    static unsigned rank_in_block() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
    unsigned first_lane() const { return sim_lane() / tile * tile; }
    unsigned mask() const { return ~0u >> (32 - tile) << first_lane(); }

  public:
    explicit thread_group(unsigned tile) : tile(tile) {}
    unsigned size() const { return tile ? tile : blockDim.x * blockDim.y * blockDim.z; }
    unsigned num_threads() const { return size(); }
    unsigned thread_rank() const { return rank_in_block() % size(); }
    void sync() const { tile ? __syncwarp(mask()) : (void)__syncthreads(); }
};

struct thread_block : thread_group {
    thread_block() : thread_group(0) {}
    static dim3 group_index() { return blockIdx; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 dim_threads() { return blockDim; }
    static dim3 group_dim() { return blockDim; }
};

template <unsigned Size, class Parent = void> struct thread_block_tile : thread_group {
    static_assert(Size && Size <= 32 && !(Size & (Size - 1)), "the simulator runs only tiles of 1, 2, 4 and so on to 32");
    unsigned parent_size, parent_rank;

    thread_block_tile(unsigned size, unsigned rank) : thread_group(Size), parent_size(size), parent_rank(rank) {}
    template <class Other> thread_block_tile(const thread_block_tile<Size, Other> &other)
        : thread_block_tile(other.parent_size, other.parent_rank) {}
    static constexpr unsigned size() { return Size; }
    static constexpr unsigned num_threads() { return Size; }
    unsigned meta_group_size() const { return (parent_size + Size - 1) / Size; }
    unsigned meta_group_rank() const { return parent_rank / Size; }

    template <class Value> Value shfl(Value value, int rank) const
    {
        for (unsigned i = 0; i < sizeof value; i += 8) {
            unsigned long long word = 0;
            const unsigned bytes = min(sizeof value - i, 8);
            memcpy(&word, (char *)&value + i, bytes);
            word = __shfl_sync(mask(), word, rank, Size);
            memcpy((char *)&value + i, &word, bytes);
        }
        return value;
    }
    template <class Value> Value shfl_or_keep(Value value, unsigned rank) const { return shfl(value, rank < Size ? rank : thread_rank()); }
    template <class Value> Value shfl_up(Value value, unsigned by) const { return shfl_or_keep(value, thread_rank() - by); }
    template <class Value> Value shfl_down(Value value, unsigned by) const { return shfl_or_keep(value, thread_rank() + by); }
    template <class Value> Value shfl_xor(Value value, unsigned by) const { return shfl_or_keep(value, thread_rank() ^ by); }
    unsigned ballot(int vote) const { return __ballot_sync(mask(), vote) >> first_lane(); }
    int any(int vote) const { return __any_sync(mask(), vote); }
    int all(int vote) const { return __all_sync(mask(), vote); }
};

struct grid_group {
    static dim3 dim_blocks() { return gridDim; }
    static dim3 group_dim() { return gridDim; }
    static dim3 block_index() { return blockIdx; }
    static unsigned long long num_blocks() { return (unsigned long long)gridDim.x * gridDim.y * gridDim.z; }
    static unsigned long long block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + (unsigned long long)gridDim.y * blockIdx.z); }
    static unsigned long long num_threads() { return num_blocks() * thread_block().size(); }
    static unsigned long long size() { return num_threads(); }
    static unsigned long long thread_rank() { return block_rank() * thread_block().size() + thread_block().thread_rank(); }
    static void sync()
    {
        if (num_blocks() > 1) kiln_sim.fail(719, "the simulator cannot run grid.sync() in a grid of more than one block");
        __syncthreads();
    }
};

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return {1, 0}; }
template <class Group> void sync(const Group &group) { group.sync(); }
template <unsigned Size, class Parent> thread_block_tile<Size, Parent> tiled_partition(const Parent &parent)
{
    return {parent.size(), parent.thread_rank()};
}
inline thread_group tiled_partition(const thread_group &, unsigned size)
{
    if (!size || size > 32 || (size & (size - 1))) kiln_sim.fail(719, "a tile must have 1, 2, 4 and so on to 32 threads");
    return thread_group(size);
}

#define SIM_OPERATION(name, result) \
    template <class Value> struct name { Value operator()(Value a, Value b) const { return result; } };
SIM_OPERATION(plus, a + b) SIM_OPERATION(less, b < a ? b : a) SIM_OPERATION(greater, a < b ? b : a)
SIM_OPERATION(bit_and, a & b) SIM_OPERATION(bit_or, a | b) SIM_OPERATION(bit_xor, a ^ b)
    // clang-format on

    template <class Tile, class Value, class Combine>
    Value reduce(const Tile &tile, Value value, Combine combine)
{
    for (unsigned step = tile.size() / 2; step; step /= 2) value = combine(value, tile.shfl_xor(value, step));
    return value;
}

template <class Tile, class Value, class Combine = plus<Value>>
Value inclusive_scan(const Tile &tile, Value value, Combine combine = {})
{
    for (unsigned step = 1; step < tile.size(); step *= 2) {
        const Value before = tile.shfl_up(value, step);
        if (tile.thread_rank() >= step) value = combine(before, value);
    }
    return value;
}

template <class Tile, class Value, class Combine = plus<Value>>
Value exclusive_scan(const Tile &tile, Value value, Combine combine = {})
{
    const Value before = tile.shfl_up(inclusive_scan(tile, value, combine), 1);
    return tile.thread_rank() ? before : Value{};
}

} // namespace cooperative_groups
