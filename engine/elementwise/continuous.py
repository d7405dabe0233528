"""Distributions of floats that are written once, for scalar and array parameters alike."""

import math
from typing import Any, ClassVar

from fillox.engine.core.dtypes import FLOATS, DType, overflow_error
from fillox.engine.core.formats import FLOAT64
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.lanewise import working_kind
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import Kind, Lanes, larger, smaller, sqrt
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.maths.logarithm import minus_log2_of
from fillox.engine.maths.words import words

RARE = 44.4
"""Parameters are refused if values overflow more often than e^-RARE, which is 2^-64."""
HEAVY = 1000
"""Or for a heavy tail, more often than once in this many."""


def ln(x: Any) -> Any:
    """For limits, which take a float or lanes, and which no value depends on. It is finite at 0."""
    x += FLOAT64.smallest_normal
    return minus_log2_of(x) * -math.log(2) if isinstance(x, Lanes) else math.log(x)


def reach(mean: Any, variance: Any, scale: Any) -> Any:
    """Bernstein's bound on all but rare values, for a tail no heavier than a gamma's."""
    root: Any = sqrt if isinstance(variance, Lanes) else math.sqrt
    return mean + root(variance) * math.sqrt(2 * RARE) + scale * RARE


class Continuous(Elementwise):
    _is_quick = True

    _quantile: ClassVar[Any]
    """(word, *one element's parameters) -> its value, unless `_draw` is overridden."""
    _within: ClassVar[Any]
    """(largest, *one element's parameters) -> whether overflow is rare. For floats or lanes."""

    @classmethod
    def _draw(cls, block: Block, kind: Kind, *parameters: Four) -> list[Lanes]:
        return list(map(cls._quantile, words(block, kind), *parameters))

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Four) -> list[Lanes]:
        largest, drawn = FLOATS[dtype].largest, cls._draw(block, working_kind(dtype), *parameters)
        return [smaller(larger(x, -largest), largest) for x in drawn]

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Any) -> Any:
        return cls._within(FLOATS[dtype].largest, *parameters)

    def _program(self, dtype: DType) -> Program:
        made = self._lanewise(dtype)
        if not self._fits(dtype, *(getattr(self, name) for name in self._domains)):
            raise overflow_error(dtype, self)
        return made
