"""A case for each element-wise rule, for tests of draws inside users' kernels."""

import numpy as np
import pytest

import fillox as fx

SEED, NAME = (1 << 127) + 9, "paths"
START = (1 << 34) - 149
"""Inside a block, and just before the counter carries."""

CASES = [
    (fx.Constant, "float32", (0.1,)),
    (fx.Constant, "complex64", (3,)),
    (fx.Bits, "uint8", ()),
    (fx.Bits, "uint64", ()),
    (fx.Uniform, "float32", (100.1, 101.3)),
    (fx.OpenUniform, "float32", ()),
    (fx.Normal, "float64", (-3, 0.1)),
    (fx.Normal, "complex64", (1.0, np.float32(2))),
    (fx.MaskedNormal, "float32", (0.5, 1.0)),
    (fx.LogNormal, "float32", (-95.0, 3.0)),
    (fx.TruncatedNormal, "float32", (0.0, 1.0, 0.5, np.inf)),
    (fx.Exponential, "float64", ()),
    (fx.Bernoulli, "bool", (0.3,)),
    (fx.Rademacher, "int8", ()),
    (fx.Integers, "int64", (-(1 << 62) - 1, np.uint64((1 << 62) + 3))),
    (fx.Gamma, "float32", (0.01, 2.0)),
    (fx.ChiSquare, "float64", (np.uint8(2),)),
    (fx.Beta, "float32", (0.5, 1.0)),
    (fx.StudentT, "float32", (3.0,)),
    (fx.Laplace, "float32", (1.0, 2.0)),
    (fx.Logistic, "float32", (1.0,)),
    (fx.Gumbel, "float32", ()),
    (fx.Cauchy, "float32", (0.0, 1e-38)),
    (fx.Weibull, "float32", (1.5,)),
    (fx.Pareto, "float32", (3.0,)),
    (fx.Rayleigh, "float32", (True,)),
    (fx.Poisson, "int32", (17.5,)),
    (fx.Binomial, "int64", ((1 << 62) + 1, 0.75)),
    (fx.NegativeBinomial, "float32", (2.5, 0.05)),
    (fx.Geometric, "int16", (0.1,)),
    (fx.Categorical, "int64", (np.array([3e30, 0, 1e30, 5e30, 0], np.float32),)),
]


for_cases = pytest.mark.parametrize(
    ("kind", "dtype", "parameters"), CASES, ids=[f"{x.__name__}-{dtype}" for x, dtype, _ in CASES]
)


def in_bulk(kind, dtype, parameters, count, seed=SEED):
    """The same elements, from `sample`."""
    if kind is fx.TruncatedNormal:
        mean, std, low, high = parameters
        rule = kind([mean], std, low=low, high=high)
    else:
        rule = kind(*(x * 1 for x in parameters))
    part = slice(START, START + count)
    return fx.sample(1 << 57, rule, seed=seed, name=NAME, dtype=dtype, index=part)
