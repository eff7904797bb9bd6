"""Checks a case's libraries against each other, and times them all in the same way (docs/performance.md)."""

import ctypes
import math
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import cupy
import torch
from binding import Kiln

ROTATED_BYTES = 600e6
LEAST_SETS, MOST_SETS = 4, 1024  # with one set, kiln would find part of even a huge operand in the L2
LEAST_REPLAY_US = 2000
REPLAYS = 15

Tensors = Sequence[torch.Tensor]
Run = Callable[..., object]


@dataclass
class Case:
    name: str
    make: Callable[[], Tensors]  # one set of operands, outputs first
    runs: dict[str, Run]  # each takes the operands in its library's own form
    bytes: int = 0  # that kiln must move; by default, all of the operands
    outputs: int = 1
    tolerance: float = 0  # relative to the largest result
    repeat: Callable[[Tensors], list[Tensors]] | None = None  # for a case that reuses its operands
    unpack: Callable[[torch.Tensor], torch.Tensor] | None = None  # turns kiln's output into the peers'
    digest: Callable[[torch.Tensor], torch.Tensor] = torch.clone  # what is compared of an output
    takes_tensors: bool = False  # kiln's run makes its own views of them
    updates: bool = False  # the outputs are inputs too
    returning: tuple[str, ...] = ()  # peers that take no output, and return their own
    waiting: dict[str, Run] = field(default_factory=dict)  # peers that wait for the GPU, and so cannot be captured


class Bench:
    """All the libraries, on one stream."""

    def __init__(self, build: Path) -> None:
        self.build = build.resolve()
        self.stream = torch.cuda.Stream()
        torch.cuda.set_stream(self.stream)
        cupy.cuda.Stream.from_external(self.stream).use()
        self.kiln = Kiln(build, self.stream.cuda_stream)

    @cached_property
    def peers(self) -> ctypes.CDLL:
        peers = ctypes.CDLL(str(self.build / "libpeers.so"))
        peers.set_up(ctypes.c_void_p(self.stream.cuda_stream))
        return peers

    def peer(self, name: str, *numbers: int) -> Run:
        """A function of peers.cu, which takes addresses and then numbers."""
        return lambda *addresses: getattr(self.peers, name)(*addresses, *map(ctypes.c_int64, numbers))

    def adapt(self, library: str, tensor: torch.Tensor) -> Any:
        if library == "kiln":
            dtype = str(tensor.dtype).removeprefix("torch.")
            return self.kiln.view(tensor.data_ptr(), dtype, tensor.shape, tensor.stride())
        if library == "cupy":
            return cupy.from_dlpack(tensor)
        return ctypes.c_void_p(tensor.data_ptr()) if library in ("cub", "cublas", "curand") else tensor

    def adapt_all(self, case: Case, library: str, operands: Tensors) -> list[Any]:
        form = "torch" if case.takes_tensors and library == "kiln" else library
        return [self.adapt(form, tensor) for tensor in operands]

    def results(self, case: Case, library: str, operands: Tensors) -> Tensors:
        outputs = [out.clone() if case.updates else out.fill_(77) for out in operands[: case.outputs]]
        returned = case.runs[library](*self.adapt_all(case, library, [*outputs, *operands[case.outputs :]]))
        if library in case.returning and isinstance(returned, torch.Tensor):
            return [returned]
        unpack = case.unpack if case.unpack and library == "kiln" else case.digest
        return [unpack(out) for out in outputs]

    def check(self, case: Case, operands: Tensors) -> None:
        ours = self.results(case, "kiln", operands)
        for library in case.runs.keys() - {"kiln"}:
            for got, wanted in zip(ours, self.results(case, library, operands), strict=True):
                if torch.equal(got, wanted):
                    continue
                error = float((got.double() - wanted.double()).abs().max() / wanted.double().abs().max())
                if not error <= case.tolerance:
                    raise SystemExit(f"{case.name}: kiln and {library} differ by {error:.3g}")

    def median_us(self, work: Callable[[], object]) -> float:
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
        for mark in marks:
            work()
            mark.record()
        self.stream.synchronize()
        return 1e3 * statistics.median(float(marks[i].elapsed_time(marks[i + 1])) for i in range(REPLAYS))

    def time(self, run: Run, sets: list[list[Any]], captured: bool) -> float:
        def timed(rounds: int) -> float:
            def work() -> None:
                for operands in sets * rounds:
                    run(*operands)

            if not captured:
                return self.median_us(work)
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin(capture_error_mode="relaxed")
            work()
            graph.capture_end()
            return self.median_us(graph.replay)

        run(*sets[0])
        rounds = min(math.ceil(LEAST_REPLAY_US / timed(1)), max(1, MOST_SETS // len(sets)))
        rounds = max(rounds, math.ceil(8 / len(sets)) if captured else 1)
        return timed(rounds) / rounds / len(sets)

    def measure(self, case: Case) -> tuple[dict[str, float], int]:
        """Microseconds for each library, and the bytes moved."""
        first = case.make()
        self.check(case, first)
        moved = case.bytes or sum(tensor.numel() * tensor.element_size() for tensor in first)
        count = min(max(LEAST_SETS, math.ceil(ROTATED_BYTES / moved)), MOST_SETS)
        sets = case.repeat(first) if case.repeat else [first, *(case.make() for _ in range(count - 1))]
        times = {}
        for library, run in (case.runs | case.waiting).items():
            adapted = [self.adapt_all(case, library, operands) for operands in sets]
            times[library] = self.time(run, adapted, library in case.runs)
        return times, moved


def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    empty = torch.empty(shape, dtype=dtype, device="cuda")
    return empty.uniform_(-1, 1) if dtype.is_floating_point else empty.random_(0, 2 if dtype == torch.bool else 100)


def compiled(function: Run) -> Run:
    """torch.compile of `out = function(inputs)`."""
    torch.compiler.config.recompile_limit = 64
    result: Run = torch.compile(lambda out, *inputs: out.copy_(function(*inputs)), dynamic=False)
    return result


def card() -> str:
    """ "h100" for an "NVIDIA H100 80GB HBM3"."""
    words = re.findall(r"[a-z0-9]+", torch.cuda.get_device_name().lower())
    return str(next((word for word in words if re.search(r"\d", word)), words[-1]))
