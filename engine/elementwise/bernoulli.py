"""Ones with a given probability, from the mask planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fillox.engine.core.checks import probability
from fillox.engine.core.dtypes import DType, exact_pattern
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.constant import constant_program
from fillox.engine.ir.control import rarely
from fillox.engine.ir.lanes import Lanes, any_of, select
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, Pair

MASK_HIGH, MASK_LOW = 3, 4
"""The planes of the mask word M."""


def threshold(p: float) -> int:
    """round(p * 2^64), which needs 65 bits only when p is 1."""
    return round(Fraction(p) * (1 << 64))


def masked(block: Block, limit: Pair, values: Sequence[Lanes]) -> list[Lanes]:
    """Each value where its M is below the (high, low) limit, and zero elsewhere."""
    high, low = limit

    def break_ties() -> list[Lanes]:
        return [
            select((major < high) | ((major == high) & (minor < low)), x, 0)
            for major, minor, x in zip(
                block.plane(MASK_HIGH), block.plane(MASK_LOW), values, strict=True
            )
        ]

    majors = block.plane(MASK_HIGH)
    usual = [select(major < high, x, 0) for major, x in zip(majors, values, strict=True)]
    return rarely(any_of(major == high for major in majors), break_ties, usual)


def narrow(block: Block, limit: Lanes, one: Lanes) -> list[Lanes]:
    return masked(block, limit.halves(), [one.halves()[1]] * 4)


def wide(block: Block, limit: Lanes, one: Lanes) -> list[Lanes]:
    return masked(block, limit.halves(), [one] * 4)


@dataclass(frozen=True, repr=False)
class Bernoulli(Elementwise):
    """1 with probability `p`, to within 2^-65, and otherwise 0. The same in every dtype.

    It is independent of the other distributions under the same seed and name.
    """

    p: float

    _default_dtype = np.dtype(bool)

    def __post_init__(self) -> None:
        self._set(p=probability("p", self.p))

    def _program(self, dtype: DType) -> Program:
        if self.p == 1:
            return constant_program(1, dtype, self)
        transform = wide if dtype.itemsize == 8 else narrow
        return Program.of_bits(transform, dtype, (threshold(self.p), exact_pattern(1, dtype, self)))
