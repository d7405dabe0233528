"""The normal distribution on an interval, by its inverse CDF."""

import math
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction

from fillox.engine.core.checks import require_ordered
from fillox.engine.core.dtypes import (
    FLOATS,
    DType,
    float_format,
    require_computable,
    require_inhabited,
    require_within,
)
from fillox.engine.core.formats import FloatFormat
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.constant import constant_of, constant_program
from fillox.engine.elementwise.lanewise import working_kind
from fillox.engine.elementwise.normal import REACH
from fillox.engine.elementwise.parameters import BOUND, NON_NEGATIVE, REAL, Parameter
from fillox.engine.ir.control import Four, attempts
from fillox.engine.ir.lanes import (
    F64,
    U32,
    Lanes,
    all_of,
    clamp,
    flip_sign,
    fma,
    larger,
    select,
    smaller,
    width,
)
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, Transform, spanning
from fillox.engine.maths import quantile
from fillox.engine.maths.logarithm import minus_log2
from fillox.engine.maths.precise import upper_tail
from fillox.engine.maths.rounding import ceiling, flooring, nearest
from fillox.engine.maths.truncation import truncated
from fillox.engine.maths.words import Word, Word64, words

_INFINITY = Fraction(1 << 1100)
"""Stands in for an infinite bound: it is hundreds of sigmas from any mean."""


def _sign_mask(x: Lanes) -> Lanes:
    """A uint32 of all ones where the sign bit is set."""
    return -(x.bits() >> (width(x.kind) - 1)).resize(U32)


@spanning(1)
def bulk(block: Block, mean: Lanes, std: Lanes, span: Lanes, middle: Lanes) -> list[Lanes]:
    """For an interval around the mean that stays out of the tails. 2 CDF - 1 is linear in v.

    On [-2, 2] the worst relative error is 5.51 eps in float32, at word 0x01bf57c0. The worst found
    in float64 is 3.55 eps, at word 0x00abc847c2537638.
    """
    levels = [fma(word.centred(), span, middle) for word in words(block, mean.kind)]
    return [fma(quantile.bulk_quantile(y), std, mean) for y in levels]


@spanning(1)
def central(
    block: Block, mean: Lanes, std: Lanes, span: Lanes, middle: Lanes, below: Lanes, above: Lanes
) -> list[Lanes]:
    """For any interval around the mean. `below` and `above` are twice the mass that is cut off.

    On [-3, 3] the worst relative error is 5.99 eps in float32, at word 0x576253c0, and the worst
    found in float64 is 3.66 eps, at word 0x5a82. On [-1, inf) it is 6.33 eps in float32, of the
    value or the median if that is larger, at word 0x9774ebbe.
    """

    def value(word: Word) -> Lanes:
        y = fma(word.centred(), span, middle)
        lower = _sign_mask(y)
        from_end = word.mirrored(~lower).open_unit()
        outside = fma(from_end, span, select(lower == 0, above, below))
        halvings = minus_log2(outside, abs(y))
        size = quantile.offset_from_start(halvings, quantile.start_at_median(width(y.kind)))
        return fma(flip_sign(size, y), std, mean)

    return [value(word) for word in words(block, mean.kind)]


def tail(
    block: Block, near: Lanes, scale: Lanes, inside: Lanes, beyond: Lanes, *start: Lanes
) -> list[Lanes]:
    """For an interval on one side of the mean, as an offset from its `near` bound.

    Of the mass past that bound, the interval holds the share `inside`, and the rest is `beyond`.
    `scale` is the std, negated for an interval below the mean.

    On [0, inf) the worst relative error is 5.66 eps in float32, at word 0x0113aede, and the worst
    found in float64 is 2.98 eps, at word 0x8e751eb764d09913. It falls further from the mean.
    """

    def value(word: Word) -> Lanes:
        outward = word.mirrored(_sign_mask(scale))
        left = fma(outward.complement().open_unit(), inside, beyond)
        halvings = minus_log2(left, outward.open_unit() * inside)
        return fma(quantile.offset_from_start(halvings, start), scale, near)

    return [value(word) for word in words(block, near.kind)]


def flat(block: Block, low: Lanes, length: Lanes) -> list[Lanes]:
    """For an interval so narrow that the density on it is constant to working precision."""
    return [fma(word.open_unit(), length, low) for word in words(block, low.kind)]


