"""Normal values, with the same number of zeros in every column."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from fillox.engine.core.checks import non_negative, probability
from fillox.engine.core.dtypes import (
    Array,
    DType,
    float_format,
    require_within,
)
from fillox.engine.core.formats import BFLOAT16, FLOAT16, FLOAT32
from fillox.engine.core.part import Part, Shape
from fillox.engine.elementwise.bernoulli import MASK_HIGH, MASK_LOW
from fillox.engine.elementwise.normal import REACH, Normal
from fillox.engine.ir.lanes import Lanes, join
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.structured.axes import AxisGroup, as_group, partition, sizes
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.structured.slabs import (
    SLAB,
    SharedWork,
    cut,
    flat_index,
    slabs,
)

_WORD = np.dtype(np.uint64)
_NARROW = {x.name: x for x in (FLOAT32, FLOAT16, BFLOAT16)}
_RANKED_TOGETHER = 1 << 20
"""Mask words, unless one column has more. Narrower strips would waste much of each tile."""


def mask_words(block: Block) -> list[Lanes]:
    return [
        join(high, low)
        for high, low in zip(block.plane(MASK_HIGH), block.plane(MASK_LOW), strict=True)
    ]


def as_sparsity(value: Any) -> float:
    """The float whose shortest decimal is the one written, also if that was a narrower float."""
    number = probability("sparsity", value)
    narrow = _NARROW.get(str(getattr(value, "dtype", "")).removeprefix("torch."))
    return float(narrow.shortest_decimal(Fraction(number))) if narrow else number


def count_zeros(sparsity: float, rows: int) -> int:
    """ceil(sparsity * rows), for the number that was written.

    In floats 0.07 * 100 is above 7, and in decimals 5 / 6 is above five sixths.
    """
    zeros = math.ceil(Fraction(repr(sparsity)) * rows)
    return zeros - ((zeros - 1) / rows == sparsity)


def last_zeroed(words: Array, zeros: int) -> tuple[Array, Array]:
    """The word and place that come `zeros`-th, in that order, in each line of a 2-D array."""
    limits = np.partition(words, zeros - 1, axis=1)[:, zeros - 1].copy()
    below = np.count_nonzero(words < limits[:, None], axis=1)
    lines, places = np.divmod(np.flatnonzero(words == limits[:, None]), words.shape[1])
    first_ties = np.searchsorted(lines, np.arange(len(words)))
    return limits, places[first_ties + (zeros - 1 - below)]


@dataclass(frozen=True, repr=False)
class Sparse(Structured):
    """Normal(0, std), with exactly ceil(sparsity * rows) zeros at random places in each column.

    It is what `sparse` resolves to. Rows run over `row_axes`, and columns over the other axes.
    """

    sparsity: float
    std: float = 0.01
    row_axes: AxisGroup = (0,)

    def __post_init__(self) -> None:
        self._set(sparsity=as_sparsity(self.sparsity), std=non_negative("std", self.std))
        self._set(row_axes=as_group("row_axes", self.row_axes))

    def _check(self, shape: Shape, dtype: DType) -> None:
        partition(self, shape, self.row_axes)
        reach = REACH[float_format(dtype, self).working.bits]
        require_within(dtype, self, reach * Fraction(self.std))

    def _writer(self, shape: Shape, dtype: DType, tools: Tools) -> Writer:
        rows, columns = partition(self, shape, self.row_axes)
        height = math.prod(sizes(shape, rows))
        zeros = count_zeros(self.sparsity, height)
        if zeros == height or not self.std:
            return tools.write_zeros
        normal, masks = Normal(0.0, self.std), Program.of_bits(mask_words, _WORD)

        def rank(part: Part) -> tuple[Array, Array]:
            one_row = [1 if axis in rows else size for axis, size in enumerate(part.shape)]
            word, row = np.empty(one_row, _WORD), np.empty(one_row, np.int64)
            for where, strip in cut(part, columns, _RANKED_TOGETHER // height):
                words = tools.draw(masks, _WORD, strip, columns + rows)
                found = last_zeroed(words.reshape(-1, height), zeros)
                word[where], row[where] = (x.reshape(word[where].shape) for x in found)
            return word, row

        thresholds = SharedWork(rows, rank)

        def write(out: Array, part: Part) -> None:
            for slab, strip in slabs(out, part, columns, SLAB):
                width = math.prod(sizes(strip.shape, columns))
                limits = thresholds(strip) if zeros else ()
                for view, piece in slabs(slab, strip, rows, SLAB // width):
                    bits = _nonzero_bits(tools.draw(normal, dtype, piece))
                    if limits:
                        words, (word, row) = tools.draw(masks, _WORD, piece), limits
                        bits *= (words > word) | ((words == word) & (flat_index(piece, rows) > row))
                    view[...] = bits.view(dtype)

        return write


def _nonzero_bits(values: Array) -> Array:
    """The values' bits, with any zero moved one step away, where it cannot upset the count."""
    bits = values.view(f"u{values.itemsize}")
    bits |= bits << 1 == 0
    return bits
