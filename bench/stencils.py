"""Expressions over shifted views of one array. Each writes the interior of another of the same shape."""

from collections.abc import Iterator
from typing import Any

import cupy
import torch
from harness import Bench, Case, Run, random

INTERIOR, BEFORE, AFTER = slice(1, -1), slice(None, -2), slice(2, None)


def neighbours(a: Any) -> list[Any]:
    """The interior, and then its two shifts along each axis."""
    shifts = [(axis, part) for axis in range(a.ndim) for part in (BEFORE, AFTER)]
    return [a[tuple(part if k == axis else INTERIOR for k in range(a.ndim))] for axis, part in [(0, INTERIOR), *shifts]]


def stencil(bench: Bench, name: str, shape: tuple[int, ...], dtype: torch.dtype, formula: str) -> Case:
    """`formula` is both Python and C, but for an f after each of its floats if they are f32."""
    names = "abcdefg"[: 1 + 2 * len(shape)]
    code = formula.format(f="f" if dtype == torch.float32 else "")
    function = eval(f"lambda {', '.join(names)}: {formula.format(f='')}")

    def of_torch(out: torch.Tensor, a: torch.Tensor) -> None:
        neighbours(out)[0].copy_(function(*neighbours(a)))

    def of_kiln(out: torch.Tensor, a: torch.Tensor) -> None:
        views = [bench.adapt("kiln", view) for view in (neighbours(out)[0], *neighbours(a))]
        bench.kiln.call("map", views[0], code, views[1:])

    kernel = cupy.ElementwiseKernel(", ".join(f"T {name}" for name in names), "T out", "out = " + code)
    runs: dict[str, Run] = {
        "kiln": of_kiln,
        "torch": of_torch,
        "cupy": lambda out, a: kernel(*neighbours(a), neighbours(out)[0]),
        "compile": torch.compile(of_torch, dynamic=False),
    }
    return Case(
        name,
        lambda: [random(*shape, dtype=dtype) for _ in range(2)],
        runs,
        tolerance=1e-7,  # of the 77 that the border keeps
        takes_tensors=True,
    )


def stencils(bench: Bench) -> Iterator[Case]:
    yield stencil(bench, "jacobi", (4096, 4096), torch.float64, "0.2{f} * (a + b + c + d + e)")
    yield stencil(bench, "heat", (512, 512, 512), torch.float32, "a + 0.125{f} * (b + c + d + e + f + g - 6 * a)")
