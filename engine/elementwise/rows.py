"""What `Categorical` and `Dirichlet` share: a parameter that is a row, or an array of rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from fillox.engine.core.checks import brief
from fillox.engine.core.dtypes import Array, DType
from fillox.engine.core.part import Part, Shape
from fillox.engine.core.source import Source, corner_pieces, distinct_shape
from fillox.engine.elementwise.parameters import Local, as_array, is_array, shape_of
from fillox.engine.staging import BackEnd, BadElementError, Staged, fetched

SLAB = 1 << 18
"""Elements in a temporary array, unless one row has more. `Dirichlet` needs it to be a power
of `folds.RUN`."""
_LONGEST_LISTED = 1 << 16


def bands(shape: Shape, rows: Shape) -> Iterator[Part]:
    """Parts of the shape that are a slab of whole rows each, and cover its first `rows`."""
    for piece in corner_pieces(shape[:-1], rows, SLAB // shape[-1]):
        yield Part(shape, (*piece.selections, range(shape[-1])), (True,) * len(shape))


def _on_host(row: Any) -> Any:
    """NumPy is not allowed to read a GPU's memory, or a tensor that needs a gradient."""
    if isinstance(row, np.ndarray):
        # Under torch.compile it would seem to have both of these attributes.
        return row
    if hasattr(row, "detach"):
        return row.detach().cpu().tolist() if row.is_complex() else row.detach().cpu().double()
    if hasattr(row, "__cuda_array_interface__"):
        return row.get() if hasattr(row, "get") else row.copy_to_host()
    return row


class Rowwise(Staged):
    """With one row it keeps a copy, and is a value. Declare it with `eq=False`."""

    _field: ClassVar[str]
    _greatest: ClassVar[float]

    def __post_init__(self) -> None:
        name, given = self._field, self._given
        if not is_array(given):
            raise TypeError(f"{name} must be a sequence of numbers, got {brief(given)}.")
        self._set(**{name: as_array(name, given)})
        if not self._shape or not self._shape[-1]:
            raise ValueError(f"{name} needs a last axis of 1 or more, got shape {self._shape}.")
        if isinstance(given, Local) or len(self._shape) > 1:
            self._set(_arrays=(name,))
            return
        row = np.asarray(_on_host(self._given))
        if not np.can_cast(row.dtype, np.float64, "same_kind"):
            raise TypeError(f"{name} must hold real numbers, got {brief(given)}.")
        row = np.add(row, 0.0, dtype=np.float64)
        row.flags.writeable = False
        self._set(**{name: row})
        if fault := self._first_fault(row[at : at + SLAB] for at in range(0, len(row), SLAB)):
            raise ValueError(f"{name}{fault[0] or ''}: {fault[1]}")

    @property
    def _given(self) -> Any:
        return getattr(self, self._field)

    @property
    def _shape(self) -> Shape:
        return shape_of(self._given)

    def _first_fault(self, slabs: Iterable[Array]) -> tuple[list[int], str] | None:
        """Among some rows, which are given a few columns at a time."""
        is_empty: Any = np.True_
        for i, rows in enumerate(slabs):
            if (is_bad := ~((rows >= 0) & (rows <= self._greatest))).any():
                *row, column = place = np.unravel_index(is_bad.argmax(), rows.shape)
                problem = f"each must be from 0 to {self._greatest:.2g}, got {rows[place]}."
                return [*map(int, row), i * SLAB + int(column)], problem
            is_empty = is_empty & ~rows.any(axis=-1)
        if is_empty.any():
            place = np.unravel_index(is_empty.argmax(), is_empty.shape)
            return list(map(int, place)), "a row must not be all 0."
        return None

    def _require_valid(self, back_end: BackEnd, dtype: DType, reads: Sequence[Source]) -> None:
        for band in bands(reads[0].shape, distinct_shape(reads)[:-1]):
            slabs = (fetched(back_end, reads[0].at(x)).astype(float) for _, x in band.pieces(SLAB))
            if fault := self._first_fault(slabs):
                place = [chosen[i] for chosen, i in zip(band.selections, fault[0], strict=False)]
                raise BadElementError(place, self._arrays, ValueError(fault[1]))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rowwise) or type(other) is not type(self):
            return NotImplemented
        if self._arrays or other._arrays:
            return self._given is other._given
        return np.array_equal(self._given, other._given)

    def __hash__(self) -> int:
        if self._arrays:
            raise TypeError(f"a {type(self).__name__} that refers to an array is unhashable.")
        return hash(self._given.tobytes())

    def __repr__(self) -> str:
        shown = self._given if self._arrays else self._given.tolist()
        return f"{type(self).__name__}({self._field}={shown!r})"

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        # torch.load takes a list where it would refuse an array.
        is_short = not self._arrays and len(self._given) <= _LONGEST_LISTED
        return type(self), (self._given.tolist() if is_short else self._given,)
