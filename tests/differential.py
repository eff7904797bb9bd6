"""usage: differential.py BUILD CASES [FIRST_SEED]. Holds libkiln.so against NumPy 2 on seeded random calls."""

import ctypes
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from os import sched_getaffinity
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "bench"))
from binding import COMPARISONS, DTYPES, REDUCTIONS, Kiln, KilnError

TYPES = [np.dtype(name) for name in DTYPES if name not in ("", "bfloat16", "bit")]
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "floor_div": np.floor_divide}
BINARY |= {"mod": np.mod, "min": np.minimum, "max": np.maximum}
COMPARING = [np.greater, np.less, np.equal, np.greater_equal, np.less_equal, np.not_equal]
KINDS = (
    ["binary"] * 4 + ["reduce"] * 4 + ["compare", "select", "expression", "compress", "take", "copy", "stencil", "gemv"]
)
KINDS += ["scan", "scan", "recurrence", "scatter", "scatter", "matmul", "matmul", "arange"]


class Case:
    def __init__(self, kiln, seed):
        self.kiln, self.random, self.blocks, self.story = kiln, np.random.default_rng(seed), [], []
        self.shape = tuple(self.pick([1, 2, 3, 5, 8, 17, 33, 70]) for _ in range(self.pick([0, 1, 1, 2, 2, 3])))
        if len(self.shape) == 1:
            self.shape = (int(self.random.integers(3000)),)
        if self.random.random() < 0.25:  # short sides and a long one, and just enough elements for boxes
            short = [self.pick([2, 3, 5, 7, 12, 50]) for _ in range(self.pick([1, 1, 2, 3]))]
            long = max(2, int(self.random.integers(830_000, 1_000_000)) // int(np.prod(short)))
            self.shape = tuple(int(n) for n in self.random.permutation([*short, long]))

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def values(self, dtype, n, tame):
        if dtype.kind == "b":
            return self.random.random(n) < 0.5
        values = (self.random.standard_normal(n) * 9).astype(dtype if dtype.kind == "f" else int).astype(dtype)
        if dtype.kind == "f":
            limits = np.finfo(dtype)
            special = [0.0, -0.0, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal, 1, -1]
        else:
            special = [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]
        where = self.random.random(n) < (0 if tame else self.pick([0, 0.01, 0.3]))
        values[where] = self.random.choice(np.array(special, dtype), where.sum())
        return values

    def array(self, shape, dtype=None, tame=False, whole=False):
        """A permuted, stepped, reversed or padded array: on the host, and as a view of its copy on the device."""
        dtype = np.dtype(self.pick(TYPES) if dtype is None else dtype)
        order = self.random.permutation(len(shape)) if self.random.random() < 0.3 else np.arange(len(shape))
        steps = [self.pick([1, 1, 1, 1, -1, 2]) for _ in shape]
        stored = [shape[k] * abs(steps[k]) + self.pick([0, 0, 3]) for k in order]
        offset = self.pick([0, 0, 1, 3])
        block = self.values(dtype, offset + int(np.prod(stored)) + 1, tame or whole)
        block = np.rint(block) if whole and dtype.kind == "f" else block
        host = block[offset:-1].reshape(stored).transpose(np.argsort(order))
        host = host[(..., *(slice(None, None, step) for step in steps))][(..., *(slice(n) for n in shape))]
        address = ctypes.c_void_p()
        self.kiln.call("malloc", ctypes.c_size_t(block.nbytes), ctypes.byref(address))
        self.kiln.call("upload", address, ctypes.c_void_p(block.ctypes.data), ctypes.c_size_t(block.nbytes))
        self.blocks.append((address, block))
        strides = [stride // dtype.itemsize for stride in host.strides]
        self.story.append(f"{dtype}{list(shape)}/{strides}")
        return host, self.kiln.view(address.value + host.ctypes.data - block.ctypes.data, dtype.name, shape, strides)

    def part(self, host, of_host, of_view):
        """The view on the device of `host`, which is a view of `of_host`."""
        address = of_view.data + host.ctypes.data - of_host.ctypes.data
        return self.kiln.view(address, host.dtype.name, host.shape, [step // host.itemsize for step in host.strides])

    def operand(self):
        """One that broadcasts to the case's shape, or a weak scalar."""
        if self.random.random() < 0.2:
            value = self.pick([0, 1, 3, 100, 0.1, -2.5, float("nan")])
            self.story.append(repr(value))
            return value, self.kiln.scalar(value)
        return self.array([self.pick([n, n, n, 1]) for n in self.shape[self.pick([0, 0, 1]) :]])

    def expect(self, wanted, call, tolerance=0, signed_zeros=True, output=None):
        """Gives `call` an output like `wanted`, or else the given one. Nothing else may change."""
        wanted = np.asarray(wanted)
        got, out = output or self.array(wanted.shape, wanted.dtype)
        before = got.copy()
        blocks_before = [block.tobytes() for _, block in self.blocks]
        call(out)
        for address, block in self.blocks:
            self.kiln.call("download", ctypes.c_void_p(block.ctypes.data), address, ctypes.c_size_t(block.nbytes))
        same = got == wanted
        if wanted.dtype.kind == "f":
            same &= (np.signbit(got) == np.signbit(wanted)) | (not signed_zeros)
            same |= np.isnan(got) & np.isnan(wanted) | (abs(got.astype(float) - wanted) < tolerance)
        assert same.all(), f"got {got[~same][:3]}, wanted {wanted[~same][:3]}"
        got[...] = before
        assert blocks_before == [block.tobytes() for _, block in self.blocks], "it wrote outside the output"

    def binary(self):
        name, ((a, ka), (b, kb)) = self.pick(list(BINARY)), (self.array(self.shape), self.operand())
        if self.random.random() < 0.5:
            a, ka, b, kb = b, kb, a, ka
        if name == "sub" and np.result_type(a, b) == np.bool:
            name = "add"
        self.story.append(name)
        self.expect(BINARY[name](a, b), lambda out: self.kiln.call(name, out, ka, kb), 0, name not in ("min", "max"))

    def compare(self):
        op, (a, ka), (b, kb) = self.pick(range(6)), self.array(self.shape), self.operand()
        self.story.append(COMPARISONS[op])
        self.expect(COMPARING[op](a, b), lambda out: self.kiln.call("compare", out, ka, op, kb))

    def select(self):
        (mask, km), (a, ka), (b, kb) = self.array(self.shape, bool), self.array(self.shape), self.operand()
        self.expect(np.where(mask, a, b), lambda out: self.kiln.call("select", out, km, ka, kb))

    def expression(self):
        dtype = self.pick([np.float32, np.float64, np.uint32])
        (a, ka), (b, kb), (c, kc) = (self.array(self.shape, dtype) for _ in range(3))
        wanted = np.where(a > b, a * c, b - c)
        self.expect(wanted, lambda out: self.kiln.call("map", out, "a > b ? a * c : b - c", [ka, kb, kc]))

    def copy(self):
        a, ka = self.array(self.random.permutation(self.shape).astype(int))
        order = [int(k) for k in self.random.permutation(a.ndim)]
        self.story.append(f"in the order {order}")
        self.expect(a.transpose(order), lambda out: self.kiln.call("copy", out, self.part(a.transpose(order), a, ka)))

    def stencil(self):
        dtype, reach = self.pick([np.float32, np.float64, np.uint8]), [self.pick([0, 1, 2, 2, 9]) for _ in self.shape]
        whole, view = self.array([n + more for n, more in zip(self.shape, reach, strict=True)], dtype, tame=True)
        starts = [[self.pick(range(more + 1)) for more in reach] for _ in range(3)]
        a, b, c = (
            whole[(..., *(slice(at, at + n) for at, n in zip(start, self.shape, strict=True)))] for start in starts
        )
        self.story.append(f"from {starts}")
        views = [self.part(part, whole, view) for part in (a, b, c)]
        self.expect(a + b - c, lambda out: self.kiln.call("map", out, "a + b - c", views))

    def gemv(self):
        """Of small integers, whose sums are exact in any order."""
        dtype, shape = self.pick([np.float16, np.float32, np.float64]), (4, 9, *self.shape)[-max(len(self.shape), 2) :]
        a, ka = self.array(shape, dtype, whole=True)
        x, kx = self.array([*(self.pick([n, 1]) for n in shape[:-2]), shape[-1]], dtype, whole=True)
        wanted = (a.astype(float) * x[..., None, :]).sum(-1).astype(dtype)
        self.expect(wanted, lambda out: self.kiln.call("gemv", out, 1.0, ka, kx, 0.0), signed_zeros=False)

    def reduce(self):
        name = self.pick([name for name in REDUCTIONS if name not in ("prod", "combine")])
        rounds = name in ("sum", "mean", "norm2", "variance")
        a, ka = self.array([max(n, 1) for n in self.shape], tame=rounds)
        axes = tuple(k for k in range(a.ndim) if self.random.random() < 0.6)
        flat = np.moveaxis(a, axes, range(-len(axes), 0))
        flat = flat.reshape(*flat.shape[: a.ndim - len(axes)], -1)
        tolerance = 0
        if rounds and (a.dtype.kind == "f" or name != "sum"):
            dtype = a.dtype if a.dtype.kind == "f" else np.float64
            exact = {"norm2": np.linalg.vector_norm, "variance": np.var}.get(name) or getattr(np, name)
            wanted = exact(flat.astype(np.longdouble), axis=-1).astype(dtype)
            scale = 4 * wanted.astype(float) if name == "variance" else exact(abs(flat.astype(float)), axis=-1)
            tolerance = 4 * float(np.finfo(dtype).eps) * scale + 1e-300
        else:
            wanted = np.count_nonzero(flat, -1) if name == "count" else getattr(np, name)(flat, -1)
        self.story.append(f"{name} over {axes}")
        op, bits = REDUCTIONS.index(name), sum(1 << k for k in axes)
        self.expect(wanted, lambda out: self.kiln.call("reduce", out, op, ka, bits), tolerance, False)

    def scan(self):
        """Sums are of small integers."""
        name, shape = self.pick(["sum", "sum", "min", "max"]), self.shape or (5,)
        (a, ka), axis = (
            self.array(shape, self.pick([t for t in TYPES if name != "sum" or t != np.float16]), whole=name == "sum"),
            self.pick(range(len(shape))),
        )
        wanted = {"sum": np.add, "min": np.minimum, "max": np.maximum}[name].accumulate(a, axis)
        self.story.append(f"{name} along {axis}")
        self.expect(wanted, lambda out: self.kiln.call("scan", out, REDUCTIONS.index(name), ka, axis), 0, False)

    def recurrence(self):
        """Of integers, which wrap."""
        dtype, shape = self.pick([np.int8, np.uint32, np.int64]), [min(n, 3000) for n in self.shape or [5]]
        (a, ka), (b, kb), axis = self.array(shape[-1:], dtype), self.array(shape, dtype), self.pick(range(len(shape)))
        wanted = b.copy()
        lines, factors = (np.moveaxis(x, axis, 0) for x in (wanted, np.broadcast_arrays(a, b)[0]))
        for i in range(1, len(lines)):
            lines[i : i + 1] += factors[i : i + 1] * lines[i - 1 : i]
        self.expect(wanted, lambda out: self.kiln.call("recurrence", out, ka, kb, axis))

    def scatter(self):
        name, shape = self.pick(["sum", "min", "max", "put"]), [max(n, 1) for n in self.shape or [5]]
        dtype, axis = self.pick([t for t in TYPES if name == "put" or t.itemsize >= 4]), self.pick(range(len(shape)))
        (indices, ki), length = self.array([shape[axis]], self.pick([np.int8, np.int64]), tame=True), self.pick([3, 40])
        values, kv = self.array(
            [1 if name == "put" and k == axis else n for k, n in enumerate(shape)], dtype, whole=True
        )
        output = self.array([length if k == axis else n for k, n in enumerate(shape)], dtype, whole=True)
        wanted, inside = output[0].copy(), (indices >= (-length if name == "put" else 0)) & (indices < length)
        lines, given = np.moveaxis(wanted, axis, 0), np.moveaxis(np.broadcast_to(values, shape), axis, 0)[inside]
        if name == "put":
            lines[indices[inside]] = given
        else:
            {"sum": np.add, "min": np.minimum, "max": np.maximum}[name].at(lines, indices[inside], given)
        self.story.append(f"{name} along {axis}")
        call, op = ("put", []) if name == "put" else ("scatter", [REDUCTIONS.index(name)])
        self.expect(wanted, lambda out: self.kiln.call(call, out, *op, axis, ki, kv), 0, False, output)

    def matmul(self):
        """As for gemv."""
        dtype, shape = self.pick([np.float16, np.float32, np.float64]), (4, 9, *self.shape)[-max(len(self.shape), 2) :]
        a, ka = self.array(shape, dtype, whole=True)
        b, kb = self.array(
            [
                *(self.pick([n, 1]) for n in shape[:-2]),
                shape[-1],
                self.pick([1, 2, 3, 8, 13] if a.size > 9999 else [5, 150]),
            ],
            dtype,
            whole=True,
        )
        wanted = (a.astype(float) @ b).astype(dtype)
        self.expect(wanted, lambda out: self.kiln.call("matmul", out, 1.0, ka, kb, 0.0), signed_zeros=False)

    def arange(self):
        (a, ka), size = self.array(self.shape), int(np.prod(self.shape))
        flat = self.kiln.lib.kiln_arange(DTYPES.index("int32"), ctypes.c_int64(size))
        shaped = self.kiln.lib.kiln_reshape(flat, a.ndim, (ctypes.c_int64 * a.ndim)(*a.shape))
        self.expect(
            a + np.arange(size, dtype=np.int32).reshape(a.shape), lambda out: self.kiln.call("add", out, ka, shaped)
        )

    def compress(self):
        (a, ka), (mask, km), (count, kc) = self.array(self.shape), self.array(self.shape, bool), self.array([1], int)

        def call(out):
            self.kiln.call("compress", out, kc, ka, km)
            got = ctypes.c_int64()
            self.kiln.call("read_int", ctypes.byref(got), kc)
            assert got.value == mask.sum(), f"the count is {got.value}"
            self.kiln.call("fill", kc, self.kiln.scalar(int(count[0])))

        self.expect(a[mask], call)

    def take(self):
        a, ka = self.array([max(n, 1) for n in self.shape or [5]])
        axis, (indices, ki) = self.pick(range(a.ndim)), self.array([7], self.pick([np.int8, np.int64]))
        inside = (indices >= -a.shape[axis]) & (indices.astype(int) < a.shape[axis])
        wanted = np.take(a, np.where(inside, indices, 0), axis)
        np.moveaxis(wanted, axis, 0)[~inside] = 0
        self.expect(wanted, lambda out: self.kiln.call("take", out, ka, axis, ki))


@cache
def open_kiln():
    return Kiln(Path(sys.argv[1]))


def run(seed):
    case = Case(open_kiln(), seed)
    kind = case.pick(KINDS)
    try:
        with np.errstate(all="ignore"):
            getattr(case, kind)()
    except (AssertionError, KilnError) as error:
        return f"seed {seed}, {kind} of {', '.join(case.story)}: {error}"
    finally:
        for address, _ in case.blocks:
            case.kiln.call("free", address)
    return None


if __name__ == "__main__":
    first = int(sys.argv[3]) if len(sys.argv) > 3 else 0
    with ProcessPoolExecutor(min(len(sched_getaffinity(0)), 12), get_context("spawn")) as pool:
        failures = [failure for failure in pool.map(run, range(first, first + int(sys.argv[2]))) if failure]
    print(*failures, f"{len(failures)} of {sys.argv[2]} cases differ", sep="\n")
    sys.exit(bool(failures))
