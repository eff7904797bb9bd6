// kiln among the CUDA runtime's pointers and streams, cuBLAS, and a context that the program made.
#include <kiln.h>

#include <cstdio>
#include <cstdlib>

#include <cublas_v2.h>
#include <cuda.h>

#define EXPECT(holds) ((holds) ? (void)0 : (printf("%s is false. %s\n", #holds, kiln_last_error()), exit(1)))
#define OK(call) EXPECT((int)(call) == 0)

static const int N = 1 << 22;

static __global__ void subtract_one(float *x)
{
    x[blockIdx.x * blockDim.x + threadIdx.x] -= 1;
}

// Each step needs the one before it, and nothing waits until the end.
static void take_turns(kiln_context *ctx, cudaStream_t stream)
{
    kiln_stream *s;
    cublasHandle_t blas;
    float *x, half = 0.5f;
    OK(kiln_stream_wrap(ctx, stream, &s));
    OK(cublasCreate(&blas));
    OK(cublasSetStream(blas, stream));
    OK(cudaMalloc(&x, (N + 1) * sizeof *x));
    OK(cudaMemsetAsync(x, 0, N * sizeof *x, stream));
    const kiln_array v = kiln_vector(x, KILN_F32, N), mean = kiln_vector(x + N, KILN_F32, 1);
    for (int i = 0; i < 100; i++) {
        OK(KILN_MAP(s, v, "2 * a + b", v, kiln_scalar(4)));
        OK(cublasSscal(blas, N, &half, x, 1));
        subtract_one<<<N / 256, 256, 0, stream>>>(x);
    }
    OK(kiln_reduce(s, mean, KILN_MEAN, v, KILN_ALL_AXES));

    cudaEvent_t done; // kiln's own stream waits for the program's
    double value;
    OK(cudaEventCreate(&done));
    OK(cudaEventRecord(done, stream));
    OK(cudaStreamWaitEvent((cudaStream_t)kiln_stream_handle(kiln_default_stream(ctx)), done));
    OK(kiln_read(kiln_default_stream(ctx), &value, mean));
    EXPECT(value == 100);
    kiln_stream_destroy(s);
    OK(cudaEventDestroy(done));
    OK(cudaFree(x));
    OK(cublasDestroy(blas));
}

int main()
{
    kiln_context *ctx;
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(kiln_open(nullptr, &ctx));
    for (cudaStream_t each : {stream, (cudaStream_t) nullptr, cudaStreamPerThread}) take_turns(ctx, each);
    kiln_close(ctx);
    OK(cudaStreamSynchronize(stream));

    CUcontext own, current;
#if CUDA_VERSION >= 13000
    OK(cuCtxCreate(&own, nullptr, 0, 0));
#else
    OK(cuCtxCreate(&own, 0, 0));
#endif
    kiln_options options = {};
    options.cuda_context = own;
    OK(kiln_open(&options, &ctx));
    take_turns(ctx, nullptr);
    kiln_close(ctx);
    OK(cuCtxGetCurrent(&current));
    EXPECT(current == own);
    OK(cuCtxDestroy(own));
}
