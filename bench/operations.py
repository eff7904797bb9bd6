"""Variance, scatters, scans and random numbers."""

import ctypes
from collections.abc import Iterator
from typing import Any

import torch
from binding import REDUCTIONS
from harness import Bench, Case, Run, Tensors, compiled, random
from jobs import MEAN, SUM, Calls, both
from torch import Tensor

N = 2**26


def keys(count: int) -> Tensor:
    return torch.randint(count, (N,), dtype=torch.int32, device="cuda")


def mean_variance(k: Calls, rows: int, cols: int) -> Case:
    def calls(mean: Tensor, variance: Tensor, x: Tensor) -> None:
        k.call("reduce", mean, MEAN, x, 1)
        k.call("reduce", variance, REDUCTIONS.index("variance"), x, 1)

    def of_torch(mean: Tensor, variance: Tensor, x: Tensor) -> None:
        for out, result in zip((variance, mean), torch.var_mean(x, 0, correction=0), strict=True):
            out.copy_(result)

    def make() -> Tensors:
        return [random(cols), random(cols), random(rows, cols) + 3]

    return k.case("mean-variance", make, calls, both(of_torch), outputs=2, tolerance=1e-5)


def group_by(k: Calls, columns: int, groups: int) -> Case:
    def calls(sums: Tensor, key: Tensor, *values: Tensor) -> None:
        k.call("fill", sums, k.bench.kiln.scalar(0))
        for out, column in zip(sums, values, strict=True):
            k.call("scatter", out, SUM, 0, key, column)

    def masked(key: Tensor, *values: Tensor) -> Tensor:
        return torch.stack([torch.where(key == g, v, 0).sum() for v in values for g in range(groups)]).view(-1, groups)

    def make() -> Tensors:
        return [random(columns, groups), keys(groups), *(random(N) for _ in range(columns))]

    return k.case("group-by", make, calls, {"compile": compiled(masked)}, tolerance=1e-4)


def scatter(bench: Bench, name: str, bins: int) -> Case:
    runs: dict[str, Run] = {
        "kiln": lambda out, at, values: bench.kiln.call("scatter", out, SUM, 0, at, values),
        "torch": lambda out, at, values: out.index_add_(0, at, values),
    }
    return Case(name, lambda: [random(bins), keys(bins), random(N)], runs, updates=True, tolerance=1e-4)


def histogram(k: Calls, bins: int) -> Case:
    def calls(counts: Tensor, x: Tensor) -> None:
        place = k.temp("int32", N)
        k.call("fill", counts, k.bench.kiln.scalar(0))
        k.map(place, f"(int)floorf(a * {bins})", x)
        k.call("scatter", counts, SUM, 0, place, k.bench.kiln.scalar(1))

    def make() -> Tensors:
        return [random(bins, dtype=torch.int32), torch.rand(N, device="cuda")]

    peers = {
        "cub": k.bench.peer("cub_histogram", N, bins),
        "torch": lambda counts, x: counts.copy_(x.histc(bins, 0, 1)),
    }
    return k.case("histogram", make, calls, peers, tolerance=1e-3)


def scan(bench: Bench, name: str, axis: int, *shape: int) -> Case:
    runs: dict[str, Run] = {
        "kiln": lambda out, a: bench.kiln.call("scan", out, SUM, a, axis),
        "torch": lambda out, a: torch.cumsum(a, axis, out=out),
    }
    if len(shape) == 1:
        runs["cub"] = bench.peer("cub_scan", *shape)
    return Case(name, lambda: [random(*shape), random(*shape)], runs, tolerance=1e-4)


def draws(bench: Bench, name: str, distribution: int) -> Case:
    def of_kiln(out: Any) -> None:
        bench.kiln.call("random", out, distribution, ctypes.c_uint64(1), bench.kiln.scalar(0))

    def quantiles(out: Tensor) -> Tensor:
        return out.sort().values[N // 64 :: N // 32]

    runs: dict[str, Run] = {
        "kiln": of_kiln,
        "curand": bench.peer("curand_fill", N, distribution),
        "torch": Tensor.normal_ if distribution else Tensor.uniform_,
    }
    return Case(name, lambda: [random(N)], runs, tolerance=2e-3, digest=quantiles)


def operations(bench: Bench) -> Iterator[Case]:
    k = Calls(bench)
    yield mean_variance(k, 2**20, 128)
    yield group_by(k, 4, 6)
    yield scatter(bench, "scatter-small", 1000)
    yield scatter(bench, "scatter-large", 2**20)
    yield histogram(k, 1000)
    yield scan(bench, "scan-large", 0, N)
    yield scan(bench, "scan-medium", 0, 2**20)
    yield scan(bench, "scan-rows", 1, 8192, 8192)
    yield scan(bench, "scan-columns", 0, 8192, 8192)
    yield draws(bench, "random-uniform", 0)
    yield draws(bench, "random-normal", 1)
