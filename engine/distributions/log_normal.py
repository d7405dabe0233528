"""exp of a normal."""

from dataclasses import dataclass
from fractions import Fraction

from fillox.engine.checks import non_negative, real
from fillox.engine.distributions.base import Elementwise
from fillox.engine.distributions.normal import REACH, box_muller
from fillox.engine.dtypes import DType, float_format, overflow_error, require_computable
from fillox.engine.lanes import Lanes
from fillox.engine.maths.exponential import exp
from fillox.engine.maths.philox import Planes
from fillox.engine.maths.precise import log
from fillox.engine.program import Program

_ROUNDING_MARGIN = Fraction(1, 1 << 14)


def exp_of_normal(planes: Planes, mean: Lanes, sigma: Lanes) -> list[Lanes]:
    """The normal's absolute error becomes a relative one, and `exp` adds its own.

    The worst found in float64 is 2.00 (r + 1/4) eps, at words 0xffffffffffff9afd and
    0xffffffcdedb6b0e5.
    """
    return [exp(x) for x in box_muller(planes, mean, sigma)]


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
        if mean + reach + _ROUNDING_MARGIN > log(stored.largest):
            raise overflow_error(dtype, self)
        require_computable(dtype, self, mean - reach)
        return Program.of_floats(exp_of_normal, dtype, (mean, sigma))
