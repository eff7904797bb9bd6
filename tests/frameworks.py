"""usage: frameworks.py BUILD. kiln works on PyTorch's and CuPy's tensors in place, on their streams."""

import ctypes
import sys
from pathlib import Path

import cupy
import torch

sys.path.insert(0, str(Path(__file__).parent.parent / "bench"))
from binding import ALL_AXES, REDUCTIONS, Array, Kiln

N = 2048
pointer_in = ctypes.pythonapi.PyCapsule_GetPointer
pointer_in.restype, pointer_in.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]


def view(kiln, tensor):
    """A DLManagedTensor starts with its DLTensor. A stream of -1 asks for no synchronising."""
    capsule = tensor.__dlpack__(stream=-1)
    kiln.lib.kiln_from_dlpack.restype = Array
    return kiln.lib.kiln_from_dlpack(ctypes.c_void_p(pointer_in(capsule, b"dltensor")))


def with_pytorch(stream):
    torch.cuda.set_stream(stream)
    kiln = Kiln(Path(sys.argv[1]), stream.cuda_stream)
    a = torch.randn(N, N, device="cuda", dtype=torch.bfloat16)
    b = (a @ a).T[:, ::2]  # still being computed when kiln's call is queued
    out = torch.empty(N, N // 2, device="cuda", dtype=torch.bfloat16)
    assert view(kiln, b).data == b.data_ptr()
    kiln.call("mul", view(kiln, out), view(kiln, b), view(kiln, a[0, : N // 2]))
    assert torch.equal(out, b * a[0, : N // 2])


def in_a_pytorch_graph():
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    kiln = Kiln(Path(sys.argv[1]), stream.cuda_stream)
    x, total = torch.zeros(N, N, device="cuda"), torch.zeros((), device="cuda")
    with torch.cuda.graph(graph, stream=stream):
        x += 1
        kiln.call("map_reduce", view(kiln, total), REDUCTIONS.index("sum"), ALL_AXES, "2 * a", [view(kiln, x)])
        result = total / N / N
    for _ in range(3):
        graph.replay()
    assert result.item() == 6


def with_cupy():
    with cupy.cuda.Stream(non_blocking=True) as stream:
        kiln = Kiln(Path(sys.argv[1]), stream.ptr)
        a = cupy.arange(N * N, dtype=cupy.float64).reshape(N, N) % 7
        y = cupy.empty(N)
        kiln.call("gemv", view(kiln, y), 1.0, view(kiln, a.T), view(kiln, a[:, 3]), 0.0)
        assert cupy.array_equal(y, a.T @ a[:, 3])


with_pytorch(torch.cuda.default_stream())
with_pytorch(torch.cuda.Stream())
in_a_pytorch_graph()
with_cupy()
