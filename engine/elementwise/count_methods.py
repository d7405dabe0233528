"""The two methods of the Poisson and the binomial: for small means, and for all others."""

from collections.abc import Callable
from fractions import Fraction

from fillox.engine.elementwise.retries import Fresh
from fillox.engine.ir.control import repeat
from fillox.engine.ir.lanes import F64, Lanes, floor, fma, select, sqrt
from fillox.engine.maths.deviance import deviance, stirling_error
from fillox.engine.maths.exponential import exp

SMALL_MEAN = 16.0
PLANE, ATTEMPTS = 80, 44
"""Each attempt fails at most 26% of the time, so all do with a probability below 2^-85."""
_LONGEST_SEARCH = 100.0
"""No valid parameters get this far."""


def search(fresh: Fresh, first: Lanes, ratio: Callable[[Lanes], Lanes]) -> tuple[Lanes, Lanes]:
    """An attempt that cannot fail: inversion, where P(k + 1) = P(k) ratio(k) / (k + 1)."""
    v = fresh(F64, PLANE)[0].open_unit()

    def step(k: Lanes, mass: Lanes, total: Lanes, count: Lanes) -> tuple[Lanes, list[Lanes]]:
        following = mass * (ratio(k) * (1.0 / (k + 1.0)))
        # Rounding can leave the total just short of v for ever.
        goes_on = (v > total) & ((total + following > total) & (k < _LONGEST_SEARCH))
        return goes_on, [k + 1.0, following, total + following, select(goes_on, k + 1.0, count)]

    zero = v.like(0.0)
    return repeat([zero, first, first, v.target.varying(zero)], step)[3].truncated(), zero != zero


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
    surprise = deviance(z, mean, excess) + stirling_error(z)
    is_out = (z < 0.0) | (offset > float(1 << 50))
    if n is not None:
        z = (n - base) - (offset - 0.5)
        surprise += deviance(z, (n + 1.0) - mean, -excess) + stirling_error(z)
        is_out |= z < 0.0
    height = second.open_unit() * fma(sigma, Fraction("2.825"), 1.5)
    rejected = is_out | (height * (edge * edge) >= fma(b, edge * edge, a) * exp(-surprise))
    # Next to this float, a whole number stands in the low bits.
    rounder = mean.like(float(3 << 51))
    planted = select(rejected, rounder, offset + rounder)
    return planted.bits() + (base.truncated() - rounder.bits()), rejected
