"""The tensors of a model, by the names that they have without its wrappers."""

import gc
import warnings
from collections.abc import Iterator
from inspect import currentframe
from traceback import walk_stack
from types import FrameType, FunctionType, ModuleType
from typing import Any, Literal, NamedTuple

import torch
from torch import nn

from fillox.torch import _private


class Slot(NamedTuple):
    """A place in a module that holds a tensor."""

    name: str
    kind: Literal["parameter", "buffer", "attribute"]
    module: nn.Module
    """The registered module that it is found through."""
    holder: Any
    key: Any

    @property
    def tensor(self) -> torch.Tensor:
        return self.holder[self.key]  # type: ignore[no-any-return]

    def put(self, tensor: torch.Tensor) -> None:
        if self.kind == "attribute":
            self.holder[self.key] = tensor
        else:
            setattr(self.module, self.key, tensor)


class _TupleAt:
    """Lets an item of a tuple be assigned, by putting a new tuple in its place."""

    def __init__(self, holder: Any, key: Any) -> None:
        self._holder, self._key = holder, key

    def __getitem__(self, index: int) -> Any:
        return self._holder[self._key][index]

    def __setitem__(self, index: int, item: Any) -> None:
        old = self._holder[self._key]
        build = getattr(old, "_make", type(old))
        self._holder[self._key] = build([*old[:index], item, *old[index + 1 :]])


def joined(prefix: str, name: object) -> str:
    return f"{prefix}.{name}" if prefix else str(name)


def prefixes(name: str) -> list[str]:
    """The names of what lies above a tensor, from the model's own, which is empty."""
    return ["", *(name[:i] for i, letter in enumerate(name) if letter == ".")]


def modules(module: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """As `named_modules(remove_duplicate=False)`. A wrapper has the name of what it wraps."""
    above: set[nn.Module] = set()

    def visit(module: nn.Module, name: str) -> Iterator[tuple[str, nn.Module]]:
        yield name, module
        above.add(module)
        for key, child in _private.children(module).items():
            if child not in above:
                yield from visit(child, name if _wraps(module, key) else joined(name, key))
        above.remove(module)

    return visit(module, "")


def _wraps(module: nn.Module, key: str) -> bool:
    is_parallel = isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel)
    return key in _private.WRAPPER_CHILDREN or (is_parallel and key == "module")


def unwrapped(model: nn.Module) -> nn.Module:
    for key, child in _private.children(model).items():
        if _wraps(model, key):
            return unwrapped(child)
    return model


def slots(model: nn.Module) -> list[Slot]:
    """All parameters, then all buffers, then tensors kept in plain attributes. Ties repeat."""
    found = list(modules(model))
    tables: Any = ("parameter", _private.parameters), ("buffer", _private.buffers)
    registered = [
        Slot(joined(name, key), kind, module, table(module), key)
        for kind, table in tables
        for name, module in found
        for key, tensor in table(module).items()
        if tensor is not None
    ]
    closed = {id(module) for _, module in found}
    return registered + [
        Slot(path, "attribute", module, holder, key)
        for name, module in found
        for path, holder, key in _inside(name, _attributes(module), closed)
    ]


_Place = tuple[Any, Any]


def _attributes(module: nn.Module) -> list[_Place]:
    return [(vars(module), key) for key in vars(module) if key not in _private.MODULE_INTERNALS]


def _inside(prefix: str, places: list[_Place], closed: set[int]) -> Iterator[tuple[str, Any, Any]]:
    """The tensors at some places, at any depth of containers and unregistered modules."""
    for holder, key in places:
        value = holder[key]
        if isinstance(value, torch.Tensor):
            yield joined(prefix, key), holder, key
        elif id(value) not in closed and (inner := _places_in(value, holder, key)):
            closed.add(id(value))
            yield from _inside(joined(prefix, key), inner, closed)
            closed.remove(id(value))


def _places_in(value: Any, holder: Any, key: Any) -> list[_Place]:
    if isinstance(value, nn.Module):
        tables = _private.parameters(value), _private.buffers(value), _private.children(value)
        return [(table, name) for table in tables for name, _ in table.items()] + _attributes(value)
    if isinstance(value, dict):
        return [(value, inner) for inner in value]
    if isinstance(value, list | tuple):
        items = value if isinstance(value, list) else _TupleAt(holder, key)
        return [(items, index) for index in range(len(value))]
    return []


def hidden_tensors(model: nn.Module) -> list[torch.Tensor]:
    """Those that a model keeps only in closures and other objects, and so have no name."""
    named = [slot.tensor for slot in slots(model)]
    grads = [x.grad for x in named if x.is_leaf]
    seen: dict[int, Any] = {}
    pending: list[Any] = [model]
    while pending:
        top = pending.pop()
        if id(top) not in seen and not issubclass(type(top), type | ModuleType | FrameType):
            seen[id(top)] = top
            if type(top) is FunctionType:
                pending += top.__closure__, top.__defaults__, top.__kwdefaults__
            else:
                pending += gc.get_referents(top)
    for tensor in named + grads:
        seen.pop(id(tensor), None)
    return [x for x in seen.values() if issubclass(type(x), torch.Tensor)]


def require_module(argument: str, value: object) -> None:
    if not isinstance(value, nn.Module):
        raise TypeError(f"{argument} must be a torch.nn.Module, got {type(value).__name__}.")


def some(names: list[str]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(names[:5]) + more


def warn(message: str) -> None:
    """At the line that called fillox."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe())]
    outermost = max(i for i, name in enumerate(modules) if name.startswith("fillox."))
    warnings.warn(message, stacklevel=outermost + 2)
