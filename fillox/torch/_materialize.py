"""Turns a recorded model into a real one."""

import torch
from torch import nn

from fillox.torch._lazy import Lazy, value_of
from fillox.torch._names import slots
from fillox.torch._recording import Recording
from fillox.torch._replay import Replay
from fillox.torch._storage import allocate, share_memory
from fillox.torch._survey import survivors, ticket_of
from fillox.torch._values import Unset, Value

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
    reals = {recorded: allocate(recorded, value.dtype, device) for recorded, value in pairs}
    share_memory(reals)
    for recorded, value in pairs:
        replay.write(value, reals[recorded])
    replacements = {}
    for recorded, real in reals.items():
        old = recorded.tensor
        if isinstance(old, Lazy):
            old.make_real(real)
        else:
            is_parameter = isinstance(old, nn.Parameter)
            replacements[id(old)] = nn.Parameter(real, old.requires_grad) if is_parameter else real
    for slot in slots(recording.model):
        if id(slot.tensor) in replacements:
            slot.put(replacements[id(slot.tensor)])
    _make_strays_real(recording, replay, device)


def _make_strays_real(recording: Recording, replay: Replay, device: torch.device) -> None:
    """Tensors in tuples, closures and other objects. One with a nameless draw raises on use."""
    for stray in [x for x in recording.recorder.made.values() if isinstance(x, Lazy)]:
        value = value_of(stray)
        if value.size > _LARGEST_STRAY:
            continue
        origins = survivors(value)
        tickets = {ticket for x in origins if (ticket := ticket_of(x))}
        if tickets <= recording.streams.keys() and not any(isinstance(x, Unset) for x in origins):
            real = torch.empty(value.shape, dtype=value.dtype, device=device)
            replay.write(value, real)
            stray.make_real(real)
