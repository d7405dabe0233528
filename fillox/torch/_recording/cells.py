"""The storages of recorded tensors."""

import weakref
from dataclasses import dataclass, field
from typing import Any

import torch

from fillox.torch._graph.region import Region
from fillox.torch._graph.values import Call, Result, Unset, Value
from fillox.torch._private import aten


@dataclass(eq=False)
class Cell:
    """A storage, which all its views share."""

    value: Value
    borrowed: torch.Tensor | None = None
    """Real memory, which NumPy may still change, if it holds the values in place of `value`."""
    frozen_because: str = ""
    arrays: list[weakref.ref[Any]] = field(default_factory=list)
    """What `numpy()` has returned. They are copies, which a write would leave stale."""
    twins: list["Twin"] = field(default_factory=list)


@dataclass(eq=False)
class Twin:
    """A region that is also seen in another cell, as complex numbers or as pairs of reals."""

    region: Region
    cell: weakref.ref[Cell]
    there: Region
    keeps: Cell | None = None
    """A view keeps its base alive, since a write may have to pass through it to other views."""


class WrittenBack(Result):
    """What a write to a twin leaves in a cell."""


def reinterpreted(value: Value, kind: type[Result] = Result) -> Value:
    """Complex numbers as pairs of reals, or pairs of reals as complex numbers."""
    if isinstance(value, WrittenBack):
        # So that writes to z.real and then z.imag are seen to cover z.
        return value.sources[0]
    if value.dtype.is_complex:
        operator, shape, dtype = aten.view_as_real, (*value.shape, 2), value.dtype.to_real()
    else:
        operator, shape, dtype = aten.view_as_complex, value.shape[:-1], value.dtype.to_complex()
    if isinstance(value, Unset):
        return Unset(shape, dtype)
    call = Call(operator.default, {"self": value}, (), torch.get_default_dtype(), is_exact=True)
    return kind(shape, dtype, call, 0)


def link(base: Cell, region: Region, view: Cell, there: Region) -> None:
    base.twins.append(Twin(region, weakref.ref(view), there))
    view.twins.append(Twin(there, weakref.ref(base), region, keeps=base))
