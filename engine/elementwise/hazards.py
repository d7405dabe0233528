"""Weibull's, Pareto's and Rayleigh's: each an increasing function of an exponential."""

import math
from dataclasses import dataclass
from typing import Any

from fillox.engine.elementwise.continuous import HEAVY, RARE, Continuous, ln
from fillox.engine.elementwise.parameters import NON_NEGATIVE, POSITIVE, Parameter
from fillox.engine.ir.lanes import Lanes, larger, select, sqrt
from fillox.engine.maths.exponential import expm1, scaled_exp
from fillox.engine.maths.logarithm import minus_log2_of
from fillox.engine.maths.precise import LN2, root
from fillox.engine.maths.words import Word


@dataclass(frozen=True, repr=False, eq=False)
class Weibull(Continuous):
    """`scale * x ** (1 / a)` for an exponential x. One beyond the dtype's range is its largest.

    Parameters
    ----------
    a, scale : float or array
        0 or more. As in NumPy, `a=0` gives 0.

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.Weibull(0.5), seed=0).mean()), 1)
    2.0
    """

    a: Parameter
    scale: Parameter = 1.0

    _domains = {"a": NON_NEGATIVE, "scale": NON_NEGATIVE}

    @staticmethod
    def _quantile(word: Word, a: Lanes, scale: Lanes) -> Lanes:
        halvings = minus_log2_of(word.complement().minus_log2() * LN2)
        # A smaller `a` is taken only where the value is 0.
        rate, factor = -LN2 / larger(a, 1 / 4096), select(a == 0.0, 0.0, scale)
        return scaled_exp(halvings * rate.to(halvings.kind), factor.to(halvings.kind))

    @staticmethod
    def _within(largest: float, a: Any, scale: Any) -> Any:
        is_zero = (a == 0.0) | (scale == 0.0)
        return is_zero | (a * (math.log(largest) - ln(scale)) >= math.log(math.log(HEAVY)))


@dataclass(frozen=True, repr=False, eq=False)
class Pareto(Continuous):
    """As in NumPy, the Lomax distribution, which starts at 0. Add 1 for the classical Pareto.

    A value beyond the dtype's range is stored as its largest.

    Parameters
    ----------
    a : float or array
        The tail's exponent, more than 0.

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.Pareto(5), seed=0).mean()), 2)
    0.25
    """

    a: Parameter

    _domains = {"a": POSITIVE}

    @staticmethod
    def _quantile(word: Word, a: Lanes) -> Lanes:
        halvings = word.complement().minus_log2()
        return expm1(halvings * (LN2 / a).to(halvings.kind))

    @staticmethod
    def _within(largest: float, a: Any) -> Any:
        return a >= math.log(HEAVY) / math.log1p(largest)


@dataclass(frozen=True, repr=False, eq=False)
class Rayleigh(Continuous):
    """The length of a vector of two normals.

    Parameters
    ----------
    scale : float or array
        Their standard deviation, which is the mode.

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.Rayleigh(2), seed=0).mean()), 1)
    2.5
    """

    scale: Parameter = 1.0

    _domains = {"scale": NON_NEGATIVE}

    @staticmethod
    def _quantile(word: Word, scale: Lanes) -> Lanes:
        radius = sqrt(word.complement().minus_log2())
        return radius * (scale * root(2 * LN2)).to(radius.kind)

    @staticmethod
    def _within(largest: float, scale: Any) -> Any:
        return scale * math.sqrt(2 * RARE) <= largest
