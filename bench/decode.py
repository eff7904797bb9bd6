"""A token of a language model with random weights, by the sample's forward pass and by torch.compile.

As a program, `decode.py BUILD LIBRARY` prints the microseconds to the small model's first token."""

import ctypes as c
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from binding import DTYPES, Array
from harness import Bench
from results import Measured
from torch import Tensor
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu
from walls import wall_us

SIZES = ("layers", "width", "hidden", "vocabulary", "heads", "kv_heads", "head_width", "length")
LARGE, SMALL = (16, 2048, 8192, 128256, 32, 8, 64, 512), (30, 576, 1536, 49152, 9, 3, 64, 512)
EPSILON, THETA, POSITION = 1e-5, 1e5, 256
WEIGHTS = ("attention_gain", "qkv", "output", "mlp_gain", "gate", "up", "down")
ARRAYS = (
    "embedding",
    "unembedding",
    "last_gain",
    *WEIGHTS,
    "keys",
    "values",
    "frequencies",
    "tokens",
    "position",
    "logits",
)


class Config(c.Structure):
    _fields_ = (
        *((name, c.c_int64) for name in SIZES),
        ("numbers", c.c_double * 6),
        ("type", c.c_int),
        ("is_tied", c.c_bool),
    )


class Llama(c.Structure):
    _fields_ = (("c", Config), ("s", c.c_void_p), *((name, Array) for name in ARRAYS))


def layer(
    x: Tensor, position: Tensor, cos: Tensor, sin: Tensor, keys: Tensor, values: Tensor, *weights: Tensor
) -> Tensor:
    attention_gain, qkv, output, mlp_gain, gate_up, down = weights
    kv_heads, length, head_width = keys.shape
    heads = (qkv @ rms_norm(x, x.shape, attention_gain, EPSILON)).view(-1, 1, head_width)
    halves = heads[:-kv_heads].view(-1, 2, head_width // 2)
    turned = (halves * cos + halves.flip(1) * sin).to(x.dtype).view(-1, 1, head_width)
    keys.index_copy_(1, position, turned[-kv_heads:])
    values.index_copy_(1, position, heads[-kv_heads:])
    seen = torch.arange(length, device=x.device)[None] <= position
    mixed = scaled_dot_product_attention(turned[None, :-kv_heads], keys[None], values[None], seen, enable_gqa=True)
    x = x + output @ mixed.flatten()
    gate, up = (gate_up @ rms_norm(x, x.shape, mlp_gain, EPSILON)).chunk(2)
    return x + down @ (silu(gate) * up)


def choose(x: Tensor, gain: Tensor, embedding: Tensor) -> tuple[Tensor, Tensor]:
    logits = embedding @ rms_norm(x, x.shape, gain, EPSILON)
    return logits, logits.argmax()


class Models:
    """Both libraries have the same weights, and caches of the same earlier tokens."""

    def __init__(self, bench: Bench, sizes: tuple[int, ...]) -> None:
        self.bench, self.lib, self.model = bench, c.CDLL(str(bench.build / "libllama.so")), Llama()
        config = Config(*sizes, (EPSILON, THETA), DTYPES.index("bfloat16"), True)
        bench.kiln.check(self.lib.llama_create(c.byref(self.model), bench.kiln.stream, c.byref(config)))
        self.of = {name: self.share(name) for name in ("embedding", "last_gain", *WEIGHTS, "keys", "values")}
        self.of["gate_up"] = torch.cat(
            (self.of.pop("gate"), self.of.pop("up")), 1
        )  # one product is the peer's best form
        self.caches = [self.of[name].transpose(1, 2).contiguous() for name in ("keys", "values")]
        self.position, self.token = (torch.full((1,), n, device="cuda") for n in (POSITION, 0))
        self.frequencies = THETA ** -torch.linspace(0, 1, config.head_width // 2 + 1, device="cuda")[:-1]
        self.signs = torch.tensor([[-1], [1]], device="cuda")
        options = {"coordinate_descent_tuning": True}
        self.layer, self.choose = (
            torch.compile(f, dynamic=False, fullgraph=True, options=options) for f in (layer, choose)
        )

    def share(self, name: str) -> Tensor:
        array = getattr(self.model, name)
        values = torch.randn(array.shape[: array.ndim], dtype=torch.bfloat16, device="cuda")
        values = values / 50 + ("gain" in name) if name not in ("keys", "values") else values
        self.bench.kiln.call("copy", array, self.bench.adapt("kiln", values))
        return values

    def by_kiln(self) -> None:
        self.bench.kiln.call("fill", self.model.position, self.bench.kiln.scalar(POSITION))
        self.bench.kiln.check(self.lib.llama_advance(c.byref(self.model), c.c_int64(1), c.c_double(0), c.c_uint64(0)))

    def by_compile(self) -> Tensor:
        x, angles = self.of["embedding"][self.token][0], self.position * self.frequencies
        cos, sin = angles.cos(), angles.sin() * self.signs
        for arrays in zip(*self.caches, *(self.of[name] for name in (*WEIGHTS[:4], "gate_up", "down")), strict=True):
            x = self.layer(x, self.position, cos, sin, *arrays)
        return self.choose(x, self.of["last_gain"], self.of["embedding"])[0]


def token(bench: Bench, sizes: tuple[int, ...]) -> Measured:
    models = Models(bench, sizes)
    wanted = models.by_compile().float()
    got = torch.empty_like(wanted)
    models.by_kiln()
    bench.kiln.call("copy", bench.adapt("kiln", got), models.model.logits)
    if not (error := float((got - wanted).norm() / wanted.norm())) < 0.05:  # the peer rounds to bf16 throughout
        raise SystemExit(f"decode: kiln and compile differ by {error:.3g}")
    times = {"kiln": bench.time(models.by_kiln, [[]], True), "compile": bench.time(models.by_compile, [[]], True)}
    models.lib.llama_destroy(c.byref(models.model))
    return times, sum(tensor.nbytes for tensor in models.of.values())


def first_token(bench: Bench) -> Measured:
    """In a new process for each library, from when the weights are on the device."""
    with tempfile.TemporaryDirectory() as folder:
        names = ("KILN_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
        environment = os.environ | {name: f"{folder}/{name}" for name in names}
        return {
            library: float(subprocess.check_output([sys.executable, __file__, bench.build, library], env=environment))
            for library in ("kiln", "compile")
        }, 0


CASES: dict[str, Callable[[Bench], Measured]] = {
    "decode-1b": partial(token, sizes=LARGE),
    "decode-135m": partial(token, sizes=SMALL),
    "decode-cold": first_token,
}

if __name__ == "__main__":
    print(wall_us(getattr(Models(Bench(Path(sys.argv[1])), SMALL), "by_" + sys.argv[2])))
