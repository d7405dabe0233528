"""The samplers' cases. A narrower dtype changes only the last step, so a few stand for the rest."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import fillox as fx
from fillox.engine.core.part import Shape

Parts = tuple[tuple[Shape, Any], ...]

_FLOATS: dict[str, fx.Rule] = {
    "gamma": fx.Gamma(1.25, 0.7),
    "gamma_small": fx.Gamma(0.03, 1.7),
    "gamma_large": fx.Gamma(3e9, 1e-9),
    "beta": fx.Beta(2, 5.5),
    "beta_small": fx.Beta(0.004, 0.3),
    "student_t": fx.StudentT(2.7),
    "laplace": fx.Laplace(0.25, 1.7),
    "logistic": fx.Logistic(0.25, 1.7),
    "gumbel": fx.Gumbel(0.25, 1.7),
    "cauchy": fx.Cauchy(0.25, 1.7),
    "weibull": fx.Weibull(0.6, 1.7),
    "pareto": fx.Pareto(1.3),
    "rayleigh": fx.Rayleigh(0.7),
    "open_uniform": fx.OpenUniform(),
    "rademacher": fx.Rademacher(),
}
_COUNTS: dict[str, fx.Rule] = {
    "poisson_small": fx.Poisson(15.7),
    "poisson": fx.Poisson(16.3),
    "poisson_huge": fx.Poisson(7.1e18),
    "binomial_small": fx.Binomial(40, 0.7),
    "binomial": fx.Binomial(34, 0.47),
    "binomial_huge": fx.Binomial((1 << 63) - 1, 0.9),
    "negative_binomial_small": fx.NegativeBinomial(2.2, 0.13),
    "negative_binomial": fx.NegativeBinomial(0.8, 0.03),
    "geometric": fx.Geometric(0.07),
    "geometric_tiny": fx.Geometric(1e-17),
    "categorical": fx.Categorical([k % 7 / 3 for k in range(100)]),
}
_ROWS: Parts = (((7, 70), None), ((1 << 40, 70), np.s_[[1 << 33, -1], ::-3]))
_LINES: dict[str, Parts] = {
    "permutation_short": (((30, 5), None), ((1 << 50, 32), np.s_[-3:, 1:])),
    "permutation_lines": (((9, 33), None), ((1 << 50, 40), np.s_[-3:, 1:])),
    "permutation": (((10**15,), np.s_[-300:]), ((1 << 58,), np.s_[:999:7])),
}


def sampler_cases(plain: Parts) -> Iterator[tuple[str, fx.Rule, str, int, Parts]]:
    """Each one's label, rule, dtype, rounds and parts."""
    ramp = np.arange(70.0)
    cut = fx.TruncatedNormal(ramp / 4 - 7, 0.7, low=0.3, high=ramp[::-1] / 9 + 0.4)
    for dtype in "float32", "float64":
        yield from ((label, rule, dtype, 10, plain) for label, rule in _FLOATS.items())
        yield "dirichlet", fx.Dirichlet(ramp % 9 / 4), dtype, 10, _ROWS
        yield "dirichlet_small", fx.Dirichlet(ramp / 1e4), dtype, 10, _ROWS
        yield "truncated_normal_arrays", cut, dtype, 10, _ROWS
    yield from ((label, rule, "int64", 10, plain) for label, rule in _COUNTS.items())
    yield from ((label, fx.Permutation(), "int64", 10, parts) for label, parts in _LINES.items())
    yield "chi_square", fx.ChiSquare(3), "bfloat16", 7, plain
    yield "gumbel", _FLOATS["gumbel"], "float16", 7, plain
    yield "open_uniform", _FLOATS["open_uniform"], "float8_e4m3fn", 10, plain
    yield "poisson_arrays", fx.Poisson(ramp), "float16", 7, _ROWS
    yield (
        "categorical_rows",
        fx.Categorical(ramp[:, None] % [3, 1, 8, 5] + [0, 0, 0, 1]),
        "uint8",
        10,
        _ROWS,
    )
    for dtype in "uint8", "uint16":
        yield from (("bits", fx.Bits(), dtype, rounds, plain) for rounds in (10, 7))
