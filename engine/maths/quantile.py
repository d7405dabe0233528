"""The inverse of the normal distribution function."""

from collections.abc import Sequence
from fractions import Fraction

from fillox.engine.ir.lanes import Lanes, Operand, fma, polynomial, sqrt, width
from fillox.engine.maths import precise
from fillox.engine.maths.coefficients import (
    BULK_DENOMINATOR,
    BULK_NUMERATOR,
    TAIL_DENOMINATOR,
    TAIL_NUMERATOR,
)

BULK_SIGMAS = Fraction(33, 16)
"""A little over 2, so that a cut at two sigmas is inside however its bounds were rounded."""
FURTHEST_SIGMAS = 64
"""The furthest start for which the fit covers every offset."""


def bulk_quantile(y: Lanes) -> Lanes:
    """sqrt(2) erfinv(y), for results within BULK_SIGMAS of 0."""
    s, bits = fma(y, y, -1.0), width(y.kind)
    return y * polynomial(s, BULK_NUMERATOR[bits]) / polynomial(s, BULK_DENOMINATOR[bits])


def offset_from_start(halvings: Lanes, start: Sequence[Operand]) -> Lanes:
    """How far beyond a start the upper tail's probability has halved this many times.

    The quantile is R(t) = (t - 1) N(t) / D(t), where the tail's probability is 2^(-t^2). Dividing
    R(t) - R(t0) by t - t0 beforehand leaves no subtraction here, so a tiny offset far out in the
    tail keeps its relative accuracy. `start` comes from `start_at`.
    """
    start_halvings, t0, *numerator = start
    t = sqrt(halvings + start_halvings)
    denominator = (t + t0) * polynomial(t, TAIL_DENOMINATOR[width(t.kind)])
    return halvings * polynomial(t, numerator) / denominator


def start_at_median(bits: int) -> list[float]:
    return [1.0, 1.0, *TAIL_NUMERATOR[bits]]


def start_at(probability: Fraction, bits: int) -> list[Fraction]:
    """t0^2, t0 and the coefficients of D(t) (R(t) - R(t0)) / (t - t0), given the tail's mass."""
    halvings = -precise.log(probability) / precise.LN2
    t0 = precise.root(halvings)
    numerator, denominator = (
        [Fraction(c) for c in table[bits]] for table in (TAIL_NUMERATOR, TAIL_DENOMINATOR)
    )
    zero = Fraction(0)
    raised = [a - b for a, b in zip([zero, *numerator], [*numerator, zero], strict=True)]
    (at_start, first), (below, second) = _divide(raised, t0), _divide([*denominator, zero], t0)
    return [halvings, t0, *(a - at_start / below * b for a, b in zip(first, second, strict=True))]


def _divide(coefficients: Sequence[Fraction], x: Fraction) -> tuple[Fraction, list[Fraction]]:
    """The remainder and quotient of a polynomial in t, divided by t - x."""
    partial = [Fraction(0)]
    for coefficient in reversed(coefficients):
        partial.append(partial[-1] * x + coefficient)
    return partial[-1], partial[-2:0:-1]
