"""Whole jobs. kiln's are plain calls in one bracket, and its peers' are PyTorch, eager and compiled."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from binding import REDUCTIONS
from harness import Bench, Case, Run, Tensors, compiled, random
from torch import Tensor

SUM, MEAN, MAX, ARGMIN = (REDUCTIONS.index(name) for name in ("sum", "mean", "max", "argmin"))
BF16, F64 = torch.bfloat16, torch.float64


class Calls:
    """kiln's calls, on tensors and temporaries."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.temp = bench, bench.kiln.temp

    def views(self, *arrays: Any) -> list[Any]:
        return [self.bench.adapt("kiln", a) if isinstance(a, Tensor) else a for a in arrays]

    def call(self, name: str, *arguments: Any) -> None:
        self.bench.kiln.call(name, *self.views(*arguments))

    def map(self, out: Any, code: str, *inputs: Any) -> None:
        self.bench.kiln.call("map", *self.views(out), code, self.views(*inputs))

    def reduce(self, out: Any, op: int, axis: int, code: str, *inputs: Any) -> None:
        self.bench.kiln.call("map_reduce", *self.views(out), op, 1 << axis, code, self.views(*inputs))

    def gemv(self, y: Any, alpha: float, a: Tensor, x: Any, beta: float) -> None:
        self.call("gemv", y, alpha, a, x, beta)

    def case(self, name: str, make: Callable[[], Tensors], calls: Run, peers: dict[str, Run], **rest: Any) -> Case:
        def fused(*operands: Tensor) -> None:
            with self.bench.kiln.fused():
                calls(*operands)

        return Case(name, make, {"kiln": fused, **peers}, takes_tensors=True, **rest)


def both(function: Run) -> dict[str, Run]:
    return {"torch": function, "compile": torch.compile(function, dynamic=False)}


def reused(operands: Tensors) -> list[Tensors]:
    return [operands]


def softmax(k: Calls, name: str, rows: int, cols: int, dtype: torch.dtype) -> Case:
    def calls(y: Tensor, x: Tensor) -> None:
        top, total = k.temp("float32", rows, 1), k.temp("float32", rows, 1)
        k.reduce(top, MAX, 1, "a", x)
        k.reduce(total, SUM, 1, "expf(a - b)", x, top)
        k.map(y, "expf(a - b) / c", x, top, total)

    peers = {"torch": lambda y, x: x.softmax(1), "compile": compiled(lambda x: x.softmax(1))}
    return k.case(
        name,
        lambda: [random(rows, cols, dtype=dtype) for _ in range(2)],
        calls,
        peers,
        tolerance=2**-7 if dtype == BF16 else 1e-5,
        returning=("torch",),
    )


