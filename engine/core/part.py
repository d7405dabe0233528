"""Which elements of a whole tensor an output holds."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, Self, SupportsIndex, TypeAlias

import numpy as np

from fillox.engine.core.checks import brief, integer
from fillox.engine.core.dtypes import Array

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
"""A shape as users give it."""
Selection: TypeAlias = "range | Array"

MAX_ELEMENTS = 1 << 58
MAX_RANK = 64


def as_shape(shape: Any) -> Shape:
    """A shape from an int or a sequence of ints."""
    if type(shape) is not tuple and isinstance(shape, int | np.integer):
        shape = (shape,)
    if type(shape) is tuple and len(shape) <= MAX_RANK:
        count = 1
        for size in shape:
            count *= size if type(size) is int and size > 0 else 0
        if 0 < count <= MAX_ELEMENTS:
            return shape
    if isinstance(shape, str | bytes | set | dict) or not np.iterable(shape):
        raise TypeError(f"shape must be an int or a sequence of ints, got {shape!r}.")
    sizes = tuple(integer("each size in shape", n, least=0) for n in islice(shape, MAX_RANK + 1))
    if len(sizes) > MAX_RANK:
        raise ValueError(f"shape must have at most {MAX_RANK} axes, got {brief(shape)}.")
    if math.prod(size or 1 for size in sizes) > MAX_ELEMENTS:
        raise ValueError("shape must have at most 2**58 elements. Split it under several names.")
    return sizes


class Part:
    """The elements of a tensor of shape `whole` that lie at `selections` along every axis.

    Each selection is a range, or an int64 array of indices, none negative. `kept` says whether the
    output has that axis: an int index drops it.
    """

    __slots__ = "kept", "selections", "shape", "size", "start", "whole"

    def __init__(
        self, whole: Shape, selections: tuple[Selection, ...], kept: tuple[bool, ...]
    ) -> None:
        self.whole, self.selections, self.kept = whole, selections, kept
        shape, size, start, is_run = [], 1, 0, True
        for axis, selection in enumerate(selections):
            count, length = len(selection), whole[axis]
            if kept[axis]:
                shape.append(count)
            if type(selection) is range and selection.step == 1 and (size == 1 or count == length):
                start = start * length + selection.start
            else:
                is_run = False
            size *= count
        self.shape, self.size = tuple(shape), size
        """The output's."""
        self.start = start if is_run else None
        """Its first element's place in the whole, if the others are known to follow it."""

    def narrowed(self, inner: "Part") -> "Part":
        """The part of the whole that is `inner` of this one's output."""
        selections, kept = list(self.selections), list(self.kept)
        axes = (axis for axis, is_kept in enumerate(self.kept) if is_kept)
        for axis, places, is_kept in zip(axes, inner.selections, inner.kept, strict=True):
            selections[axis], kept[axis] = _taken(selections[axis], places), is_kept
        return Part(self.whole, tuple(selections), tuple(kept))

    def with_last_axis(self, length: int) -> "Part":
        """The same part of a tensor that has one more axis, with all of that axis."""
        return Part((*self.whole, length), (*self.selections, range(length)), (*self.kept, True))

    def index(self) -> tuple[Any, ...]:
        """The `index=` that selects it."""
        pairs = zip(self.selections, self.kept, strict=True)
        return tuple(selection if kept else int(selection[0]) for selection, kept in pairs)

    def unsqueeze(self, out: Array) -> Array:
        """A view of an output that has every axis of the whole."""
        return out[(*(slice(None) if kept else None for kept in self.kept), ...)]

    def pieces(self, limit: int) -> Iterator[tuple[tuple[slice, ...], Self]]:
        """Cut the output, in C order, into pieces of the same rank and at most `limit` elements.

        Yields where each piece lies in the output, and the part of the whole that it holds.
        """
        if not self.size:
            return
        lengths: list[int] = []
        for selection in reversed(self.selections):
            lengths.insert(0, min(len(selection), max(limit, 1)))
            limit //= len(selection)
        for corner in _corners([len(s) for s in self.selections], lengths):
            cuts = [slice(start, start + n) for start, n in zip(corner, lengths, strict=True)]
            selections = tuple(s[cut] for s, cut in zip(self.selections, cuts, strict=True))
            where = tuple(cut for cut, kept in zip(cuts, self.kept, strict=True) if kept)
            yield where, type(self)(self.whole, selections, self.kept)


