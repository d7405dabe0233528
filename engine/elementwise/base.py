"""What every element-wise distribution is."""

from abc import abstractmethod
from functools import lru_cache
from typing import Any, ClassVar

from fillox.engine.core.dtypes import DType
from fillox.engine.core.part import Shape
from fillox.engine.ir.program import Program
from fillox.engine.rules import Distribution


class Elementwise(Distribution):
    """A distribution in which each value depends only on the words of its own block."""

    __slots__ = ("_latest",)
    _latest: tuple[DType, Program]
    """A slot, so that it is no part of the distribution's value."""

    _is_quick: ClassVar[bool] = False
    """Whether `_program` takes no longer than to look for an equal distribution's."""

    @abstractmethod
    def _program(self, dtype: DType) -> Program:
        """Check the parameters against the dtype, and turn them into a kernel's."""

    def _check(self, shape: Shape, dtype: DType) -> Program:
        return program(self, dtype)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


def program(distribution: Elementwise, dtype: DType) -> Program:
    latest: tuple[DType, Program] | None = getattr(distribution, "_latest", None)
    if latest and latest[0] is dtype:
        return latest[1]
    made = distribution._program(dtype) if distribution._is_quick else _shared(distribution, dtype)
    if distribution._is_ours:
        object.__setattr__(distribution, "_latest", (dtype, made))
    return made


@lru_cache(maxsize=1024)
def _shared(distribution: Elementwise, dtype: DType) -> Program:
    return distribution._program(dtype)
