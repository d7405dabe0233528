"""Laplace's, the logistic, Gumbel's and Cauchy's: inverse CDFs that are scaled and moved."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar

from fillox.engine.elementwise.continuous import HEAVY, RARE, Continuous
from fillox.engine.elementwise.parameters import NON_NEGATIVE, REAL, Parameter
from fillox.engine.ir.lanes import Lanes, flip_sign, fma
from fillox.engine.maths.logarithm import minus_log2, minus_log2_of
from fillox.engine.maths.precise import LN2
from fillox.engine.maths.sine import scaled_sine
from fillox.engine.maths.words import Word


@dataclass(frozen=True, repr=False, eq=False)
class _Located(Continuous):
    loc: Parameter = 0.0
    scale: Parameter = 1.0

    _domains = {"loc": REAL, "scale": NON_NEGATIVE}

    _standard: ClassVar[Any]
    """word -> the value at loc 0."""
    _unit: ClassVar[Fraction] = LN2
    """That of `_standard`'s value."""
    _reach: ClassVar[float] = RARE + 1

    @classmethod
    def _quantile(cls, word: Word, loc: Lanes, scale: Lanes) -> Lanes:
        x = cls._standard(word)
        return fma(x, (scale * cls._unit).to(x.kind), loc.to(x.kind))

    @classmethod
    def _within(cls, largest: float, loc: Any, scale: Any) -> Any:
        return abs(loc) + scale * cls._reach <= largest


class Laplace(_Located):
    """The double exponential distribution.

    Parameters
    ----------
    loc, scale : float or array
        The median, and the mean distance from it.

    Examples
    --------
    >>> round(float(abs(fx.sample(10**6, fx.Laplace(0, 3), seed=0)).mean()), 1)
    3.0
    """

    @staticmethod
    def _standard(word: Word) -> Lanes:
        tail, sign = word.folded()
        return flip_sign(tail.minus_log2(), sign)


class Logistic(_Located):
    """The distribution of `loc + scale * log(u / (1 - u))`, for a uniform u.

    Parameters
    ----------
    loc, scale : float or array
        The median, and a scale of 0 or more.

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.Logistic(), seed=0).std()), 1)
    1.8
    """

    @staticmethod
    def _standard(word: Word) -> Lanes:
        tail, sign = word.folded()
        outer, inner = tail.open_unit(), tail.complement().open_unit()
        inverse = 1.0 / (inner + 1.0)
        return flip_sign(minus_log2(outer * inverse, (inner + inner) * inverse), sign)


class Gumbel(_Located):
    """The distribution of `loc - scale * log(-log(u))`, for a uniform u. It is always finite.

    Parameters
    ----------
    loc, scale : float or array
        The mode, and a scale of 0 or more.

    Examples
    --------
    >>> bool(np.isfinite(fx.sample(10**6, fx.Gumbel(), seed=0, dtype="float16")).all())
    True
    """

    @staticmethod
    def _standard(word: Word) -> Lanes:
        return minus_log2_of(word.minus_log2() * LN2)


class Cauchy(_Located):
    """Cauchy's distribution. A value beyond the dtype's range is stored as its largest.

    Parameters
    ----------
    loc, scale : float or array
        The median, and its distance from the quartiles.

    Examples
    --------
    >>> round(float(np.median(abs(fx.sample(10**6, fx.Cauchy(0, 2), seed=0)))), 1)
    2.0
    """

    _unit = Fraction(1)
    _reach = 2 * HEAVY / math.pi

    @staticmethod
    def _standard(word: Word) -> Lanes:
        # The cosine is taken as a sine, which keeps its relative accuracy in the tails.
        return scaled_sine(word.centred()) / scaled_sine(word.folded()[0].open_unit() * 0.5)
