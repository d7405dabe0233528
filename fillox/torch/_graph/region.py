"""Strided regions on a flat storage, and the positions of their elements."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Self, TypeAlias

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided

from fillox.engine.core.dtypes import Array
from fillox.engine.core.part import Part, Shape
from fillox.engine.process.forks import lockless_property

Positions: TypeAlias = "range | Array"
"""C-order positions. Consecutive ones stay a range, which costs nothing however long it is."""


def listed(positions: Positions) -> Array:
    if isinstance(positions, range):
        return np.arange(positions.start, positions.stop, positions.step, dtype=np.int64)
    return positions


def span_of(positions: Positions) -> range:
    if isinstance(positions, range):
        return positions
    return range(int(positions.min()), int(positions.max()) + 1)


def common(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def shifted(positions: Positions, by: int) -> Positions:
    if isinstance(positions, range):
        return range(positions.start + by, positions.stop + by)
    return positions + by


def span_of_part(part: Part) -> range:
    """From the least to the greatest position of a part, which is not empty."""
    first = last = 0
    for size, selection in zip(part.whole, part.selections, strict=True):
        ends = (
            np.array([selection[0], selection[-1]]) if isinstance(selection, range) else selection
        )
        first, last = first * size + int(ends.min()), last * size + int(ends.max())
    return range(first, last + 1)


def positions_of(part: Part) -> Positions:
    """Where the elements of a part, which is not empty, lie in the whole."""
    span = span_of_part(part)
    if len(span) == part.size and all(isinstance(s, range) and s.step > 0 for s in part.selections):
        return span
    positions = np.zeros(1, np.int64)
    for size, selection in zip(part.whole, part.selections, strict=True):
        positions = np.add.outer(positions * size, listed(selection)).reshape(-1)
    return positions


@dataclass(frozen=True)
class Region:
    """A tensor's shape, strides and offset, in elements."""

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Region":
        return _shared(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))

    @classmethod
    def whole(cls, shape: Shape) -> Self:
        return cls(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))

    @lockless_property
    def size(self) -> int:
        return math.prod(self.shape)

    @lockless_property
    def axes(self) -> list[tuple[int, int, int]]:
        """(stride, length, step in C order) of each axis that matters, longest stride first."""
        merged: list[tuple[int, int, int]] = []
        step = 1
        for length, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if length > 1 and merged and stride == merged[-1][0] * merged[-1][1]:
                merged[-1] = (merged[-1][0], merged[-1][1] * length, merged[-1][2])
            elif length > 1:
                merged.append((stride, length, step))
            step *= length
        return sorted(merged, reverse=True)

    @lockless_property
    def span(self) -> range:
        extent = sum(stride * (length - 1) for stride, length, _ in self.axes) + 1
        return range(self.offset, self.offset + extent)

    @lockless_property
    def is_contiguous(self) -> bool:
        return self.axes in ([], [(1, self.size, 1)])

    @lockless_property
    def is_nested(self) -> bool:
        """Whether each axis steps over all those inside it, as `find` needs."""
        extent = 0
        for stride, length, _ in reversed(self.axes):
            if stride <= extent:
                return False
            extent += stride * (length - 1)
        return True

    def overlaps(self, other: Self) -> bool:
        # The memory of these arrays is never read.
        origin = np.empty(1, np.uint8)
        first, second = (
            as_strided(origin, (x.span.stop,), (1,))[x.offset :] for x in (self, other)
        )
        return np.shares_memory(
            as_strided(first, self.shape, self.strides),
            as_strided(second, other.shape, other.strides),
        )

    def moved(self, by: int) -> Self:
        return type(self)(self.shape, self.strides, self.offset + by)

    def place(self, positions: Positions) -> Positions:
        """Where these elements of the region lie in the storage."""
        if self.is_contiguous:
            return shifted(positions, self.offset)
        inner = listed(positions)
        placed = np.full(len(inner), self.offset, np.int64)
        for stride, length, step in self.axes:
            placed += inner // step % length * stride
        return placed

    def find(self, positions: Positions) -> tuple[Positions, Positions]:
        """Which of these places in the storage are in the region, and as which of its elements."""
        if isinstance(positions, range):
            if self.is_contiguous:
                inside = common(positions, self.span)
                return shifted(inside, -positions.start), shifted(inside, -self.offset)
            if self.size < len(positions):
                places = listed(self.place(range(self.size))) - positions.start
                inner = np.flatnonzero((places >= 0) & (places < len(positions)))
                return places[inner], inner
        rest = listed(positions) - self.offset
        found, inner = rest >= 0, np.zeros(len(rest), np.int64)
        for stride, length, step in self.axes:
            index, rest = np.divmod(rest, stride)
            found &= index < length
            inner += index * step
        which = np.flatnonzero(found & (rest == 0))
        return which, inner[which]


_shared = lru_cache(maxsize=256)(Region)
"""A model's layers repeat a few layouts, whose properties are then worked out once."""
