"""Readies a model that was built apart from its recording: on meta, sharded, or one stage of it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

from fillox._buffers.shards import is_distributed
from fillox.torch import _private
from fillox.torch._names import joined, modules, slots, warn
from fillox.torch._recording.recording import Recording
from fillox.torch._replay.matching import Places, Request
from fillox.torch._replay.storage import lacks_memory, refill, share_memory


@contextmanager
def with_skipped_buffers(
    recording: Recording, model: nn.Module, request: Request
) -> Iterator[None]:
    """Add, on meta, the buffers that a constructor declares but cannot compute there.

    One that never was None in the recording has been removed on purpose, and stays so.
    """
    absent = [
        (_private.buffers(module), key, request.planned(joined(name, key)))
        for name, module in modules(model)
        for key, tensor in _private.buffers(module).items()
        if tensor is None and request.selects(joined(name, key))
    ]
    skipped = [
        (table, key, recorded.value)
        for table, key, planned in absent
        if (recorded := recording.by_name.get(planned))
        for original in [recording.modules.get(planned.rpartition(".")[0])]
        if any(key == k and isinstance(original, kind) for kind, k in recording.declared)
    ]
    dtypes = _conversions(recording, model, request) if skipped else {}
    with ExitStack() as undo:
        for table, key, value in skipped:
            undo.callback(table.__setitem__, key, None)
            dtype = dtypes.get(value.dtype, value.dtype)
            table[key] = torch.empty(value.shape, dtype=dtype, device="meta")
        yield
        undo.pop_all()


def _conversions(recording: Recording, model: nn.Module, request: Request) -> dict[Any, Any]:
    """The dtypes of the plan that the model has converted throughout, as `half()` does."""
    found = defaultdict(set)
    for slot in slots(model):
        recorded = recording.by_name.get(request.planned(slot.name))
        if recorded and slot.kind != "attribute":
            found[recorded.value.dtype].add(slot.tensor.dtype)
    return {old: new.pop() for old, new in found.items() if len(new) == 1}


def give_memory(model: nn.Module, places: Places, device: torch.device | None) -> None:
    """Allocate those of the places that are on the meta device, and restore their ties."""
    wanted = {id(x.slot.tensor): x.slot.tensor for group in places.values() for x in group}
    if any(map(lacks_memory, wanted.values())):
        _allocate(model, wanted, device)
    for recorded, (first, *others) in places.items():
        for other in (x for x in others if x.slot.tensor is not first.slot.tensor):
            if other.holds_same_as(first) and _layout(other.slot.tensor) == _layout(
                first.slot.tensor
            ):
                other.slot.put(first.slot.tensor)
            elif len(recorded.names) > 1:
                warn(
                    f"{other.slot.name} gets the values of {first.slot.name}, but cannot be tied "
                    "to it: they differ in sharding, device or dtype.",
                )
    wholes = {recorded: x.slot.tensor for recorded, (x, *_) in places.items() if not x.part}
    share_memory({recorded: x for recorded, x in wholes.items() if not is_distributed(x)})


def _allocate(model: nn.Module, wanted: dict[int, Any], device: torch.device | None) -> None:
    every = slots(model)
    before = [slot.tensor for slot in every]
    target, left = device or _device_of(before), set(map(id, before)) - wanted.keys()

    def allocated(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) in left or not lacks_memory(tensor):
            return tensor
        return torch.empty_like(tensor, device=target if tensor.is_meta else None)

    extras = [(dict(vars(tensor)), _private.hooks_of(tensor)) for tensor in before]
    for tensor in wanted.values():
        if tensor.is_meta and tensor.is_leaf and not is_distributed(tensor):
            # In place, since closures and other objects may refer to it.
            refill(tensor, lambda inner: _private.swap_in(inner, allocated(inner)))
    _private.convert_tensors(model, allocated)
    for slot, (attributes, hooks) in zip(every, extras, strict=True):
        if slot.kind == "attribute" and (real := allocated(slot.tensor)) is not slot.tensor:
            slot.put(real)
        vars(slot.tensor).update(attributes | vars(slot.tensor))
        _private.set_hooks(slot.tensor, hooks)


def _device_of(tensors: list[Any]) -> torch.device:
    meshes = (torch.device(x.device_mesh.device_type) for x in tensors if is_distributed(x))
    real = (x.device for x in tensors if isinstance(x, nn.Parameter) and not x.is_meta)
    return next(meshes, None) or next(real, torch.device("cpu"))


def _layout(tensor: Any) -> tuple[Any, ...]:
    sharding = (tensor.device_mesh, tensor.placements) if is_distributed(tensor) else ()
    return tensor.shape, tensor.dtype, tensor.device, *sharding
