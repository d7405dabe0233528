"""The stream's own words."""

from dataclasses import dataclass

import numpy as np

from fillox.engine.distributions.base import Elementwise
from fillox.engine.dtypes import DType
from fillox.engine.lanes import Lanes, join
from fillox.engine.maths.philox import Planes
from fillox.engine.program import Program


def narrow(planes: Planes) -> list[Lanes]:
    return planes(0)


def wide(planes: Planes) -> list[Lanes]:
    return [join(high, low) for high, low in zip(planes(0), planes(1), strict=True)]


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
