// C = alpha A B + beta C, for the products that memory or latency bounds; and for any other, if more slowly than
// cuBLAS.
//
// A block takes a *tile* of C: some rows and columns of some matrices. It copies the two *factors* to shared memory, a
// *stage* of their depth at a time. A *group* keeps a few rows and columns of one matrix in its registers. It is one
// thread; or a warp, which multiplies 16-bit factors on the tensor cores. Where that leaves groups over, several
// *slices* of them share the depth; and where tiles are few, several blocks do, as *splits*. The last of those to start
// joins their sums, with any blocks that start after it. They may wait, since all the splits are running or done.
#pragma once
#include "layout.cuh"
#include "sum_split.cuh"
#include "tensor_cores.cuh"

namespace kiln {

using MatmulArgs = kiln__matmul_args;

// A group has THREADS, and takes STEP of a stage's DEPTH at a time. STAGES are on their way at once.
template <int MATRICES_, int DEPTH_, int STEP_, int SLICES_, int STAGES_, int THREADS_, int BLOCK_> struct Tiling {
    static constexpr int MATRICES = MATRICES_, DEPTH = DEPTH_, STEP = STEP_, SLICES = SLICES_, STAGES = STAGES_,
                         THREADS = THREADS_, BLOCK = BLOCK_;
};

// A factor has LINES in a tile, along the views' AXIS: those of A are its rows, and those of B its columns. A group
// has EACH of them. A stage keeps the order of memory, which is ALONG_DEPTH or not. It comes in CHUNKs of elements, and
// threads read it in VECTORs.
template <class T, int AXIS, int LINES_, int EACH_, bool ALONG_DEPTH, int CHUNK, int VECTOR, int PITCH,
          int MATRIX_PITCH, class Tiles>
struct Factor {
    using Sum = Wide<T>;
    static constexpr bool IS_BFLOAT = same<T, bf16>;
    static constexpr int LINES = LINES_, EACH = EACH_, GROUPS = LINES / EACH,
                         RUN = ALONG_DEPTH && Tiles::THREADS == 1 ? 1 : VECTOR;
    static constexpr int BYTES = (Tiles::MATRICES * MATRIX_PITCH * sizeof(T) + 15) / 16 * 16;

    __device__ static int line(int group, int k) { return (k / RUN * GROUPS + group) * RUN + k % RUN; }

    // The block calls visit(place in the stage, address, elements that exist) for every APART-th chunk of the stage
    // that begins at `start` of the depth.
    template <u32 APART, int RANK, class Visit>
    __device__ static void each_chunk(const MatmulArgs &args, const View<RANK> &view, const i64 *corner, i64 start,
                                      Visit visit)
    {
        constexpr u32 ACROSS = (ALONG_DEPTH ? Tiles::DEPTH : LINES) / CHUNK, OUTER = ALONG_DEPTH ? LINES : Tiles::DEPTH;
        constexpr u32 CHUNKS = ACROSS * OUTER * Tiles::MATRICES, HOP = APART * Tiles::BLOCK;
        const int lines = (int)min(args.extent[AXIS] - corner[AXIS], (i64)LINES),
                  depth = (int)min(args.depth - start, (i64)Tiles::DEPTH);
        const int matrices = (int)min(args.extent[2] - corner[2], (i64)Tiles::MATRICES);
        const i64 inner_stride = CHUNK > 1 ? 1 : ALONG_DEPTH ? view.line_stride : view.stride[AXIS];
        const i64 outer_stride = ALONG_DEPTH ? view.stride[AXIS] : view.line_stride;
        const T *first = (const T *)view.data + view.offset(corner) + start * view.line_stride;
#pragma unroll 8
        for (u32 k = 0; k < CHUNKS; k += HOP) {
            const u32 chunk = threadIdx.x % Tiles::BLOCK * APART + k;
            const u32 inner = chunk % ACROSS * CHUNK, outer = chunk / ACROSS % OUTER,
                      matrix = Tiles::MATRICES > 1 ? chunk / ACROSS / OUTER : 0;
            const bool is_inside =
                (int)outer < (ALONG_DEPTH ? lines : depth) && (Tiles::MATRICES == 1 || (int)matrix < matrices);
            if (CHUNKS % HOP == 0 || chunk < CHUNKS)
                visit(matrix * MATRIX_PITCH + outer * PITCH + inner,
                      first + inner * inner_stride + outer * outer_stride + matrix * view.stride[2],
                      is_inside ? min(max((ALONG_DEPTH ? depth : lines) - (int)inner, 0), CHUNK) : 0);
        }
    }

