// The peers that Python cannot reach, and the loops that it would slow. Each takes addresses, and then numbers.
#include <kiln.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <cub/device/device_transform.cuh>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_fp16.h>
#include <curand.h>
#include <thrust/iterator/zip_iterator.h>

#define CHECK(call) check((int)(call), #call)

static void check(int status, const char *call)
{
    if (status == 0) return;
    fprintf(stderr, "%s failed with %d. %s\n", call, status, kiln_last_error());
    exit(1);
}

static cudaStream_t stream;
static cublasHandle_t blas;
static void *scratch;
static size_t scratch_bytes = 32 << 20;
static const float one = 1, zero = 0;

struct Times {
    template <class A, class B> __device__ B operator()(A a, B b) const { return (B)a * b; }
};

struct Greater {
    template <class T> __device__ bool operator()(T a, T b) const { return a > b; }
};

struct Fused {
    __device__ float operator()(float a, float b, float c) const { return a > b ? a * b + c : c / 2; }
};

struct Scale {
    float factor;
    __device__ float operator()(float a) const { return a * factor; }
};

struct Positive {
    __device__ bool operator()(float a) const { return a > 0; }
};

template <class Op, class Result> struct OfPair {
    template <class Pair> __device__ Result operator()(Pair pair) const
    {
        return Op()((float)thrust::get<0>(pair), (float)thrust::get<1>(pair));
    }
};

template <class Op, class Out, class... In> static void transform(Op op, int64_t n, Out *out, In *...in)
{
    CHECK(cub::DeviceTransform::Transform(cuda::std::make_tuple(in...), out, n, op, stream));
}

template <class Op, class Out> static void sum_of_pairs(Out *out, float *a, float *b, int64_t n)
{
    CHECK(cub::DeviceReduce::TransformReduce(scratch, scratch_bytes, thrust::make_zip_iterator(a, b), out, (int)n,
                                             cuda::std::plus<Out>(), OfPair<Op, Out>(), Out(0), stream));
}

template <class Op> static __global__ void elementwise(float *out, const float *a, const float *b, int n)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = Op()(a[i], b[i]);
}

