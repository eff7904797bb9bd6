"""Times seeded random calls beside eager PyTorch, after checking each, and writes them to bench/results."""

import argparse
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import random_calls
import results
import summary
import torch
from binding import REDUCTIONS, Array, Kiln
from harness import Bench, Case, Run, Tensors, card, random
from random_calls import Call

TOLERANCES = {torch.float64: 1e-11, torch.float32: 1e-3, torch.float16: 2**-8, torch.bfloat16: 2**-5}
LONG_AXIS = 8  # an interior leaves shorter ones whole

Maker = Callable[..., torch.Tensor]


def elementwise(call: Call, new: Maker) -> Tensors:
    shape = call.shape
    if call.kind == "permute":
        a = new(*shape).permute(call.axes)
        return [new(*a.shape), a]
    if call.kind in ("broadcast", "outer"):
        b = new(*(1 if k in call.axes else n for k, n in enumerate(shape)))
        a = new(*(n if k in call.axes or call.kind == "broadcast" else 1 for k, n in enumerate(shape)))
        return [new(*shape), a, b]
    whole, half = new(*shape), shape[-1] // 2
    if call.kind == "halves":
        a, b = whole[..., :half], whole[..., half : 2 * half]
    else:
        a, b = (
            whole[tuple(part if n >= LONG_AXIS else slice(n) for n in shape)] for part in (slice(-2), slice(2, None))
        )
    return [new(*a.shape), a, b]


def operands(call: Call, fill: Maker) -> Tensors:
    """The output, and then the inputs."""
    dtype = getattr(torch, call.dtype)

    def new(*shape: int, dtype: torch.dtype = dtype) -> torch.Tensor:
        return fill(*shape, dtype=dtype)

    if call.kind in random_calls.MAPS:
        return elementwise(call, new)
    a = new(*call.shape)
    if call.kind == "take":
        length = call.shape[call.axes[0]]
        return [new(*call.shape), a, torch.randint(length, (length,), dtype=torch.int32, device=a.device)]
    if call.kind == "gemv":
        a = a.mT if call.transposed else a
        return [new(*a.shape[:-1]), a, new(*(() if call.shared else a.shape[:-2]), a.shape[-1])]
    widens = call.kind == "argmax" or (call.kind == "sum" and not dtype.is_floating_point)
    kept = [n for k, n in enumerate(call.shape) if k not in call.axes]
    return [new(*kept, dtype=torch.int64 if widens else dtype), a]


def of_kiln(call: Call, kiln: Kiln) -> Run:
    def run(out: Array, a: Array, b: Array | None = None) -> None:
        if call.kind == "permute":
            kiln.call("copy", out, a)
        elif call.kind in random_calls.MAPS:
            kiln.call("add", out, a, b)
        elif call.kind == "take":
            kiln.call("take", out, a, call.axes[0], b)
        elif call.kind == "gemv":
            kiln.call("gemv", out, 1.0, a, b, 0.0)
        else:
            kiln.call("reduce", out, REDUCTIONS.index(call.kind), a, sum(1 << k for k in call.axes))

    return run


def product(y: torch.Tensor, a: torch.Tensor, x: torch.Tensor) -> None:
    if a.ndim == 2 or (x.ndim == 1 and a.is_contiguous()):
        torch.mv(a.flatten(0, -2), x, out=y.view(-1))
    else:
        torch.bmm(a, x.expand(len(a), -1)[..., None], out=y[..., None])


def of_torch(call: Call) -> Run:
    axes = call.axes
    runs: dict[str, Run] = {
        "permute": lambda out, a: out.copy_(a),
        "take": lambda out, a, indices: torch.index_select(a, axes[0], indices, out=out),
        "gemv": product,
        "sum": lambda out, a: torch.sum(a, axes, out=out),
        "mean": lambda out, a: torch.mean(a, axes, out=out),
        "max": lambda out, a: torch.amax(a, axes, out=out),
        "argmax": lambda out, a: torch.argmax(a, axes[0], out=out),
        "norm2": lambda out, a: torch.linalg.vector_norm(a, dim=axes, out=out),
    }
    return runs.get(call.kind, lambda out, a, b: torch.add(a, b, out=out))


def unfilled(*shape: int, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype, device="cuda")


def case_of(call: Call, kiln: Kiln) -> Case:
    dtype, tensors = getattr(torch, call.dtype), operands(call, unfilled)
    moved = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
    if call.kind == "interior":  # the two views are one array
        moved = (math.prod(call.shape) + tensors[0].numel()) * dtype.itemsize
    rounds = call.kind in ("sum", "mean", "norm2", "gemv")
    runs = {"kiln": of_kiln(call, kiln), "torch": of_torch(call)}
    return Case(str(call), lambda: operands(call, random), runs, moved, tolerance=TOLERANCES.get(dtype, 0) * rounds)


def compile_in_parallel(bench: Bench, calls: list[Call]) -> None:
    """A dry run compiles a call's kernel, and touches no memory."""

    def dry_run(call: Call, views: list[Array]) -> None:
        of_kiln(call, bench.kiln.dry())(*views)

    views = [[bench.adapt("kiln", tensor) for tensor in operands(call, unfilled)] for call in calls]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(dry_run, calls, views))


def measure_limit(bench: Bench) -> tuple[dict[str, float], int]:
    runs: dict[str, Run] = {
        "kiln": lambda out, a: bench.kiln.call("mul", out, a, bench.kiln.scalar(-1.0)),
        "torch": lambda out, a: torch.neg(a, out=out),
    }
    return bench.measure(Case("limit", lambda: [random(2**27), random(2**27)], runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the folder with libkiln.so")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--calls", type=int, default=300)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    bench, calls = Bench(arguments.build), random_calls.draw_all(arguments.seed, arguments.calls)
    compile_in_parallel(bench, calls)
    measured = {f"{summary.LIMIT}{arguments.seed}": measure_limit(bench)}
    for call in calls:
        measured[str(call)] = bench.measure(case_of(call, bench.kiln))
    results.write(results.FOLDER / f"{card()}-sweep.csv", measured)
    sweep = summary.Sweep(measured)
    print(sweep.by_kind(), sweep.losses(), sweep.headline(card().upper()), sep="\n\n")


if __name__ == "__main__":
    main()
