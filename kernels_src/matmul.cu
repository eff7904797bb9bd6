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

// The threads along an axis of that many points, so that all their turns are about as full.
template <int POINTS, int MOST> constexpr int threads_along = (POINTS - 1) / ((POINTS - 1) / MOST + 1) + 1;

// A block's threads, laid over X by Y by Z points. Each of a thread's is a fixed way from its first, so it costs no
// division (bench: matmul-points).
template <int X, int Y, int Z, int BLOCK> struct Lattice {
    static constexpr int DX = threads_along<X, BLOCK>, DY = threads_along<Y, BLOCK / DX>,
                         DZ = threads_along<Z, BLOCK / DX / DY>;
    static constexpr int NX = (X - 1) / DX + 1, NY = (Y - 1) / DY + 1, TURNS = NX * NY * ((Z - 1) / DZ + 1);
    const u32 thread = threadIdx.x % BLOCK;
    const int x = thread % DX, y = thread / DX % DY, z = thread / DX / DY;

    // Calls visit(dx, dy, dz) with the way to each.
    template <int UNROLL = TURNS, class Visit> __device__ void each(Visit visit) const
    {
        if (z >= DZ) return;
#pragma unroll UNROLL
        for (u32 turn = 0; turn < TURNS; turn++) {
            const int dx = turn % NX * DX, dy = turn / NX % NY * DY, dz = turn / NX / NY * DZ;
            if (x < X - dx && y < Y - dy && z < Z - dz) visit(dx, dy, dz);
        }
    }
};

// A factor has LINES in a tile, along the views' AXIS: those of A are its rows, and those of B its columns. A group
// has EACH of them. A stage keeps the order of memory, which is ALONG_DEPTH or not. It comes in whole CHUNKs of
// elements, and threads read it in VECTORs.
template <class T, int AXIS, int LINES_, int EACH_, bool ALONG_DEPTH, int CHUNK, int VECTOR, int PITCH,
          int MATRIX_PITCH, class Tiles>
struct Factor {
    using Sum = Wide<T>;
    static constexpr bool IS_BFLOAT = same<T, bf16>;
    static constexpr int LINES = LINES_, EACH = EACH_, GROUPS = LINES / EACH,
                         RUN = ALONG_DEPTH && Tiles::THREADS == 1 ? 1 : VECTOR;
    static constexpr int BYTES = (Tiles::MATRICES * MATRIX_PITCH * sizeof(T) + 15) / 16 * 16;

    __device__ static int line(int group, int k) { return (k / RUN * GROUPS + group) * RUN + k % RUN; }

    // The block calls visit(place in the stage, address, whether it exists) for every APART-th element, along memory,
    // of the stage that begins at `start` of the depth.
    template <int APART, int RANK, class Visit>
    __device__ static void each_chunk(const MatmulArgs &args, const View<RANK> &view, const i64 *corner, i64 start,
                                      Visit visit)
    {
        constexpr int INNER = ALONG_DEPTH ? Tiles::DEPTH : LINES, OUTER = ALONG_DEPTH ? LINES : Tiles::DEPTH;
        const Lattice<(INNER - 1) / APART + 1, OUTER, Tiles::MATRICES, Tiles::BLOCK> mine;
        const int lines = (int)min(args.extent[AXIS] - corner[AXIS], (i64)LINES),
                  depth = (int)min(args.depth - start, (i64)Tiles::DEPTH);
        const int inner_left = (ALONG_DEPTH ? depth : lines) - mine.x * APART,
                  outer_left = (ALONG_DEPTH ? lines : depth) - mine.y,
                  matrices_left =
                      Tiles::MATRICES > 1 ? (int)min(args.extent[2] - corner[2], (i64)Tiles::MATRICES) - mine.z : 1;
        const i64 inner_stride = CHUNK > 1 ? 1 : ALONG_DEPTH ? view.line_stride : view.stride[AXIS];
        const i64 outer_stride = ALONG_DEPTH ? view.stride[AXIS] : view.line_stride;
        const auto place = [](int x, int y, int z) { return x * APART + y * PITCH + z * MATRIX_PITCH; };
        const auto offset = [&](int x, int y, int z) {
            return x * APART * inner_stride + y * outer_stride + z * view.stride[2];
        };
        const T *first =
            (const T *)view.data + view.offset(corner) + start * view.line_stride + offset(mine.x, mine.y, mine.z);
        mine.each([&](int dx, int dy, int dz) {
            visit(place(mine.x, mine.y, mine.z) + place(dx, dy, dz), first + offset(dx, dy, dz),
                  dx * APART < inner_left && dy < outer_left && dz < matrices_left);
        });
    }

