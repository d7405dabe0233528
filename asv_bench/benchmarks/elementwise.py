"""Element-wise rules on the CPU: time and peak memory by rule, dtype, size, threads and layout."""

import numpy as np

import fillox as fx
from fillox.engine.core.dtypes import DTYPES

RULES = {
    "normal": fx.Normal(),
    "uniform": fx.Uniform(),
    "kaiming_uniform": fx.kaiming_uniform(fans=(1024, 1024)),
    "truncated at 2": fx.TruncatedNormal(low=-2, high=2),
    "truncated at 3": fx.TruncatedNormal(low=-3, high=3),
    "exponential": fx.Exponential(),
    "log_normal": fx.LogNormal(),
    "bernoulli": fx.Bernoulli(0.3),
    "constant": fx.Constant(1),
}
ELEMENTS = 1 << 26


def layouts(buffer):
    """Views of 2^26 elements, or fewer, with the arguments that fill them."""
    return {
        "contiguous": (buffer, {}),
        "column shard 1,024 wide": (
            buffer.reshape(-1, 1024),
            {"shape": (65536, 4096), "index": np.s_[:, 1024:2048]},
        ),
        "transposed": (buffer.reshape(8192, 8192).T, {}),
        "transposed, odd sides": (buffer[: 8191 * 8191].reshape(8191, 8191).T, {}),
        "channels_last activations": (buffer.reshape(64, 64, 64, 256).transpose(0, 3, 1, 2), {}),
        "channels_last 3 x 3 weights": (
            buffer[: 9 * 2720 * 2720].reshape(2720, 3, 3, 2720).transpose(0, 3, 1, 2),
            {},
        ),
        "every other element of out": (buffer[::2], {}),
        "one column of the whole": (buffer, {"shape": (buffer.size, 100), "index": np.s_[:, 7]}),
    }


class _Fill:
    """Fills memory that is already mapped, with kernels that are already compiled."""

    def prepare(self, out, rule, **options):
        self.fill = lambda: fx.fill(out, rule, **{"seed": 0, **options})
        self.fill()

    def time_fill(self, *_):
        self.fill()

    def peakmem_fill(self, *_):
        self.fill()


class Floats(_Fill):
    params = (list(RULES), ["float32", "float64", "float16", "bfloat16"])
    param_names = ("rule", "dtype")

    def setup(self, rule, dtype):
        self.prepare(np.empty(ELEMENTS, DTYPES[dtype]), RULES[rule])


class Integers(_Fill):
    params = ([100, 2 * 10**9], ["int32", "int64"])
    param_names = ("high", "dtype")

    def setup(self, high, dtype):
        self.prepare(np.empty(ELEMENTS, dtype), fx.Integers(0, high))


class Sizes(_Fill):
    params = ([1 << n for n in range(10, 29, 3)], [1, 2, None], [10, 7])
    param_names = ("elements", "threads", "rounds")

    def setup(self, elements, threads, rounds):
        out = np.empty(elements, np.float32)
        self.prepare(out, fx.Normal(), seed=fx.Stream(0, rounds), threads=threads)


class Layouts(_Fill):
    params = (list(layouts(np.empty(ELEMENTS, np.float32))),)
    param_names = ("layout",)

    def setup(self, layout):
        out, options = layouts(np.empty(ELEMENTS, np.float32))[layout]
        self.prepare(out, fx.Normal(), **options)
