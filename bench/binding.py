"""As much of kiln.h as the benchmark and the Python tests need, through ctypes."""

import copy
import ctypes as c
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DTYPES = ["", "float32", "float64", "float16", "bfloat16", "int8", "int16", "int32", "int64"]
DTYPES += ["uint8", "uint16", "uint32", "uint64", "bool", "bit"]
COMPARISONS = ["gt", "lt", "eq", "ge", "le", "ne"]
REDUCTIONS = ["sum", "prod", "mean", "min", "max", "argmin", "argmax", "norm2", "count", "any", "all"]
REDUCTIONS += ["combine", "variance"]
ALL_AXES = c.c_uint(0xFFFFFFFF)


class Array(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("dtype", c.c_int),
        ("ndim", c.c_int),
        ("shape", c.c_int64 * 8),
        ("strides", c.c_int64 * 8),
        ("bit_offset", c.c_int64),
        ("rest", c.c_uint64 * 5),
    )


class KilnError(Exception):
    pass


class Kiln:
    """A context, and one stream of it: the given CUstream, or else kiln's own."""

    def __init__(self, build: Path, cuda_stream: int | None = None) -> None:
        self.lib = c.CDLL(str(build.resolve() / "libkiln.so"))
        for name in ("view", "scalar", "int", "temp", "arange", "reshape"):
            getattr(self.lib, "kiln_" + name).restype = Array
        self.lib.kiln_last_error.restype = c.c_char_p
        self.context, self.stream = c.c_void_p(), c.c_void_p()
        self.check(self.lib.kiln_open(None, c.byref(self.context)))
        if cuda_stream is None:
            self.check(self.lib.kiln_stream_create(self.context, c.byref(self.stream)))
        else:
            self.check(self.lib.kiln_stream_wrap(self.context, c.c_void_p(cuda_stream), c.byref(self.stream)))

    def dry(self) -> "Kiln":
        """The same context, with a new stream on which calls only compile."""
        other = copy.copy(self)
        other.stream = c.c_void_p()
        self.check(self.lib.kiln_stream_create(self.context, c.byref(other.stream)))
        other.call("set_launch_options", (c.c_int * 16)(0, 0, 0, 1))
        return other

    def check(self, status: int) -> None:
        if status:
            raise KilnError(self.lib.kiln_last_error().decode())

    def call(self, name: str, *arguments: object) -> None:
        """kiln_NAME on the stream. A list of arrays becomes a count and an address, and a float a double."""
        converted: list[object] = []
        for argument in arguments:
            if isinstance(argument, list):
                converted += [len(argument), (Array * len(argument))(*argument)]
            elif isinstance(argument, float):
                converted.append(c.c_double(argument))
            else:
                converted.append(argument.encode() if isinstance(argument, str) else argument)
        self.check(getattr(self.lib, "kiln_" + name)(self.stream, *converted))

    @contextmanager
    def fused(self) -> Iterator[None]:
        self.call("fuse_begin")
        try:
            yield
        finally:
            self.call("fuse_end")

    def temp(self, dtype: str, *shape: int) -> Any:
        return self.lib.kiln_temp(self.stream, DTYPES.index(dtype), len(shape), (c.c_int64 * len(shape))(*shape))

    def view(self, address: int, dtype: str, shape: Sequence[int], strides: Sequence[int]) -> Any:
        axes = c.c_int64 * len(shape)
        return self.lib.kiln_view(c.c_void_p(address), DTYPES.index(dtype), len(shape), axes(*shape), axes(*strides))

    def scalar(self, value: float) -> Any:
        return (
            self.lib.kiln_int(c.c_int64(value)) if isinstance(value, int) else self.lib.kiln_scalar(c.c_double(value))
        )
