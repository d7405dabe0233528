"""The two methods of the Poisson and the binomial: for small means, and for all others."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from operator import add
from typing import Any, TypeAlias

from fillox.engine.elementwise.retries import Fresh, retried
from fillox.engine.ir.control import Attempt, Four, rarely, repeat
from fillox.engine.ir.lanes import F32, F64, Lanes, any_of, floor, fma, select, sqrt
from fillox.engine.ir.spec import Block
from fillox.engine.maths.deviance import deviance, rough_stirling_error, stirling_error
from fillox.engine.maths.exponential import exp

_Side: TypeAlias = tuple[Lanes, Lanes, Lanes]
"""The arguments of `deviance`, for the successes or the failures."""

SMALL_MEAN = 16.0
IDLE_MEAN = 1000.0
"""For an idle lane in a rejection, as 0 is in a search. Its own would hold the others up."""
PLANE, ATTEMPTS = 80, 44
"""Each attempt fails at most 26% of the time, so all do with a probability below 2^-85."""
_NO_COUNT = (1 << 64) - 1
_LONGEST_SEARCH = 1000.0
"""No valid parameters get this far."""


def search(fresh: Fresh, first: Lanes, ratio: Callable[[Lanes], Lanes]) -> tuple[Lanes, Lanes]:
    """An attempt that cannot fail: inversion, where P(k + 1) = P(k) ratio(k) / (k + 1)."""
    v = fresh(F64, PLANE)[0].open_unit()

    def step(k: Lanes, mass: Lanes, total: Lanes, count: Lanes) -> tuple[Lanes, list[Lanes]]:
        following = mass * (ratio(k) * (1.0 / (k + 1.0)))
        # Rounding can leave the total just short of v for ever.
        goes_on = v > select((total + following > total) & (k < _LONGEST_SEARCH), total, 2.0)
        return goes_on, [k + 1.0, following, total + following, select(goes_on, k + 1.0, count)]

    zero = v.like(0.0)
    return repeat([zero, first, first, v.target.varying(zero)], step)[3].truncated(), zero != zero


def until_accepted(
    block: Block, pending: Four, otherwise: Four, given: Sequence[Four], attempt: Attempt
) -> list[Lanes]:
    """The first attempt is made apart, since one that every element makes gets wider vectors."""

    def first(*arguments: Any) -> tuple[Lanes, Lanes]:
        count, rejected = attempt(*arguments)
        return select(rejected, _NO_COUNT, count), rejected

    counts = retried(block, pending, otherwise, given, first, 1)
    again = [count == _NO_COUNT for count in counts]
    return retried(block, again, counts, given, lambda t, *x: attempt(t + 1, *x), ATTEMPTS - 1)


def _is_over(height: Lanes, factor: Lanes, sides: list[_Side], is_out: Lanes) -> Lanes:
    """is_out, or height >= factor * exp(-surprise). float32 settles all but the close calls."""

    def exact() -> list[Lanes]:
        surprise = reduce(add, (deviance(*side) + stirling_error(side[0]) for side in sides))
        return [is_out | (height >= factor * exp(-surprise))]

    narrow = [[x.to(F32) for x in side] for side in sides]
    surprise = reduce(add, (deviance(*side) + rough_stirling_error(side[0]) for side in narrow))
    rough_height, bar = height.to(F32), factor.to(F32) * exp(-surprise)
    is_close = abs(rough_height - bar) <= fma(bar, 1 / (1 << 12), 1 / (1 << 80))
    is_close |= any_of(abs(z - 1.0) < 1.0 for z, _, _ in narrow)
    return rarely(is_close, exact, [is_out | (rough_height >= bar)])[0]


def transformed_rejection(
    turn: Lanes, fresh: Fresh, mean: Lanes, p: Lanes | None = None, n: Lanes | None = None
) -> tuple[Lanes, Lanes]:
    """One attempt at a Poisson, or with p and n at a binomial, whose `mean` is then (n + 1) p.

    The hat has the form of Hörmann's (1993), with constants that cover both distributions. The
    count is found as an offset from the mean's whole part, so that it stays exact past 2^53.
    """
    first, second = fresh(F64, 4 * turn + PLANE)
    base = floor(mean)
    sigma = sqrt(mean if p is None else mean * (1.0 - p))
    a, b = fma(sigma, 0.0625, Fraction("-0.02")), fma(sigma, Fraction("2.53"), 1.0)
    middle = (mean - base) + (0.4375 if p is None else fma(p, -0.875, 0.4375))
    u = first.centred()
    edge = 0.5 - abs(u)
    offset = floor(fma((a + a) / edge + b, u, middle))

    z, excess = base + (offset + 0.5), (offset + 0.5) - (mean - base)
    sides, is_out = [(z, mean, excess)], (z < 0.0) | (offset > float(1 << 50))
    if n is not None:
        sides.append(((n - base) - (offset - 0.5), (n + 1.0) - mean, -excess))
        is_out |= sides[1][0] < 0.0
    height = second.open_unit() * fma(sigma, Fraction("2.825"), 1.5)
    rejected = _is_over(height * (edge * edge), fma(b, edge * edge, a), sides, is_out)
    # Next to this float, a whole number stands in the low bits.
    rounder = mean.like(float(3 << 51))
    planted = select(rejected, rounder, offset + rounder)
    return planted.bits() + (base.truncated() - rounder.bits()), rejected
