"""The cosine of an exact fraction of a turn, in float64 arithmetic that is the same everywhere."""

import math
from collections.abc import Sequence

import numpy as np

from fillox.engine.dtypes import Array

# Taylor's series. Within an eighth of a turn, the first term left out is below eps / 50.
_COS = [(1 - k % 2 * 2) / math.factorial(2 * k) for k in range(9)]
_SIN = [(1 - k % 2 * 2) / math.factorial(2 * k + 1) for k in range(9)]


def _horner(x: Array, coefficients: Sequence[float]) -> Array:
    total = np.full(x.shape, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def cos_of_quarter_turns(numerators: Array, denominator: int) -> Array:
    """cos(pi/2 * numerators / denominator), within eps, and exact at whole quarters."""
    nearest = (2 * numerators + denominator) // (2 * denominator)
    x = (numerators - nearest * denominator) / denominator * (math.pi / 2)
    cosine, sine = _horner(x * x, _COS), _horner(x * x, _SIN) * x
    values: Array = np.choose(nearest % 4, [cosine, -sine, -cosine, sine])
    return values
