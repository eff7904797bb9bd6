"""The element-wise, reducing and compressing cases."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import replace

import cupy
import torch
from binding import ALL_AXES, COMPARISONS, DTYPES, REDUCTIONS, Array
from harness import Bench, Case, Run, Tensors, compiled, random

F32, F16 = torch.float32, torch.float16
FUSED = "a > b ? a * b + c : c / 2"
SUM_TOLERANCE = 1e-3  # random signs cancel, and the peers add in other orders


def binary(bench: Bench, name: str, op: str, make: Callable[[], Tensors], **others: Run) -> Case:
    def kiln(out: Array, a: Array, b: Array) -> None:
        if op in COMPARISONS:
            bench.kiln.call("compare", out, a, COMPARISONS.index(op), b)
        else:
            bench.kiln.call(op, out, a, b)

    of_cupy = {"mul": cupy.multiply, "add": cupy.add, "gt": cupy.greater}[op]
    runs: dict[str, Run] = {
        "kiln": kiln,
        "torch": lambda out, a, b: getattr(torch, op)(a, b, out=out),
        "cupy": lambda out, a, b: of_cupy(a, b, out=out),
        "compile": compiled(getattr(torch, op)),
    }
    return Case(name, make, runs | others)


def vectors(n: int, *dtypes: torch.dtype) -> Callable[[], Tensors]:
    return lambda: [random(n, dtype=dtype) for dtype in dtypes]


def product(bench: Bench, name: str, n: int) -> Case:
    peers = {"cub": bench.peer("cub_mul_f32", n), "cublas": bench.peer("cublas_mul", n)}
    return binary(bench, name, "mul", vectors(n, F32, F32, F32), **peers)


def pitched(dtype: torch.dtype) -> Callable[[], Tensors]:
    return lambda: [random(8191, 8192, dtype=dtype)[:, :8191] for _ in range(3)]


def to_bits(bench: Bench, to_bytes: Case, n: int) -> Case:
    def kiln(out: Array, a: Array, b: Array) -> None:
        bits = Array.from_buffer_copy(out)
        bits.dtype = DTYPES.index("bit")
        bench.kiln.call("compare", bits, a, COMPARISONS.index("gt"), b)

    def unpack(out: torch.Tensor) -> torch.Tensor:
        shifts = torch.arange(8, dtype=torch.uint8, device="cuda")
        return (out.view(torch.uint8)[: n // 8, None] >> shifts & 1).flatten().bool()

    return replace(to_bytes, name="gt-bits", runs=to_bytes.runs | {"kiln": kiln}, unpack=unpack, bytes=8 * n + n // 8)


def core(bench: Bench) -> Iterator[Case]:
    large, n = 2**28, 2**26
    for name, size in (("large", large), ("medium", 2**20), ("small", 2**16)):
        yield product(bench, "mul-" + name, size)
    yield binary(bench, "mul-i8", "mul", vectors(n, *[torch.int8] * 3), cub=bench.peer("cub_mul_i8", n))
    yield binary(
        bench,
        "mul-offsets",
        "mul",
        lambda: [random(n + k, dtype=F16)[k:] for k in (3, 1, 2)],
        cub=bench.peer("cub_mul_f16", n),
    )
    yield binary(bench, "add-pitched", "add", pitched(F32), cublas=bench.peer("cublas_add", 8191, 8192, 0))
    yield binary(bench, "add-pitched-f16", "add", pitched(F16))
    greater = binary(bench, "gt-bool", "gt", vectors(large, torch.bool, F32, F32), cub=bench.peer("cub_gt_f32", large))
    yield greater
    yield to_bits(bench, greater, large)
    yield binary(bench, "gt-f16", "gt", vectors(n, torch.bool, F16, F16), cub=bench.peer("cub_gt_f16", n))


def transposed(dtype: torch.dtype) -> Callable[[], Tensors]:
    return lambda: [random(8192, 8192, dtype=dtype), random(8192, 8192, dtype=dtype), random(8192, 8192, dtype=dtype).T]


def maps(bench: Bench) -> Iterator[Case]:
    n, call = 2**26, bench.kiln.call
    shapes = ((8192, 8192), (8192, 8192), (8192,))
    yield binary(bench, "add-broadcast", "add", lambda: [random(*shape, dtype=F16) for shape in shapes])
    yield binary(bench, "add-transposed", "add", transposed(F32), cublas=bench.peer("cublas_add", 8192, 8192, 1))
    yield binary(bench, "add-transposed-f16", "add", transposed(F16))
    yield binary(bench, "mul-mixed", "mul", vectors(n, F32, F16, F32), cub=bench.peer("cub_mul_mixed", n))

    def eager(out: torch.Tensor, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
        torch.where(a > b, torch.addcmul(c, a, b), c / 2, out=out)

    of_cupy = cupy.ElementwiseKernel("T a, T b, T c", "T out", "out = " + FUSED)
    runs: dict[str, Run] = {
        "kiln": lambda out, *inputs: call("map", out, FUSED, list(inputs)),
        "cub": bench.peer("cub_fused", n),
        "torch": eager,
        "cupy": lambda out, *inputs: of_cupy(*inputs, out),
        "compile": compiled(lambda a, b, c: torch.where(a > b, a * b + c, c / 2)),
    }
    yield Case("fused", vectors(n, F32, F32, F32, F32), runs, tolerance=1e-6)

    factor = -1.0000001
    runs = {
        "kiln": lambda out, a: call("mul", out, a, bench.kiln.scalar(factor)),
        "cub": lambda out, a: bench.peer("cub_scale", 2**23)(out, a, ctypes.c_float(factor)),
        "torch": lambda out, a: torch.mul(a, factor, out=out),
        "cupy": lambda out, a: cupy.multiply(a, factor, out=out),
        "compile": compiled(lambda a: a * factor),
    }
    yield Case("chain-reused", vectors(2**23, F32, F32), runs, repeat=lambda pair: [pair, pair[::-1]])


def total(bench: Bench, name: str, shape: tuple[int, ...], axis: int, **others: Run) -> Case:
    runs: dict[str, Run] = {
        "kiln": lambda out, a: bench.kiln.call("reduce", out, REDUCTIONS.index("sum"), a, 1 << axis),
        "torch": lambda out, a: torch.sum(a, axis, out=out),
        "cupy": lambda out, a: cupy.sum(a, axis if len(shape) > 1 else None, out=out),
        "compile": compiled(lambda a: a.sum(axis)),
    }
    kept = shape[:axis] + shape[axis + 1 :]
    return Case(name, lambda: [random(*kept), random(*shape)], runs | others, tolerance=SUM_TOLERANCE)


def reductions(bench: Bench) -> Iterator[Case]:
    n, call = 2**26, bench.kiln.call
    for name, size in (("large", n), ("medium", 2**21)):
        yield total(bench, "sum-" + name, (size,), 0, cub=bench.peer("cub_sum", size))
    runs: dict[str, Run] = {
        "kiln": lambda out, a: call("reduce", out, REDUCTIONS.index("argmax"), a, ALL_AXES),
        "cub": bench.peer("cub_argmax", n),
        "torch": lambda out, a: torch.argmax(a, out=out),
        "cupy": lambda out, a: cupy.argmax(a, out=out),
        "compile": compiled(lambda a: a.argmax()),
    }
    yield Case("argmax", lambda: [random(dtype=torch.int64), random(n)], runs)

    summing: dict[str, Run] = {
        "kiln": lambda out, a, b: call("map_reduce", out, REDUCTIONS.index("sum"), ALL_AXES, "a * b", [a, b]),
        "cub": bench.peer("cub_dot", n),
        "cublas": bench.peer("cublas_dot", n),
        "torch": lambda out, a, b: torch.dot(a, b, out=out),
        "compile": compiled(lambda a, b: (a * b).sum()),
    }
    waiting: dict[str, Run] = {"cupy": lambda out, a, b: cupy.dot(a, b, out=out)}
    yield Case("dot", lambda: [random(), random(n), random(n)], summing, tolerance=SUM_TOLERANCE, waiting=waiting)

    counting: dict[str, Run] = {
        "kiln": lambda out, a, b: call("map_reduce", out, REDUCTIONS.index("count"), ALL_AXES, "a > b", [a, b]),
        "cub": bench.peer("cub_count_gt", n),
        "torch": lambda out, a, b: torch.sum(a > b, 0, out=out),
        "cupy": lambda out, a, b: cupy.sum(a > b, out=out),
        "compile": compiled(lambda a, b: (a > b).sum()),
    }
    yield Case("count-gt", lambda: [random(dtype=torch.int64), random(n), random(n)], counting)
    yield total(bench, "sum-columns", (8192, 8192), 0)
    yield total(bench, "sum-short-rows", (2**23, 8), 1)


def fused(bench: Bench) -> Iterator[Case]:
    yield from maps(bench)
    yield from reductions(bench)
    n = 2**26
    runs: dict[str, Run] = {
        "kiln": lambda out, count, a: bench.kiln.call("map_compress", out, count, "a > 0", [a]),
        "cub": bench.peer("cub_compress", n),
    }
    yield Case(
        "compress",
        lambda: [random(n), random(dtype=torch.int64), random(n)],
        runs,
        bytes=6 * n,
        outputs=2,
        waiting=dict.fromkeys(("torch", "cupy"), lambda out, count, a: a[a > 0]),
    )


def sizes(bench: Bench) -> Iterator[Case]:
    for power in range(16, 29, 2):
        n = 2**power
        for case in (product(bench, f"mul-{n}", n), total(bench, f"sum-{n}", (n,), 0, cub=bench.peer("cub_sum", n))):
            yield replace(case, runs={library: case.runs[library] for library in ("kiln", "cub", "torch")})
