"""The stream's own words."""

from dataclasses import dataclass

import numpy as np

from fillox.engine.core.dtypes import DType
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.ir.lanes import Lanes, join, select
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block


def narrow(block: Block) -> list[Lanes]:
    return block.plane(0)


def wide(block: Block) -> list[Lanes]:
    return [join(high, low) for high, low in zip(block.plane(0), block.plane(1), strict=True)]


def _pieces(block: Block, shift: int) -> list[Lanes]:
    """The block's bytes lie in one word of another block, or its uint16 in two."""
    number = join(*block.number)
    first, second, third, fourth = block.at((number >> shift).halves()).plane(0)
    is_earlier = block.number[1] & shift == 0
    return [select(is_earlier, first, third), select(is_earlier, second, fourth)]


def halves(block: Block) -> list[Lanes]:
    return [word >> shift for word in _pieces(block, 1) for shift in (0, 16)]


def quarters(block: Block) -> list[Lanes]:
    word = select(block.number[1] & 1 == 0, *_pieces(block, 2))
    return [word >> shift for shift in (0, 8, 16, 24)]


@dataclass(frozen=True, repr=False, eq=False)
class Bits(Elementwise):
    """Raw random words. As uint8 or uint16 they are the little-endian pieces of the uint32.

    The dtype must be unsigned, and is uint32 by default.

    Examples
    --------
    >>> words = fx.sample(2, fx.Bits(), seed=0)
    >>> fx.sample(8, fx.Bits(), seed=0, dtype="uint8").tobytes() == words.astype("<u4").tobytes()
    True
    """

    _default_dtype = np.dtype(np.uint32)
    _span = 4

    def _program(self, dtype: DType) -> Program:
        if dtype.kind != "u":
            raise TypeError(
                f"Bits() needs an unsigned integer dtype, got {dtype}. "
                "Use Integers for other integers, or Uniform for floats."
            )
        made = Program.of_bits({1: quarters, 2: halves, 4: narrow, 8: wide}[dtype.itemsize], dtype)
        if dtype.itemsize < 4:
            made.in_words = self._program(self._default_dtype)
        return made
