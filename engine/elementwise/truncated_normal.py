"""The normal distribution on an interval, by its inverse CDF."""

import math
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction

from fillox.engine.core.checks import non_negative, real, require_ordered
from fillox.engine.core.dtypes import (
    DType,
    float_format,
    require_computable,
    require_inhabited,
    require_within,
)
from fillox.engine.core.formats import FloatFormat
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.constant import constant_program
from fillox.engine.elementwise.normal import REACH
from fillox.engine.ir.lanes import U32, Lanes, flip_sign, fma, select, width
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, Transform
from fillox.engine.maths import quantile
from fillox.engine.maths.logarithm import minus_log2
from fillox.engine.maths.precise import upper_tail
from fillox.engine.maths.words import Word, words

_INFINITY = Fraction(1 << 1100)
"""Stands in for an infinite bound: it is hundreds of sigmas from any mean."""


def _sign_mask(x: Lanes) -> Lanes:
    """A uint32 of all ones where the sign bit is set."""
    return -(x.bits() >> (width(x.kind) - 1)).resize(U32)


def bulk(block: Block, mean: Lanes, std: Lanes, span: Lanes, middle: Lanes) -> list[Lanes]:
    """For an interval around the mean that stays out of the tails. 2 CDF - 1 is linear in v.

    On [-2, 2] the worst relative error is 5.51 eps in float32, at word 0x01bf57c0. The worst found
    in float64 is 3.55 eps, at word 0x00abc847c2537638.
    """
    levels = [fma(word.centred(), span, middle) for word in words(block, mean.kind)]
    return [fma(quantile.bulk_quantile(y), std, mean) for y in levels]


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


@dataclass(frozen=True, repr=False)
class TruncatedNormal(Elementwise):
    """Normal(mean, std), given that it lies in [low, high].

    The bounds are values, not sigmas, and can be infinite. `std` is that before the cut. The
    interval must come within 64 sigmas of the mean.
    """

    mean: float = 0.0
    std: float = 1.0
    _: KW_ONLY
    low: float
    high: float

    def __post_init__(self) -> None:
        self._set(mean=real("mean", self.mean), std=non_negative("std", self.std))
        self._set(low=real("low", self.low, infinite=True))
        self._set(high=real("high", self.high, infinite=True))
        require_ordered(self.low, self.high)
        if self.low == math.inf or self.high == -math.inf:
            raise ValueError(f"low and high must enclose a finite value, got {self!r}.")
        low, high = self._exact_bounds()
        distance = max(low - Fraction(self.mean), Fraction(self.mean) - high)
        if low < high and distance > 0 and not self.std:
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
