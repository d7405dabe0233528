"""Weights that pass their input through."""

import math
from dataclasses import dataclass

import numpy as np

from fillox.engine.core.checks import integer, real
from fillox.engine.core.dtypes import Array, DType, exact_pattern
from fillox.engine.core.part import Part, Shape
from fillox.engine.structured.axes import AxisGroup, as_group, partition, sizes
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.structured.slabs import SLAB, centres, flat_index, slabs

_WIDEST = 1 << 9
"""Columns in a piece. Square pieces are the likeliest to miss the diagonal."""


@dataclass(frozen=True, repr=False)
class Diagonal(Structured):
    """`value` on the diagonal of each of `groups` equal bands of rows, and zero elsewhere.

    It is what `identity` and `dirac` resolve to.

    Parameters
    ----------
    value : float
        Finite. An integer dtype must hold it exactly.
    groups : int
        It must divide the number of rows.
    row_axes : tuple of int
        The axes that rows run over. Columns run over those that no argument names.
    batch_axes : tuple of int
        They stack matrices, each of its own.
    centred_axes : tuple of int
        Along these, all is zero away from size // 2.

    Examples
    --------
    >>> fx.sample((4, 2), fx.Diagonal(3, groups=2), seed=0).tolist()
    [[3.0, 0.0], [0.0, 3.0], [3.0, 0.0], [0.0, 3.0]]
    """

    value: float = 1.0
    groups: int = 1
    row_axes: AxisGroup = (0,)
    batch_axes: AxisGroup = ()
    centred_axes: AxisGroup = ()

    def __post_init__(self) -> None:
        self._set(value=real("value", self.value) + 0.0)
        self._set(groups=integer("groups", self.groups, least=1))
        self._set(row_axes=as_group("row_axes", self.row_axes))
        self._set(batch_axes=as_group("batch_axes", self.batch_axes))
        self._set(centred_axes=as_group("centred_axes", self.centred_axes))

    def _axes(self, shape: Shape) -> list[AxisGroup]:
        return partition(self, shape, self.row_axes, self.batch_axes, self.centred_axes)

    def _check(self, shape: Shape, dtype: DType) -> None:
        height = math.prod(sizes(shape, self._axes(shape)[0]))
        if height % self.groups:
            raise ValueError(f"{self!r} needs groups to divide the {height} rows of shape {shape}.")
        exact_pattern(self.value, dtype, self)

    def _writer(self, shape: Shape, dtype: DType, tools: Tools) -> Writer:
        rows, _, centred, columns = self._axes(shape)
        band = math.prod(sizes(shape, rows)) // self.groups
        value = np.array(exact_pattern(self.value, dtype, self), f"u{dtype.itemsize}").view(dtype)

        def mark(view: Array, piece: Part) -> None:
            down, across = flat_index(piece, rows) % band, flat_index(piece, columns)
            # Most pieces of a large matrix miss the diagonal, and need no mask.
            if down.min() <= across.max() and across.min() <= down.max():
                np.copyto(view, value, where=down == across)

        def write(out: Array, part: Part) -> None:
            tools.write_zeros(out, part)
            for kernel, centre in centres(part.unsqueeze(np.asarray(out)), part, centred):
                for slab, strip in slabs(kernel, centre, columns, _WIDEST):
                    width = math.prod(sizes(strip.shape, columns))
                    for view, piece in slabs(slab, strip, rows, SLAB // width):
                        mark(view, piece)

        return write
