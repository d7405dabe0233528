"""Fills a model that was built apart from its recording: on meta, sharded, or one stage of it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

from fillox._buffers.shards import is_distributed, local_part
from fillox._buffers.stand_ins import require_whole
from fillox._buffers.tensor import writable_part
from fillox.engine.core.checks import within
from fillox.torch import _private
from fillox.torch._graph.region import Region
from fillox.torch._names import Slot, hidden_tensors, joined, modules, slots, some, warn
from fillox.torch._recording.lazy import RecordingError
from fillox.torch._recording.recording import Recorded, Recording
from fillox.torch._replay.storage import share_memory


@contextmanager
def with_skipped_buffers(recording: Recording, model: nn.Module, prefix: str) -> Iterator[None]:
    """Add, on meta, the buffers that a constructor declares but cannot compute there.

    One that never was None in the recording has been removed on purpose, and stays so.
    """
    originals = dict(modules(recording.model))
    skipped = [
        (_private.buffers(module), key, recorded.value)
        for name, module in modules(model, prefix)
        for key, tensor in _private.buffers(module).items()
        if tensor is None and (recorded := recording.by_name.get(joined(name, key)))
        if any(key == k and isinstance(originals.get(name), kind) for kind, k in recording.declared)
    ]
    dtypes = _conversions(recording, model, prefix) if skipped else {}
    with ExitStack() as undo:
        for table, key, value in skipped:
            undo.callback(table.__setitem__, key, None)
            dtype = dtypes.get(value.dtype, value.dtype)
            table[key] = torch.empty(value.shape, dtype=dtype, device="meta")
        yield
        undo.pop_all()


def _conversions(recording: Recording, model: nn.Module, prefix: str) -> dict[Any, torch.dtype]:
    """The dtypes of the plan that the model has converted throughout, as `half()` does."""
    found = defaultdict(set)
    for slot in slots(model, prefix):
        if slot.kind != "attribute" and (recorded := recording.by_name.get(slot.name)):
            found[recorded.value.dtype].add(slot.tensor.dtype)
    return {old: new.pop() for old, new in found.items() if len(new) == 1}


def match(recording: Recording, model: nn.Module, prefix: str) -> dict[Recorded, list[Slot]]:
    """The places in a model of each recorded tensor that it has. All must be fillable."""
    found = [
        s for s in slots(model, prefix) if s.kind != "attribute" or s.name in recording.by_name
    ]
    for slot in found:
        with within(slot.name):
            require_whole(slot.tensor)
    if unknown := [slot.name for slot in found if slot.name not in recording.by_name]:
        raise ValueError(
            f"The model has tensors that the plan does not: {some(unknown)}. Record the factory "
            "that built it. For a submodule, pass its name in the whole model as prefix=."
        )
    _require_same_layers(recording.model, model, prefix)
    if recording.hidden and any(map(_is_on_meta, hidden_tensors(model))):
        raise RecordingError(
            "The model keeps a meta tensor only in a closure or some other object, so it has no "
            "name and cannot be filled. Register it as a buffer."
        )
    places: dict[Recorded, list[Slot]] = defaultdict(list)
    owners: dict[int, Recorded] = {}
    for slot in found:
        recorded, tensor = recording.by_name[slot.name], slot.tensor
        with within(slot.name):
            local_part(tensor) if _lacks_memory(tensor) else writable_part(tensor)
        if tensor.shape != recorded.value.shape:
            raise ValueError(
                f"{slot.name} has shape {tuple(tensor.shape)}, but {recorded.value.shape} in the "
                "plan. Record the factory that built the model, and shard it with DTensors."
            )
        if tensor.dtype != recorded.value.dtype and not (
            tensor.is_floating_point() and recorded.value.dtype.is_floating_point
        ):
            raise TypeError(
                f"{slot.name} is {tensor.dtype}, but {recorded.value.dtype} in the plan. Only "
                "floating tensors can change dtype."
            )
        if (owner := owners.setdefault(id(tensor), recorded)) is not recorded:
            raise ValueError(
                f"{slot.name} is tied to {owner.name} in the model, but not in the plan. Tie them "
                "in the factory too."
            )
        places[recorded].append(slot)
    return places


def _require_same_layers(recorded: nn.Module, model: nn.Module, prefix: str) -> None:
    """Slicing a ModuleList renumbers it. Only layers that know their number can show that."""
    originals = dict(modules(recorded))
    for name, module in modules(model, prefix):
        number, original = (getattr(m, "layer_idx", None) for m in (module, originals.get(name)))
        if isinstance(number, int) and isinstance(original, int) and number != original:
            raise ValueError(
                f"{name} is layer {number} of the model, but has the name of layer {original}. "
                "A stage must keep the names of the whole model: set other layers to None."
            )


def give_memory(
    model: nn.Module, places: dict[Recorded, list[Slot]], device: torch.device | None
) -> None:
    """Allocate whatever is on the meta device, and restore ties."""
    every = [slot for group in places.values() for slot in group]
    before = [slot.tensor for slot in every]
    target = device or _device_of(before)

    def allocated(tensor: torch.Tensor) -> torch.Tensor:
        if not _lacks_memory(tensor):
            return tensor
        return torch.empty_like(tensor, device=target if _is_on_meta(tensor) else None)

    if any(map(_lacks_memory, before)):
        extras = [(dict(vars(tensor)), _private.hooks_of(tensor)) for tensor in before]
        for tensor in before:
            if _is_on_meta(tensor) and tensor.is_leaf and not is_distributed(tensor):
                # In place, since closures and other objects may refer to it.
                _private.swap_in(tensor, allocated(tensor))
        _private.convert_tensors(model, allocated)
        for slot, (attributes, hooks) in zip(every, extras, strict=True):
            if slot.kind == "attribute" and _lacks_memory(slot.tensor):
                slot.put(allocated(slot.tensor))
            vars(slot.tensor).update(attributes | vars(slot.tensor))
            _private.set_hooks(slot.tensor, hooks)
    for first, *others in places.values():
        for slot in (slot for slot in others if slot.tensor is not first.tensor):
            if _layout(slot.tensor) == _layout(first.tensor):
                slot.put(first.tensor)
            else:
                warn(
                    f"{slot.name} gets the values of {first.name}, but cannot be tied to it: they "
                    "differ in sharding, device or dtype.",
                )
    firsts = {recorded: group[0].tensor for recorded, group in places.items()}
    share_memory({recorded: x for recorded, x in firsts.items() if not is_distributed(x)})


def _is_on_meta(tensor: torch.Tensor) -> bool:
    return tensor.device.type == "meta"


def _lacks_memory(tensor: torch.Tensor) -> bool:
    """An expanded buffer has too little for each element to be written."""
    is_dense = tensor.layout == torch.strided and not nn.parameter.is_lazy(tensor)
    return _is_on_meta(tensor) or (is_dense and any(not x for x, _, _ in Region.of(tensor).axes))


def _device_of(tensors: list[Any]) -> torch.device:
    meshes = (torch.device(x.device_mesh.device_type) for x in tensors if is_distributed(x))
    real = (x.device for x in tensors if isinstance(x, nn.Parameter) and not _is_on_meta(x))
    return next(meshes, None) or next(real, torch.device("cpu"))


def _layout(tensor: Any) -> tuple[Any, ...]:
    sharding = (tensor.device_mesh, tensor.placements) if is_distributed(tensor) else ()
    return tensor.dtype, tensor.device, *sharding
