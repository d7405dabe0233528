"""Evenly spaced values on an interval."""

import math
from dataclasses import dataclass
from fractions import Fraction

from fillox.engine.checks import real, require_ordered
from fillox.engine.distributions.base import Elementwise
from fillox.engine.distributions.constant import constant_program
from fillox.engine.dtypes import (
    DType,
    FloatFormat,
    float_format,
    require_inhabited,
    require_within,
)
from fillox.engine.lanes import F32, Lanes, fma
from fillox.engine.maths.philox import Planes
from fillox.engine.maths.words import words
from fillox.engine.program import Program


def stepped(planes: Planes, low: Lanes, step: Lanes) -> list[Lanes]:
    """low + u * width, rounded once. A step is finite even when the width overflows."""
    return [fma(word.steps(), step, low) for word in words(planes, low.kind)]


def scaled(planes: Planes, low: Lanes, width: Lanes) -> list[Lanes]:
    """The same, for a width so small that a step would be subnormal."""
    unit = 1 / (1 << (24 if low.kind == F32 else 53))
    return [fma(word.steps() * unit, width, low) for word in words(planes, low.kind)]


def _bounds(low: Fraction, high: Fraction, stored: FloatFormat) -> tuple[Fraction, Fraction]:
    """The least and greatest value to store."""
    # `x < high` rounds `high` to the dtype first, in some libraries by way of float32.
    limit = min(high, stored.round(high), stored.round(stored.working.round(high)))
    greatest = stored.below(limit)
    return -greatest if low == -high else stored.round(low, math.ceil), greatest


@dataclass(frozen=True, repr=False)
class Uniform(Elementwise):
    """Uniform on [low, high). `low <= x < high` holds in the stored dtype."""

    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        self._set(low=real("low", self.low), high=real("high", self.high))
        require_ordered(self.low, self.high)

    def _program(self, dtype: DType) -> Program:
        stored = float_format(dtype, self)
        low, high = Fraction(self.low), Fraction(self.high)
        if low == high:
            return constant_program(float(low), dtype, self)
        require_within(dtype, self, stored.round(low), stored.round(high))
        least, greatest = _bounds(low, high, stored)
        require_inhabited(dtype, self, least, greatest)

        working, steps = stored.working, 1 << stored.working.precision
        start, width = working.round(low), working.round(high - low)
        last = working.round(start + width * (steps - 1) / steps)
        bounds = () if least <= start and last <= greatest else (least, greatest)
        if width / steps < working.smallest_normal:
            return Program.of_floats(scaled, dtype, (start, width), (least, greatest))
        return Program.of_floats(stepped, dtype, (start, width / steps), bounds)
