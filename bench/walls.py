"""The cases that are timed on the host's clock."""

import ctypes
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from unittest import mock

import cupy
import torch
from binding import Kiln
from harness import Bench, random
from results import Measured


def by_turns(rounds: int, **timers: Callable[[], float]) -> dict[str, float]:
    """Each timer's median, after one round to warm up."""
    taken = [[timer() for timer in timers.values()] for _ in range(rounds + 1)]
    return {library: statistics.median(row[i] for row in taken[1:]) for i, library in enumerate(timers)}


def wall_us(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return 1e6 * (time.perf_counter() - start)


def enqueue(bench: Bench) -> Measured:
    n = 1024
    operands = [random(n) for _ in range(3)]
    bench.peers.enqueue_us.restype = ctypes.c_double

    def timer(stream: ctypes.c_void_p | None) -> float:
        operands[0].zero_()
        us = bench.peers.enqueue_us(stream, *(bench.adapt("cub", tensor) for tensor in operands), n)
        if not torch.equal(operands[0], operands[1] * operands[2]):
            raise SystemExit("enqueue: the product is wrong")
        return float(us)

    return by_turns(101, kiln=lambda: timer(bench.kiln.stream), driver=lambda: timer(None)), 12 * n


def upload(bench: Bench) -> Measured:
    host = torch.rand(5376, 5376)
    device = torch.zeros_like(host, device="cuda")
    arguments = (bench.adapt("cub", device), bench.adapt("cub", host), ctypes.c_size_t(host.nbytes))
    bench.kiln.call("upload", *arguments)
    if not torch.equal(device.cpu(), host):
        raise SystemExit("upload-pageable: the copy is wrong")
    times = by_turns(
        15,
        kiln=lambda: wall_us(lambda: bench.kiln.call("upload", *arguments)),
        driver=lambda: wall_us(lambda: bench.peers.driver_upload(*arguments)),
        torch=lambda: wall_us(lambda: device.copy_(host)),
    )
    return times, host.nbytes


def first_result(bench: Bench) -> Measured:
    """Only a new process has a first call."""
    program = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).print_first_result_us(int(sys.argv[2]))"

    def timer(of_kiln: int) -> float:
        return float(
            subprocess.check_output([sys.executable, "-c", program, bench.build / "libpeers.so", str(of_kiln)])
        )

    return by_turns(3, kiln=lambda: timer(1), cublas=lambda: timer(0)), 4 * 128 * 130


def cold_compile(bench: Bench) -> Measured:
    """Each library starts on an empty cache, and each expression has a new constant."""
    folder = tempfile.TemporaryDirectory()
    with mock.patch.dict(os.environ, KILN_CACHE_DIR=folder.name + "/kiln"):
        kiln = Kiln(bench.build, bench.stream.cuda_stream)
    operands = [random(2**16) for _ in range(3)]
    ours, theirs = ([bench.adapt(library, tensor) for tensor in operands] for library in ("kiln", "cupy"))

    def timer(run: Callable[[str], object]) -> float:
        constant = secrets.randbits(48) / 2**48
        us = wall_us(lambda: run(f"a * b + {constant:.15f}f"))
        if not torch.allclose(operands[0], operands[1] * operands[2] + constant, atol=1e-6):
            raise SystemExit("cold-compile: the result is wrong")
        return us

    def of_cupy(code: str) -> None:
        cupy.ElementwiseKernel("T a, T b", "T out", "out = " + code)(*theirs[1:], theirs[0])

    with folder, mock.patch.dict(os.environ, CUPY_CACHE_DIR=folder.name + "/cupy"):
        times = by_turns(
            9,
            kiln=lambda: timer(lambda code: kiln.call("map", ours[0], code, ours[1:])),
            cupy=lambda: timer(of_cupy),
        )
    return times, 12 * 2**16


CASES: dict[str, dict[str, Callable[[Bench], Measured]]] = {
    "core": {"enqueue": enqueue},
    "gemv": {"upload-pageable": upload, "first-result": first_result},
    "fused": {"cold-compile": cold_compile},
}
