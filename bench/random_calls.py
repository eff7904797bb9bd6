"""The seeded random calls of the sweep (docs/performance.md). Drawing them needs no GPU."""

import math
import random
from dataclasses import dataclass

EXTENTS = [2, 3, 4, 5, 7, 10, 12, 16, 24, 32, 50, 64, 100, 128, 224, 256, 300, 768, 1000, 1023, 4096, 5000, 50257]
BYTES = {"float32": 4, "float64": 8, "float16": 2, "bfloat16": 2, "int32": 4, "uint8": 1}
FLOATS = [dtype for dtype in BYTES if "float" in dtype]
LEAST_BYTES, MOST_BYTES = 20e6, 160e6
MAPS = ["broadcast", "outer", "permute", "interior", "halves"]
REDUCTIONS = ["sum", "mean", "max", "argmax", "norm2"]


@dataclass(frozen=True)
class Call:
    kind: str
    dtype: str
    shape: tuple[int, ...]  # of a dense row-major array
    # Those that B is broadcast on, that are reduced or that are taken from; or the order of a permuted copy's.
    axes: tuple[int, ...] = ()
    transposed: bool = False  # a product's last two axes are swapped
    shared: bool = False  # all of a batch has one x

    def __str__(self) -> str:
        words = [self.kind, self.dtype, "x".join(map(str, self.shape))]
        words += ["axes " + " ".join(map(str, self.axes))] if self.axes else []
        return " ".join(words + ["transposed"] * self.transposed + ["shared"] * self.shared)


def draw_shape(source: random.Random, dtype: str, ndim: int) -> tuple[int, ...]:
    """All extents but one are ordinary ones, and that one, at any place, gives the array its size."""
    while True:
        shape = [source.choice(EXTENTS) for _ in range(ndim - 1)]
        elements = source.uniform(LEAST_BYTES, MOST_BYTES) / BYTES[dtype]
        shape.insert(source.randrange(ndim), round(elements / math.prod(shape)))
        if min(shape) >= 2 and LEAST_BYTES <= math.prod(shape) * BYTES[dtype] <= MOST_BYTES:
            return tuple(shape)


def some_axes(source: random.Random, ndim: int) -> tuple[int, ...]:
    """At least one, and not all."""
    return tuple(sorted(source.sample(range(ndim), source.randint(1, ndim - 1))))


def draw(source: random.Random) -> Call:
    kind = source.choice([source.choice(MAPS)] * 4 + [source.choice(REDUCTIONS)] * 4 + ["gemv"] * 2 + ["take"])
    dtype = source.choice(FLOATS if kind in ("mean", "norm2", "gemv") else list(BYTES))
    ndim = 2 if kind == "take" else source.randint(2, 3 if kind == "gemv" else 4)
    shape = draw_shape(source, dtype, ndim)
    if kind == "gemv":
        return Call(kind, dtype, shape, (), source.random() < 0.5, ndim == 3 and source.random() < 0.3)
    if kind == "permute":
        order = list(range(ndim))
        while order == sorted(order):
            source.shuffle(order)
        return Call(kind, dtype, shape, tuple(order))
    if kind in ("take", "argmax"):  # PyTorch's argmax has one axis
        return Call(kind, dtype, shape, (source.randrange(ndim),))
    return Call(kind, dtype, shape, () if kind in ("interior", "halves") else some_axes(source, ndim))


def draw_all(seed: int, count: int) -> list[Call]:
    source = random.Random(seed)
    return [draw(source) for _ in range(count)]
