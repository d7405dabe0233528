"""Evenly spaced values on an interval."""

import math
from dataclasses import dataclass
from fractions import Fraction

from fillox.engine.core.checks import require_ordered
from fillox.engine.core.dtypes import (
    FLOATS,
    DType,
    float_format,
    require_inhabited,
    require_within,
)
from fillox.engine.core.formats import FloatFormat, Real
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.constant import constant_of, constant_program
from fillox.engine.elementwise.lanewise import working_kind
from fillox.engine.elementwise.parameters import REAL, Parameter
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import F32, Lanes, all_of, clamp, fma, select, smaller
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, spanning
from fillox.engine.maths.rounding import below, ceiling, exact_sum, nearest
from fillox.engine.maths.words import Word, words


@spanning(1)
def stepped(block: Block, low: Lanes, step: Lanes) -> list[Lanes]:
    """low + u * width, rounded once. A step is finite even when the width overflows."""
    return [fma(word.steps(), step, low) for word in words(block, low.kind)]


def scaled(block: Block, low: Lanes, width: Lanes) -> list[Lanes]:
    """The same, for a width so small that a step would be subnormal."""
    unit = 1 / (1 << (24 if low.kind == F32 else 53))
    return [fma(word.steps() * unit, width, low) for word in words(block, low.kind)]


def _bounds(low: Lanes, high: Lanes, stored: FloatFormat) -> tuple[Lanes, Lanes]:
    """`_between`'s least and greatest, on lanes."""
    limit = smaller(nearest(high, stored), nearest(nearest(high, stored.working), stored))
    greatest = below(limit, stored)
    return select(low == -high, 0.0 - greatest, ceiling(low, stored)), greatest


@dataclass(frozen=True, repr=False, eq=False)
class Uniform(Elementwise):
    """Uniform on [low, high). `low <= x < high` holds in the stored dtype.

    Parameters
    ----------
    low, high : float or array
        Finite, and in that order. If they are equal, every element is that value.

    Examples
    --------
    >>> x = fx.sample(10**5, fx.Uniform(-1, 3), seed=0)
    >>> bool(-1 <= x.min() and x.max() < 3), round(float(x.mean()), 1)
    (True, 1.0)
    """

    low: Parameter = 0.0
    high: Parameter = 1.0

    _domains = {"low": REAL, "high": REAL}
    _is_quick = True

    def _relate(self) -> None:
        require_ordered(self.low, self.high)

    def _program(self, dtype: DType) -> Program:
        stored, low, high = float_format(dtype, self), self.low, self.high
        if low == high:
            return constant_program(low + 0.0, dtype, self)
        # Then no sum overflows float64, and a step is not subnormal there.
        if 1e-250 < high - low < 1e250:
            return self._between(low, high, stored, dtype)
        return self._between(Fraction(low), Fraction(high), stored, dtype)

    def _between(self, low: Real, high: Real, stored: FloatFormat, dtype: DType) -> Program:
        working = stored.working
        start, limit = working.round(low), working.round(high)
        if -low > stored.largest or high > stored.largest:
            require_within(dtype, self, stored.round(low), stored.round(high))
        # `x < high` rounds `high` to the dtype first, in some libraries by way of float32.
        if stored is not working:
            limit = min(stored.round(high), stored.round(limit))
        greatest = stored.below(limit)
        if low == -high:
            least = 0 - greatest
        else:
            least = start if stored is working and start >= low else stored.round(low, math.ceil)
        require_inhabited(dtype, self, least, greatest)

        width = working.sum(high, -low)
        step = width / (1 << working.precision)
        if step < working.smallest_normal:
            return Program.of_floats(scaled, stored, start, width, least, greatest, clamped=True)
        if least <= start and working.sum(start, width, -step) <= greatest:
            return Program.of_floats(stepped, stored, start, step)
        if least == 0 <= start:
            # No value is below it, and a bound of zero would keep a GPU from its quickest clamp.
            least = stored.below(least)
        return Program.of_floats(stepped, stored, start, step, least, greatest, clamped=True)

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Four) -> list[Lanes]:
        stored, kind = FLOATS[dtype], working_kind(dtype)

        def value(word: Word, low: Lanes, high: Lanes) -> Lanes:
            # A width that would overflow is halved, and u doubled.
            is_wide = high * 0.5 - low * 0.5 > stored.working.largest / 4
            share, unit = select(is_wide, low.like(0.5), 1.0), 1 / (1 << stored.working.precision)
            width = exact_sum(high * share, -low * share, stored.working)
            u = word.steps() * select(is_wide, low.like(2 * unit), unit).to(kind)
            least, greatest = (x.to(kind) for x in _bounds(low, high, stored))
            x = clamp(fma(u, width.to(kind), low.to(kind)), least, greatest)
            return select(low == high, constant_of(low, dtype), x)

        return list(map(value, words(block, kind), *parameters))

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Lanes) -> Lanes:
        (low, high), stored = parameters, FLOATS[dtype]
        least, greatest = _bounds(low, high, stored)
        is_within = all_of(abs(nearest(x, stored)) <= stored.largest for x in parameters)
        return is_within & ((low == high) | ((low < high) & (least <= greatest)))
