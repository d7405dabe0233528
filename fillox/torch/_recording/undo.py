"""Puts back what a factory did to its caller's objects."""

import gc
import random
import sys
import threading
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from operator import is_
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import nn
from torch.nn.utils.parametrize import is_parametrized

from fillox.torch import _private

Undo: TypeAlias = Callable[[], object]

GLOBAL_GENERATORS: dict[str, Any] = {
    "Python's random": (random.getstate, random.setstate),
    "numpy.random": (partial(np.random.get_state, legacy=False), np.random.set_state),
}

_MOST_SEARCHED = 20_000
"""Objects, nearest first. A factory can refer to a whole data set."""
_CROWD = 100
"""Items of a longer container are searched last."""
_CONTAINERS = dict, OrderedDict, defaultdict, list, set
_ATOMS = {type(None), bool, int, float, str, bytes}


class Snapshot:
    """Some modules and tensors, and all that they hold, as they are now."""

    def __init__(self, holders: Iterable[Any]) -> None:
        self.objects: dict[int, Any] = {}
        self._steps = list(_note_contents(holders, self.objects))

    def restore(self) -> None:
        for undo in self._steps:
            undo()


@contextmanager
def undone_on_error(factory: object = None, seed: object = None) -> Iterator[Snapshot]:
    """Covers the modules, tensors and generators that the factory and the seed refer to."""
    found = _reachable(factory, seed)
    steps = list(filter(None, map(_note_generator, found)))
    # Another thread may draw from these meanwhile, and must not be given a number twice.
    if factory is not None and threading.active_count() == 1:
        steps += [partial(put, get()) for get, put in GLOBAL_GENERATORS.values()]
    before = Snapshot(x for x in found if issubclass(type(x), nn.Module | torch.Tensor))
    try:
        yield before
    except BaseException:
        for undo in *steps, before.restore:
            undo()
        raise


def _reachable(*roots: object) -> list[Any]:
    seen: dict[int, Any] = {}
    pending, crowds = deque(roots), deque[Any]()
    while (pending or crowds) and len(seen) < _MOST_SEARCHED:
        if type(top := (pending or crowds).popleft()) not in _ATOMS and id(top) not in seen:
            seen[id(top)] = top
            found = list(_referents(top, is_root=top is roots[0]))
            (crowds if len(found) > _CROWD else pending).extend(found)
    return list(seen.values())


def _referents(top: Any, is_root: bool) -> Iterable[Any]:
    """Of libraries' code, only what it closes over: the rest leads to the whole library."""
    kind = type(top)
    if kind is FunctionType:
        is_searched = is_root or not _is_library(top.__globals__.get("__name__"))
        named = _named_by(top.__code__, top.__globals__) if is_searched else []
        return top.__closure__, top.__defaults__, top.__kwdefaults__, *named
    if issubclass(kind, type):
        return () if _is_library(top.__module__) else (*vars(top).values(), *top.__bases__)
    if issubclass(kind, nn.Module):
        own = vars(top).keys() - _private.MODULE_INTERNALS
        return kind, *(vars(top)[key] for key in own), *_private.children(top).values()
    if issubclass(kind, torch.Tensor | ModuleType | FrameType) or _is_large(top):
        return ()
    return gc.get_referents(top)


def _named_by(code: CodeType, variables: dict[str, Any]) -> Iterator[Any]:
    """The global variables that some code may read, in its own module or through another."""
    named = [variables.get(name) for name in code.co_names]
    yield from named
    for module in named:
        if type(module) is ModuleType:
            yield from map(vars(module).get, code.co_names)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _named_by(inner, variables)


def _is_library(module: Any) -> bool:
    is_installed = "-packages" in str(getattr(sys.modules.get(module), "__file__", ""))
    return is_installed or str(module).partition(".")[0] in sys.stdlib_module_names


def _is_large(value: Any) -> bool:
    return type(value) in (*_CONTAINERS, tuple, deque) and len(value) > _MOST_SEARCHED // 4


def _note_generator(value: Any) -> Undo | None:
    if issubclass(type(value), np.random.BitGenerator):
        return partial(setattr, value, "state", value.state)
    if type(value) is torch.Generator:
        return partial(value.set_state, value.get_state())
    return partial(value.setstate, value.getstate()) if type(value) is random.Random else None


def _note_contents(holders: Iterable[Any], seen: dict[int, Any]) -> Iterator[Undo]:
    """A module's attributes, at any depth of containers. Of other objects, only its config."""
    pending = list(holders)
    while pending:
        if (kind := type(top := pending.pop())) in _ATOMS or id(top) in seen:
            continue
        seen[id(top)] = top
        if issubclass(kind, nn.Module):
            yield partial(_restore_class, top, kind)
            if kind.__name__.startswith("Parametrized") and is_parametrized(top):
                # Such a module has a class of its own, with a property for each tensor.
                yield partial(_restore_properties, kind, _properties(kind))
            pending += vars(top), getattr(vars(top).get("config"), "__dict__", None)
        elif issubclass(kind, torch.Tensor):
            pending += vars(top), *_private.hooks_of(top).values()
            if top.is_leaf:
                yield partial(_restore_tensor, top, *_state_of(top))
        elif kind in _CONTAINERS or kind is tuple:
            if kind is not tuple:
                yield partial(_restore_items, top, top.copy())
            if not _is_large(top):
                pending += top.values() if isinstance(top, dict) else top


def _restore_class(module: nn.Module, kind: type[nn.Module]) -> None:
    if type(module) is not kind:
        module.__class__ = kind


def _properties(kind: type) -> dict[str, property]:
    return {name: x for name, x in vars(kind).items() if isinstance(x, property)}


def _restore_properties(kind: type, before: dict[str, property]) -> None:
    for name in _properties(kind).keys() - before.keys():
        delattr(kind, name)
    for name, getter in before.items():
        setattr(kind, name, getter)


def _restore_items(container: Any, before: Any) -> None:
    now, then = ([*x, *(x.values() if isinstance(x, dict) else ())] for x in (container, before))
    if len(now) != len(then) or not all(map(is_, now, then)):
        container.clear()
        (container.extend if isinstance(container, list) else container.update)(before)


def _state_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    has_memory = _memory_of(tensor) is not None
    data = tensor.data if has_memory else None
    return data, tensor.requires_grad, tensor.grad, set(_private.hooks_of(tensor))


def _memory_of(tensor: torch.Tensor) -> tuple[Any, ...] | None:
    """None for the kinds of tensor that have no plain memory."""
    if type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
        with suppress(RuntimeError, ValueError):
            return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
    return None


def _restore_tensor(
    tensor: torch.Tensor, data: Any, requires_grad: bool, grad: Any, hooked: set[str]
) -> None:
    if data is not None and _memory_of(tensor) != _memory_of(data):
        tensor.data = data
    if tensor.requires_grad != requires_grad:
        tensor.requires_grad = requires_grad
    if tensor.grad is not grad:
        tensor.grad = grad
    for name, table in _private.hooks_of(tensor).items():
        if name not in hooked:
            table.clear()
