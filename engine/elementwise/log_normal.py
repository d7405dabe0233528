"""exp of a normal."""

from dataclasses import dataclass
from fractions import Fraction

from fillox.engine.core.dtypes import (
    FLOATS,
    DType,
    float_format,
    overflow_error,
    require_computable,
)
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.normal import REACH, box_muller, narrowed
from fillox.engine.elementwise.parameters import NON_NEGATIVE, REAL, Parameter
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, spanning
from fillox.engine.maths.exponential import exp
from fillox.engine.maths.precise import log

_ROUNDING_MARGIN = Fraction(1, 1 << 14)


@spanning(2)
def exp_of_normal(
    block: Block, mean: Lanes | list[Lanes], sigma: Lanes | list[Lanes]
) -> list[Lanes]:
    """The normal's absolute error becomes a relative one, and `exp` adds its own.

    The worst found in float64 is 2.00 (r + 1/4) eps, at words 0xffffffffffff9afd and
    0xffffffcdedb6b0e5.
    """
    return [exp(x) for x in box_muller(block, mean, sigma)]


@dataclass(frozen=True, repr=False, eq=False)
class LogNormal(Elementwise):
    """exp of Normal(mean, sigma).

    Parameters
    ----------
    mean, sigma : float or array
        The mean and the standard deviation of the logarithm. `sigma` is 0 or more.

    Examples
    --------
    >>> logs = np.log(fx.sample(10**5, fx.LogNormal(2, 0.5), seed=0))
    >>> round(float(logs.mean()), 1), round(float(logs.std()), 1)
    (2.0, 0.5)
    """

    mean: Parameter = 0.0
    sigma: Parameter = 1.0

    _domains = {"mean": REAL, "sigma": NON_NEGATIVE}
    _span = 2

    def _program(self, dtype: DType) -> Program:
        stored = float_format(dtype, self)
        mean, sigma = Fraction(self.mean), Fraction(self.sigma)
        reach = REACH[stored.working.bits] * sigma
        if mean + reach + _ROUNDING_MARGIN > log(Fraction(stored.largest)):
            raise overflow_error(dtype, self)
        require_computable(dtype, self, mean - reach)
        return Program.of_floats(exp_of_normal, stored, mean, sigma)

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Four) -> list[Lanes]:
        return exp_of_normal(block, *narrowed(dtype, *parameters))

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Lanes) -> Lanes:
        (mean, sigma), stored = parameters, FLOATS[dtype]
        reach, highest = sigma * REACH[stored.working.bits], log(Fraction(stored.largest))
        is_computable = mean - reach >= -stored.working.largest
        return (mean + reach <= highest - _ROUNDING_MARGIN) & is_computable
