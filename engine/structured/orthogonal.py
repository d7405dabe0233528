"""Haar-distributed orthogonal matrices."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fillox.engine.core.checks import real
from fillox.engine.core.dtypes import Array, DType, float_format, require_within, working_dtype
from fillox.engine.core.part import Part, Shape
from fillox.engine.elementwise.normal import Normal
from fillox.engine.structured.axes import AxisGroup, as_group, partition, sizes
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.structured.slabs import (
    SLAB,
    SharedWork,
    centres,
    flat_index,
    replaced,
    slabs,
    store,
)

_LARGEST_ENTRY = 1 + Fraction(1, 1 << 30)
"""Rounding can take an entry a little past 1."""


@dataclass(frozen=True, repr=False)
class Orthogonal(Structured):
    """`gain` times a random matrix whose rows or columns, whichever are fewer, are orthonormal.

    It is what `orthogonal` and `delta_orthogonal` resolve to. Stacked matrices are independent.

    Parameters
    ----------
    gain : float
        The factor of every element.
    row_axes : tuple of int
        The axes that rows run over. Columns run over those that no argument names.
    batch_axes : tuple of int
        They stack matrices, each of its own.
    centred_axes : tuple of int
        Along these, all is zero away from size // 2.

    Examples
    --------
    >>> stack = fx.sample((2, 3, 3), fx.Orthogonal(row_axes=(1,), batch_axes=(0,)), seed=0)
    >>> [np.allclose(q @ q.T, np.eye(3), atol=1e-6) for q in stack]
    [True, True]
    """

    gain: float = 1.0
    row_axes: AxisGroup = (0,)
    batch_axes: AxisGroup = ()
    centred_axes: AxisGroup = ()

    def __post_init__(self) -> None:
        self._set(gain=real("gain", self.gain), row_axes=as_group("row_axes", self.row_axes))
        self._set(batch_axes=as_group("batch_axes", self.batch_axes))
        self._set(centred_axes=as_group("centred_axes", self.centred_axes))

    def _axes(self, shape: Shape) -> list[AxisGroup]:
        return partition(self, shape, self.row_axes, self.batch_axes, self.centred_axes)

    def _check(self, shape: Shape, dtype: DType) -> None:
        self._axes(shape)
        float_format(dtype, self)
        require_within(dtype, self, Fraction(self.gain) * _LARGEST_ENTRY)

    def _writer(self, shape: Shape, dtype: DType, tools: Tools) -> Writer:
        rows, batch, centred, columns = self._axes(shape)
        count, height, width = (math.prod(sizes(shape, axes)) for axes in (batch, rows, columns))
        short, long = sorted((height, width))
        order = batch + centred + rows + columns

        def compute(part: Part) -> tuple[Array]:
            chosen = flat_index(part, batch).ravel(), range(short), range(long)
            source = Part((count, short, long), chosen, (True,) * 3)
            normals = tools.draw(Normal(), working_dtype(dtype), source)
            stack = tools.orthonormalise(normals, self.gain, height < width)
            return (stack.reshape(sizes(part.shape, order)).transpose(np.argsort(order)),)

        matrices = SharedWork(rows + columns, compute)

        def write(out: Array, part: Part) -> None:
            for slab, stacked in slabs(out, part, batch, SLAB // (height * width)):
                # Computed first, so that running out of memory leaves the output as it was.
                found = [
                    (*centre, *matrices(centre[1])) for centre in centres(slab, stacked, centred)
                ]
                if centred:
                    tools.write_zeros(slab, stacked)
                for view, piece, stack in found:
                    local = {axis: range(stack.shape[axis]) for axis in batch + centred}
                    _gather(view, stack, replaced(piece, local))

        return write


def _gather(out: Array, source: Array, part: Part) -> None:
    """Copy the elements at the part's selections, with no large temporary."""
    ranges = [s for s in part.selections if isinstance(s, range)]
    if len(ranges) == source.ndim:
        store(out, source[tuple(slice(s[0], None, s.step) for s in ranges)][_corner(out.shape)])
        return
    for view, piece in slabs(out, part, tuple(range(source.ndim)), SLAB):
        # NumPy takes at most 63 index arrays, and an axis of length 1 needs none.
        mesh: Iterable[tuple[Array, int]] = zip(
            np.ix_(*piece.selections), source.shape, strict=True
        )
        store(view, np.asarray(source[tuple(indices if n > 1 else 0 for indices, n in mesh)]))


def _corner(shape: Shape) -> tuple[slice, ...]:
    return tuple(map(slice, shape))
