"""The Poisson distribution, and the negative binomial, which is one with a gamma for its mean."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

from fillox.engine.elementwise.continuous import RARE, reach
from fillox.engine.elementwise.count_methods import (
    IDLE_MEAN,
    SMALL_MEAN,
    search,
    transformed_rejection,
    until_accepted,
)
from fillox.engine.elementwise.counting import Counting
from fillox.engine.elementwise.gamma import gammas
from fillox.engine.elementwise.lanewise import for_each
from fillox.engine.elementwise.parameters import (
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_PROBABILITY,
    Parameter,
)
from fillox.engine.elementwise.retries import Fresh, retried
from fillox.engine.ir.control import Four, rarely
from fillox.engine.ir.lanes import F64, Lanes, all_of, select, smaller
from fillox.engine.ir.spec import Block
from fillox.engine.maths.exponential import exp
from fillox.engine.maths.logarithm import minus_log2_of
from fillox.engine.maths.precise import LN2

_LEAST_SEARCHED_P = 0.125
"""Below it, a negative binomial's tail is too long to search."""


def _searching(_: Lanes, fresh: Fresh, mean: Lanes) -> tuple[Lanes, Lanes]:
    mean = select(mean < SMALL_MEAN, mean, 0.0)
    return search(fresh, exp(-mean), lambda _: mean)


def _rejecting(turn: Lanes, fresh: Fresh, mean: Lanes) -> tuple[Lanes, Lanes]:
    return transformed_rejection(turn, fresh, select(mean < SMALL_MEAN, IDLE_MEAN, mean))


def poissons(block: Block, means: Four) -> list[Lanes]:
    zeros = [means[0].bits().like(0)] * 4
    small = retried(block, [x < SMALL_MEAN for x in means], zeros, [means], _searching, 1)
    is_large = [x >= SMALL_MEAN for x in means]
    return until_accepted(block, is_large, small, [means], _rejecting)


def _has_few_failures(n: Lanes, p: Lanes) -> Lanes:
    return (n * (1.0 - p) < p * SMALL_MEAN) & (p >= _LEAST_SEARCHED_P)


def _searching_failures(_: Lanes, fresh: Fresh, n: Lanes, p: Lanes) -> tuple[Lanes, Lanes]:
    n, q = select(_has_few_failures(n, p), n, 0.0), 1.0 - p
    return search(fresh, exp(n * minus_log2_of(p) * -LN2), lambda k: (n + k) * q)


@cache
def largest_mean(limit: int) -> float:
    """That at which a Poisson rarely passes the limit, by Chernoff's bound."""
    k = limit + 1.0
    if k > 1e6:
        return k - math.sqrt(2 * RARE * k)
    mean = 0.0
    for _ in range(10_000):
        mean = k * math.exp((mean - RARE) / k - 1)
    return mean


@dataclass(frozen=True, repr=False, eq=False)
class Poisson(Counting):
    """The number of events that come at a steady rate.

    Parameters
    ----------
    lam : float or array
        The mean, 0 or more.

    Examples
    --------
    >>> rates = np.array([[0.0], [40.0]])
    >>> fx.sample((2, 10**5), fx.Poisson(rates), seed=0).mean(axis=1).round().tolist()
    [0.0, 40.0]
    """

    lam: Parameter = 1.0

    _domains = {"lam": NON_NEGATIVE}
    _counts = staticmethod(poissons)

    @staticmethod
    def _within(limit: int, lam: Any) -> Any:
        return lam <= largest_mean(limit)


@dataclass(frozen=True, repr=False, eq=False)
class NegativeBinomial(Counting):
    """The number of failures before the `n`th success.

    Parameters
    ----------
    n : float or array
        More than 0. It need not be whole.
    p : float or array
        The probability of a success, in (0, 1].

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.NegativeBinomial(3, 0.25), seed=0).mean()), 1)
    9.0
    """

    n: Parameter
    p: Parameter

    _domains = {"n": POSITIVE, "p": POSITIVE_PROBABILITY}

    @staticmethod
    def _counts(block: Block, n: Four, p: Four) -> list[Lanes]:
        def mixed() -> list[Lanes]:
            means = gammas(block, F64, n, for_each(lambda p: (1.0 - p) / p, p))
            return poissons(block, [smaller(x, float(3 << 62)) for x in means])

        are_few, zeros = for_each(_has_few_failures, n, p), [n[0].bits().like(0)] * 4
        many = rarely(~all_of(are_few), mixed, zeros, is_rare=False)
        return retried(block, are_few, many, [n, p], _searching_failures, 1)

    @staticmethod
    def _within(limit: int, n: Any, p: Any) -> Any:
        mean = n * (1.0 - p) / p
        return (p == 1.0) | (reach(mean, mean / p, 1.0 / p - 2 / 3) <= limit)
