"""fillox beside torch and cuRAND, in GPU memory. Skipped without a GPU."""

import ctypes
import statistics
from functools import cache, partial
from importlib import import_module

import fillox as fx

ELEMENTS = 1 << 30
RULES = {
    "uniform": fx.Uniform(),
    "normal": fx.Normal(),
    "truncated normal": fx.TruncatedNormal(low=-2, high=2),
}
DTYPES = ["float32", "bfloat16"]
LIBRARIES = ["fillox", "fillox, 7 rounds", "torch", "cuRAND Philox", "plain fill"]
_PHILOX4_32_10 = 161


def require(name):
    try:
        return import_module(name)
    except ImportError as error:
        raise NotImplementedError(f"needs {name}") from error


def buffer(dtype, count=ELEMENTS):
    torch = require("torch")
    if not torch.cuda.is_available():
        raise NotImplementedError("needs a GPU")
    require("numba_cuda")
    return torch.empty(count, dtype=getattr(torch, dtype), device="cuda")


def _checked(status, function, _):
    if status:
        raise RuntimeError(f"{function.__name__} failed with status {status}")


@cache
def curand():
    """The library, and a generator. CuPy's methods allocate, and pass twice over a uniform."""
    library = ctypes.CDLL(require("cuda.pathfinder").load_nvidia_dynamic_lib("curand").abs_path)
    pointer, real = ctypes.c_void_p, ctypes.c_float
    for function, arguments in (
        (library.curandCreateGenerator, [pointer, ctypes.c_int]),
        (library.curandGenerateUniform, [pointer, pointer, ctypes.c_size_t]),
        (library.curandGenerateNormal, [pointer, pointer, ctypes.c_size_t, real, real]),
    ):
        function.argtypes, function.errcheck = arguments, _checked
    library.curandCreateGenerator(ctypes.byref(generator := pointer()), _PHILOX4_32_10)
    return library, generator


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
    calls, generator = curand()
    if rule == "uniform":
        return partial(calls.curandGenerateUniform, generator, out.data_ptr(), out.numel())
    return partial(calls.curandGenerateNormal, generator, out.data_ptr(), out.numel(), 0.0, 1.0)


def seconds_a_call(calls, head_start=0):
    """By CUDA events. The host's time counts, unless those cycles let it queue all calls first."""
    cuda = require("torch").cuda
    start, end = (cuda.Event(enable_timing=True) for _ in range(2))
    calls[-1]()
    cuda._sleep(head_start)
    start.record()
    for call in calls:
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / len(calls)


def gigabytes_a_second(fill, out):
    return out.nbytes / 1e9 / statistics.median(seconds_a_call([fill] * 5) for _ in range(9))


def layouts(out):
    """{name: (a view of all of `out`, the arguments of `fill`)}."""
    matrix = out.view(-1, width := min(1 << 12, len(out) // 4))
    shard = {"shape": (len(matrix), 4 * width), "index": (..., slice(width, 2 * width))}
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
        self.fill = filler("fillox", "normal", buffer("float32", 1024))
        self.fill()

    def time_small_fill(self):
        self.fill()
