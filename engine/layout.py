"""Where each element of an output lies: in memory, and in the stream."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fillox.engine.dtypes import Array
from fillox.engine.part import Part, Shape


class Axis(NamedTuple):
    """Entry i lies i * stride bytes on, and i * step (or table[i]) elements on in the stream."""

    length: int
    stride: int
    step: int
    table: Array | None = None


class Layout(NamedTuple):
    """An element's stream position and byte offset are these, plus its share from each axis."""

    position: int
    offset: int
    axes: list[Axis]
    """In the whole's order, merged where possible. Never empty; steps are never negative."""


def arrange(part: Part, strides: Sequence[int], itemsize: int) -> Layout:
    """The layout of a non-empty output that holds `part` and has these strides in bytes."""
    position, offset, span = 0, 0, 1
    axes: list[Axis] = []
    remaining = list(strides)
    for size, selection, kept in zip(
        part.whole[::-1], part.selections[::-1], part.kept[::-1], strict=True
    ):
        length, stride = len(selection), remaining.pop() if kept else 0
        if length == 1:
            position += int(selection[0]) * span
        elif isinstance(selection, range):
            if selection.step < 0:
                selection, offset, stride = selection[::-1], offset + (length - 1) * stride, -stride
            position += selection.start * span
            _prepend(axes, Axis(length, stride, selection.step * span))
        else:
            axes.insert(0, Axis(length, stride, 0, selection * span))
        span *= size
    return Layout(position, offset, axes or [Axis(1, itemsize, 1)])


def _prepend(axes: list[Axis], outer: Axis) -> None:
    if axes:
        inner = axes[0]
        if (outer.stride, outer.step) == (inner.length * inner.stride, inner.length * inner.step):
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
    view = as_strided(np.empty(1, f"u{itemsize}"), [n for _, n in axes], [s for s, _ in axes])
    while view.ndim:
        if np.shares_memory(view[:1], view[1:]):
            return True
        view = view[0, ...]
    return False
