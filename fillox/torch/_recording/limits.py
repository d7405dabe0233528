"""Refuses a recorded model that would not work as the constructor's own does."""

from collections import Counter
from collections.abc import Container, Iterable

import torch
from torch import nn

from fillox._buffers.wrappers import inside
from fillox.torch import _private
from fillox.torch._graph.branches import Branches
from fillox.torch._graph.survey import is_readable
from fillox.torch._names import Slot, hidden_tensors, modules, prefixes, slots
from fillox.torch._recording.context import RecordingError
from fillox.torch._recording.lazy import Lazy, value_of


def require_replayable(found: list[Slot]) -> None:
    for slot in found:
        if nn.parameter.is_lazy(slot.tensor):
            raise RecordingError(
                f"{slot.name} has no shape yet. Make a lazy module in the factory and run it once "
                "there, or give it its sizes."
            )
    recorded = [(slot, tensor) for slot in found if isinstance(tensor := slot.tensor, Lazy)]
    for slot, tensor in recorded:
        if isinstance(slot.module, torch.jit.ScriptModule):
            raise RecordingError(
                f"{slot.name} belongs to a TorchScript module, which cannot be recorded. Script "
                "or trace the model after it is filled."
            )
        if not tensor.is_leaf and not _private.is_recomputed(slot.module, slot.key):
            raise RecordingError(
                f"{slot.name} is computed from a tensor that requires grad, and that link cannot "
                "be recorded. Compute it in forward, or detach() it."
            )
    leaves = {id(x): (slot.name, x) for slot, x in recorded if x.is_leaf}.values()
    grads = {name: x.grad for name, x in leaves if isinstance(x.grad, Lazy)}
    users = Counter(x._fillox.cell for x in [*(x for _, x in leaves), *grads.values()])
    for name, grad in grads.items():
        if users[grad._fillox.cell] > 1 or not is_readable(value_of(grad)):
            raise RecordingError(
                f"The .grad of {name} is random, is not initialised or shares its memory, which "
                "cannot be recorded. Set it after the model is filled."
            )


def extends_outside(model: nn.Module, outside: Container[int], found: Container[int]) -> bool:
    """Whether recorded tensors lie inside the modules that two calls of a factory both return.

    That is sound only for those that were found beforehand, and so put back between the calls.
    """
    shared = {name: module for name, module in modules(model) if id(module) in outside}
    is_extension = False
    for slot in slots(model) if shared else ():
        above = [shared[name] for name in prefixes(slot.name) if name in shared]
        if above and isinstance(inside(slot.tensor), Lazy):
            is_extension = True
            if not all(id(module) in found for module in above):
                raise RecordingError(
                    f"The factory puts {slot.name} into a module that it did not make, and that "
                    "fillox could not find beforehand, or put back. Load that module again, and "
                    "have the factory name it, as in lambda: extend(base)."
                )
    if id(model) in outside and not is_extension:
        raise RecordingError(
            "The factory returns the same model each time, so no seed can reach it. Build the "
            "model inside the factory, as in lambda: Model(config)."
        )
    return is_extension


def require_undone(model: nn.Module, second: Container[int]) -> None:
    """No tensor of a factory's second call may stay in the model that its first call extended."""
    if any(id(tensor) in second for tensor in hidden_tensors(model)):
        raise RecordingError(
            "The factory puts a tensor into an object that the model from outside holds, and that "
            "fillox cannot put back. Make that change after the model is filled."
        )


def require_steady(branches: Branches, named: Iterable[int]) -> None:
    if branches.may_vary(named):
        raise seed_dependent()


def seed_dependent() -> RecordingError:
    return RecordingError(
        "Python code in the factory branches on random values, and the seed can change which way "
        "it goes. Use torch.where in place of the if or the loop."
    )
