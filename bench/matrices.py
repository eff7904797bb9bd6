"""The products of matrices. Each is row-major, unless its letter in `orders` is T."""

import math
from collections.abc import Iterator
from dataclasses import replace
from random import Random

import torch
from harness import Bench, Case, Run, Tensors, random

F32, F64, BF16 = torch.float32, torch.float64, torch.bfloat16
TOLERANCES = {F64: 1e-12, F32: 1e-4, BF16: 2**-6}
SEED, RANDOM_SHAPES = 1, 40


def matmul(
    bench: Bench, name: str, batch: int, m: int, k: int, n: int, dtype: torch.dtype = F32, orders: str = "NN"
) -> Case:
    """A is m x k, and B is k x n."""
    leading = (batch,) if batch > 1 else ()

    def matrix(rows: int, cols: int, order: str) -> torch.Tensor:
        return random(*leading, rows, cols, dtype=dtype) if order == "N" else matrix(cols, rows, "N").mT

    runs: dict[str, Run] = {
        "kiln": lambda c, a, b: bench.kiln.call("matmul", c, 1.0, a, b, 0.0),
        "torch": lambda c, a, b: torch.matmul(a, b, out=c),
        "cublas": bench.peer("cublas_matmul", dtype.itemsize, orders[0] == "T", orders[1] == "T", batch, m, k, n),
    }
    return Case(
        name,
        lambda: [matrix(m, n, "N"), matrix(m, k, orders[0]), matrix(k, n, orders[1])],
        runs,
        tolerance=TOLERANCES[dtype],
    )


def gram(bench: Bench, rows: int, cols: int) -> Case:
    def make() -> Tensors:
        a = random(rows, cols)
        return [random(cols, cols), a.T, a]

    return replace(matmul(bench, "matmul-gram", 1, cols, rows, cols, orders="TN"), make=make, bytes=4 * rows * cols)


def matrices(bench: Bench) -> Iterator[Case]:
    for n, batch, dtype in ((4, 2**20, F32), (10, 167772, F64), (16, 2**16, F32), (32, 2**14, F32), (128, 1, F32)):
        yield matmul(bench, f"matmul-{n}", batch, n, n, n, dtype)
    yield matmul(bench, "matmul-few", 1, 5376, 5376, 8)
    yield matmul(bench, "matmul-few-bf16", 1, 8, 4096, 4096, BF16, "NT")
    yield gram(bench, 2**22, 8)
    yield matmul(bench, "matmul-points", 1, 2**23, 3, 3)
    yield matmul(bench, "matmul-large", 1, 4096, 4096, 4096, BF16)


def draw_shape(draw: Random, kind: int) -> tuple[int, int, int, int]:
    """The batch, m, k and n."""

    def between(low: int, high: int) -> int:
        size = round(math.exp(draw.uniform(math.log(low), math.log(high))))
        return size if size < 8 or draw.random() < 0.4 else size // 8 * 8

    small, few, side = (between(2, 128) for _ in range(3)), between(2, 16), between(512, 16384)
    m, k, n = small
    elements = between(2**21, 2**25)
    return [
        (elements // (m * k + k * n + m * n), m, k, n),
        draw.choice([(1, side, elements // side, few), (1, few, elements // side, side)]),
        (1, elements // (k + n), k, n),
        (1, m, elements // (m + n), n),
        (1, between(32, 2048), between(32, 2048), between(32, 2048)),
    ][kind]


def random_shapes(bench: Bench) -> Iterator[Case]:
    """In turn: a batch of small matrices, a few rows or columns, a tall one, a long sum, and anything up to 2,048."""
    draw = Random(SEED)
    for i in range(RANDOM_SHAPES):
        shape, dtype, orders = (
            draw_shape(draw, i % 5),
            draw.choice([F32, F32, F64, BF16]),
            "".join(draw.choices("NT", k=2)),
        )
        name = f"{str(dtype).removeprefix('torch.')} {'x'.join(map(str, shape))} {orders}"
        case = matmul(bench, name, *shape, dtype, orders)
        yield replace(case, runs={library: case.runs[library] for library in ("kiln", "cublas")})