def _taken(selection: Selection, places: Selection) -> Selection:
    if isinstance(places, range):
        return selection[places.start :: places.step][: len(places)]
    if isinstance(selection, range):
        return np.asarray(selection.start + selection.step * places)
    return np.take(selection, places)


def _corners(counts: list[int], lengths: list[int]) -> Iterator[tuple[int, ...]]:
    """Like itertools.product over ranges, which would first list them."""
    if not counts:
        yield ()
        return
    for start in range(0, counts[0], lengths[0]):
        for rest in _corners(counts[1:], lengths[1:]):
            yield (start, *rest)


@lru_cache(maxsize=256)
def everything(whole: Shape) -> Part:
    return Part(whole, tuple(map(range, whole)), (True,) * len(whole))


def following(start: int, shape: Shape) -> Part:
    """Consecutive elements from `start` on, held in a shape of rank 1 or more.

    Its last axis overhangs the whole, so only `Local` arrays line up with it.
    """
    whole = everything(shape)
    return Part(shape, (*whole.selections[:-1], range(start, start + shape[-1])), whole.kept)


def part_at(whole: Shape, index: Any) -> Part:
    """The part that `index=` means. Unlike in NumPy, each array selects along its own axis."""
    if index is None:
        return everything(whole)
    entries = index if isinstance(index, tuple) else (index,)
    gaps = [i for i, entry in enumerate(entries) if entry is Ellipsis]
    if len(gaps) > 1:
        raise ValueError("index can hold only one '...'.")
    missing = len(whole) - len(entries) + len(gaps)
    if missing < 0:
        raise ValueError(f"index has more entries than shape {whole} has axes.")
    selections, kept, axis = list(everything(whole).selections), [True] * len(whole), 0
    for entry in entries:
        if entry is not Ellipsis:
            selections[axis], kept[axis] = _select_along(axis, whole[axis], entry)
        axis += missing if entry is Ellipsis else 1
    return Part(whole, tuple(selections), tuple(kept))


def part_held_by(out_shape: Shape, shape: Any, index: Any) -> Part:
    """The part that `fill`'s `shape=` and `index=` mean, which must match the output."""
    if shape is None:
        if index is not None:
            raise ValueError("index needs shape, that of the whole tensor of which out is a part.")
        return everything(out_shape)
    part = part_at(as_shape(shape), index)
    if part.shape != out_shape:
        raise ValueError(
            f"out has shape {out_shape}, but index selects {part.shape} from shape {part.whole}. "
            "Pass the index of the part that out holds."
        )
    return part


def _select_along(axis: int, size: int, entry: Any) -> tuple[Selection, bool]:
    if type(entry) in (int, np.int64):
        _require_inside(axis, size, number := int(entry))
        return range(number % size, number % size + 1), False
    if isinstance(entry, range):
        return _from_range(axis, size, entry), True
    try:
        if isinstance(entry, slice):
            return range(size)[entry], True
        indices = np.asarray(entry)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{_unfit(axis, entry)}: {error}") from None
    if indices.ndim > 1 or (indices.size and indices.dtype.kind not in "iu"):
        remedy = " For a mask, pass numpy.flatnonzero(mask)." * (indices.dtype.kind == "b")
        raise TypeError(f"{_unfit(axis, entry)}.{remedy}")
    if not indices.size:
        return range(0), True
    _require_inside(axis, size, int(indices.min()), int(indices.max()))
    return _as_range_if_even(indices.astype(np.int64).reshape(-1) % size), indices.ndim == 1


def _unfit(axis: int, entry: object) -> str:
    wanted = "an int, a slice or a 1-D array of ints"
    return f"index for axis {axis} must be {wanted}, got {brief(entry)}"


def _from_range(axis: int, size: int, entry: range) -> Selection:
    """What a list of the range's ints would select."""
    if not entry:
        return range(0)
    first, last = entry[0], entry[-1]
    _require_inside(axis, size, first, last)
    step = entry.step if first != last else 1
    if (first < 0) == (last < 0):
        return range(first % size, last % size + step, step)
    return _as_range_if_even((first + step * np.arange(len(entry), dtype=np.int64)) % size)


def _require_inside(axis: int, size: int, *extremes: int) -> None:
    for extreme in extremes:
        if not -size <= extreme < size:
            raise ValueError(f"index {extreme} is outside axis {axis} of shape, of size {size}.")


def _as_range_if_even(indices: Array) -> Selection:
    first = int(indices[0])
    step = int(indices[1]) - first if len(indices) > 1 else 1
    if step and (np.diff(indices) == step).all():
        return range(first, first + step * len(indices), step)
    return indices
