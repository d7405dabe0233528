"""What every structured distribution is, and what it is given to work with."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from fillox.engine.core.dtypes import Array, DType
from fillox.engine.core.part import Part, Shape
from fillox.engine.elementwise.base import Elementwise, program
from fillox.engine.elementwise.constant import Constant
from fillox.engine.ir.program import Program
from fillox.engine.rules import Distribution
from fillox.engine.structured.axes import AxisGroup, sizes

Writer: TypeAlias = Callable[[Array, Part], None]
"""writer(out, part) writes a part into a NumPy array of its shape, with any strides."""


class Tools(NamedTuple):
    """The work that a back end does for a structured tensor, on that tensor's stream."""

    run: Callable[..., None]
    """(program, out, part, *arrays), where the program's arrays broadcast to `out`."""
    orthonormalise: Callable[[Array, float, bool], Array]
    """(normals, gain, wide): see `cpu.householder`."""
    add_up: Callable[[Array, Array], None]
    thresholds: Callable[[Array, int], Array]
    """For these two, see `cpu.lines`."""

    def draw(
        self, source: Elementwise | Program, dtype: DType, part: Part, order: AxisGroup = ()
    ) -> Array:
        """A new C-contiguous array of a part of an element-wise tensor, its axes in `order`."""
        order = order or tuple(range(len(part.whole)))
        out = np.empty(sizes(part.shape, order), dtype)
        chosen = source if isinstance(source, Program) else program(source, dtype)
        self.run(chosen, out.transpose(np.argsort(order)), part)
        return out

    def write_zeros(self, out: Array, part: Part) -> None:
        self.run(program(Constant(0), out.dtype), out, part)


class Structured(Distribution):
    """A distribution that is put together in NumPy arrays, from element-wise draws."""

    @abstractmethod
    def _writer(self, shape: Shape, dtype: DType, tools: Tools) -> Writer:
        """A writer of one checked tensor's parts, which may keep work that they share."""
