"""The matrix-vector cases. Matrices are column-major."""

from collections.abc import Iterator
from dataclasses import replace

import cupy
import torch
from harness import Bench, Case, Run, Tensors, random

TOLERANCES = {torch.float64: 1e-12, torch.float32: 1e-4, torch.bfloat16: 2**-7}

# Beside the named cases, so that the plan is not fitted to those alone. Each is run both ways.
F32_SHAPES = [(100, 100), (333, 777), (500, 500), (1001, 1001), (2000, 2000), (3001, 2999), (4096, 4096)]
F32_SHAPES += [(7777, 7777), (10000, 10000), (20000, 20000), (100, 20000), (20000, 100), (257, 19999), (19999, 257)]
F32_SHAPES += [(1000, 12000), (12000, 1000)]
F64_SHAPES = [(128, 128), (999, 999), (2048, 2048), (5001, 5001), (10000, 10000), (200, 20000), (20000, 200)]


def product(
    bench: Bench, name: str, way: str, m: int, n: int, dtype: torch.dtype = torch.float32, batch: int = 0
) -> Case:
    """A x where `way` is "n", and A' x where it is "t"."""
    leading = (batch,) if batch else ()

    def make() -> Tensors:
        stored = random(*leading, n, m, dtype=dtype)
        a = stored.mT if way == "n" else stored
        return [random(*a.shape[:-1], dtype=dtype), a, random(*leading, a.shape[-1], dtype=dtype)]

    runs: dict[str, Run] = {"kiln": lambda y, a, x: bench.kiln.call("gemv", y, 1.0, a, x, 0.0)}
    if batch:
        runs["cublas"] = bench.peer("cublas_batch", n, batch)
        runs["torch"] = lambda y, a, x: torch.bmm(a, x[..., None], out=y[..., None])
        return Case(name, make, runs, tolerance=TOLERANCES[dtype])
    runs["torch"] = lambda y, a, x: torch.mv(a, x, out=y)
    if dtype == torch.bfloat16:
        return Case(name, make, runs, tolerance=TOLERANCES[dtype])
    runs["cublas"] = bench.peer("cublas_gemv", dtype.itemsize, way == "t", m, n)
    # CuPy refuses to call cuBLAS under capture.
    waiting: dict[str, Run] = {"cupy": lambda y, a, x: cupy.dot(a, x, out=y)}
    return Case(name, make, runs, tolerance=TOLERANCES[dtype], waiting=waiting)


def reused(case: Case) -> Case:
    return replace(case, repeat=lambda operands: [operands])


def gemv(bench: Bench) -> Iterator[Case]:
    for way in "nt":
        yield reused(product(bench, f"gemv-{way}-128", way, 128, 128))
        for n in (1024, 5376):
            yield product(bench, f"gemv-{way}-{n}", way, n, n)
        yield reused(product(bench, f"gemv-{way}-reused", way, 5376, 5376))
        yield product(bench, f"gemv-{way}-tall", way, 2**20, 32)
        yield product(bench, f"gemv-{way}-wide", way, 32, 2**20)
    yield product(bench, "gemv-n-odd", "n", 5375, 5375)
    yield product(bench, "gemv-n-16384", "n", 16384, 16384)
    yield product(bench, "gemv-bf16", "t", 4096, 4096, torch.bfloat16)
    for n, batch in ((3, 2**22), (4, 2**22), (16, 2**18), (64, 2**14), (128, 2**12)):
        yield product(bench, f"batch-{n}", "n", n, n, batch=batch)


def shapes(bench: Bench) -> Iterator[Case]:
    for label, dtype, listed in (("f32", torch.float32, F32_SHAPES), ("f64", torch.float64, F64_SHAPES)):
        for m, n in listed:
            for way in "nt":
                case = product(bench, f"{label}-{way}-{m}x{n}", way, m, n, dtype)
                yield replace(case, runs={library: case.runs[library] for library in ("kiln", "cublas")}, waiting={})
