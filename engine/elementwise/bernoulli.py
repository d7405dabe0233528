"""Ones with a given probability, from the mask planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fillox.engine.core.dtypes import DType, exact_pattern
from fillox.engine.core.formats import BITS, Format
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.constant import constant_program
from fillox.engine.elementwise.lanewise import for_each
from fillox.engine.elementwise.parameters import PROBABILITY, Parameter
from fillox.engine.ir.control import Four, rarely
from fillox.engine.ir.lanes import Lanes, any_of, select
from fillox.engine.ir.packing import word_kind
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, each

MASK_HIGH, MASK_LOW = 3, 4
"""The planes of the mask word M."""


def threshold(p: float) -> int:
    """round(p * 2^64), which needs 65 bits only when p is 1."""
    return round(Fraction(p) * (1 << 64))


def masked(block: Block, limit: Lanes | list[Lanes], values: Sequence[Lanes]) -> list[Lanes]:
    """Each value where its M is below the limit, and zero elsewhere."""
    highs, lows = zip(*for_each(Lanes.halves, each(limit)), strict=True)

    def break_ties() -> list[Lanes]:
        return [
            select((major < high) | ((major == high) & (minor < low)), x, 0)
            for major, minor, high, low, x in zip(
                block.plane(MASK_HIGH), block.plane(MASK_LOW), highs, lows, values, strict=True
            )
        ]

    majors = list(zip(block.plane(MASK_HIGH), highs, strict=True))
    usual = [select(major < high, x, 0) for (major, high), x in zip(majors, values, strict=True)]
    return rarely(any_of(major == high for major, high in majors), break_ties, usual)


def kept(block: Block, chances: Four, values: Sequence[Lanes]) -> list[Lanes]:
    """`masked`, given float64 probabilities."""

    def limit(p: Lanes) -> Lanes:
        x, rounder = p * float(1 << 64), float(1 << 52)
        return select(x < rounder, (x + rounder) - rounder, x).truncated()

    chosen = zip(chances, values, masked(block, for_each(limit, chances), values), strict=True)
    return [select(p == 1.0, always, x) for p, always, x in chosen]


def narrow(block: Block, limit: Lanes, one: Lanes) -> list[Lanes]:
    return masked(block, limit, [one.halves()[1]] * 4)


def wide(block: Block, limit: Lanes, one: Lanes) -> list[Lanes]:
    return masked(block, limit, [one] * 4)


@dataclass(frozen=True, repr=False, eq=False)
class Bernoulli(Elementwise):
    """1 with probability `p`, to within 2^-65, and otherwise 0. The same in every dtype.

    It is independent of the other distributions under the same seed and name.

    Parameters
    ----------
    p : float or array
        From 0 to 1.

    Examples
    --------
    >>> mask = fx.sample(10**5, fx.Bernoulli(0.9), seed=0)
    >>> mask.dtype, round(float(mask.mean()), 2)
    (dtype('bool'), 0.9)
    """

    p: Parameter

    _domains = {"p": PROBABILITY}
    _default_dtype = np.dtype(bool)

    def _program(self, dtype: DType) -> Program:
        if self.p == 1:
            return constant_program(1, dtype, self)
        transform = wide if dtype.itemsize == 8 else narrow
        return Program.of_bits(transform, dtype, (threshold(self.p), exact_pattern(1, dtype, self)))

    def _stored(self, dtype: DType) -> Format:
        return BITS[dtype.itemsize]

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Four) -> list[Lanes]:
        one = block.number[0].resize(word_kind(BITS[dtype.itemsize]))
        return kept(block, parameters[0], [one.like(exact_pattern(1, dtype, cls))] * 4)
