"""The stream's own words."""

from dataclasses import dataclass

import numpy as np

from fillox.engine.core.dtypes import DType
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.ir.lanes import Lanes, join
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block


def narrow(block: Block) -> list[Lanes]:
    return block.plane(0)


def wide(block: Block) -> list[Lanes]:
    return [join(high, low) for high, low in zip(block.plane(0), block.plane(1), strict=True)]


@dataclass(frozen=True, repr=False)
class Bits(Elementwise):
    """Raw random words, as uint32 or uint64."""

    _default_dtype = np.dtype(np.uint32)

    def _program(self, dtype: DType) -> Program:
        if dtype not in (np.uint32, np.uint64):
            raise TypeError(
                f"Bits() needs dtype uint32 or uint64, got {dtype}. "
                "Use Integers for other integers, or Uniform for floats."
            )
        return Program.of_bits(narrow if dtype.itemsize == 4 else wide, dtype)
