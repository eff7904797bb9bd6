"""The named cases in words, and in the groups that the docs show them in."""

JOBS = {
    "softmax": "Three calls fused, on rows of 32768 x 1024",
    "softmax-long": "The same on 4096 x 32768, bf16",
    "layernorm": "Three calls fused, with gain and bias, bf16, 32768 x 4096",
    "atax": "A'(A x), row-major, 16384 x 8192",
    "bicg": "A p and A' r, the same A",
    "gemver": "A += u v' + p q'; x += b A' y + z; w += a A x; 8192²",
    "cg-step": "A step of conjugate gradients, f64, 2048², reused",
    "nearest": "The nearest of 16 centres, for 2^22 points of 16",
    "nbody": "Three accelerations of 16,384 bodies, reused",
}
PASSES = {
    "mul-large": "a b, 2^28",
    "mul-medium": "a b, 2^20",
    "mul-small": "a b, 2^16",
    "mul-i8": "a b, i8, 2^26",
    "mul-offsets": "a b, f16, 2^26, each pointer aligned differently",
    "mul-mixed": "f16 times f32, 2^26",
    "add-pitched": "A + B, 8191², pitch 8192",
    "add-pitched-f16": "The same in f16",
    "add-broadcast": "A + row, f16, 8192²",
    "add-transposed": "A + B', 8192²",
    "add-transposed-f16": "The same in f16",
    "gt-bool": "a > b to bytes, 2^28",
    "gt-bits": "a > b to bits, 2^28; the peers write bytes",
    "gt-f16": "a > b to bytes, f16, 2^26",
    "fused": "a > b ? a b + c : c / 2, 2^26",
    "chain-reused": "x = c y, y = c x, …, 2^23, reused",
    "sum-large": "Sum, 2^26",
    "sum-medium": "Sum, 2^21",
    "sum-columns": "Sum over axis 0, 8192²",
    "sum-short-rows": "Sum over axis 1, 2^23 x 8",
    "argmax": "Argmax, 2^26",
    "dot": "Sum of a b, 2^26",
    "count-gt": "How many a > b, 2^26",
    "compress": "Keep a > 0, half of 2^26",
    "jacobi": "Mean of 5 shifted views, f64, 4096²",
    "heat": "A step of diffusion on 7 shifted views, 512³",
}
OPERATIONS = {
    "mean-variance": "Both, of each column of 2^20 x 128",
    "group-by": "Sums of four columns of 2^26 by a key of 6 values",
    "histogram": "2^26 values in 1,000 even bins",
    "scan-large": "Running sum, 2^26",
    "scan-medium": "Running sum, 2^20",
    "scan-rows": "The same along axis 1 of 8192²",
    "scan-columns": "The same along axis 0",
    "scatter-small": "Add 2^26 values into 1,000",
    "scatter-large": "Add 2^26 values into 2^20",
    "random-uniform": "2^26 uniform numbers",
    "random-normal": "2^26 normal numbers",
}
PRODUCTS = {
    **{
        f"gemv-{way}-{name}": f"{product}, {shape}"
        for way, product in (("n", "A x"), ("t", "A' x"))
        for name, shape in (
            ("128", "128², reused"),
            ("1024", "1024²"),
            ("5376", "5376²"),
            ("reused", "5376², reused"),
            ("tall", "2^20 x 32"),
            ("wide", "32 x 2^20"),
        )
    },
    "gemv-n-odd": "A x, 5375²",
    "gemv-n-16384": "A x, 16384²",
    "gemv-bf16": "A' x, bf16, 4096²",
    **{f"batch-{n}": f"2^{power} products of {n}²" for n, power in ((3, 22), (4, 22), (16, 18), (64, 14), (128, 12))},
}
MATRICES = {
    "matmul-4": "2^20 products A B of 4²",
    "matmul-10": "167,772 of 10², f64",
    "matmul-16": "2^16 of 16²",
    "matmul-32": "2^14 of 32²",
    "matmul-128": "One of 128²",
    "matmul-few": "5376² times 8 columns",
    "matmul-few-bf16": "8 rows times the transpose of 4096², bf16",
    "matmul-gram": "A' A, 2^22 x 8",
    "matmul-points": "2^23 x 3 times 3²",
    "matmul-large": "4096² times 4096², bf16, which kiln leaves to cuBLAS",
}
DECODING = {
    "decode-1b": "A token of the sample `llama`, in Llama 3.2 1B's shape, bf16, with a cache of 512",
    "decode-135m": "The same in SmolLM2-135M's shape",
    "decode-cold": "That model's first token, on the host's clock, with nothing compiled yet",
}
HOST = {
    "upload-pageable": "Upload 116 MB from malloc",
    "enqueue": "Queue four small operations in turn, against a bare cuLaunchKernel",
    "first-result": "From a live CUDA context to a first product, warm cache",
    "cold-compile": "First result of a new expression, empty cache",
}
# By the name of each one's plot: its title, its cases, and the cards that have timed it. The docs show the first's.
GROUPS = {
    "jobs": ("Whole jobs", JOBS, ["h100"]),
    "decoding": ("A language model", DECODING, ["h100"]),
    "passes": ("Maps and reductions", PASSES, ["h100", "h200"]),
    "products": ("Matrix-vector products", PRODUCTS, ["h100", "h200"]),
    "matrices": ("Matrix products", MATRICES, ["h100", "h200"]),
    "operations": ("Variance, scatters, scans and random numbers", OPERATIONS, ["h100", "h200"]),
    "host": ("Time on the host", HOST, ["h100", "h200"]),
}
