"""Turns a recorded model into a real one."""

import copy
from operator import methodcaller
from typing import TypeAlias

import torch
from torch import nn

from fillox.torch import _private
from fillox.torch._graph.survey import survivors, ticket_of
from fillox.torch._graph.values import Unset, Value
from fillox.torch._names import modules, slots
from fillox.torch._recording.context import RecordingError
from fillox.torch._recording.lazy import Lazy, value_of
from fillox.torch._recording.recorded import Recorded
from fillox.torch._recording.recording import Recording
from fillox.torch._replay.replay import Output, Replay, checked_value
from fillox.torch._replay.storage import allocate, refill, share_memory

Pair: TypeAlias = tuple[Recorded, Value]

_LARGEST_STRAY = 1 << 22
"""A larger one may be uncollected garbage. It stays recorded, and is computed when it is read."""


def changes(recording: Recording, dtype: torch.dtype | None, device: torch.device) -> list[Pair]:
    """The tensors to be made, with their values. One from outside stays as it is, if it can."""
    if recording.is_extension:
        _require_beside(recording, device)
    return [
        (recorded, checked_value(recorded.name, recorded.contents(), wanted))
        for recorded in recording.tensors
        for old, wanted in [(recorded.tensor, recorded.dtype_under(dtype))]
        if recorded.lazy is not None
        or (
            (old.dtype, old.device) != (wanted, device)
            and not (recording.is_extension and recorded.is_outside)
        )
    ]


def _require_beside(recording: Recording, device: torch.device) -> None:
    devices = {x.tensor.device for x in recording.tensors if x.is_outside and x.kind == "parameter"}
    if devices and device not in devices:
        raise ValueError(
            f"The model that the factory extends is on {min(map(str, devices))}, and not on "
            f"{device}. Pass its device as device=."
        )


def make_real(
    recording: Recording, pairs: list[Pair], replay: Replay, device: torch.device
) -> None:
    """This uses the recording up: its model becomes the real one."""
    _require_possible(recording, {id(x.tensor) for x, _ in pairs if x.lazy is None})
    reals = {recorded: allocate(recorded, value.dtype, device) for recorded, value in pairs}
    share_memory(reals)
    replay.write(*(Output(value, reals[recorded]) for recorded, value in pairs))
    replacements = {}
    for recorded, real in reals.items():
        old = recorded.tensor
        if recorded.lazy is not None:
            refill(old, methodcaller("make_real", real))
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
    named = {id(x.lazy) for x in recording.tensors}
    if not all(
        _is_computable(value_of(x), recording) for x in recording.planted if id(x) not in named
    ):
        raise RecordingError(
            "The factory puts a random tensor into a module from outside that is no part of the "
            "model, so it has no name. Return that module too."
        )
    for slot in slots(recording.model):
        is_shared = (
            id(slot.holder) in recording.outside and id(slot.module) not in recording.outside
        )
        if is_shared and id(slot.tensor) in changing:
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
            replay.write(Output(value, real))
            stray.make_real(real)
