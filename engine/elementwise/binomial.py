"""The binomial distribution."""

from dataclasses import dataclass
from typing import Any

from fillox.engine.elementwise.continuous import reach
from fillox.engine.elementwise.count_methods import (
    IDLE_MEAN,
    SMALL_MEAN,
    search,
    transformed_rejection,
    until_accepted,
)
from fillox.engine.elementwise.counting import Counting
from fillox.engine.elementwise.lanewise import Whole, for_each
from fillox.engine.elementwise.parameters import PROBABILITY, TRIALS, Parameter
from fillox.engine.elementwise.poisson import largest_mean
from fillox.engine.elementwise.retries import Fresh, retried
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import Lanes, select, smaller
from fillox.engine.ir.spec import Block
from fillox.engine.maths.exponential import exp
from fillox.engine.maths.logarithm import minus_log2
from fillox.engine.maths.precise import LN2


def _mean(p: Lanes, n: Lanes) -> Lanes:
    return (n + 1.0) * p


def _searching(_: Lanes, fresh: Fresh, p: Lanes, n: Lanes) -> tuple[Lanes, Lanes]:
    n, q = select(_mean(p, n) < SMALL_MEAN, n, 0.0), 1.0 - p
    odds = p / q
    return search(fresh, exp(n * minus_log2(q, p) * -LN2), lambda k: (n - k) * odds)


def _rejecting(turn: Lanes, fresh: Fresh, p: Lanes, n: Lanes) -> tuple[Lanes, Lanes]:
    is_idle = _mean(p, n) < SMALL_MEAN
    p, n = select(is_idle, 0.5, p), select(is_idle, 2 * IDLE_MEAN, n)
    return transformed_rejection(turn, fresh, _mean(p, n), p, n)


@dataclass(frozen=True, repr=False, eq=False)
class Binomial(Counting):
    """The number of successes in `n` trials.

    Parameters
    ----------
    n : int or array
        From 0 to 2**63 - 1. A float must be whole.
    p : float or array
        The probability of a success.

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.Binomial(100, 0.3), seed=0).mean()), 1)
    30.0
    """

    n: Parameter
    p: Parameter

    _domains = {"n": TRIALS, "p": PROBABILITY}

    @staticmethod
    def _counts(block: Block, trials: list[Whole], chances: Four) -> list[Lanes]:
        # It counts whichever outcome is the less likely.
        given = for_each(lambda p: smaller(p, 1.0 - p), chances), [n.real for n in trials]
        means, zeros = for_each(_mean, *given), [trials[0].bits.like(0)] * 4
        small = retried(block, [x < SMALL_MEAN for x in means], zeros, given, _searching, 1)
        is_large = [x >= SMALL_MEAN for x in means]
        counts = until_accepted(block, is_large, small, given, _rejecting)
        each = zip(counts, trials, chances, strict=True)
        return [select(p > 0.5, n.bits - count, count) for count, n, p in each]

    @staticmethod
    def _within(limit: int, n: Any, p: Any) -> Any:
        mean, is_few = n.real * p, (n.bits if isinstance(n, Whole) else n) <= limit
        is_narrow = reach(mean, mean * (1.0 - p), 1 / 3) < limit
        return is_few | is_narrow | (mean < largest_mean(limit))
