"""Kernels that upsample by linear interpolation."""

from dataclasses import dataclass

import numpy as np

from fillox.engine.core.dtypes import Array, DType, float_format
from fillox.engine.core.part import Part, Shape
from fillox.engine.structured.axes import AxisGroup, as_group, partition
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.structured.slabs import SLAB, flat_index, slabs, store


@dataclass(frozen=True, repr=False)
class Tent(Structured):
    """The product of a triangle of taps along each of `axes`, and constant along the others.

    It is what `bilinear` resolves to. Along an axis of size w, with f = ceil(w / 2), tap x is
    1 - |2x - (w - 1)| / 2f.

    Parameters
    ----------
    axes : tuple of int
        Those of the kernel. Their sizes can differ.

    Examples
    --------
    >>> fx.sample((2, 4), fx.Tent(axes=(1,)), seed=0).tolist()
    [[0.25, 0.75, 0.75, 0.25], [0.25, 0.75, 0.75, 0.25]]
    """

    axes: AxisGroup = (-2, -1)

    def __post_init__(self) -> None:
        self._set(axes=as_group("axes", self.axes))

    def _check(self, shape: Shape, dtype: DType) -> None:
        partition(self, shape, self.axes)
        float_format(dtype, self)

    def _writer(self, shape: Shape, dtype: DType, tools: Tools) -> Writer:
        axes, _ = partition(self, shape, self.axes)

        def write(out: Array, part: Part) -> None:
            for view, piece in slabs(out, part, axes, SLAB):
                # Whole numbers until the last step, so that a value is rounded only once.
                numerators, denominator = np.ones(()), 1
                for axis in axes:
                    size = shape[axis]
                    span, distances = size + size % 2, 2 * flat_index(piece, (axis,)) - (size - 1)
                    numerators = numerators * (span - np.abs(distances))
                    denominator *= span
                store(view, np.asarray(numerators / float(denominator)))

        return write
