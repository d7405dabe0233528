"""Where each element of an output lies: in memory, and in the stream."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fillox.engine.core.buffer import Buffer
from fillox.engine.core.dtypes import Array
from fillox.engine.core.part import Part, Shape
from fillox.engine.core.source import Source, Stride


class Axis(NamedTuple):
    """Entry i lies i * stride bytes on, and i * step (or table[i]) elements on in the stream."""

    length: int
    stride: int
    step: int
    table: Array | None = None
    reads: tuple[Stride, ...] = ()
    """For each array that is read. Only an axis with a table can have one here."""


class Placement(NamedTuple):
    """An element's stream position and its address are these, plus its share from each axis."""

    position: int
    address: int
    reads: tuple[int, ...]
    """The same as `address`, for each array that is read."""
    axes: list[Axis]
    """In the whole's order, merged where possible. Never empty; steps are never negative."""


def place(part: Part, out: Buffer, reads: Sequence[Source] = ()) -> Placement:
    """That of an output which holds `part` and is not empty, and of arrays with its shape."""
    position, span, addresses = 0, 1, [out.address, *(x.address for x in reads)]
    axes: list[Axis] = []
    remaining = list(zip(out.strides, *(x.strides for x in reads), strict=True))
    for size, selection, kept in zip(
        part.whole[::-1], part.selections[::-1], part.kept[::-1], strict=True
    ):
        strides: Any = remaining.pop() if kept else ()
        length = len(selection)
        if length == 1:
            position += int(selection[0]) * span
        elif isinstance(selection, range) and np.ndarray not in map(type, strides):
            if selection.step < 0:
                addresses = [x + (length - 1) * s for x, s in zip(addresses, strides, strict=True)]
                selection, strides = selection[::-1], tuple(-s for s in strides)
            position += selection.start * span
            _prepend(axes, Axis(length, strides[0], selection.step * span, None, strides[1:]))
        else:
            axes.insert(0, Axis(length, strides[0], 0, np.multiply(selection, span), strides[1:]))
        span *= size
    only = Axis(1, out.dtype.itemsize, 1, None, (0,) * len(reads))
    return Placement(position, addresses[0], tuple(addresses[1:]), axes or [only])


def _prepend(axes: list[Axis], outer: Axis) -> None:
    if axes and axes[0].table is None:
        inner = axes[0]
        spans = [inner.length * x for x in (inner.stride, inner.step, *inner.reads)]
        if spans == [outer.stride, outer.step, *outer.reads]:
            axes[0] = inner._replace(length=outer.length * inner.length)
            return
    axes.insert(0, outer)


def require_no_overlap(shape: Shape, strides: Sequence[int], itemsize: int) -> None:
    """Refuse an output in which two elements share a byte."""
    if 0 not in shape and _overlaps(shape, strides, itemsize):
        raise ValueError(
            f"out has overlapping elements (shape {tuple(shape)}, strides {tuple(strides)}), "
            "as a broadcast view has. Fill a copy instead."
        )


def _overlaps(shape: Shape, strides: Sequence[int], itemsize: int) -> bool:
    axes = sorted((abs(stride), n) for stride, n in zip(strides, shape, strict=True) if n > 1)
    extent = itemsize
    for stride, length in axes:
        if stride < extent:
            break
        extent += stride * (length - 1)
    else:
        return False
    # Interleaved axes need an exact search. This view's memory is never read.
    view = as_strided(np.empty(1, f"V{itemsize}"), [n for _, n in axes], [s for s, _ in axes])
    while view.ndim:
        if np.shares_memory(view[:1], view[1:]):
            return True
        view = view[0, ...]
    return False
