"""Distributions of whole numbers from 0 up, which are the same in every dtype that holds them."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from fillox.engine.core.dtypes import FLOATS, DType, integer_range
from fillox.engine.core.formats import Format
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.lanewise import format_of, working_kind
from fillox.engine.ir.lanes import F32, U32, U64, Lanes, smaller
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block


def largest_count(dtype: DType) -> int:
    """The dtype holds every whole number from 0 to this. No count is past int64's range."""
    if dtype in FLOATS:
        return 1 << FLOATS[dtype].precision
    return min(integer_range(dtype)[1], (1 << 63) - 1)


def count_error(dtype: DType, rule: object) -> ValueError:
    return ValueError(
        f"{rule} could pass {largest_count(dtype)}, the last count that {dtype} is sure to hold. "
        "Use a dtype with more digits, or smaller counts."
    )


def as_stored(counts: Iterable[Lanes], dtype: DType) -> list[Lanes]:
    """Integers that the dtype holds, as a transform gives them for `format_of(dtype)`."""
    if dtype not in FLOATS:
        return list(counts)
    return [x.resize(U32 if working_kind(dtype) == F32 else U64).signed_to_float() for x in counts]


class Counting(Elementwise):
    _default_dtype = np.dtype(np.int64)
    _is_quick = True

    _counts: ClassVar[Any]
    """(block, *parameters) -> four uint64."""
    _within: ClassVar[Any]
    """As in `Continuous`, given the largest count."""

    def _stored(self, dtype: DType) -> Format:
        return format_of(dtype)

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Any) -> list[Lanes]:
        counts = cls._counts(block, *parameters)
        return as_stored((smaller(x, largest_count(dtype)) for x in counts), dtype)

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Any) -> Any:
        return cls._within(largest_count(dtype), *parameters)

    def _program(self, dtype: DType) -> Program:
        if not self._fits(dtype, *(getattr(self, name) for name in self._domains)):
            raise count_error(dtype, self)
        return self._lanewise(dtype)
