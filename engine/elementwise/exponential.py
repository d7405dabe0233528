"""The exponential distribution, by its inverse CDF."""

from dataclasses import dataclass
from fractions import Fraction

from fillox.engine.core.dtypes import FLOATS, DType, float_format, require_within
from fillox.engine.core.formats import FLOAT64, FloatFormat
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.lanewise import working_kind
from fillox.engine.elementwise.parameters import NON_NEGATIVE, Parameter
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import Lanes, fma, select
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, each, spanning
from fillox.engine.maths.precise import LN2
from fillox.engine.maths.rounding import nearest, rounded_once
from fillox.engine.maths.words import words


@spanning(1)
def inverse_cdf(block: Block, median: Lanes | list[Lanes]) -> list[Lanes]:
    """-log2(1 - v) * median. Never infinite, because v is strictly inside (0, 1).

    At scale 1 the worst relative error is 3.50 eps in float32, at word 0x4143bac0. The worst found
    in float64 is 2.63 eps, at word 0x449fa8be05beb1a4.
    """
    pairs = zip(words(block, each(median)[0].kind), each(median), strict=True)
    return [word.complement().minus_log2() * factor for word, factor in pairs]


def _median(scale: Lanes, working: FloatFormat) -> Lanes:
    """scale * ln 2, rounded once. Two floats for ln 2 are enough for every float64 scale."""
    major = FLOAT64.round(LN2)
    # A tiny scale is raised first, so that the lesser product does not underflow.
    is_tiny, lift = scale < 1 / (1 << 500), scale.like(float(1 << 200))
    up, down = select(is_tiny, lift, 1.0), select(is_tiny, 1.0 / lift, 1.0)
    raised = scale * up
    minor = raised * (LN2 - major)
    total = fma(raised, major, minor)
    lost = fma(raised, major, -total) + minor
    return rounded_once(lambda x: nearest(x * down, working) * up, total, lost) * down


@dataclass(frozen=True, repr=False, eq=False)
class Exponential(Elementwise):
    """Exponential with mean `scale`. Reaches 22.2 times that, or 44.4 in float64.

    In float16 a value can round to 0, so for its logarithm use Gumbel.

    Parameters
    ----------
    scale : float or array
        The mean, 0 or more. It is 1 / rate.

    Examples
    --------
    >>> round(float(fx.sample(10**5, fx.Exponential(3), seed=0).mean()), 1)
    3.0
    """

    scale: Parameter = 1.0

    _domains = {"scale": NON_NEGATIVE}

    def _program(self, dtype: DType) -> Program:
        stored = float_format(dtype, self)
        median = stored.working.round(Fraction(self.scale) * LN2)
        require_within(dtype, self, median * stored.working.bits)
        return Program.of_floats(inverse_cdf, stored, median)

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Four) -> list[Lanes]:
        medians = [_median(x, FLOATS[dtype].working).to(working_kind(dtype)) for x in parameters[0]]
        return inverse_cdf(block, medians)

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Lanes) -> Lanes:
        stored = FLOATS[dtype]
        return _median(parameters[0], stored.working) <= stored.largest / stored.working.bits
