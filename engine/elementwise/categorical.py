"""A choice among weighted categories, by looking a uniform up in their running sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from fillox.engine.core.buffer import Buffer
from fillox.engine.core.dtypes import Array, DType
from fillox.engine.core.formats import BITS, FLOAT64
from fillox.engine.core.part import Part, Shape
from fillox.engine.core.source import Source, distinct_shape, view_of
from fillox.engine.elementwise.counting import as_stored, count_error, largest_count
from fillox.engine.elementwise.lanewise import format_of
from fillox.engine.elementwise.parameters import Parameter
from fillox.engine.elementwise.rows import Rowwise, bands
from fillox.engine.ir.control import attempts, loop
from fillox.engine.ir.lanes import F64, U32, U64, Lanes, select, smaller
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, Transform
from fillox.engine.maths.words import Word64
from fillox.engine.process.forks import lockless_property
from fillox.engine.staging import BackEnd, fetched

_UNSURE = 1 << 31
"""Marks an entry of a guide whose uniforms fall in several categories."""


def _cumulative(weights: Array) -> Array:
    """Each row's distribution function. A running sum has only one possible order."""
    _, exponents = np.frexp(weights.max(axis=-1, keepdims=True))
    with np.errstate(under="ignore"):
        sums: Array = np.ldexp(weights, -exponents)
        np.cumsum(sums, axis=-1, out=sums)
        sums /= sums[..., -1:].copy()
    return sums


def _search(table: Lanes, first: Lanes, last: Lanes, word: Word64) -> tuple[Lanes, Lanes]:
    """An attempt that cannot fail: the first category whose entry in the table exceeds u."""
    u = word.steps() * (1 / (1 << 53))

    def halve(_: Lanes, first: Lanes, last: Lanes) -> list[Lanes]:
        middle = first + last >> 1
        is_past = u.target.load(table + (middle.resize(U64) << 3), F64) <= u
        return [select(is_past, middle + 1, first), select(is_past, last, middle)]

    return loop([first, last], lambda first, last: first < last, halve, 32)[0], first != first


@cache
def _transforms(dtype: DType) -> tuple[Transform, Transform]:
    def guided(block: Block, table: Lanes, guide: Lanes, shift: Lanes) -> list[Lanes]:
        """For one row. A guide lists the categories of evenly spaced uniforms, to save time."""

        def entry(high: Lanes, further: int = 0) -> Lanes:
            place = (high >> shift.resize(U32)) + further
            return high.target.load(guide + (place << 2).resize(U64), U32)

        def element(_: Lanes, high: Lanes, low: Lanes) -> tuple[Lanes, Lanes]:
            first, last = (entry(high, i) & _UNSURE - 1 for i in (0, 1))
            return _search(table, first, last, Word64(high, low))

        planes = block.planes(0, 1)
        entries = list(map(entry, planes[0]))
        return as_stored(attempts([x >= _UNSURE for x in entries], entries, planes, element), dtype)

    def by_row(block: Block, table: Lanes, size: Lanes, n: Lanes, rows: list[Lanes]) -> list[Lanes]:
        def element(_: Lanes, row: Lanes, high: Lanes, low: Lanes) -> tuple[Lanes, Lanes]:
            # A lane that holds no element has any row.
            start = table + (smaller(row, size - n) << 3)
            return _search(start, low.like(0), n.resize(U32) - 1, Word64(high, low))

        planes = block.planes(0, 1)
        return as_stored(attempts([n == n] * 4, planes[0], [rows, *planes], element), dtype)

    return guided, by_row


@dataclass(frozen=True, repr=False, eq=False)
class Categorical(Rowwise):
    """The number k, from 0 up, with probability `weights[k] / sum(weights)`.

    Parameters
    ----------
    weights : sequence or array
        0 or more each. The last axis is the categories', and any others broadcast over the draws.

    Examples
    --------
    >>> np.bincount(fx.sample(10**5, fx.Categorical([1, 0, 3]), seed=0)).round(-3).tolist()
    [25000, 0, 75000]
    """

    weights: Parameter

    _field, _greatest = "weights", FLOAT64.largest
    _default_dtype = np.dtype(np.int64)

    def _check(self, shape: Shape, dtype: DType) -> None:
        if (n := self._shape[-1]) > _UNSURE:
            raise ValueError(f"weights must have at most 2**31 categories, got {n}.")
        if n - 1 > largest_count(dtype):
            raise count_error(dtype, f"A choice among {n} categories")

    def _part_read(self, part: Part) -> Part:
        return part.with_last_axis(self._shape[-1])

    @lockless_property
    def _tables(self) -> tuple[Array, Array, int]:
        table = _cumulative(self.weights)
        bits = min(len(table).bit_length() + 5, 20)
        levels = np.arange((1 << bits) + 1) / (1 << bits)
        guide = np.searchsorted(table[:-1], levels, "right").astype(np.uint32)
        guide[:-1][guide[:-1] != guide[1:]] |= np.uint32(_UNSURE)
        return table, guide, 32 - bits

    def _write(
        self, back_end: BackEnd, dtype: DType, out: Buffer, part: Part, reads: Sequence[Source]
    ) -> None:
        (guided, by_row), stored = _transforms(dtype), format_of(dtype)
        if not reads:
            sums, entries, shift = self._tables
            with back_end.holding(sums) as table, back_end.holding(entries) as guide:
                scalars = ((BITS[8], x) for x in (table.address, guide.address, shift))
                back_end.store(Program.of(guided, stored, *scalars), out, part)
            return
        (*_, n), rows = reads[0].shape, distinct_shape(reads)[:-1]
        for band in bands(reads[0].shape, rows):
            sums = _cumulative(fetched(back_end, reads[0].at(band)).astype(float))
            starts = np.arange(0, sums.size, n, dtype=np.uint64).reshape(band.shape[:-1])
            # Along an axis on which the weights do not vary, one row serves every draw.
            axes = zip(band.selections, rows, out.shape, strict=False)
            chosen = tuple(own if count > 1 else range(size) for own, count, size in axes)
            piece = Part(out.shape, chosen, band.kept[:-1])
            with back_end.holding(sums) as table, back_end.holding(starts) as held:
                scalars = ((BITS[8], x) for x in (table.address, sums.size, n))
                program = Program.of(by_row, stored, *scalars).reading(BITS[8])
                source = Source.of(held, piece.shape)
                back_end.store(program, view_of(out, piece), part.narrowed(piece), source)