    // Starts to copy it, with zeros for what lies outside the factor.
    template <int RANK>
    __device__ static void load(char *stage, const MatmulArgs &args, const View<RANK> &view, const i64 *corner,
                                i64 start)
    {
        each_chunk<1>(args, view, corner, start, [=](u32 place, const T *from, int count) {
            copy_or_clear<CHUNK * sizeof(T)>(stage + place * sizeof(T), (const char *)from, count * sizeof(T));
        });
    }

    // If all the tiles that share it did this, they would wait in turn for each line.
    template <int RANK>
    __device__ static void prefetch(const MatmulArgs &args, const View<RANK> &view, const i64 *corner, i64 start)
    {
        if (corner[1 - AXIS] > 0) return;
        each_chunk<KILN_SECTOR_BYTES / (CHUNK * sizeof(T))>(args, view, corner, start,
                                                            [](u32, const T *from, int count) {
                                                                if (count) prefetch_to_l2(from);
                                                            });
    }

    __device__ static const T *in_stage(const char *stage, int matrix, int line, int step)
    {
        return (const T *)stage + matrix * MATRIX_PITCH + (ALONG_DEPTH ? line * PITCH + step : step * PITCH + line);
    }

    // One step of a warp's lines.
    struct Fragments {
        Fragment<ALONG_DEPTH, PITCH> of[(EACH + 7) / 8];

        __device__ Fragments(const char *stage, int matrix, int group, int start)
        {
#pragma unroll
            for (int k = 0; k < EACH; k += 8)
                of[k / 8].load((const u16 *)in_stage(stage, matrix, line(group, k), start));
        }
    };

    // One step of a thread's.
    struct Held {
        Pack<T, VECTOR> pack[EACH * Tiles::STEP / VECTOR];

        __device__ Held(const char *stage, int matrix, int group, int start)
        {
#pragma unroll
            for (int i = 0; i < EACH * Tiles::STEP; i += VECTOR)
                pack[i / VECTOR] =
                    Pack<T, VECTOR>::load(in_stage(stage, matrix, line(group, ALONG_DEPTH ? i / Tiles::STEP : i % EACH),
                                                   start + (ALONG_DEPTH ? i % Tiles::STEP : i / EACH)));
        }

