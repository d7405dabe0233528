"""Normal values, with the same number of zeros in every column."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from fillox.engine.core.checks import non_negative, probability
from fillox.engine.core.dtypes import Array, DType, float_format, require_within
from fillox.engine.core.formats import BFLOAT16, BITS, FLOAT16, FLOAT32
from fillox.engine.core.part import Part, Shape
from fillox.engine.elementwise.bernoulli import MASK_HIGH, MASK_LOW
from fillox.engine.elementwise.normal import REACH, box_muller
from fillox.engine.ir.control import Four, rarely
from fillox.engine.ir.lanes import Lanes, any_of, flip_sign, join, larger, select
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.structured.axes import AxisGroup, as_group, partition, sizes
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.structured.slabs import (
    SHARED_SLAB_BYTES,
    SLAB,
    SharedWork,
    cut,
    flat_index,
    replaced,
    slabs,
)

_WORD, _HALF = np.dtype(np.uint64), np.dtype(np.uint32)
_NARROW = {x.name: x for x in (FLOAT32, FLOAT16, BFLOAT16)}


def high_mask_words(block: Block) -> list[Lanes]:
    return block.plane(MASK_HIGH)


def mask_words(block: Block) -> list[Lanes]:
    return list(map(join, *block.planes(MASK_HIGH, MASK_LOW)))


def thinned_normals(
    block: Block, mean: Lanes, std: Lanes, least: Lanes, limits: Four, stops: Four
) -> list[Lanes]:
    """Zero where (M, index) comes before (limit, stop). No other is smaller than `least`."""
    normals = [flip_sign(larger(abs(x), least), x) for x in box_muller(block, mean, std)]

    def break_ties() -> list[Lanes]:
        each = zip(mask_words(block), limits, block.indices(), stops, normals, strict=True)
        return [select((m < limit) | (m == limit) & (i < n), 0.0, x) for m, limit, i, n, x in each]

    majors = list(zip(high_mask_words(block), (x.halves()[0] for x in limits), strict=True))
    usual = [select(m < limit, 0.0, x) for (m, limit), x in zip(majors, normals, strict=True)]
    return rarely(any_of(m == limit for m, limit in majors), break_ties, usual)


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


def last_zeroed(words: Array, zeros: int) -> tuple[int, int]:
    """The word and place that come `zeros`-th, in that order."""
    limit = np.partition(words, zeros - 1)[zeros - 1]
    return limit, np.flatnonzero(words == limit)[zeros - 1 - np.count_nonzero(words < limit)]


def _entry(part: Part, axes: AxisGroup, place: int) -> Part:
    """The one at that C-order position among these axes."""
    chosen = {}
    for axis in reversed(axes):
        place, i = divmod(place, part.shape[axis])
        chosen[axis] = part.selections[axis][i : i + 1]
    return replaced(part, chosen)


@dataclass(frozen=True, repr=False)
class Sparse(Structured):
    """Normal(0, std), with exactly ceil(sparsity * rows) zeros at random places in each column.

    It is what `sparse` resolves to.

    Parameters
    ----------
    sparsity : float
        From 0 to 1. It is read as the decimal that was written: 0.07 of 100 is 7.
    std : float
        That of the other elements, 0 or more.
    row_axes : tuple of int
        The axes that rows run over. Columns run over the others.

    Examples
    --------
    >>> (fx.sample((10, 3), fx.Sparse(0.25), seed=0) == 0).sum(axis=0).tolist()
    [3, 3, 3]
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
        stored = float_format(dtype, self)
        program = Program.of_floats(thinned_normals, stored, 0.0, self.std, stored.finest)
        program = program.reading(BITS[8]).reading(BITS[8])
        # Strips of whole blocks are transposed as they are computed.
        width = SHARED_SLAB_BYTES // _HALF.itemsize // height // 4 * 4

        def break_tie(column: Part) -> tuple[int, int]:
            words = tools.draw(Program.of_bits(mask_words, _WORD), _WORD, column)
            limit, row = last_zeroed(words.ravel(), zeros)
            return limit, flat_index(_entry(column, rows, row), tuple(range(len(shape)))).item() + 1

        def rank_strip(strip: Part) -> tuple[Array, Array]:
            """The mask words' high halves alone nearly always settle a column."""
            words = tools.draw(
                Program.of_bits(high_mask_words, _HALF), _HALF, strip, columns + rows
            )
            limits = tools.thresholds(words.reshape(-1, height), zeros) << 32
            stops = np.zeros_like(limits)
            for i in np.flatnonzero(limits == 0).tolist():
                limits[i], stops[i] = break_tie(_entry(strip, columns, i))
            return limits, stops

        def rank(part: Part) -> tuple[Array, Array]:
            one_row = [1 if axis in rows else size for axis, size in enumerate(part.shape)]
            limits, stops = np.zeros(one_row, _WORD), np.zeros(one_row, _WORD)
            for where, strip in cut(part, columns, width) if zeros else ():
                found = rank_strip(strip)
                limits[where], stops[where] = (x.reshape(limits[where].shape) for x in found)
            return limits, stops

        ranked = SharedWork(rows, rank)

        def write(out: Array, part: Part) -> None:
            for view, strip in slabs(out, part, columns, SLAB):
                tools.run(program, view, strip, *ranked(strip))

        return write
