"""Uniform values, scaled so that each row sums to 1."""

import math
from dataclasses import dataclass

import numpy as np

from fillox.engine.core.dtypes import Array, DType, float_format, working_dtype
from fillox.engine.core.formats import FLOAT64
from fillox.engine.core.part import Part, Shape
from fillox.engine.elementwise.uniform import Uniform, stepped
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import F64, Lanes, select
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.structured.axes import AxisGroup, as_group, partition, sizes
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.structured.slabs import SHARED_SLAB_BYTES, SLAB, SharedWork, cut, slabs

_FEWEST_ROWS = 1 << 6
"""Summed together, since a row's elements can lie far apart in the stream."""


def shares(block: Block, zero: Lanes, step: Lanes, even: Lanes, totals: Four) -> list[Lanes]:
    """A row of nothing but zeros is shared out evenly."""
    pairs = zip(stepped(block, zero, step), totals, strict=True)
    return [select(total == 0.0, even, u.to(F64) / total).to(u.kind) for u, total in pairs]


@dataclass(frozen=True, repr=False)
class UnitSum(Structured):
    """Uniform() values, each divided by the sum of all that share its place along `row_axes`.

    It is what `positive_unit_ball` resolves to.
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
        steps = (stored.working, 0.0), (stored.working, 1 / (1 << stored.working.precision))
        program = Program.of(shares, stored, *steps, (FLOAT64, 1 / max(length, 1))).reading(FLOAT64)
        room = SHARED_SLAB_BYTES // working.itemsize

        def add_up(part: Part) -> tuple[Array]:
            totals, done = np.zeros(part.size // length), 0
            for _, band in cut(part, rows, max(room // length, _FEWEST_ROWS)):
                count = band.size // length
                for _, piece in cut(band, summed, room // count):
                    terms = tools.draw(Uniform(), working, piece, rows + summed)
                    tools.add_up(terms.reshape(count, -1), totals[done : done + count])
                done += count
            return (np.expand_dims(totals.reshape(sizes(part.shape, rows)), summed),)

        sums = SharedWork(summed, add_up)

        def write(out: Array, part: Part) -> None:
            for view, band in slabs(out, part, rows, SLAB):
                tools.run(program, view, band, *sums(band))

        return write
