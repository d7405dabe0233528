"""What every rule and distribution is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache, partial
from typing import ClassVar, Protocol, TypeAlias

import numpy as np

from fillox.engine.checks import Value
from fillox.engine.cpu.fill import run
from fillox.engine.dtypes import Array, DType
from fillox.engine.part import Part, Shape
from fillox.engine.program import Program
from fillox.engine.stream import Stream

Writer: TypeAlias = Callable[[Array, Part], None]
"""writer(out, part) writes a part into a NumPy array of its shape, with any strides."""


class Distribution(Value, ABC):
    """A rule whose parameters no longer depend on a shape. Only fillox subclasses it."""

    _default_dtype: ClassVar[DType] = np.dtype(np.float32)

    def resolve(self, shape: Shape) -> "Distribution":
        """The distribution itself."""
        return self

    @abstractmethod
    def _check(self, shape: Shape, dtype: DType) -> None:
        """Raise if a whole tensor of this shape and dtype cannot be filled. Cheap."""

    @abstractmethod
    def _writer(self, shape: Shape, dtype: DType, stream: Stream, threads: int | None) -> Writer:
        """A writer of one checked tensor's parts, which may keep work that they share."""


class Rule(Protocol):
    """Anything that turns the shape of a whole tensor into a distribution."""

    def resolve(self, shape: Shape, /) -> Distribution: ...


class Elementwise(Distribution):
    """A distribution in which each value depends only on the words of its own block."""

    @abstractmethod
    def _program(self, dtype: DType) -> Program:
        """Check the parameters against the dtype, and turn them into a kernel's."""

    def _check(self, shape: Shape, dtype: DType) -> None:
        program(self, dtype)

    def _writer(self, shape: Shape, dtype: DType, stream: Stream, threads: int | None) -> Writer:
        return partial(run, program(self, dtype), stream, threads)


@lru_cache(maxsize=1024)
def program(distribution: Elementwise, dtype: DType) -> Program:
    """Cached, because exact arithmetic on the parameters takes longer than a small fill."""
    return distribution._program(dtype)
