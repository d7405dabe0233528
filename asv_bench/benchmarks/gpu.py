"""fillox beside torch and cuRAND, on 4 GiB of GPU memory. Skipped without a GPU."""

import statistics
from functools import partial
from importlib import import_module

import fillox as fx

BYTES = 4 << 30
RULES = {
    "uniform": fx.Uniform(),
    "normal": fx.Normal(),
    "truncated normal": fx.TruncatedNormal(low=-2, high=2),
}
DTYPES = ["float32", "bfloat16"]
LIBRARIES = ["fillox", "fillox, 7 rounds", "torch", "cuRAND Philox", "plain fill"]


def require(name):
    try:
        return import_module(name)
    except ImportError as error:
        raise NotImplementedError(f"needs {name}") from error


def buffer(dtype, nbytes=BYTES):
    torch = require("torch")
    if not torch.cuda.is_available():
        raise NotImplementedError("needs a GPU")
    require("numba_cuda")
    kind = getattr(torch, dtype)
    return torch.empty(nbytes // kind.itemsize, dtype=kind, device="cuda")


def filler(library, rule, out):
    """A call that fills `out` in place, on the default stream."""
    if library.startswith("fillox"):
        seed = fx.Stream(0, 10 if library == "fillox" else 7)
        return partial(fx.fill, out, RULES[rule], seed=seed)
    if library == "plain fill":
        return partial(out.fill_, 1.5)
    if library == "torch":
        truncated = partial(require("torch").nn.init.trunc_normal_, out, a=-2, b=2)
        return {"uniform": out.uniform_, "normal": out.normal_, "truncated normal": truncated}[rule]
    if rule == "truncated normal" or out.element_size() != 4:
        raise NotImplementedError("cuRAND has no such call")
    # CuPy's own methods would allocate, and make a second pass over a uniform.
    curand = require("cupy_backends.cuda.libs").curand
    generator = curand.createGenerator(curand.CURAND_RNG_PSEUDO_PHILOX4_32_10)
    if rule == "uniform":
        return partial(curand.generateUniform, generator, out.data_ptr(), out.numel())
    return partial(curand.generateNormal, generator, out.data_ptr(), out.numel(), 0.0, 1.0)


def gigabytes_a_second(fill, out, repeats=9, calls=5):
    """The median, by CUDA events. Calls are queued back to back, which hides their launch."""
    cuda, seconds = require("torch").cuda, []
    for _ in range(repeats):
        start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
        fill()
        start.record()
        for _ in range(calls):
            fill()
        end.record()
        end.synchronize()
        seconds.append(start.elapsed_time(end) / 1e3 / calls)
    return out.numel() * out.element_size() / 1e9 / statistics.median(seconds)


def layouts(out):
    """{name: (a view of all of `out`, the arguments of `fill`)}."""
    matrix = out.view(-1, 1 << 12)
    shard = {"shape": (len(matrix), 1 << 14), "index": (..., slice(1 << 12, 1 << 13))}
    return {
        "column shard": (matrix, shard),
        "transposed": (matrix.T, {}),
        "misaligned": (out[1:], {}),
    }


class Throughput:
    params = (LIBRARIES, list(RULES), DTYPES)
    param_names = ("library", "rule", "dtype")
    unit = "GB/s"

    def setup(self, library, rule, dtype):
        self.out = buffer(dtype)
        self.fill = filler(library, rule, self.out)

    def track_fill(self, library, rule, dtype):
        return gigabytes_a_second(self.fill, self.out)


class Layouts:
    params = (["column shard", "transposed", "misaligned"],)
    param_names = ("layout",)
    unit = "GB/s"

    def setup(self, layout):
        self.out, self.where = layouts(buffer("float32"))[layout]

    def track_normal(self, layout):
        fill = partial(fx.fill, self.out, RULES["normal"], seed=0, **self.where)
        return gigabytes_a_second(fill, self.out)


class Launch:
    def setup(self):
        self.fill = filler("fillox", "normal", buffer("float32", 4096))
        self.fill()

    def time_small_fill(self):
        self.fill()