def layer_norm(k: Calls, rows: int, cols: int) -> Case:
    def calls(y: Tensor, x: Tensor, gain: Tensor, bias: Tensor) -> None:
        mean, variance = k.temp("float32", rows, 1), k.temp("float32", rows, 1)
        k.reduce(mean, MEAN, 1, "a", x)
        k.reduce(variance, MEAN, 1, "(a - b) * (a - b)", x, mean)
        k.map(y, "(a - b) * rsqrtf(c + 1e-5f) * d + e", x, mean, variance, gain, bias)

    def of_torch(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        return torch.nn.functional.layer_norm(x, (cols,), gain, bias)

    return k.case(
        "layernorm",
        lambda: [random(*shape, dtype=BF16) for shape in ((rows, cols), (rows, cols), (cols,), (cols,))],
        calls,
        {"torch": lambda y, *inputs: of_torch(*inputs), "compile": compiled(of_torch)},
        tolerance=2**-7,
        returning=("torch",),
    )


def atax(k: Calls, rows: int, cols: int) -> Case:
    def calls(y: Tensor, a: Tensor, x: Tensor) -> None:
        ax = k.temp("float32", rows)
        k.gemv(ax, 1.0, a, x, 0.0)
        k.gemv(y, 1.0, a.T, ax, 0.0)

    peers = {"torch": lambda y, a, x: torch.mv(a.T, a @ x, out=y), "compile": compiled(lambda a, x: a.T @ (a @ x))}
    return k.case("atax", lambda: [random(cols), random(rows, cols), random(cols)], calls, peers, tolerance=1e-4)


def bicg(k: Calls, rows: int, cols: int) -> Case:
    def calls(ap: Tensor, ar: Tensor, a: Tensor, p: Tensor, r: Tensor) -> None:
        k.gemv(ap, 1.0, a, p, 0.0)
        k.gemv(ar, 1.0, a.T, r, 0.0)

    def of_torch(ap: Tensor, ar: Tensor, a: Tensor, p: Tensor, r: Tensor) -> None:
        ap.copy_(a @ p)
        ar.copy_(a.T @ r)

    def make() -> Tensors:
        return [random(rows), random(cols), random(rows, cols), random(cols), random(rows)]

    return k.case("bicg", make, calls, both(of_torch), outputs=2, tolerance=1e-4)


def gemver(k: Calls, n: int) -> Case:
    alpha, beta = 1.5, 1.2

    def calls(a: Tensor, x: Tensor, w: Tensor, *vectors: Tensor) -> None:
        u, v, p, q, y, z = vectors
        k.map(a, "a + b * c + d * e", a, u[:, None], v, p[:, None], q)
        k.gemv(x, beta, a.T, y, 1.0)
        k.map(x, "a + b", x, z)
        k.gemv(w, alpha, a, x, 1.0)

    def of_torch(a: Tensor, x: Tensor, w: Tensor, *vectors: Tensor) -> None:
        u, v, p, q, y, z = vectors
        a += torch.outer(u, v) + torch.outer(p, q)
        x += beta * (a.T @ y) + z
        w += alpha * (a @ x)

    return k.case(
        "gemver",
        lambda: [random(n, n), *(random(n) for _ in range(8))],
        calls,
        both(of_torch),
        bytes=3 * 4 * n * n,
        outputs=3,
        updates=True,
        tolerance=1e-4,
    )


def cg_step(k: Calls, n: int) -> Case:
    """It writes the next x, r, p and r'r beside the last, so that repeats do the same work."""

    def calls(x2: Tensor, r2: Tensor, p2: Tensor, rr2: Tensor, a: Tensor, *last: Tensor) -> None:
        x, r, p, rr = last
        ap, pap = k.temp("float64", n), k.temp("float64", 1)
        k.gemv(ap, 1.0, a, p, 0.0)
        k.reduce(pap, SUM, 0, "a * b", p, ap)
        k.map(x2, "a + c / d * b", x, p, rr, pap)
        k.map(r2, "a - c / d * b", r, ap, rr, pap)
        k.reduce(rr2, SUM, 0, "a * a", r2)
        k.map(p2, "a + c / d * b", r2, p, rr2, rr)

    def of_torch(x2: Tensor, r2: Tensor, p2: Tensor, rr2: Tensor, a: Tensor, *last: Tensor) -> None:
        x, r, p, rr = last
        ap = a @ p
        step = rr / (p * ap).sum()
        x2.copy_(x + step * p)
        r2.copy_(r - step * ap)
        rr2.copy_((r2 * r2).sum())
        p2.copy_(r2 + rr2 / rr * p)

    def make() -> Tensors:
        state = [(n,), (n,), (n,), (1,)]
        return [random(*shape, dtype=F64) for shape in (*state, (n, n), *state)]

    return k.case("cg-step", make, calls, both(of_torch), outputs=4, tolerance=1e-9, repeat=reused)


def nearest(k: Calls, n: int, centres: int, axes: int) -> Case:
    """The coordinates are integers, so that every library finds the same distances."""

    def calls(label: Tensor, x: Tensor, c: Tensor) -> None:
        distance = k.temp("float32", n, centres)
        k.reduce(distance, SUM, 2, "(a - b) * (a - b)", x[:, None], c)
        k.reduce(label, ARGMIN, 1, "a", distance)

    def make() -> Tensors:
        return [random(n, dtype=torch.int32), *((100 * random(m, axes)).round() for m in (n, centres))]

    peers = {
        "torch": lambda label, x, c: torch.addmm((c * c).sum(1), x, c.T, alpha=-2).argmin(1).int(),
        "compile": compiled(lambda x, c: ((x[:, None] - c) ** 2).sum(2).argmin(1)),
    }
    return k.case("nearest", make, calls, peers, returning=("torch",))


def n_body(k: Calls, n: int) -> Case:
    def calls(pull: Tensor, at: Tensor, mass: Tensor) -> None:
        inverse, weight = k.temp("float32", n, n), k.temp("float32", n, n)
        squares = "(a - d) * (a - d) + (b - e) * (b - e) + (c - f) * (c - f)"
        k.map(inverse, f"rsqrtf(0.01f + {squares})", *at, *at[:, :, None])
        k.map(weight, "a * a * a * b", inverse, mass)
        for out, x in zip(pull, at, strict=True):
            k.reduce(out, SUM, 1, "(a - b) * c", x, x[:, None], weight)

    def of_torch(pull: Tensor, at: Tensor, mass: Tensor) -> None:
        dx, dy, dz = (at[axis] - at[axis, :, None] for axis in range(3))
        inverse = torch.rsqrt(0.01 + dx * dx + dy * dy + dz * dz)
        weight = inverse * inverse * inverse * mass
        for axis, gap in enumerate((dx, dy, dz)):
            pull[axis] = (gap * weight).sum(1)

    def make() -> Tensors:
        return [random(3, n), random(3, n), random(n).abs()]

    return k.case("nbody", make, calls, both(of_torch), tolerance=1e-4, repeat=reused)


def jobs(bench: Bench) -> Iterator[Case]:
    k = Calls(bench)
    yield softmax(k, "softmax", 32768, 1024, torch.float32)
    yield softmax(k, "softmax-long", 4096, 32768, BF16)
    yield layer_norm(k, 32768, 4096)
    yield atax(k, 16384, 8192)
    yield bicg(k, 16384, 8192)
    yield gemver(k, 8192)
    yield cg_step(k, 2048)
    yield nearest(k, 2**22, 16, 16)
    yield n_body(k, 16384)