@dataclass(frozen=True, repr=False, eq=False)
class TruncatedNormal(Elementwise):
    """Normal(mean, std), given that it lies in [low, high].

    Parameters
    ----------
    mean, std : float or array
        Those before the cut. `std` is 0 or more.
    low, high : float or array
        Values, not sigmas. They can be infinite. The interval must come within 64 sigmas of the
        mean.

    Examples
    --------
    >>> x = fx.sample(10**5, fx.TruncatedNormal(std=0.02, low=-0.04, high=0.04), seed=0)
    >>> round(float(abs(x).max()), 3), round(float(x.std()), 3)
    (0.04, 0.018)
    """

    mean: Parameter = 0.0
    std: Parameter = 1.0
    _: KW_ONLY
    low: Parameter
    high: Parameter

    _domains = {"mean": REAL, "std": NON_NEGATIVE, "low": BOUND, "high": BOUND}

    def _relate(self) -> None:
        require_ordered(self.low, self.high)
        if self.low == math.inf or self.high == -math.inf:
            raise ValueError(f"low and high must enclose a finite value, got {self!r}.")
        if self.low <= self.mean <= self.high:
            return
        low, high = self._exact_bounds()
        distance = max(low - Fraction(self.mean), Fraction(self.mean) - high)
        if low < high and not self.std:
            raise ValueError(f"with std=0 the mean must lie between low and high, got {self!r}.")
        if low < high and distance > quantile.FURTHEST_SIGMAS * Fraction(self.std):
            raise ValueError(
                f"low and high lie more than {quantile.FURTHEST_SIGMAS} std from the mean in "
                f"{self!r}, which cannot be sampled accurately. They are values, not sigmas."
            )

    def _exact_bounds(self) -> tuple[Fraction, Fraction]:
        low = -_INFINITY if math.isinf(self.low) else Fraction(self.low)
        return low, _INFINITY if math.isinf(self.high) else Fraction(self.high)

    def _program(self, dtype: DType) -> Program:
        stored = float_format(dtype, self)
        mean, std, (low, high) = Fraction(self.mean), Fraction(self.std), self._exact_bounds()
        if low == high:
            return constant_program(float(low), dtype, self)
        reach = REACH[stored.working.bits] * std
        extremes = max(low, min(high, mean) - reach), min(high, max(low, mean) + reach)
        require_within(dtype, self, *map(stored.round, extremes))
        largest = Fraction(stored.largest)
        least = stored.round(max(low, -largest), math.ceil)
        greatest = stored.round(min(high, largest), math.floor)
        require_inhabited(dtype, self, least, greatest)
        if not std:
            return constant_program(float(min(max(mean, least), greatest)), dtype, self)
        transform, parameters = _choose(mean, std, low, high, stored.working)
        require_computable(dtype, self, *map(stored.working.round, parameters))
        return Program.of_floats(transform, stored, *parameters, least, greatest, clamped=True)

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Four) -> list[Lanes]:
        kind = working_kind(dtype)

        def element(_: Lanes, major: Lanes, minor: Lanes, *given: Lanes) -> tuple[Lanes, Lanes]:
            mean, std, low, high = given
            least, greatest = (x.to(kind) for x in _inner_bounds(low, high, FLOATS[dtype]))
            x = truncated(Word64(major, minor), *given).to(kind)
            x = clamp(select(std == 0.0, constant_of(mean, dtype), x), least, greatest)
            return select(low == high, constant_of(low, dtype), x), major != major

        # A word of 32 bits stands for the same v as it does in float32.
        majors, minors = (
            block.planes(0, 1) if kind == F64 else ([w | 1 for w in block.plane(0)], [])
        )
        given = [majors, minors or [majors[0].like(0)] * 4, *parameters]
        zeros = [parameters[0][0].like(0.0).to(kind)] * 4
        return attempts([w == w for w in majors], zeros, given, element)

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Lanes) -> Lanes:
        (mean, std, low, high), stored = parameters, FLOATS[dtype]
        origin, reach = clamp(mean, low, high), std * REACH[stored.working.bits]
        extremes = larger(low, origin - reach), smaller(high, origin + reach)
        is_within = all_of(abs(nearest(x, stored)) <= stored.largest for x in extremes)
        least, greatest = _inner_bounds(low, high, stored)
        is_near = abs(origin - mean) <= std * quantile.FURTHEST_SIGMAS
        return is_within & ((low == high) | (is_near & (least <= greatest)))


def _inner_bounds(low: Lanes, high: Lanes, stored: FloatFormat) -> tuple[Lanes, Lanes]:
    least, greatest = larger(low, -stored.largest), smaller(high, stored.largest)
    return ceiling(least, stored), flooring(greatest, stored)


def _choose(
    mean: Fraction, std: Fraction, low: Fraction, high: Fraction, working: FloatFormat
) -> tuple[Transform, list[Fraction]]:
    a, b = (low - mean) / std, (high - mean) / std
    if (b - a) * max(Fraction(1), -a, b) < Fraction(1, 4 << working.precision):
        return flat, [low, high - low]
    if a < 0 < b:
        below, above = 2 * upper_tail(-a), 2 * upper_tail(b)
        shared = [mean, std, 2 - below - above, (below - above) / 2]
        in_bulk = max(-a, b) <= quantile.BULK_SIGMAS
        return (bulk, shared) if in_bulk else (central, [*shared, below, above])
    near, scale, start, end = (low, std, a, b) if a >= 0 else (high, -std, -b, -a)
    mass = upper_tail(start)
    beyond = upper_tail(end) / mass
    return tail, [near, scale, 1 - beyond, beyond, *quantile.start_at(mass, working.bits)]
