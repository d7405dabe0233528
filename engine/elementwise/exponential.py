"""The exponential distribution, by its inverse CDF."""

from dataclasses import dataclass
from fractions import Fraction

from fillox.engine.core.checks import non_negative
from fillox.engine.core.dtypes import DType, float_format, require_within
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.maths.precise import LN2
from fillox.engine.maths.words import words


def inverse_cdf(block: Block, median: Lanes) -> list[Lanes]:
    """-log2(1 - v) * median. Never infinite, because v is strictly inside (0, 1).

    At scale 1 the worst relative error is 3.50 eps in float32, at word 0x4143bac0. The worst found
    in float64 is 2.63 eps, at word 0x449fa8be05beb1a4.
    """
    return [word.complement().minus_log2() * median for word in words(block, median.kind)]


@dataclass(frozen=True, repr=False)
class Exponential(Elementwise):
    """Exponential with mean `scale`. Reaches 22.2 times that, or 44.4 in float64.

    In float16 a value can round to 0, so take logarithms of float32 values.
    """

    scale: float = 1.0

    def __post_init__(self) -> None:
        self._set(scale=non_negative("scale", self.scale))

    def _program(self, dtype: DType) -> Program:
        stored = float_format(dtype, self)
        median = stored.working.round(Fraction(self.scale) * LN2)
        require_within(dtype, self, median * stored.working.bits)
        return Program.of_floats(inverse_cdf, stored, median)