    // Starts to copy it, with zeros for what lies outside the factor.
    template <int RANK>
    __device__ static void load(char *stage, const MatmulArgs &args, const View<RANK> &view, const i64 *corner,
                                i64 start)
    {
        each_chunk<CHUNK>(args, view, corner, start, [=](int place, const T *from, bool exists) {
            copy_or_clear<CHUNK * sizeof(T)>(stage + place * (int)sizeof(T), (const char *)from, exists);
        });
    }

    // If all the tiles that share it did this, they would wait in turn for each line.
    template <int RANK>
    __device__ static void prefetch(const MatmulArgs &args, const View<RANK> &view, const i64 *corner, i64 start)
    {
        if (corner[1 - AXIS] > 0) return;
        each_chunk<KILN_SECTOR_BYTES / sizeof(T)>(args, view, corner, start, [](int, const T *from, bool exists) {
            if (exists) prefetch_to_l2(from);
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

    // Of the i-th element from that one, in the same part.
    __device__ static Sum total(u32 element, int i)
    {
        Sum all = (&cell(0, element))[i];
#pragma unroll 8
        for (int k = 1; k < SLICES; k++) all += (&cell(k, element))[i];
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
                           Part{total(4 * part, 0), total(4 * part, 1), total(4 * part, 2), total(4 * part, 3)});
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

template <int CHUNK, bool ADDS, class C, class Sum>
__device__ inline void store_scaled(const MatmulArgs &args, C *to, const Sum *sum)
{
    const Sum alpha = (Sum)args.alpha, beta = (Sum)args.beta;
    Sum result[CHUNK] = {};
    if constexpr (ADDS) {
        const auto old = Pack<C, CHUNK>::load(to);
#pragma unroll
        for (int i = 0; i < CHUNK; i++) result[i] = beta * widen(old[i]);
    }
#pragma unroll
    for (int i = 0; i < CHUNK; i++) result[i] = fma(alpha, sum[i], result[i]);
    Pack<C, CHUNK>::narrowed(result).store(to);
}

// The views' axes are C's columns, its rows, and the batch. C is stored in CHUNKs, and read only with ADDS. In a fused
// product, c gives each sum's position, and `finish` takes both.
template <class A, class B, class C, int CHUNK, class Tiles, bool IS_GRAM, bool SPLITS, bool ADDS, int RANK,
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

    const int columns = (int)min(args.extent[0] - corner[0], (i64)B::LINES),
              rows = (int)min(args.extent[1] - corner[1], (i64)A::LINES),
              matrices = Tiles::MATRICES > 1 ? (int)min(args.extent[2] - corner[2], (i64)Tiles::MATRICES) : 1;
    const auto offset = [&](int x, int y, int z) {
        return x * (CHUNK > 1 ? 1 : c.stride[0]) + y * c.stride[1] + z * c.stride[2];
    };
    const auto store = [&](i64 at, const Sum *sum) {
        if constexpr (same<Finish, Unfused>)
            store_scaled<CHUNK, ADDS>(args, (C *)c.data + at, sum);
        else
            finish(*sum, at);
    };
    if constexpr (!SPLITS) { // neighbouring threads take neighbours in C
        const Lattice<B::LINES / CHUNK, A::LINES, Tiles::MATRICES, Tiles::BLOCK> mine;
        const i64 first = c.offset(corner) + offset(mine.x * CHUNK, mine.y, mine.z);
        mine.template each<same<Finish, Unfused> ? 16 : 2>([&](int dx, int dy, int dz) {
            const int x = (mine.x + dx) * CHUNK, y = mine.y + dy, z = mine.z + dz;
            Sum sum[CHUNK];
#pragma unroll
            for (int i = 0; i < CHUNK; i++) sum[i] = Work::total((z * A::LINES + y) * B::LINES + x, i);
            if (x < columns && y < rows && z < matrices) store(first + offset(dx * CHUNK, dy, dz), sum);
        });
    } else {
        if (place < args.splits) Work::send_sums(args, tile, place);
        if (__syncthreads_or(ticket >= args.splits - 1))
            Work::template join_splits<CHUNK>(args, tile, max(place - args.splits + 1, 0),
                                              [&](u32 element, const Sum *sum) {
                                                  const int x = element % B::LINES, y = element / B::LINES % A::LINES,
                                                            z = element / B::LINES / A::LINES;
                                                  if (x < columns && y < rows && z < matrices)
                                                      store(c.offset(corner) + offset(x, y, z), sum);
                                              });
    }
}

} // namespace kiln
