"""Refuses a recorded model that would not work as the constructor's own does."""

from collections import Counter

import torch
from torch import nn

from fillox.torch import _private
from fillox.torch._graph.survey import is_readable
from fillox.torch._names import Slot, modules, slots
from fillox.torch._recording.lazy import Lazy, RecordingError, value_of


def require_replayable(found: list[Slot]) -> None:
    for slot in found:
        if nn.parameter.is_lazy(slot.tensor):
            raise RecordingError(f"{slot.name} has no shape yet. Give lazy modules their sizes.")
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


def outside_parts(first: nn.Module, second: nn.Module) -> set[int]:
    """The ids of the modules and containers that two calls of a factory both return."""
    if first is second:
        raise RecordingError(
            "The factory returns the same model each time, so no seed can reach it. Build the "
            "model inside the factory, as in lambda: Model(config)."
        )
    ours, theirs = (
        {id(x): x for x in [*(m for _, m in modules(model)), *(s.holder for s in slots(model))]}
        for model in (first, second)
    )
    outside = ours.keys() & theirs.keys()
    for slot in slots(first):
        if isinstance(slot.tensor, Lazy) and id(slot.module) in outside:
            raise RecordingError(
                f"The factory puts {slot.name} into a module that it did not make. Use "
                "copy.deepcopy on a module from outside, with allow_foreign=True."
            )
    return outside
