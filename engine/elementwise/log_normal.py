"""exp of a normal."""

from dataclasses import dataclass
from fractions import Fraction

from fillox.engine.core.checks import non_negative, real
from fillox.engine.core.dtypes import DType, float_format, overflow_error, require_computable
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.normal import REACH, box_muller
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.maths.exponential import exp
from fillox.engine.maths.precise import log

_ROUNDING_MARGIN = Fraction(1, 1 << 14)


def exp_of_normal(block: Block, mean: Lanes, sigma: Lanes) -> list[Lanes]:
    """The normal's absolute error becomes a relative one, and `exp` adds its own.

    The worst found in float64 is 2.00 (r + 1/4) eps, at words 0xffffffffffff9afd and
    0xffffffcdedb6b0e5.
    """
    return [exp(x) for x in box_muller(block, mean, sigma)]


@dataclass(frozen=True, repr=False)
class LogNormal(Elementwise):
    """exp of Normal(mean, sigma)."""

    mean: float = 0.0
    sigma: float = 1.0

    def __post_init__(self) -> None:
        self._set(mean=real("mean", self.mean), sigma=non_negative("sigma", self.sigma))

    def _program(self, dtype: DType) -> Program:
        stored = float_format(dtype, self)
        mean, sigma = Fraction(self.mean), Fraction(self.sigma)
        reach = REACH[stored.working.bits] * sigma
        if mean + reach + _ROUNDING_MARGIN > log(Fraction(stored.largest)):
            raise overflow_error(dtype, self)
        require_computable(dtype, self, mean - reach)
        return Program.of_floats(exp_of_normal, stored, mean, sigma)
