"""Random signs."""

from dataclasses import dataclass

from fillox.engine.core.dtypes import FLOATS, DType, exact_pattern
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.ir.lanes import Lanes, select
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block


def either(block: Block, lower: Lanes, upper: Lanes) -> list[Lanes]:
    return [select(w < 1 << 31, lower, upper) for w in block.plane(0)]


def either_narrow(block: Block, lower: Lanes, upper: Lanes) -> list[Lanes]:
    return either(block, lower.halves()[1], upper.halves()[1])


@dataclass(frozen=True, repr=False, eq=False)
class Rademacher(Elementwise):
    """-1 or 1, equally often. The same in every float and signed integer dtype.

    Examples
    --------
    >>> np.unique(fx.sample(100, fx.Rademacher(), seed=0)).tolist()
    [-1.0, 1.0]
    """

    def _program(self, dtype: DType) -> Program:
        if dtype.kind != "i" and dtype not in FLOATS:
            raise TypeError(
                f"Rademacher() needs a float or signed integer dtype, got {dtype}. "
                "For 0 or 1 use Bernoulli(0.5)."
            )
        signs = [exact_pattern(sign, dtype, self) for sign in (-1, 1)]
        return Program.of_bits(either if dtype.itemsize == 8 else either_narrow, dtype, signs)