        __device__ Sum operator()(int k, int step) const
        {
            const int i = ALONG_DEPTH ? k * Tiles::STEP + step : step * EACH + k;
            return widen(pack[i / VECTOR][i % VECTOR]);
        }
    };
};

// With IS_GRAM, B is A transposed and the tile is all of it, so they share their stages.
template <class A, class B, class Tiles, bool IS_GRAM> struct Matmul {
    using Sum = typename A::Sum;
    using Part = Several<Sum, 4>;
    static constexpr int SLICES = Tiles::SLICES, THREADS = Tiles::THREADS, GROUPS = A::GROUPS * B::GROUPS,
                         BLOCK = Tiles::BLOCK;
    static constexpr int ROWS = THREADS > 1 ? A::EACH / 8 : A::EACH, COLUMNS = THREADS > 1 ? B::EACH / 4 : B::EACH;
    static constexpr int ELEMENTS = Tiles::MATRICES * A::LINES * B::LINES, PARTS = (ELEMENTS + 3) / 4;
    static constexpr int B_START = IS_GRAM ? 0 : A::BYTES, STAGE_BYTES = B_START + B::BYTES;

    const u32 group = threadIdx.x / THREADS;
    const int column = group % B::GROUPS, row = group / B::GROUPS % A::GROUPS, slice = group / GROUPS % SLICES,
              matrix = group / GROUPS / SLICES;
    Sum sum[ROWS][COLUMNS] = {};

    __device__ bool has_sums() const
    {
        return THREADS * GROUPS * SLICES * Tiles::MATRICES == BLOCK || matrix < Tiles::MATRICES;
    }

    __device__ void multiply_step(const char *stage, int start)
    {
        if constexpr (THREADS > 1) {
            const typename A::Fragments a(stage, matrix, row, start);
            const typename B::Fragments b(stage + B_START, matrix, column, start);
#pragma unroll
            for (int k = 0; k < ROWS * COLUMNS; k += 2)
                add_products<A::IS_BFLOAT>(&sum[k / COLUMNS][k % COLUMNS], a.of[k / COLUMNS], b.of[k % COLUMNS / 2]);
        } else {
            const typename A::Held a(stage, matrix, row, start);
            const typename B::Held b(stage + B_START, matrix, column, start);
#pragma unroll
            for (int step = 0; step < Tiles::STEP; step++)
#pragma unroll
                for (int k = 0; k < ROWS * COLUMNS; k++) {
                    Sum &mine = sum[k / COLUMNS][k % COLUMNS];
                    mine = fma(a(k / COLUMNS, step), b(k % COLUMNS, step), mine);
                }
        }
    }

    __device__ void multiply(const char *stage)
    {
        constexpr int HOP = SLICES * Tiles::STEP, UNROLL = ROWS * COLUMNS * Tiles::STEP > 64 ? 1 : 4;
#pragma unroll UNROLL
        for (int first = 0; first < Tiles::DEPTH; first += HOP) {
            const int start = first + slice * Tiles::STEP;
            if (Tiles::DEPTH % HOP && start >= Tiles::DEPTH) break;
            multiply_step(stage, start);
        }
    }

    // The sums take the place of the stages. A gap after every 32 spreads any stride over the banks.
    __device__ static Sum &cell(u32 slice, u32 element)
    {
        const u32 at = slice * 4 * PARTS + element;
        return ((Sum *)shared_memory())[at + at / 32];
    }

    __device__ static Sum total(u32 element)
    {
        Sum all = cell(0, element);
#pragma unroll 8
        for (int k = 1; k < SLICES; k++) all += cell(k, element);
        return all;
    }

    __device__ void share_sums() const
    {
#pragma unroll
        for (int k = 0; k < ROWS * COLUMNS && has_sums(); k++) {
            const int i = k / COLUMNS, j = k % COLUMNS, lane = threadIdx.x % THREADS;
            const int y = THREADS > 1 ? A::line(row, 8 * i) + lane / 4 : A::line(row, i),
                      x = THREADS > 1 ? B::line(column, j / 2 * 8) + lane % 4 * 2 + j % 2 : B::line(column, j);
            cell(slice, (matrix * A::LINES + y) * B::LINES + x) = sum[i][j];
        }
        __syncthreads();
    }

    __device__ static void send_sums(const MatmulArgs &args, i64 tile, int split)
    {
        for (int part = threadIdx.x; part < PARTS; part += BLOCK)
            SumSplit::send(args.partials + (tile * args.splits + split) * PARTS + part,
                           Part{total(4 * part), total(4 * part + 1), total(4 * part + 2), total(4 * part + 3)});
    }

    // Calls store(element, CHUNK sums) for this block's share of the tile.
    template <int CHUNK, class Store>
    __device__ static void join_splits(const MatmulArgs &args, i64 tile, int joiner, Store store)
    {
        constexpr int BATCH = 16 / sizeof(Sum);
        SumSplit joint = {};
        joint.lane_bits = args.share_bits, joint.depth_bits = __ffs(BLOCK) - 1 - args.share_bits;
        const int part = (joiner << args.share_bits) + joint.slot_in_block(), members = 1 << joint.depth_bits;
        Part all = {};
#pragma unroll 1
        for (int split = joint.member(); split < args.splits && part < PARTS; split += BATCH * members)
            SumSplit::receive<Summing<Sum>, BATCH>(all, args.partials + (tile * args.splits + split) * PARTS + part,
                                                   members * PARTS,
                                                   ((args.splits - split - 1) >> joint.depth_bits) + 1);
        joint.join_members<Summing<Sum>>(all);
#pragma unroll
        for (int i = 0; i < 4; i += CHUNK)
            if (joint.member() == 0) store(4 * part + i, all.of + i);
    }

    // Adds up the stages from `start` of the depth on, `hop` apart, and shares the sums.
    template <int RANK>
    __device__ void run(const MatmulArgs &args, const View<RANK> &a, const View<RANK> &b, const i64 *corner, i64 start,
                        i64 hop)
    {
        constexpr int STAGES = Tiles::STAGES;
#pragma unroll 1
        for (int turn = 0, stage = 0; STAGES > 1 ? start < args.depth + (STAGES - 1) * hop : turn == 0;
             turn = min(turn + 1, STAGES), start += hop) {
            if (STAGES == 1 || start < args.depth) {
                char *to = shared_memory() + stage * STAGE_BYTES;
                A::load(to, args, a, corner, start);
                if (!IS_GRAM) B::load(to + B_START, args, b, corner, start);
            }
            finish_copies<STAGES - 1>();
            stage = (stage + 1) % STAGES; // the oldest
            if (turn < STAGES - 1) continue;
            __syncthreads();
            if (has_sums()) multiply(shared_memory() + stage * STAGE_BYTES);
            __syncthreads();
        }
        share_sums();
    }
};

template <int CHUNK, class C, class Sum>
__device__ inline void store_scaled(const MatmulArgs &args, C *to, const Sum *sum)
{
    const Sum alpha = (Sum)args.alpha, beta = (Sum)args.beta;
    const auto old = Pack<C, CHUNK>::load_if(beta != 0, to);
    Sum result[CHUNK];
#pragma unroll
    for (int i = 0; i < CHUNK; i++) result[i] = fma(alpha, sum[i], beta == 0 ? 0 : beta * widen(old[i]));
    Pack<C, CHUNK>::narrowed(result).store(to);
}

// The views' axes are C's columns, its rows, and the batch. C is stored in CHUNKs. In a fused product, c gives each
// sum's position, and `finish` takes both.
template <class A, class B, class C, int CHUNK, class Tiles, bool IS_GRAM, bool SPLITS, int RANK,
          class Finish = Unfused>
__device__ inline void matmul(const MatmulArgs &args, const Axes<RANK> &tiles, const View<RANK> &a, const View<RANK> &b,
                              const View<RANK> &c, const Finish &finish = {})
{
    using Work = Matmul<A, B, Tiles, IS_GRAM>;
    using Sum = typename Work::Sum;
    let_next_kernel_start();
    const i64 hop = (SPLITS ? args.splits : 1) * Tiles::DEPTH;
    const int tile = blockIdx.x;
    i64 corner[RANK] = {};
    tiles.locate(tile, corner);
    corner[0] *= B::LINES, corner[1] *= A::LINES, corner[2] *= Tiles::MATRICES;
#pragma unroll 1
    for (int k = 0; k < Tiles::STAGES && tile < args.early_tiles && blockIdx.y < args.splits; k++) {
        A::prefetch(args, a, corner, blockIdx.y * Tiles::DEPTH + k * hop);
        if (!IS_GRAM) B::prefetch(args, b, corner, blockIdx.y * Tiles::DEPTH + k * hop);
    }
    wait_for_previous_kernel();
    const u32 ticket = SPLITS && threadIdx.x == 0 ? atomicInc(args.tickets + tile, gridDim.y - 1) : 0;
    const int place = !SPLITS ? 0 : gridDim.y > args.splits ? of_first_thread(ticket) : blockIdx.y;
    if (!SPLITS || place < args.splits) Work().run(args, a, b, corner, place * Tiles::DEPTH, hop);

    const u32 columns = min(args.extent[0] - corner[0], (i64)B::LINES),
              rows = min(args.extent[1] - corner[1], (i64)A::LINES),
              matrices = min(args.extent[2] - corner[2], (i64)Tiles::MATRICES);
    const i64 first = c.offset(corner);
    const auto store = [&](u32 element, const Sum *sum) {
        const u32 x = element % B::LINES, y = element / B::LINES % A::LINES, z = element / B::LINES / A::LINES;
        const i64 offset =
            first + x * (CHUNK > 1 ? 1 : c.stride[0]) + y * c.stride[1] + (Tiles::MATRICES > 1 ? z * c.stride[2] : 0);
        if (x >= columns || y >= rows || z >= matrices) return;
        if constexpr (same<Finish, Unfused>)
            store_scaled<CHUNK>(args, (C *)c.data + offset, sum);
        else
            finish(*sum, offset);
    };
    if constexpr (!SPLITS) { // neighbouring threads take neighbours in C
#pragma unroll 4
        for (u32 k = 0; k < Work::ELEMENTS; k += CHUNK * Tiles::BLOCK) {
            const u32 element = k + threadIdx.x % Tiles::BLOCK * CHUNK;
            if (Work::ELEMENTS % (CHUNK * Tiles::BLOCK) && element >= Work::ELEMENTS) break;
            Sum sum[CHUNK];
#pragma unroll
            for (int i = 0; i < CHUNK; i++) sum[i] = Work::total(element + i);
            store(element, sum);
        }
    } else {
        if (place < args.splits) Work::send_sums(args, tile, place);
        if (__syncthreads_or(ticket >= args.splits - 1))
            Work::template join_splits<CHUNK>(args, tile, max(place - args.splits + 1, 0), store);
    }
}

} // namespace kiln
