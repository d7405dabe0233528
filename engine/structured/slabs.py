"""What structured writers share: cutting a part along some axes, and keeping work for later.

Every part and array here has all the axes of the whole, so that they broadcast together.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from fillox.engine.core.dtypes import Array, working_dtype
from fillox.engine.core.part import Part, Selection
from fillox.engine.structured.axes import AxisGroup, sizes

SLAB = 1 << 18
"""Elements in a temporary array."""
SHARED_SLAB_BYTES = 1 << 23
"""Of one that only compiled code reads, so that there is work for every core."""
_KEPT_BYTES = 256 << 20
_ENTRY_BYTES = 1 << 10
"""Roughly what Python needs to keep one piece of work, however small."""

Work = TypeVar("Work", bound=tuple[Array, ...])


def replaced(part: Part, selections: Mapping[int, Selection]) -> Part:
    """The part, with other selections along some axes."""
    merged = tuple(selections.get(axis, own) for axis, own in enumerate(part.selections))
    return Part(part.whole, merged, (True,) * len(merged))


def widened(part: Part, axes: AxisGroup) -> Part:
    """The part, with all of each of these axes."""
    return replaced(part, {axis: range(part.whole[axis]) for axis in axes})


def has_all(part: Part, axes: AxisGroup) -> bool:
    """Whether the part has all of each of these axes, in order."""
    pairs = ((part.selections[axis], range(part.whole[axis])) for axis in axes)
    return all(isinstance(chosen, range) and chosen == every for chosen, every in pairs)


def cut(part: Part, axes: AxisGroup, limit: int) -> Iterator[tuple[tuple[Any, ...], Part]]:
    """Like `Part.pieces`, but along these axes only: `limit` counts their entries."""
    if not part.size:
        return
    chosen = tuple(part.selections[axis] for axis in axes)
    for cuts, piece in Part(sizes(part.whole, axes), chosen, (True,) * len(axes)).pieces(limit):
        places = dict(zip(axes, cuts, strict=True))
        yield _where(places, part), replaced(part, dict(zip(axes, piece.selections, strict=True)))


def _where(cuts: Mapping[int, slice], part: Part) -> tuple[Any, ...]:
    return (*(cuts.get(axis, slice(None)) for axis in range(len(part.whole))), ...)


def slabs(out: Array, part: Part, axes: AxisGroup, limit: int) -> Iterator[tuple[Array, Part]]:
    """The pieces that `cut` gives, each with its view of the output."""
    view = part.unsqueeze(np.asarray(out))
    return ((view[where], piece) for where, piece in cut(part, axes, limit))


def centres(view: Array, part: Part, axes: AxisGroup) -> Iterator[tuple[Array, Part]]:
    """The pieces at size // 2 along all these axes: none, one, or more if an index repeats."""
    middles = {axis: part.whole[axis] // 2 for axis in axes}
    piece = replaced(part, {axis: range(i, i + 1) for axis, i in middles.items()})
    for places in itertools.product(*(_find(part.selections[a], i) for a, i in middles.items())):
        cuts = {axis: slice(i, i + 1) for axis, i in zip(axes, places, strict=True)}
        yield view[_where(cuts, part)], piece


def _find(selection: Selection, index: int) -> list[int]:
    if isinstance(selection, range):
        return [selection.index(index)] if index in selection else []
    return list(np.flatnonzero(selection == index))


def flat_index(part: Part, axes: AxisGroup) -> Array:
    """Each element's C-order position among these axes alone. It has length 1 along the others."""
    flat = np.zeros((1,) * len(part.whole), np.int64)
    for axis in axes:
        indices = part.selections[axis]
        if isinstance(indices, range):
            indices = indices[0] + np.arange(len(indices)) * (indices.step * (len(indices) > 1))
        flat = flat * part.whole[axis] + indices.reshape(-1, *[1] * (flat.ndim - 1 - axis))
    return flat


def store(view: Array, values: Array) -> None:
    """Round floats into the output. 16-bit ones go by way of float32, as for every other rule."""
    with np.errstate(under="ignore"):
        view[...] = values.astype(working_dtype(view.dtype), copy=False)


class SharedWork(Generic[Work]):
    """Work on whole `spanned` axes, such as row sums, kept for later parts that will need it."""

    def __init__(self, spanned: AxisGroup, compute: Callable[[Part], Work]) -> None:
        self._spanned, self._compute = spanned, compute
        self._kept: dict[Hashable, Work] = {}
        self._room = _KEPT_BYTES

    def __call__(self, part: Part) -> Work:
        key = tuple(
            selection if isinstance(selection, range) else selection.tobytes()
            for axis, selection in enumerate(part.selections)
            if axis not in self._spanned
        )
        if (known := self._kept.get(key)) is not None:
            return known
        whole = widened(part, self._spanned)
        if part.size >= whole.size:
            return self._compute(whole)
        if self._room <= 0:
            self._kept, self._room = {}, _KEPT_BYTES
        work = self._kept[key] = self._compute(whole)
        self._room -= _ENTRY_BYTES + sum(array.nbytes for array in work)
        return work
