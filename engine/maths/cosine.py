"""The cosine of an exact fraction of a turn, in float64 arithmetic that is the same everywhere."""

import math

import numpy as np

from fillox.engine.core.dtypes import Array


def _series(square: Array, odd: int) -> Array:
    """Taylor's, for cos x or sin x / x. Within an eighth of a turn it leaves out under eps / 50."""
    total = np.zeros(square.shape)
    for k in reversed(range(9)):
        # Divided here, and not at import, when the thread's rounding mode could be any.
        total = total * square + (1 - k % 2 * 2) / math.factorial(2 * k + odd)
    return total


def cos_of_quarter_turns(numerators: Array, denominator: int) -> Array:
    """cos(pi/2 * numerators / denominator), within eps, and exact at whole quarters."""
    nearest = (2 * numerators + denominator) // (2 * denominator)
    x = (numerators - nearest * denominator) / denominator * (math.pi / 2)
    cosine, sine = _series(x * x, odd=0), _series(x * x, odd=1) * x
    # Not np.choose, which takes at most 32 axes.
    unsigned = np.where(nearest % 2, sine, cosine)
    return np.where((nearest + 1) % 4 < 2, unsigned, -unsigned)
