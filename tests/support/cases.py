"""Element-wise rules that between them reach every transform, and what to compare them with."""

from math import inf

import ml_dtypes
import numpy as np

import fillox as fx

FLOATS = [np.dtype(kind) for kind in (np.float32, np.float64, np.float16, ml_dtypes.bfloat16)]
FLOAT8S = [np.dtype(kind) for kind in (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)]
INTEGERS = [np.dtype(f"{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)]


def float_rules(dtype):
    info = ml_dtypes.finfo(dtype)
    largest, tiny = float(info.max), float(info.smallest_normal)
    return [
        fx.Constant(0.1),
        fx.Constant(-0.0),
        fx.Constant(-inf),
        fx.Uniform(),
        fx.Uniform(-0.3, 0.3),
        fx.Uniform(0.1, 0.7),
        fx.Uniform(100, 101),
        fx.Uniform(-1, 0),
        fx.Uniform(-largest, largest),
        fx.Uniform(-tiny, 3 * tiny),
        fx.Uniform(0.1, 0.1),
        fx.Normal(),
        fx.Normal(-3.1, 0.02),
        fx.Normal(0, tiny),
        fx.Normal(0, largest / 10),
        fx.Normal(0.1, 0),
        fx.Exponential(),
        fx.Exponential(0.3),
        fx.Exponential(0),
        fx.LogNormal(),
        fx.LogNormal(-100, 11),
        fx.LogNormal(-740, 3),
        fx.LogNormal(0.3, 0),
        fx.TruncatedNormal(low=-2, high=2),
        fx.TruncatedNormal(0.1, 0.3, low=-0.2, high=0.7),
        fx.TruncatedNormal(0, 0.02, low=-2, high=2),
        fx.TruncatedNormal(low=-inf, high=inf),
        fx.TruncatedNormal(1, 2, low=0, high=inf),
        fx.TruncatedNormal(low=0, high=inf),
        fx.TruncatedNormal(low=5.5, high=1e6),
        fx.TruncatedNormal(0.5, 0.1, low=-3, high=-2.5),
        fx.TruncatedNormal(low=64, high=inf),
        fx.TruncatedNormal(0, 1e20, low=-1, high=3),
        fx.TruncatedNormal(0.1, 0, low=0.1, high=1),
        fx.Bernoulli(0.3),
    ]


def integer_rules(dtype):
    if dtype.kind == "b":
        return [fx.Constant(True), fx.Integers(0, 2), *map(fx.Bernoulli, (0, 2.0**-33, 0.3, 1))]
    info = np.iinfo(dtype)
    counts = [1, 100, 3 * 10**9, 2**32 - 1, 2**32, 2**32 + 1, 3 * 2**62 + 1, 2**64 - 1, 2**64]
    rules = [fx.Constant(info.max), fx.Constant(info.min), fx.Bernoulli(0.3)]
    rules += [fx.Integers(info.min, info.min + n) for n in counts if n <= 2**info.bits]
    rules += [fx.Integers(info.max - 6, info.max + 1)]
    return rules + [fx.Bits()] * (dtype in (np.uint32, np.uint64))


CASES = [(rule, dtype) for dtype in FLOATS for rule in float_rules(dtype)]
CASES += [(rule, dtype) for dtype in [*INTEGERS, np.dtype(bool)] for rule in integer_rules(dtype)]

BY_ITEMSIZE = [
    (fx.Integers(0, 100), np.dtype(np.uint8)),
    (fx.Normal(), np.dtype(np.float16)),
    (fx.Normal(), np.dtype(np.float32)),
    (fx.Normal(), np.dtype(np.float64)),
]
"""Layout code sees only the size of an element."""


def assert_same_bytes(actual, expected):
    """Unlike ==, tells 0.0 from -0.0."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype.kind == "c":
        actual, expected = (np.stack([x.real, x.imag], -1) for x in (actual, expected))
    unsigned = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(unsigned), expected.view(unsigned))
