"""The tensors of a model, by the names that they have without its wrappers."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import torch
from torch import nn

from fillox.torch import _private

_MODULE_INTERNALS = frozenset(vars(nn.Module()))


class Slot(NamedTuple):
    """A place in a module that holds a tensor."""

    name: str
    kind: Literal["parameter", "buffer", "attribute"]
    module: nn.Module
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


def joined(prefix: str, name: object) -> str:
    return f"{prefix}.{name}" if prefix else str(name)


def modules(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """As `named_modules(remove_duplicate=False)`. A wrapper has the name of what it wraps."""
    above: set[nn.Module] = set()

    def visit(module: nn.Module, name: str) -> Iterator[tuple[str, nn.Module]]:
        yield name, module
        above.add(module)
        is_parallel = isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel)
        for key, child in _private.children(module).items():
            is_wrapped = key in _private.WRAPPER_CHILDREN or (is_parallel and key == "module")
            if child not in above:
                yield from visit(child, name if is_wrapped else joined(name, key))
        above.remove(module)

    return visit(module, prefix)


def slots(model: nn.Module, prefix: str = "") -> list[Slot]:
    """All parameters, then all buffers, then tensors kept in plain attributes. Ties repeat."""
    found = list(modules(model, prefix))
    tables: Any = ("parameter", _private.parameters), ("buffer", _private.buffers)
    registered = [
        Slot(joined(name, key), kind, module, table(module), key)
        for kind, table in tables
        for name, module in found
        for key, tensor in table(module).items()
        if tensor is not None
    ]
    taken = {id(slot.tensor) for slot in registered}
    loose = [slot for name, module in found for slot in _attributes(name, module)]
    return registered + [slot for slot in loose if id(slot.tensor) not in taken]


def _attributes(prefix: str, module: nn.Module) -> Iterator[Slot]:
    for key, value in vars(module).items():
        if isinstance(value, torch.Tensor):
            yield Slot(joined(prefix, key), "attribute", module, vars(module), key)
        elif type(value) in (list, dict) and key not in _MODULE_INTERNALS:
            for inner, item in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(item, torch.Tensor):
                    yield Slot(joined(prefix, f"{key}.{inner}"), "attribute", module, value, inner)


def require_module(argument: str, value: object) -> None:
    if not isinstance(value, nn.Module):
        raise TypeError(f"{argument} must be a torch.nn.Module, got {type(value).__name__}.")


def some(names: list[str]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(names[:5]) + more