static double now_us()
{
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

extern "C" {

void set_up(cudaStream_t given)
{
    stream = given;
    CHECK(cudaMalloc(&scratch, scratch_bytes));
    CHECK(cublasCreate(&blas));
    CHECK(cublasSetStream(blas, stream));
    CHECK(cublasSetWorkspace(blas, scratch, scratch_bytes));
}

// clang-format off
void cub_mul_f32(float *out, float *a, float *b, int64_t n) { transform(Times(), n, out, a, b); }
void cub_mul_f16(half *out, half *a, half *b, int64_t n) { transform(Times(), n, out, a, b); }
void cub_mul_i8(int8_t *out, int8_t *a, int8_t *b, int64_t n) { transform(Times(), n, out, a, b); }
void cub_mul_mixed(float *out, half *a, float *b, int64_t n) { transform(Times(), n, out, a, b); }
void cub_gt_f32(bool *out, float *a, float *b, int64_t n) { transform(Greater(), n, out, a, b); }
void cub_gt_f16(bool *out, half *a, half *b, int64_t n) { transform(Greater(), n, out, a, b); }
void cub_fused(float *out, float *a, float *b, float *c, int64_t n) { transform(Fused(), n, out, a, b, c); }
void cub_scale(float *out, float *a, float factor, int64_t n) { transform(Scale{factor}, n, out, a); }
void cub_dot(float *out, float *a, float *b, int64_t n) { sum_of_pairs<Times>(out, a, b, n); }
void cub_count_gt(int64_t *out, float *a, float *b, int64_t n) { sum_of_pairs<Greater>(out, a, b, n); }
// clang-format on

void cub_sum(float *out, float *a, int64_t n)
{
    CHECK(cub::DeviceReduce::Sum(scratch, scratch_bytes, a, out, (int)n, stream));
}

void cub_argmax(int64_t *out, float *a, int64_t n)
{
    size_t bytes = scratch_bytes / 2;
    CHECK(cub::DeviceReduce::ArgMax(scratch, bytes, a, (float *)((char *)scratch + bytes), out, n, stream));
}

void cub_compress(float *out, int64_t *count, float *a, int64_t n)
{
    CHECK(cub::DeviceSelect::If(scratch, scratch_bytes, a, out, count, n, Positive(), stream));
}

void cub_scan(float *out, float *a, int64_t n)
{
    CHECK(cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, a, out, (int)n, stream));
}

void cub_histogram(int *counts, float *a, int64_t n, int64_t bins)
{
    CHECK(cub::DeviceHistogram::HistogramEven(scratch, scratch_bytes, a, counts, (int)bins + 1, 0.f, 1.f, (int)n,
                                              stream));
}

void curand_fill(float *out, int64_t n, int64_t is_normal)
{
    static curandGenerator_t generator;
    if (!generator) CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    CHECK(curandSetStream(generator, stream));
    CHECK(is_normal ? curandGenerateNormal(generator, out, n, 0, 1) : curandGenerateUniform(generator, out, n));
}

// Row-major C = A B, as column-major C' = B' A'.
void cublas_matmul(void *c, void *a, void *b, int64_t element_bytes, int64_t a_transposed, int64_t b_transposed,
                   int64_t batch, int64_t m, int64_t k, int64_t n)
{
    const bool is_f64 = element_bytes == 8;
    const cudaDataType type = is_f64 ? CUDA_R_64F : element_bytes == 4 ? CUDA_R_32F : CUDA_R_16BF;
    const double alpha = 1, beta = 0;
    CHECK(cublasGemmStridedBatchedEx(blas, (cublasOperation_t)b_transposed, (cublasOperation_t)a_transposed, n, m, k,
                                     is_f64 ? (const void *)&alpha : &one, b, type, b_transposed ? k : n, k * n, a,
                                     type, a_transposed ? m : k, m * k, is_f64 ? (const void *)&beta : &zero, c, type,
                                     n, m * n, batch, is_f64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                                     CUBLAS_GEMM_DEFAULT));
}

// diag(b) times a matrix of one column.
void cublas_mul(float *out, float *a, float *b, int64_t n)
{
    CHECK(cublasSdgmm(blas, CUBLAS_SIDE_LEFT, n, 1, a, n, b, 1, out, n));
}

void cublas_add(float *out, float *a, float *b, int64_t n, int64_t ld, int64_t transposed)
{
    CHECK(cublasSgeam(blas, CUBLAS_OP_N, transposed ? CUBLAS_OP_T : CUBLAS_OP_N, n, n, &one, a, ld, &one, b, ld, out,
                      ld));
}

void cublas_dot(float *out, float *a, float *b, int64_t n)
{
    CHECK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    CHECK(cublasSdot(blas, n, a, 1, b, 1, out));
    CHECK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
}

void cublas_gemv(void *y, void *a, void *x, int64_t element_bytes, int64_t transposed, int64_t m, int64_t n)
{
    const cublasOperation_t way = transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    const double alpha = 1, beta = 0;
    if (element_bytes == 4)
        CHECK(cublasSgemv(blas, way, m, n, &one, (float *)a, m, (float *)x, 1, &zero, (float *)y, 1));
    else
        CHECK(cublasDgemv(blas, way, m, n, &alpha, (double *)a, m, (double *)x, 1, &beta, (double *)y, 1));
}

void cublas_batch(float *y, float *a, float *x, int64_t n, int64_t batch)
{
    CHECK(cublasSgemvStridedBatched(blas, CUBLAS_OP_N, n, n, &one, a, n, n * n, x, 1, n, &zero, y, 1, n, batch));
}

void driver_upload(CUdeviceptr device, const void *host, size_t bytes)
{
    CHECK(cuMemcpyHtoD(device, host, bytes));
}

// By kiln on `s`, or else by cuLaunchKernel. It goes round four operations, as a program would, and ends on the
// product. There are too few calls to fill the driver's queue.
double enqueue_us(kiln_stream *s, float *out, float *a, float *b, int n)
{
    const int calls = 200;
    const decltype(&kiln_add) operations[] = {kiln_add, kiln_sub, kiln_div, kiln_mul};
    const decltype(&elementwise<Times>) kernels[] = {elementwise<cuda::std::plus<>>, elementwise<cuda::std::minus<>>,
                                                     elementwise<cuda::std::divides<>>, elementwise<Times>};
    CUfunction functions[4];
    void *arguments[] = {&out, &a, &b, &n};
    for (int k = 0; k < 4; k++) CHECK(cudaGetFuncBySymbol(&functions[k], (const void *)kernels[k]));
    CHECK(cudaStreamSynchronize(stream));
    const double start = now_us();
    for (int i = 0; i < calls; i++)
        if (s)
            CHECK(operations[i % 4](s, kiln_vector(out, KILN_F32, n), kiln_vector(a, KILN_F32, n),
                                    kiln_vector(b, KILN_F32, n)));
        else
            CHECK(cuLaunchKernel(functions[i % 4], (n + 255) / 256, 1, 1, 256, 1, 1, 0, stream, arguments, nullptr));
    return (now_us() - start) / calls;
}

// From a live CUDA context, through opening the library, to a finished product.
void print_first_result_us(int of_kiln)
{
    const int n = 128;
    std::vector<float> host(n * n + 2 * n, 2);
    float *y;
    CHECK(cudaMalloc(&y, host.size() * sizeof *y));
    CHECK(cudaMemcpy(y, host.data(), host.size() * sizeof *y, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    const double start = now_us();
    kiln_context *ctx;
    CHECK(of_kiln ? (int)kiln_open(nullptr, &ctx) : (int)cublasCreate(&blas));
    if (of_kiln)
        CHECK(kiln_sgemv(kiln_default_stream(ctx), 'N', n, n, 1, y + 2 * n, n, y + n, 1, 0, y, 1));
    else
        cublas_gemv(y, y + 2 * n, y + n, sizeof *y, false, n, n);
    CHECK(cudaDeviceSynchronize());
    printf("%f\n", now_us() - start);
    CHECK(cudaMemcpy(host.data(), y, n * sizeof *y, cudaMemcpyDeviceToHost));
    for (int i = 0; i < n; i++) CHECK(host[i] != 4 * n);
}
}
