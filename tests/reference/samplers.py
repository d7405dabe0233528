"""Each rule of docs/stream-samplers.md, from a stream's blocks to the stored values."""

import math
from dataclasses import replace
from types import SimpleNamespace

import ml_dtypes
import numpy as np

from tests.reference import choices, counts, shapes, words
from tests.reference.arithmetic import rounded
from tests.reference.functions import Elements, top_bit
from tests.reference.rules import clamp, closed_bounds
from tests.reference.truncated_arrays import truncated_normal

FLOATS = {
    "Gamma": (shapes.gamma, "shape", "scale"),
    "Beta": (shapes.beta, "a", "b"),
    "ChiSquare": (shapes.chi_square, "df"),
    "StudentT": (shapes.student_t, "df"),
    "Laplace": (shapes.laplace, "loc", "scale"),
    "Logistic": (shapes.logistic, "loc", "scale"),
    "Gumbel": (shapes.gumbel, "loc", "scale"),
    "Cauchy": (shapes.cauchy, "loc", "scale"),
    "Weibull": (shapes.weibull, "a", "scale"),
    "Pareto": (shapes.pareto, "a"),
    "Rayleigh": (shapes.rayleigh, "scale"),
}


def sample(shape, rule, dtype, *, seed, name="", rounds=10, generator="philox", positions=None):
    """A whole tensor, or its elements at these C-order positions."""
    seed, algorithm = words.named(seed, name, generator), (rounds, generator)
    return transform(shape, rule, dtype, lambda *at: words.blocks(seed, *at, *algorithm), positions)


@np.errstate(all="ignore")
def transform(shape, rule, dtype, blocks, positions=None):
    """As `sample`, where `blocks(planes, numbers)` gives the four outputs of each block."""
    dtype = np.dtype(dtype)
    if positions is None:
        positions = np.arange(math.prod(shape)).reshape(shape)
    at = Elements(blocks, positions.ravel(), 64 if dtype.itemsize == 8 else 32)
    return _values(at, shape, rule, dtype).astype(dtype).reshape(positions.shape)


def greatest_count(dtype):
    if dtype.kind in "iu":
        return min(np.iinfo(dtype).max, 2**63 - 1)
    return 2 ** (ml_dtypes.finfo(dtype).nmant + 1)


def _values(at, shape, rule, dtype):
    index, wide = np.unravel_index(at.positions, shape), replace(at, n=64)

    def given(*names):
        arrays = (np.asarray(getattr(rule, name), np.float64) + 0.0 for name in names)
        return [np.broadcast_to(x, shape)[index] for x in arrays]

    match kind := type(rule).__name__:
        case _ if kind in FLOATS:
            formula, *names = FLOATS[kind]
            largest = float(ml_dtypes.finfo(dtype).max)
            return clamp(formula(at, *given(*names)), -largest, largest)
        case "OpenUniform":
            info = ml_dtypes.finfo(dtype)
            return clamp(at.word(0).v(), float(info.smallest_subnormal), 1 - float(info.epsneg))
        case "Rademacher":
            return np.where(top_bit(at.word(0)), 1, -1)
        case "Dirichlet":
            return _dirichlet(at, np.broadcast_to(np.asarray(rule.alpha, np.float64), shape))
        case "TruncatedNormal":
            return _truncated(at, dtype, *given("mean", "std", "low", "high"))
        case "Geometric":
            count = counts.geometric(wide, *given("p"))
        case "Poisson":
            count = counts.poisson(wide, *given("lam"))
        case "Binomial":
            count = counts.binomial(wide, np.broadcast_to(rule.n, shape)[index], *given("p"))
        case "NegativeBinomial":
            count = counts.negative_binomial(wide, *given("n", "p"))
        case "Categorical":
            weights = np.asarray(rule.weights, np.float64)
            rows = np.broadcast_to(weights, (*shape, weights.shape[-1]))
            count = choices.categorical(wide, weights[None] if weights.ndim == 1 else rows[index])
        case "Permutation":
            count = choices.permutation(wide, shape[-1])
    return np.minimum(count, greatest_count(dtype)).astype(np.int64)


def _dirichlet(at, alpha):
    n = alpha.shape[-1]
    lines, which = np.unique(at.positions // n, return_inverse=True)
    whole = lines[:, None] * n + np.arange(n)
    rows = alpha[np.unravel_index(whole, alpha.shape)]
    return shapes.dirichlet(replace(at, positions=whole.ravel()), rows)[which, at.positions % n]


def _truncated(at, dtype, mean, std, low, high):
    values = at.real(truncated_normal(at, mean, std, low, high))
    for i in np.flatnonzero((std == 0) | (low == high)):
        values[i] = rounded(low[i] if low[i] == high[i] else mean[i], dtype)
    for interval in set(zip(low[low < high], high[low < high], strict=True)):
        where = (low == interval[0]) & (high == interval[1])
        bounds = closed_bounds(SimpleNamespace(low=interval[0], high=interval[1]), dtype)
        values[where] = clamp(values[where], *bounds)
    return values
