"""Evenly spaced values on an interval."""

import math
from dataclasses import dataclass
from fractions import Fraction

from fillox.engine.core.checks import real, require_ordered
from fillox.engine.core.dtypes import (
    DType,
    float_format,
    require_inhabited,
    require_within,
)
from fillox.engine.core.formats import FloatFormat, Real
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.constant import constant_program
from fillox.engine.ir.lanes import F32, Lanes, fma
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.maths.words import words


def stepped(block: Block, low: Lanes, step: Lanes) -> list[Lanes]:
    """low + u * width, rounded once. A step is finite even when the width overflows."""
    return [fma(word.steps(), step, low) for word in words(block, low.kind)]


def scaled(block: Block, low: Lanes, width: Lanes) -> list[Lanes]:
    """The same, for a width so small that a step would be subnormal."""
    unit = 1 / (1 << (24 if low.kind == F32 else 53))
    return [fma(word.steps() * unit, width, low) for word in words(block, low.kind)]


@dataclass(frozen=True, repr=False)
class Uniform(Elementwise):
    """Uniform on [low, high). `low <= x < high` holds in the stored dtype."""

    low: float = 0.0
    high: float = 1.0

    _is_quick = True

    def __post_init__(self) -> None:
        low, high = real("low", self.low), real("high", self.high)
        require_ordered(low, high)
        self._set(low=low, high=high)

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
        return Program.of_floats(stepped, stored, start, step, least, greatest, clamped=True)
