"""Uniform values, scaled so that each row sums to 1."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from fillox.engine.core.dtypes import Array, DType, float_format, working_dtype
from fillox.engine.core.part import Part, Shape
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.structured.axes import AxisGroup, as_group, partition, sizes
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.structured.slabs import (
    SLAB,
    SharedWork,
    cut,
    slabs,
    store,
)

_FEWEST_ROWS = 1 << 6
"""Summed together, since a row's elements can lie far apart in the stream."""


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

        uniforms = partial(tools.draw, Uniform(), working_dtype(dtype))

        def add_up(part: Part) -> tuple[Array]:
            count = part.size // length
            totals = np.zeros(count)
            for _, piece in cut(part, summed, SLAB // count):
                terms = uniforms(piece, rows + summed).reshape(count, -1).astype(float)
                terms[:, 0] += totals
                # A running sum has only one possible order, which np.sum does not promise.
                totals = np.cumsum(terms, axis=1, out=terms)[:, -1].copy()
            return (np.expand_dims(totals.reshape(sizes(part.shape, rows)), summed),)

        sums = SharedWork(summed, add_up)

        def write(out: Array, part: Part) -> None:
            for slab, band in slabs(out, part, rows, max(SLAB // length, _FEWEST_ROWS)):
                (totals,) = sums(band)
                # A row of nothing but zeros is shared out evenly.
                empty = totals == 0
                divisors = np.where(empty, float(length), totals)
                for view, piece in slabs(slab, band, summed, SLAB // totals.size):
                    terms = uniforms(piece).astype(float)
                    if empty.any():
                        terms += empty
                    store(view, np.divide(terms, divisors, out=terms))

        return write
