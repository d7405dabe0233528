"""Meta tensors, which give recorded ones their shapes and strides."""

from typing import Any

import torch

from fillox.torch._graph.values import Unset, Value, converted
from fillox.torch._private import signature
from fillox.torch._recording.cells import Cell
from fillox.torch._recording.lazy import (
    Lazy,
    value_of,
    write,
)

CPU, META = torch.device("cpu"), torch.device("meta")


def meta_of(tensor: torch.Tensor) -> torch.Tensor:
    if isinstance(tensor, Lazy):
        return tensor._fillox.meta.detach()
    return tensor if tensor.is_meta else torch.empty_like(tensor, device=META)


def on_device(operator: Any, given: dict[str, Any], device: torch.device) -> dict[str, Any]:
    """The arguments for one device. The factory's own choice gives way to that of `materialize`."""
    placed = {name: x for name, x in given.items() if name != "pin_memory"}
    return placed | {"device": device} if "device" in signature(operator).defaults else placed


def on_meta(operator: Any, given: dict[str, Any]) -> dict[str, Any]:
    placed = on_device(operator, given, META)
    return {name: converted(x, torch.Tensor, meta_of) for name, x in placed.items()}


def fresh(meta: torch.Tensor) -> Lazy:
    size = meta.untyped_storage().nbytes() // meta.element_size()
    return Lazy.on(meta, Cell(Unset((size,), meta.dtype)))


def holding(meta: torch.Tensor, value: Value) -> Lazy:
    """A new tensor, with the strides of `meta` if they are dense."""
    tensor = fresh(torch.empty_like(meta, device=META))
    write(tensor, value)
    return tensor


def take_meta(tensor: Lazy, meta: torch.Tensor) -> None:
    cell = tensor._fillox.cell
    grown = fresh(meta)._fillox.cell.value
    if grown.size > cell.value.size:
        old = Lazy.on(meta.as_strided((cell.value.size,), (1,), 0), cell)
        kept = value_of(old)
        cell.value, cell.borrowed = grown, None
        write(old, kept)
    tensor.become(Lazy.on(meta, cell))
