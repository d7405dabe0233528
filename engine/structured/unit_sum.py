"""Uniform values, scaled so that each row sums to 1."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fillox.engine.core.dtypes import Array, DType, float_format, working_dtype
from fillox.engine.core.formats import FLOAT64
from fillox.engine.core.part import Part, Shape
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import F64, Lanes, select
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.structured.axes import AxisGroup, as_group, partition, sizes
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.structured.slabs import SHARED_SLAB_BYTES, SharedWork, cut, has_all, slabs

_FEWEST_ROWS = 1 << 6
"""Summed together, since a row's elements can lie far apart in the stream."""


def shares(block: Block, even: Lanes, terms: Four, totals: Four) -> list[Lanes]:
    """A row of nothing but zeros is shared out evenly."""
    pairs = zip(terms, totals, strict=True)
    return [select(total == 0.0, even, u.to(F64) / total).to(u.kind) for u, total in pairs]


@dataclass(frozen=True, repr=False)
class UnitSum(Structured):
    """Uniform() values, each divided by the sum of all that share its place along `row_axes`.

    It is what `positive_unit_ball` resolves to.

    Parameters
    ----------
    row_axes : tuple of int
        The axes that tell one sum from another. Each sum runs over all the other axes.

    Examples
    --------
    >>> np.allclose(fx.sample((3, 5), fx.UnitSum(row_axes=(0,)), seed=0).sum(axis=1), 1)
    True
    """

    row_axes: AxisGroup = (0,)

    def __post_init__(self) -> None:
        self._set(row_axes=as_group("row_axes", self.row_axes))

    def _check(self, shape: Shape, dtype: DType) -> None:
        partition(self, shape, self.row_axes)
        float_format(dtype, self)

    def _writer(self, shape: Shape, dtype: DType, tools: Tools) -> Writer:
        rows, summed = partition(self, shape, self.row_axes)
        length = math.prod(sizes(shape, summed))
        stored, working = float_format(dtype, self), working_dtype(dtype)
        made = Program.of(shares, stored, (FLOAT64, 1 / max(length, 1)))
        formula = made.reading(stored.working).reading(FLOAT64).formula
        program = Program(formula._replace(is_pointwise=True), made.scalars)
        uniforms = partial(tools.draw, Uniform(), working)
        room = SHARED_SLAB_BYTES // working.itemsize
        is_in_rows = rows + summed == tuple(range(len(shape)))

        def totals_of(band: Part, pieces: Iterable[Array]) -> Array:
            totals = np.zeros(band.size // length)
            for terms in pieces:
                tools.add_up(terms.reshape(totals.size, -1), totals)
            return np.expand_dims(totals.reshape(sizes(band.shape, rows)), summed)

        def add_up(band: Part) -> tuple[Array]:
            pieces = cut(band, summed, room // (band.size // length))
            return (totals_of(band, (uniforms(piece, rows + summed) for _, piece in pieces)),)

        sums = SharedWork(summed, add_up)

        def write(out: Array, part: Part) -> None:
            height = max(room // length, 1 if is_in_rows else _FEWEST_ROWS)
            for slab, band in slabs(out, part, rows, height):
                if is_in_rows and length <= room and has_all(band, summed):
                    terms = uniforms(band)
                    tools.run(program, slab, band, terms, totals_of(band, [terms]))
                    continue
                (totals,) = sums(band)
                for view, piece in slabs(slab, band, summed, room // totals.size):
                    tools.run(program, view, piece, uniforms(piece), totals)

        return write
