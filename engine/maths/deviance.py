"""The pieces of a Poisson probability that keep their accuracy however large the mean is.

With z = k + 1/2, that of k at mean m is exp(-deviance(z, m) - stirling_error(z)) / sqrt(2 pi m).
"""

import math
from fractions import Fraction
from functools import cache

from fillox.engine.ir.control import rarely
from fillox.engine.ir.lanes import F32, Lanes, fma, polynomial, select, width
from fillox.engine.maths.precise import LN2, ROOT_TWO_PI, log

_ATANH = [Fraction(1, odd) for odd in range(3, 23, 2)]
"""(atanh(s) - s) / s^3, in powers of s^2."""
_STIRLING = [
    Fraction(-1, 24),
    Fraction(7, 2880),
    Fraction(-31, 40320),
    Fraction(127, 215040),
    Fraction(-511, 608256),
    Fraction(1414477, 738017280),
]
_LISTED = 8


def deviance(z: Lanes, mean: Lanes, excess: Lanes) -> Lanes:
    """z ln(z / mean) - excess, given excess = z - mean, worked out separately."""
    bits, (fraction, terms) = width(z.kind), (23, 4) if z.kind == F32 else (52, 10)
    # A float's bits are nearly its logarithm. The bias keeps the difference positive.
    bias, planted = 1 << bits - 1, z.like(float(1 << fraction))
    doublings = (z.bits() - mean.bits() + (bias + (1 << fraction - 1))) >> fraction
    near = (mean.bits() + (doublings << fraction ^ bias)).bits_as_float()
    whole = (planted.bits() | doublings).bits_as_float() - (planted + (bias >> fraction))
    gap = mean - near
    rest = excess + gap
    s = rest / (z + near)
    square = s * s
    series = fma((z + z) * square, polynomial(square, _ATANH[:terms]), rest)
    return fma(s, series, fma(z * whole, LN2, gap))


@cache
def _exact_error(k: int) -> Fraction:
    z = k + Fraction(1, 2)
    return log(math.factorial(k) / Fraction(ROOT_TWO_PI)) - z * log(z) + z


def rough_stirling_error(z: Lanes) -> Lanes:
    """Within 2^-16 of `stirling_error`, from z = 2.5 up."""
    inverse = 1.0 / z
    return polynomial(inverse * inverse, _STIRLING[:2]) * inverse


def stirling_error(z: Lanes) -> Lanes:
    """ln(k!) - ln(sqrt(2 pi) (z / e)^z) within 2^-47, for a float64 z = k + 1/2."""
    inverse = 1.0 / z
    series = polynomial(inverse * inverse, _STIRLING) * inverse

    def listed() -> list[Lanes]:
        error = series
        for k in range(_LISTED):
            error = select(z == k + 0.5, z.like(_exact_error(k)), error)
        return [error]

    return rarely(abs(z - _LISTED / 2) < _LISTED / 2, listed, [series])[0]
