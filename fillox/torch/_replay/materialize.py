"""Turns a recorded model into a real one."""

import copy

import torch
from torch import nn

from fillox.torch import _private
from fillox.torch._graph.survey import survivors, ticket_of
from fillox.torch._graph.values import Unset, Value
from fillox.torch._names import modules, slots
from fillox.torch._recording.lazy import Lazy, RecordingError, value_of
from fillox.torch._recording.recording import Recording
from fillox.torch._replay.replay import Replay
from fillox.torch._replay.storage import allocate, share_memory

_LARGEST_STRAY = 1 << 22
"""A larger one may be uncollected garbage. It stays recorded, and is computed when it is read."""


def make_real(
    recording: Recording, values: list[Value], replay: Replay, device: torch.device
) -> None:
    """This uses the recording up: its model becomes the real one."""
    pairs = [
        (recorded, value)
        for recorded, value in zip(recording.tensors, values, strict=True)
        # A tensor from outside the factory stays as it is, if it can.
        if isinstance(old := recorded.tensor, Lazy)
        or (old.dtype, old.device) != (value.dtype, device)
    ]
    _require_possible(recording, {id(recorded.tensor) for recorded, _ in pairs})
    reals = {recorded: allocate(recorded, value.dtype, device) for recorded, value in pairs}
    share_memory(reals)
    replay.write(*((value, reals[recorded]) for recorded, value in pairs))
    replacements = {}
    for recorded, real in reals.items():
        old = recorded.tensor
        if isinstance(old, Lazy):
            old.make_real(real)
            replay.write_grad(recorded, old)
        else:
            is_parameter = isinstance(old, nn.Parameter)
            replacements[id(old)] = nn.Parameter(real, old.requires_grad) if is_parameter else real
    if replacements:
        _replace(recording, replacements)
    _make_strays_real(recording, replay, device)


def _require_possible(recording: Recording, changing: set[int]) -> None:
    for tensor in recording.hidden:
        if not _is_computable(value_of(tensor), recording):
            raise RecordingError(
                f"The model keeps a random or uninitialised tensor of shape {tuple(tensor.shape)} "
                "only in a closure or another object, so it has no name. Register it as a buffer."
            )
    for slot in slots(recording.model):
        is_shared = (
            id(slot.holder) in recording.outside and id(slot.module) not in recording.outside
        )
        if is_shared and id(slot.tensor) in changing and not isinstance(slot.tensor, Lazy):
            raise RecordingError(
                f"{slot.name} must be converted, but is in a container that the factory did not "
                "make. Copy the container in the factory."
            )


def _replace(recording: Recording, replacements: dict[int, torch.Tensor]) -> None:
    """Put converted tensors in place. A module from outside is copied, and not changed."""
    inside = {id(m): m for _, m in modules(recording.model) if id(m) not in recording.outside}
    memo = {id(x.tensor): x.tensor for x in recording.tensors} | replacements
    for module in inside.values():
        for key, child in _private.children(module).items():
            if id(child) in recording.outside and any(
                id(x.tensor) in replacements for x in slots(child)
            ):
                setattr(module, key, copy.deepcopy(child, memo))
    for slot in slots(recording.model):
        if id(slot.tensor) in replacements:
            slot.put(replacements[id(slot.tensor)])


def _is_computable(value: Value, recording: Recording) -> bool:
    origins = survivors(value)
    tickets = {ticket for x in origins if (ticket := ticket_of(x))}
    return tickets <= recording.streams.keys() and not any(isinstance(x, Unset) for x in origins)


def _make_strays_real(recording: Recording, replay: Replay, device: torch.device) -> None:
    """Tensors in closures, caches and other objects. One with a nameless draw raises on use."""
    kept = set(map(id, recording.hidden))
    for stray in [x for x in recording.recorder.made.values() if isinstance(x, Lazy)]:
        value = value_of(stray)
        if id(stray) in kept or (value.size <= _LARGEST_STRAY and _is_computable(value, recording)):
            real = torch.empty(value.shape, dtype=value.dtype, device=device)
            replay.write((value, real))
            stray.make_real(real)
