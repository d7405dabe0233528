"""Uniform values that are never 0 or 1."""

from dataclasses import dataclass

from fillox.engine.core.dtypes import FLOATS, DType
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.lanewise import working_kind
from fillox.engine.ir.lanes import Lanes, larger, smaller
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.maths.words import words


@dataclass(frozen=True, repr=False, eq=False)
class OpenUniform(Elementwise):
    """Uniform and strictly inside (0, 1) in the stored dtype, so that its logarithms are finite.

    Examples
    --------
    >>> u = fx.sample(10**6, fx.OpenUniform(), seed=0, dtype="float16")
    >>> bool(0 < u.min() and u.max() < 1)
    True
    """

    @classmethod
    def _values(cls, block: Block, dtype: DType, *_: object) -> list[Lanes]:
        least, greatest = FLOATS[dtype].spacing(0.0), FLOATS[dtype].below(1.0)
        units = (word.open_unit() for word in words(block, working_kind(dtype)))
        return [smaller(larger(v, least), greatest) for v in units]

    def _program(self, dtype: DType) -> Program:
        return self._lanewise(dtype)
