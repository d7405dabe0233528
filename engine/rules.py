"""What every rule and distribution is."""

from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

import numpy as np

from fillox.engine.core.checks import Immutable
from fillox.engine.core.dtypes import DType
from fillox.engine.core.part import Shape
from fillox.engine.ir.program import Program


class Distribution(Immutable, ABC):
    """A rule whose parameters no longer depend on a shape. Only fillox subclasses it."""

    _default_dtype: ClassVar[DType] = np.dtype(np.float32)
    _arrays: ClassVar[tuple[str, ...]] = ()
    """The fields that refer to arrays. An instance that has some sets its own."""

    def resolve(self, shape: Shape) -> "Distribution":
        """The distribution itself."""
        return self

    @abstractmethod
    def _check(self, shape: Shape, dtype: DType) -> Program | None:
        """Raise if a whole tensor of this shape and dtype cannot be filled.

        Gives the program, if one kernel computes the tensor.
        """


class Rule(Protocol):
    """Anything that turns the shape of a whole tensor into a distribution."""

    def resolve(self, shape: Shape, /) -> Distribution: ...
