"""Student's t, by Bailey's polar form (1994), which needs no rejection."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

from fillox.engine.elementwise.continuous import HEAVY, Continuous
from fillox.engine.elementwise.parameters import POSITIVE, Parameter
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import Kind, Lanes, smaller, sqrt
from fillox.engine.ir.spec import Block
from fillox.engine.maths.exponential import expm1, scaled_exp
from fillox.engine.maths.precise import LN2
from fillox.engine.maths.sine import scaled_sine
from fillox.engine.maths.words import Word, words

_RADIAL = 5
"""The radius's first plane."""


def _polar(angular: Word, radial: Word, df: Lanes) -> Lanes:
    """sin(t) sqrt(df (v^(-2 / df) - 1)), in a form that overflows only if its value does."""
    # By then it is a normal, to the last bit.
    df, sine = smaller(df, float(1 << 64)), scaled_sine(angular.centred())
    y = radial.minus_log2() * (LN2 / df).to(sine.kind)
    return scaled_exp(y, sine * sqrt(expm1(y * -2.0) * (df / (-2 * LN2)).to(sine.kind)))


@cache
def _fewest_degrees(largest: float) -> float:
    """The tails beyond x hold about (sqrt(df) / x)^df times a constant."""
    df = 1.0
    for _ in range(20):
        constant = math.gamma((df + 1) / 2) / math.gamma(df / 2 + 1) / math.sqrt(math.pi)
        df = math.log(HEAVY * constant) / (math.log(largest) - math.log(df) / 2)
    return df


@dataclass(frozen=True, repr=False, eq=False)
class StudentT(Continuous):
    """Student's t distribution. A value beyond the dtype's range is stored as its largest.

    Parameters
    ----------
    df : float or array
        The degrees of freedom, more than 0.

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.StudentT(12), seed=0).var()), 1)
    1.2
    """

    df: Parameter

    _domains = {"df": POSITIVE}

    @classmethod
    def _draw(cls, block: Block, kind: Kind, *parameters: Four) -> list[Lanes]:
        return list(map(_polar, words(block, kind), words(block, kind, _RADIAL), *parameters))

    @staticmethod
    def _within(largest: float, df: Any) -> Any:
        return df >= _fewest_degrees(largest)
