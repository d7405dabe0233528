"""A user's program, for `mypy --strict` to check against an installed fillox. It also runs.

Each `type: ignore` marks a mistake that must be caught, since --strict reports one that is unused.
"""

import math
from typing import Any, Literal, assert_type

import numpy as np
import numpy.typing as npt

import fillox as fx


class Residual:
    def resolve(self, shape: tuple[int, ...]) -> fx.Normal:
        return fx.Normal(std=1 / math.sqrt(24 * fx.fans(shape)[0]))


def results(weight: npt.NDArray[np.float32], raw: bytearray) -> None:
    stream = assert_type(fx.Stream(fx.random_seed(), 7, "ars").child("w"), fx.Stream)
    assert_type(stream.generator, Literal["philox", "ars"])
    assert_type(fx.fill(weight, Residual(), seed=stream), npt.NDArray[np.float32])
    assert_type(fx.add(weight, fx.Normal(), seed=0, name=3, scale=0.1), npt.NDArray[np.float32])
    assert_type(fx.fill(raw, fx.Bits(), seed=np.random.default_rng(0)), bytearray)
    assert_type(fx.sample([np.int64(2), 3], fx.Uniform(), seed=0, index=1), npt.NDArray[Any])
    assert_type(fx.default_rng(0), np.random.Generator)
    assert_type(fx.kaiming_normal().resolve(weight.shape), fx.Distribution)
    assert_type(fx.numba.key(0, "paths"), tuple[np.uint64, ...])
    fx.numba.sampler(fx.Normal, "float64")
    fx.fill_many({"w": (weight, fx.orthogonal()), "raw": (raw, fx.Constant(0))}, seed=0)
    mixed = [fx.Normal(), fx.lecun_normal(), fx.orthogonal(), fx.compat.caffe.xavier()]
    for rule in mixed:
        fx.fill(weight, rule, seed=0)


def rules(rates: npt.NDArray[np.float32]) -> list[fx.Rule]:
    return [
        fx.TruncatedNormal(std=0.02, low=-0.04, high=0.04),
        fx.Laplace(loc=rates, scale=2),
        fx.Poisson(fx.Local(rates)),
        fx.Categorical([1, 0, 3]),
        fx.sparse_gaussian(rates),
        fx.kaiming_uniform("leaky_relu", 0.2, "fan_out", layout="in_out"),
        fx.VarianceScaling(2, "fan_avg", "truncated_normal", fx.Axes([0, 1], 2)),
        fx.stft("imag", "hamming", None),
        fx.stft(window=rates),
        fx.compat.caffe.msra("average"),
    ]


def mistakes(weight: npt.NDArray[np.float32]) -> None:
    fx.Nromal()  # type: ignore[attr-defined]
    fx.numba.keys(0)  # type: ignore[attr-defined]
    fx.Normal(sigma=1)  # type: ignore[call-arg]
    fx.TruncatedNormal(0, 1)  # type: ignore[call-arg]
    fx.Normal().std = 2  # type: ignore[misc]
    fx.fill(weight, fx.Normal())  # type: ignore[call-arg]
    fx.fill(weight, fx.kaiming_normal, seed=0)  # type: ignore[arg-type]
    fx.fill(weight, fx.Normal(), seed=None)  # type: ignore[arg-type]
    fx.sample(1e6, fx.Normal(), seed=0)  # type: ignore[arg-type]
    fx.numba.sampler(fx.Normal())  # type: ignore[arg-type]
    fx.Stream(1, "ars")  # type: ignore[arg-type]
    fx.gain("gelu")  # type: ignore[arg-type]
    fx.kaiming_normal(mode="fanin")  # type: ignore[arg-type]
    fx.orthogonal(layout="io")  # type: ignore[arg-type]
    fx.stft(window="hanning")  # type: ignore[arg-type]
    fx.compat.bigdl.xavier("OUT_IN")  # type: ignore[arg-type]


if __name__ == "__main__":
    results(np.empty((8, 4), np.float32), bytearray(8))
    rules(np.full(4, 0.5, np.float32))
