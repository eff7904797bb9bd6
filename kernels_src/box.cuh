// Work on shapes that do not suit packs: short or odd rows, transposes, shifted views.
//
// The index space is cut into boxes. A *stage* is the copy in shared memory of what a box needs of one array. It moves
// as *runs* of neighbouring bytes, 16 at a time, whatever the elements and the rows in them. In between, threads take
// single elements from shared memory, which has no rules of alignment. An *item* is one thread's walk along an axis.
#pragma once
#include "operand.cuh"

namespace kiln {

template <int RANK> using BoxArgs = kiln__box_args<RANK>;

// Returns the remainder, and leaves the quotient.
__device__ inline int divide(u32 &n, const kiln__divisor &by)
{
    const u32 whole = n;
    n = __umulhi(2 * n, by.magic) >> by.shift;
    return whole - n * by.size;
}

// A number of steps along each axis.
template <int RANK> struct Offset {
    int along[RANK] = {};

    // Becomes the start of item `index` on axes [FIRST, END).
    template <int FIRST, int END> __device__ void locate(const BoxArgs<RANK> &args, u32 index)
    {
#pragma unroll
        for (int k = FIRST; k < END; k++) along[k] = k == END - 1 ? index : divide(index, args.axis[k].items);
    }

    __device__ i64 in(const View<RANK> &view) const
    {
        i64 sum = 0;
#pragma unroll
        for (int k = 0; k < RANK; k++) sum += (u32)along[k] * view.stride[k];
        return sum;
    }
};

template <int RANK> struct Box {
    i64 corner[RANK];
    int extent[RANK];

    // Becomes box `index` on axes [FIRST, END).
    template <int FIRST, int END> __device__ void locate(const BoxArgs<RANK> &args, u32 index)
    {
#pragma unroll
        for (int k = FIRST; k < END; k++) {
            const u32 at = k == END - 1 ? index : divide(index, args.axis[k].boxes);
            corner[k] = (u64)at * (u32)args.axis[k].extent;
            extent[k] = at == args.axis[k].boxes.size - 1 ? args.axis[k].last_extent : args.axis[k].extent;
        }
    }

    // The elements from `at` to the end of the axis that items walk, or 1 if that is not among axes [FIRST, END).
    // It is 0 if `at` is outside the box.
    template <int FIRST, int END> __device__ int left(const BoxArgs<RANK> &args, const Offset<RANK> &at) const
    {
        bool inside = true;
        int count = 0;
#pragma unroll
        for (int k = FIRST; k < END; k++) {
            inside &= at.along[k] < extent[k];
            count += args.axis[k].is_walked * (extent[k] - at.along[k]);
        }
        return inside ? max(count, 1) : 0;
    }
};

// One thread's way through a stage, 16 bytes at a time.
struct Chunks {
    u64 global;
    char *shared;
    int in_run; // where the next lies in its run, give or take the run's misalignment
    int run_bytes;
    int left;
};

template <int RANK> struct Stage : kiln__stage_args<RANK> {
    // The bytes of shared memory that so many steps come to.
    template <class T> __device__ int bytes_for(const T *steps) const
    {
        u32 sum = 0;
#pragma unroll
        for (int k = 0; k < RANK; k++) sum += (u32)steps[k] * this->axis[k].shared_stride;
        return sum;
    }

    // Where the box's first byte goes. It keeps its place in its sector, or else each would be fetched twice.
    __device__ int start(const Box<RANK> &box) const
    {
        return this->shared_start + (int)(((u64)this->data + bytes_for(box.corner)) % KILN_SECTOR_BYTES);
    }

    // The whole block calls this, but just enough threads take part. It calls visit(chunks, is_inner) for each of this
    // thread's items. An inner box has 16 bytes of the array on each side.
    template <class Visit> __device__ void share_out(const Box<RANK> &box, char *buffer, Visit visit) const
    {
#pragma unroll 1
        for (int item = (threadIdx.x - this->first_thread) & (KILN_BOX_BLOCK - 1); item < this->items;
             item += KILN_BOX_BLOCK) {
            u32 rest = item;
            const int in_run = 16 * divide(rest, this->lanes);
            u64 corner = (u64)this->data;
            int bytes = this->run_bytes;
#pragma unroll
            for (int k = 0; k < RANK; k++) {
                corner += box.corner[k] * this->axis[k].stride;
                bytes += (box.extent[k] - 1) * this->axis[k].run_stride;
            }
            Chunks chunks = {corner + in_run, buffer + (start(box) + in_run), in_run, bytes, bytes + 15 - in_run};
            bool inside = true;
#pragma unroll
            for (int k = 0; k < RANK; k++) {
                if (this->axis[k].items.size == 0) continue;
                const int at = divide(rest, this->axis[k].items), to_end = box.extent[k] + this->axis[k].halo - at;
                chunks.global += (u32)at * (u64)this->axis[k].stride;
                chunks.shared += at * this->axis[k].shared_stride;
                inside &= to_end > 0;
                chunks.left = k == this->walked_axis ? to_end : chunks.left;
            }
            if (inside) visit(chunks, corner - (u64)this->begin - 16 < this->inner_corners);
        }
    }

    // Calls move(global, shared, first, end) for each aligned 16 bytes that hold some of the box. The box has the bytes
    // in [first, end), which may reach past those 16.
    template <int UNROLL, class Move> __device__ void walk(Chunks next, Move move) const
    {
#pragma unroll 1
        do {
#pragma unroll
            for (int u = 0; u < UNROLL; u++) {
                const int skew = (int)next.global & 15, first = skew - next.in_run;
                if (next.left > 0 && first + next.run_bytes > 0)
                    move((char *)(next.global & ~15ull), next.shared - skew, first, first + next.run_bytes);
                next.global += this->global_hop, next.shared += this->shared_hop;
                next.in_run += this->run_hop, next.left -= this->hop;
            }
        } while (next.left > 0);
    }

    // It takes the neighbours in each 16 bytes along, unless they lie outside the array.
    __device__ void load(const Box<RANK> &box, char *buffer, bool only_prefetches) const
    {
        if (only_prefetches && this->is_hot) return; // many blocks would wait in turn for the same line
        share_out(box, buffer, [&](const Chunks &chunks, bool is_inner) {
            if (is_inner && !this->is_hot)
                return walk<4>(chunks, [&](const char *from, char *to, int, int) {
                    only_prefetches ? prefetch_to_l2(from) : copy_async<false>(to, from);
                });
            walk<1>(chunks, [&](const char *from, char *to, int, int) {
                if (from >= this->begin && from + 16 <= this->end)
                    return only_prefetches ? prefetch_to_l2(from) : copy_async<true>(to, from);
#pragma unroll 1
                for (int i = 0; i < 16 && !only_prefetches; i++)
                    if (from + i >= this->begin && from + i < this->end) to[i] = from[i];
            });
        });
    }

    template <class T> __device__ void store(const Box<RANK> &box, char *buffer) const
    {
        constexpr int WIDTH = 16 / sizeof(T);
        share_out(box, buffer, [&](const Chunks &chunks, bool) {
            walk<1>(chunks, [](char *to, const char *from, int first, int end) {
                const Pack<T, WIDTH> pack = Pack<T, WIDTH>::load((const T *)from);
                if (first <= 0 && end >= 16) return pack.store((T *)to);
                const u32 inside = ((1u << min(end, 16)) - 1) & (~0u << max(first, 0));
#pragma unroll
                for (int i = 0; i < WIDTH; i++)
                    if (inside >> i * sizeof(T) & 1) ((T *)to)[i] = pack[i];
            });
        });
    }
};

template <int COUNT, int RANK> struct Stages {
    Stage<RANK> stage[COUNT];

    // Starts to load those from FIRST on, into the shared memory from byte `buffer` on.
    template <int FIRST> __device__ void load(const Box<RANK> &box, int buffer, bool only_prefetches) const
    {
        constexpr int UNROLL = COUNT - FIRST <= 2 ? 2 : 1; // more copies of the code would be slow to compile
#pragma unroll UNROLL
        for (int i = FIRST; i < COUNT; i++) stage[i].load(box, shared_memory() + buffer, only_prefetches);
    }

    // Waits for the previous kernel, prefetching first if this block may have started before that one ended.
    template <int FIRST> __device__ void load_and_wait(const Box<RANK> &box, bool is_early) const
    {
#pragma unroll 1
        for (int turn = !is_early; turn < 2; turn++) {
            if (turn) wait_for_previous_kernel();
            load<FIRST>(box, 0, !turn);
        }
        finish_copies<0>();
        __syncthreads();
    }
};

} // namespace kiln
