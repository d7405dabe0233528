"""The normal distribution, by Box and Muller's transform."""

from dataclasses import dataclass
from fractions import Fraction

from fillox.engine.core.dtypes import FLOATS, DType, float_format, require_within
from fillox.engine.core.formats import FloatFormat
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.constant import constant_of, constant_program
from fillox.engine.elementwise.lanewise import for_each, working_kind
from fillox.engine.elementwise.parameters import NON_NEGATIVE, REAL, Parameter
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import Lanes, flip_sign, fma, polynomial, select, sqrt, width
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, each, spanning
from fillox.engine.maths.coefficients import COS, SIN
from fillox.engine.maths.logarithm import minus_log2_reduced
from fillox.engine.maths.words import Word, words

REACH = {32: Fraction("6.661"), 64: Fraction("9.42")}
"""A little more than the largest standard value, by the width in which it is computed."""


def _pair(radial: Word, angular: Word, means: Four, stds: Four) -> list[Lanes]:
    # The division and the root are slow, so each is followed by work that need not wait for it.
    reduced = radial.log_argument()
    x, sign = angular.half_turns()
    square, bits = x * x, width(x.kind)
    cosine = polynomial(square, COS[bits])
    root = sqrt(minus_log2_reduced(*reduced))
    sine = polynomial(square, SIN[bits]) * x
    # The radius lacks a factor sqrt(2 ln 2), which both polynomials carry.
    radii = for_each(lambda std: flip_sign(root * std, sign), stds)
    return list(map(fma, radii, (cosine, sine), means))


@spanning(2)
def box_muller(block: Block, mean: Lanes | list[Lanes], std: Lanes | list[Lanes]) -> list[Lanes]:
    """mean + std * r * (cos t, sin t) from each pair of words.

    A standard value is within 3.63 r eps in float32, for any two words. That counts the worst
    radius (1.94 eps, at word 0xbf4a113e) with the worst angle (word 0x3fed8160). The worst found
    in float64 is 1.79 r eps, at words 0xffdc6ac975ff277c and 0xfffffd599a0bffbf.
    """
    means, stds = each(mean), each(std)
    first, second, third, fourth = words(block, means[0].kind)
    return _pair(first, second, means[:2], stds[:2]) + _pair(third, fourth, means[2:], stds[2:])


def narrowed(dtype: DType, *parameters: Four) -> list[list[Lanes]]:
    return [[x.to(working_kind(dtype)) for x in four] for four in parameters]


def require_reach(dtype: DType, stored: FloatFormat, rule: object, mean: float, std: float) -> None:
    """Refuse a normal that could overflow. Only one near the limit needs exact arithmetic."""
    if 2 * abs(mean) + 32 * std > stored.largest:
        reach = REACH[stored.working.bits] * Fraction(std)
        require_within(dtype, rule, abs(stored.working.round(Fraction(mean))) + reach)


@dataclass(frozen=True, repr=False, eq=False)
class Normal(Elementwise):
    """Normal with this mean and standard deviation. Reaches 6.66 sigma, or 9.4 in float64.

    Parameters
    ----------
    mean, std : float or array
        `std` is 0 or more. In a complex dtype, each component has that mean and half the variance.

    Examples
    --------
    >>> x = fx.sample(10**5, fx.Normal(5, 2), seed=0)
    >>> round(float(x.mean()), 1), round(float(x.std()), 1)
    (5.0, 2.0)
    """

    mean: Parameter = 0.0
    std: Parameter = 1.0

    _domains = {"mean": REAL, "std": NON_NEGATIVE}
    _span, _is_quick = 2, True

    def _program(self, dtype: DType) -> Program:
        stored = float_format(dtype, self)
        if not self.std:
            return constant_program(self.mean + 0.0, dtype, self)
        require_reach(dtype, stored, self, self.mean, self.std)
        return Program.of_floats(box_muller, stored, self.mean + 0.0, self.std)

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Four) -> list[Lanes]:
        drawn = zip(box_muller(block, *narrowed(dtype, *parameters)), *parameters, strict=True)
        return [select(std == 0.0, constant_of(mean, dtype), x) for x, mean, std in drawn]

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Lanes) -> Lanes:
        (mean, std), stored = (x.to(working_kind(dtype)) for x in parameters), FLOATS[dtype]
        return fma(std, REACH[stored.working.bits], abs(mean)) <= stored.largest
